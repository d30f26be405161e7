import io

import numpy as np

from deaplab.experiment import Experiment
from deaplab.study import load_study


def build_experiment(config, *overrides):
    return Experiment(load_study(config, overrides).variants[0].settings)


def run_to_completion(experiment, run_index=0):
    run = experiment.start_run(run_index)
    run.run_to_end()
    return run


def save_and_load(checkpoint):
    content = io.BytesIO()
    np.savez(content, **checkpoint)
    content.seek(0)
    return dict(np.load(content, allow_pickle=False))


def resume_run(experiment, run):
    """Return a new run 0 of `experiment`, restored from a serialised checkpoint of `run`."""
    checkpoint = save_and_load(run.create_checkpoint())
    resumed = experiment.start_run(0)
    resumed.restore_checkpoint(checkpoint)
    return resumed


def resume_to_completion(experiment, slice_count):
    """Checkpoint run 0 after `slice_count` slices, and return a new run that finishes from that checkpoint."""
    run = experiment.start_run(0)
    for _ in range(slice_count):
        run.advance_slice()
    resumed = resume_run(experiment, run)
    resumed.run_to_end()
    return resumed


def get_comparable_record(run):
    """Return the record and history of `run`, with its duration set to 0."""
    return {
        **run.build_record(),
        "seconds": 0,
        **{f"history.{name}": column.tolist() for name, column in run.get_history().items()},
    }
