"""Checkpointed state, callbacks and added history columns of a run."""

import math
from collections import defaultdict

import numpy as np
import pytest
from plugin_studies import ANT, make_config
from studies import build_experiment, resume_run, save_and_load

from gp_base.errors import InputError
from gp_base.genomes.individual import Details, restore_individual
from gp_base.search.evolution_state import Event
from gp_base.search.plugin_state import PluginState
from gp_base.search.random_search import RandomSearch


class SearchWithArray(RandomSearch):
    state_arrays = ("counts",)

    def build_loop(self, toolbox_adapter, rng):
        loop = super().build_loop(toolbox_adapter, rng)
        loop.settings.counts = np.full(3, 7)
        return loop


def test_declared_array_is_restored_and_reset():
    experiment = build_experiment(make_config(ANT, search="random_search"))
    experiment.search = SearchWithArray()
    run = experiment.start_run(0)
    run.loop.settings.counts[1] = 9
    resumed = resume_run(experiment, run)
    assert resumed.loop.settings.counts.tolist() == [7, 9, 7]
    resumed.restart_run(1)
    assert resumed.loop.settings.counts.tolist() == [7, 7, 7]


def test_state_keeps_types_order_and_shared_references():
    experiment = build_experiment(make_config(ANT))
    individual = restore_individual([1, 2], 0.1, maximise=True)
    individual.details = Details(size=3, errors=np.ones(2))
    individual.age = 4
    plain = {"z": [None, True, 2**80, -0.0, math.inf, "é"], (1, "a"): (np.float32(0.1), np.eye(2, dtype=np.int8))}
    run = experiment.start_run(0)
    run.context.state.update(plain=plain, best=individual, archive={3: individual})
    resumed = resume_run(experiment, run)
    state = resumed.context.state
    assert repr(state["plain"]) == repr(plain)
    best = state["best"]
    assert best is state["archive"][3]
    assert (best.tolist(), best.fitness.wvalues, best.fitness.weights, best.age) == ([1, 2], (0.1,), (1.0,), 4)
    assert repr(best.details) == repr(individual.details)


@pytest.mark.parametrize("value", [len, {1}, defaultdict(int), np.array([None]), np.random.default_rng(0)])
def test_unsupported_state_is_rejected_by_key(value):
    with pytest.raises(InputError, match=r"context.state\['archive'\]\[0\]\['item'\] has the type"):
        PluginState().setdefault("archive", [{"item": value}])


def test_callbacks_receive_their_events():
    run = build_experiment(make_config(ANT | {"energy": [20, 40], "evaluations_per_cycle": 13})).start_run(0)
    run.set_record_interval(100)
    generations = {event: [] for event in Event}
    for event in Event:
        run.add_callback(event, lambda event=event: generations[event].append(run.context.generation))
    run.restart_run(1)
    run.run_to_end()
    assert generations[Event.GENERATION_END] == list(range(11))
    assert generations[Event.LEVEL_CHANGE] == [3, 7, 10]
    assert generations[Event.RECORD] == run.get_history()["generation"].tolist() == [0, 3, 10]


def test_added_column_survives_a_checkpoint():
    experiment = build_experiment(make_config(ANT, generations=3000))

    def start_observed_run():
        run = experiment.start_run(0)
        run.set_record_interval(1)
        run.add_history_producer(lambda: {"odd": run.context.generation} if run.context.generation % 2 else {})
        return run

    run = start_observed_run()
    while run.evolution_state.generation < 3:
        run.advance_slice()
    resumed = start_observed_run()
    resumed.restore_checkpoint(save_and_load(run.create_checkpoint()))
    resumed.run_to_end()
    np.testing.assert_equal(resumed.get_history()["odd"], [index if index % 2 else np.nan for index in range(3001)])
