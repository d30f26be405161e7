"""Executes batches of runs for every backend. A worker writes the records itself and reports only run indices."""

import gc
import pickle
import time
import traceback
import weakref
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from deaplab.errors import StudyError
from deaplab.execution.sharing import CallBatch, CallBatchResult, CallSharer, Channel
from deaplab.execution.signals import CancellationToken
from deaplab.results.identity import hash_file
from deaplab.results.manifest import get_package_versions
from deaplab.results.records import Records
from gp_base.errors import InputError
lazy from deaplab.experiment import Experiment, RecordedRun
lazy from deaplab.study import select_plugin_files
lazy from gp_base.evaluation.call_manager import CallManager

BATCH_SECONDS = 0.1  # the target duration of a batch; runs not started within twice this are requeued
CHECKPOINT_SECONDS = 5.0
_MAX_CHECKPOINT_TIME_FRACTION = 0.02
_PROGRESS_SECONDS = 0.25


@dataclass(frozen=True)
class Job:
    """The data that a worker needs to execute the runs of one variant."""

    directory: Path
    key: str
    settings: dict[str, Any]
    files: dict[str, dict[str, str]]
    plugin_data: dict[str, str | None] | None = None  # the SHA-256 of each file that the plugins read, by path
    name: str = "default"  # of the variant

    @cached_property
    def plugin_files(self) -> list[str]:
        return select_plugin_files({key: file["path"] for key, file in self.files.items()})

    @cached_property
    def _pickled_fields(self) -> bytes:
        return pickle.dumps([getattr(self, job_field.name) for job_field in fields(self)])

    def __reduce__(self) -> Any:
        """Pickle and unpickle the fields once per process, since every message with fitness calls has its job."""
        return _unpickle_job, (self._pickled_fields,)


@lru_cache(maxsize=16)
def _unpickle_job(content: bytes) -> Job:
    return Job(*pickle.loads(content))


class Batch(NamedTuple):
    job: Job
    runs: list[int]


class Progress(NamedTuple):
    """A periodic message with the completed fraction of a long run."""

    key: str
    run: int
    fraction: float
    resumed_fraction: float  # the part of `fraction` that a checkpoint restored
    best_fitnesses: list[float]  # the run's best at its current level; empty before its first generation


@dataclass
class BatchResult:
    """The final message of a batch, with the run indices by outcome."""

    key: str
    done: list[int] = field(default_factory=list)
    failed: list[int] = field(default_factory=list)
    locked_runs: list[int] = field(default_factory=list)
    requeued_runs: list[int] = field(default_factory=list)
    best_fitnesses: list[float] = field(default_factory=list)  # of the runs that this worker finished
    executed_count: int = 0  # the runs that this worker started, in a total of `seconds`
    seconds: float = 0.0
    error: InputError | StudyError | None = None  # aborts the study


class Worker:
    def __init__(self, cancellation: CancellationToken) -> None:
        self.cancellation = cancellation
        self.channel: Channel | None = None  # set in a pool, whose other workers can execute fitness calls
        self._loaded: tuple[str, Experiment] | None = None
        self._finished_run: RecordedRun | None = None  # of the loaded experiment; the next run reuses its arrays
        self._had_slow_fitness = False

    @property
    def _call_manager(self) -> CallManager | None:
        return self._loaded[1].problem.call_manager if self._loaded else None

    @property
    def has_slow_fitness(self) -> bool:
        """Whether a fitness that this worker has called is slow enough to gain from other workers."""
        return self._had_slow_fitness or bool(self._call_manager and self._call_manager.is_slow)

    def stop_child_processes(self) -> None:
        """Stop the process in which a fitness with a timeout executes."""
        if self._call_manager:
            self._call_manager.executor.close()

    def load_experiment(self, job: Job) -> Experiment:
        """Return the experiment of `job`. Only the most recent one is cached, since it may hold a large dataset."""
        if self._loaded is None or self._loaded[0] != job.key:
            self._release_experiment()
            try:
                experiment = Experiment(job.settings, job.name)
            finally:
                _verify_input_files(job)  # after loading, so that an edit during loading is detected
            self._loaded = (job.key, experiment)
        return self._loaded[1]

    def _release_experiment(self) -> None:
        """Free the loaded experiment's arrays, even if a reference cycle holds its problem.

        The garbage collector counts objects and not bytes, so by itself it would let large arrays accumulate.
        """
        if self._loaded is None:
            return
        self._had_slow_fitness = self.has_slow_fitness
        self.stop_child_processes()
        problem_reference = weakref.ref(self._loaded[1].problem)
        self._loaded = self._finished_run = None
        for generation in (1, 2):  # a full collection takes longer than a small variant
            if problem_reference() is not None:
                gc.collect(generation)

    def run_batch(self, batch: Batch) -> Iterator[Progress | BatchResult]:
        """Execute `batch`, yielding Progress messages and then one BatchResult."""
        result = BatchResult(batch.job.key)
        try:
            yield from self._execute_runs(batch, result)
            if self.cancellation:
                raise StudyError("a worker received a stop signal; run the command again to resume")
        except (InputError, StudyError) as error:
            result.error = error
        yield result

    def execute_calls(self, batch: CallBatch) -> CallBatchResult:
        """Execute fitness calls of a run. After an exception its owner repeats them, and so reports the error."""
        results = []
        with suppress(Exception, SystemExit):
            if call_manager := self.load_experiment(batch.job).problem.call_manager:
                results = call_manager.executor.execute_calls(batch.calls)
        return CallBatchResult(batch.owner, batch.start_index, results, is_from_owner=False)

    @contextmanager
    def _share_calls(self, job: Job, run: int) -> Iterator[None]:
        """Let `run` of the loaded `job` use idle workers during the block."""
        if (call_manager := self._call_manager) is None:
            yield
            return
        if self.channel:
            call_manager.share_calls = CallSharer(self.channel, job, run, self.execute_calls).share_calls
        with closing(call_manager.executor):
            yield

    def _execute_runs(self, batch: Batch, result: BatchResult) -> Iterator[Progress]:
        job = batch.job
        experiment = self.load_experiment(job)
        records = Records(job.directory, job.key)
        start_time = time.monotonic()
        with closing(records.open_run_locks()) as run_locks:
            for index, run in enumerate(batch.runs):
                if self.cancellation or (index and time.monotonic() - start_time > 2 * BATCH_SECONDS):
                    result.requeued_runs = batch.runs[index:]
                    break
                if not run_locks.acquire(run):
                    result.locked_runs.append(run)
                    continue
                try:
                    if not records.read(run):
                        result.executed_count += 1
                        with self._share_calls(job, run):
                            state = experiment.start_run(run, reusing=self._finished_run)
                            self._finished_run = None
                            if (record := (yield from self._execute_run(state, records, job.key, run))) is None:
                                continue
                        self._finished_run = state
                        result.best_fitnesses.append(record["best_fitness"])
                    result.done.append(run)
                except StudyError:
                    raise
                except (Exception, SystemExit) as error:
                    records.write_failure(run, _format_error(error), traceback.format_exc())
                    result.failed.append(run)
                finally:
                    run_locks.release(run)
        result.seconds = time.monotonic() - start_time

    def _execute_run(
        self, state: RecordedRun, records: Records, key: str, run: int
    ) -> Generator[Progress, None, dict[str, Any] | None]:
        """Finish `run` and return its record; on cancellation, write a checkpoint and return None."""
        if checkpoint := records.read_checkpoint(run):
            state.restore_checkpoint(checkpoint)
        resumed_fraction = state.progress
        now = time.monotonic()
        next_progress_time = now + _PROGRESS_SECONDS
        next_checkpoint_time = now + CHECKPOINT_SECONDS
        while not state.finished:
            now = time.monotonic()
            if now >= next_progress_time:
                best = state.get_best_at_level(state.problem.problem_state.level_index)
                yield Progress(key, run, state.progress, resumed_fraction, [best.fitness.values[0]] if best else [])
                next_progress_time = now + _PROGRESS_SECONDS
            if self.cancellation:
                records.write_checkpoint(run, state.create_checkpoint())
                return None
            if now >= next_checkpoint_time:
                records.write_checkpoint(run, state.create_checkpoint())
                next_checkpoint_time = now + max(
                    CHECKPOINT_SECONDS, (time.monotonic() - now) / _MAX_CHECKPOINT_TIME_FRACTION
                )
            state.advance_slice()
        record = state.build_record() | {"packages": get_package_versions()}
        records.write(run, record, state.get_history())
        return record


def _verify_input_files(job: Job) -> None:
    inputs = [(key, file["path"], file["sha256"]) for key, file in job.files.items()]
    inputs += [("read by a plugin", path, sha256) for path, sha256 in (job.plugin_data or {}).items() if sha256]
    for label, path, sha256 in inputs:
        if hash_file(path) != sha256:
            raise InputError(
                f"{path} ({label}) changed while the study was running; "
                "restore it to resume, or restart with another --out or with --overwrite"
            )


def _format_error(error: BaseException) -> str:
    message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return " ".join(message.split())
