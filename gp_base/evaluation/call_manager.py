"""The calls of a user's fitness: caching, counting, seeding, and execution in other processes.

A slow fitness is prefetched. A first pass over the rows only collects the calls, other processes execute them, and a
second pass is an ordinary serial evaluation whose calls find their results ready. Only the second pass changes the
cache and the counters, so a run is the same with any number of processes.

That requires a seed per call. Only the generators that the run's first PROBE_CALL_COUNT calls drew from are seeded
afterwards, so a fitness that draws nothing leaves the operators' streams unchanged. A later call that draws from
another generator uses the run's stream, so its prefetched result is discarded.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Annotated

import numpy as np

from gp_base.callbacks.call_seeding import GlobalGenerators, call_seeded, fill_states, get_global_generators
from gp_base.callbacks.generator_states import preserve_generators
from gp_base.evaluation import result_cache
from gp_base.evaluation.calls import Call, CallExecutor, CallResult, CallStatus, InProcessExecutor, encode_program
from gp_base.evaluation.case_sample import CaseSample
from gp_base.evaluation.result_cache import ResultCache, allocate_key, load_result, store_result, write_key
from gp_base.genomes.population import Population, RowStep
from gp_base.jit import Longs, Step, Struct, bind_kernel, call_step, kernel, make_python_step
from gp_base.jit.step import CallbackStep, StepType
from gp_base.problems.problem import EvaluationContext, Problem, ProblemState
from gp_base.programs.flat import WORDS_PER_NODE, FlatProgram

PROBE_CALL_COUNT = 16
# Below either duration, messages cost more than other workers save.
MIN_SHARED_CALL_SECONDS = 0.0005
MIN_SHARED_BATCH_SECONDS = 0.01
_MEASUREMENT_INTERVAL = 1000  # in calls of a cheap fitness

type CallKey = tuple[bytes, int]  # the unformatted program, and the index of the call in its run
type RangeFunction = Callable[[int, int], None]
# Takes calls and the expected seconds per call. A call that no worker has executed gets None.
type ShareCalls = Callable[[Sequence[Call], float], Sequence[CallResult | None]]


class CallCounters(Struct):
    call_count: int = 0
    timeout_count: int = 0
    crash_count: int = 0
    generator_mask: int = 0  # the generators that the first calls drew from


class CallMode(Struct):
    uses_python: bool = False  # whether a call goes through `CallManager._handle_call`
    is_collecting: bool = False  # true during the first pass
    next_measurement: int = 0  # the call count from which a batch goes through `CallManager.evaluate_batch`


class CallSeeder(Struct):
    counters: CallCounters
    problem_state: ProblemState
    generators: GlobalGenerators


@kernel
def _get_call_seed(seeder: CallSeeder) -> int:
    return seeder.problem_state.run_seed + seeder.counters.call_count


@kernel
def _seed_call(seeder: CallSeeder) -> None:
    if seeder.counters.generator_mask:
        fill_states(seeder.generators, _get_call_seed(seeder), seeder.counters.generator_mask)


@kernel
def _seed_operators(seeder: CallSeeder, previous_call_count: int) -> None:
    """After a batch, make the operators' random numbers independent of which calls this process executed."""
    if seeder.counters.generator_mask and seeder.counters.call_count > previous_call_count:
        fill_states(seeder.generators, ~_get_call_seed(seeder), seeder.counters.generator_mask)


class ManagedEvaluator(Struct):
    seeder: CallSeeder
    mode: CallMode
    cache: ResultCache
    cache_enabled: bool
    key: Longs
    sample: CaseSample
    evaluate: Annotated[Step, StepType(EvaluationContext)]
    handle_call: CallbackStep


@kernel
def _evaluate_program(evaluator: ManagedEvaluator, context: EvaluationContext) -> None:
    bucket = 0
    if evaluator.cache_enabled:
        bucket = write_key(evaluator.cache, evaluator.key, context, evaluator.sample.sample_id)
        if load_result(evaluator.cache, bucket, evaluator.key, context):
            return
    if evaluator.mode.uses_python:
        call_step(evaluator.handle_call, context, 0, 0)
    else:
        _seed_call(evaluator.seeder)
        call_step(evaluator.evaluate, context)
    if not evaluator.mode.is_collecting:
        evaluator.seeder.counters.call_count += 1
        if evaluator.cache_enabled:
            store_result(evaluator.cache, bucket, evaluator.key, context)


class ManagedBatch(Struct):
    seeder: CallSeeder
    mode: CallMode
    evaluate: RowStep
    evaluate_batch: CallbackStep


@kernel
def _evaluate_rows(batch: ManagedBatch, population: Population, start_row: int, stop_row: int) -> None:
    previous_call_count = batch.seeder.counters.call_count
    if previous_call_count < batch.mode.next_measurement:
        call_step(batch.evaluate, population, start_row, stop_row)
        _seed_operators(batch.seeder, previous_call_count)
    else:
        call_step(batch.evaluate_batch, population, start_row, stop_row)


def _get_program_bytes(program: FlatProgram) -> bytes:
    content = (
        program.words[: program.count * WORDS_PER_NODE] if program.outputs else program.text[: program.text_length]
    )
    return content.tobytes()


class CallManager:
    """Mediates the calls of `problem` in one run at a time.

    Args:
        problem: The problem, whose results are cached if it is deterministic.
        isolated_executor: If given, executes every call, in another process.
        is_shareable: Whether another process can execute a call, which it cannot if the fitness reads the run's state.
    """

    def __init__(
        self, problem: Problem, isolated_executor: CallExecutor | None = None, is_shareable: bool = True
    ) -> None:
        self.counters = CallCounters()
        self.executor = isolated_executor or InProcessExecutor(problem)
        self.share_calls: ShareCalls | None = None  # set while other workers may be available
        self._problem = problem
        self._seeder = CallSeeder(
            counters=self.counters, problem_state=problem.problem_state, generators=get_global_generators()
        )
        self._is_isolated = isolated_executor is not None
        self._is_shareable = is_shareable
        self._mode = CallMode(uses_python=self._is_isolated)
        self._cache = ResultCache(result_cache.CACHE_BYTES if problem.is_deterministic else 0)
        self._seconds_per_call: float | None = None
        self._is_in_batch = False
        self._collected_calls: dict[CallKey, Call] = {}
        self._collected_programs: set[bytes] = set()
        self._prefetched_results: dict[CallKey, CallResult] = {}
        self._saved_generators: ExitStack | None = None  # set while the run's first calls overwrite them

    @property
    def is_slow(self) -> bool:
        """Whether the latest calls were slow enough to gain from other workers."""
        return self._is_shareable and (self._seconds_per_call or 0.0) >= MIN_SHARED_CALL_SECONDS

    def reset_run(self) -> None:
        """Clear the counters and the cache for a new run."""
        self.counters.set_scalar_fields(CallCounters().get_scalar_fields())
        self._cache.clear_entries()
        self._mode.next_measurement = 0

    @contextmanager
    def preserve_counters(self) -> Iterator[None]:
        """Leave the calls in the block uncounted, so that they do not change the seeds of later calls."""
        counts = self.counters.get_scalar_fields()
        yield
        self.counters.set_scalar_fields(counts)

    def create_checkpoint(self) -> dict[str, np.ndarray]:
        """Return the counters and the cache."""
        return {
            "calls.counters": np.array(list(self.counters.get_scalar_fields().values())),
            "calls.buckets": self._cache.buckets,
            "calls.arena": self._cache.arena[: self._cache.used_word_count],
        }

    def restore_checkpoint(self, checkpoint: dict[str, np.ndarray]) -> None:
        """Restore the entries of `checkpoint` that `create_checkpoint` returned."""
        counts = checkpoint["calls.counters"].tolist()
        self.counters.set_scalar_fields(dict(zip(self.counters.get_scalar_fields(), counts, strict=True)))
        self._cache.buckets[:] = checkpoint["calls.buckets"]
        self._cache.used_word_count = len(checkpoint["calls.arena"])
        self._cache.arena[: self._cache.used_word_count] = checkpoint["calls.arena"]

    def wrap_evaluator(self, evaluate: Step, problem: Problem, context: EvaluationContext, sample: CaseSample) -> Step:
        """Return `evaluate`, which evaluates `context` on the cases of `sample`, with its calls managed.

        `problem` is the representation's copy of the problem, which formats the derived text.
        """

        def make_call() -> Call:
            program = encode_program(problem, context.program)
            level_index = context.problem_state.level_index
            return Call(program, level_index, len(context.errors), sample.indices.tobytes(), self._derive_call_seed())

        evaluator = ManagedEvaluator(
            seeder=self._seeder,
            mode=self._mode,
            cache=self._cache,
            cache_enabled=problem.is_deterministic,
            key=allocate_key(context.program),
            sample=sample,
            evaluate=evaluate,
            handle_call=make_python_step(lambda *_: self._handle_call(evaluate, context, make_call)),
        )
        return bind_kernel(_evaluate_program, evaluator)

    def wrap_row_step(self, evaluate: Step, population: Population) -> Step:
        """Return `evaluate`, a built-in evaluation of rows of `population`, with seeding and prefetching."""

        def dry_run(start_row: int, stop_row: int) -> None:
            metadata = population.metadata[start_row:stop_row].copy()
            evaluate(population, start_row, stop_row)
            population.metadata[start_row:stop_row] = metadata

        evaluate_batch = make_python_step(partial(self.evaluate_batch, partial(evaluate, population), dry_run))
        batch = ManagedBatch(seeder=self._seeder, mode=self._mode, evaluate=evaluate, evaluate_batch=evaluate_batch)
        return bind_kernel(_evaluate_rows, batch)

    def _derive_call_seed(self) -> int:
        return _get_call_seed(self._seeder) + len(self._collected_calls)

    @property
    def _is_probing(self) -> bool:
        return self.counters.call_count < PROBE_CALL_COUNT

    def evaluate_batch(self, evaluate: RangeFunction, dry_run: RangeFunction, start: int, stop: int) -> None:
        """Apply `evaluate` to the individuals [start, stop). `dry_run` makes the same calls, but stores no result."""
        previous_call_count = self.counters.call_count
        if self._is_in_batch:
            evaluate(start, stop)
            return
        if previous_call_count < self._mode.next_measurement:
            evaluate(start, stop)
        else:
            while self._seconds_per_call is None and start < stop:
                self._evaluate_range(evaluate, dry_run, start, start + 1)
                start += 1
            self._evaluate_range(evaluate, dry_run, start, stop)
            if not (self._is_isolated or self.is_slow or self._is_probing):
                self._mode.next_measurement = self.counters.call_count + _MEASUREMENT_INTERVAL
        _seed_operators(self._seeder, previous_call_count)

    def _evaluate_range(self, evaluate: RangeFunction, dry_run: RangeFunction, start: int, stop: int) -> None:
        """Evaluate the individuals [start, stop), and measure the duration of a call."""
        previous_call_count = self.counters.call_count
        self._is_in_batch = True
        try:
            if self._is_isolated or (self.share_calls and self.is_slow):
                self._prefetch_results(self._collect_calls(dry_run, start, stop))
            prefetch_seconds = sum(result.seconds for result in self._prefetched_results.values())
            self._mode.uses_python = self._is_isolated or bool(self._prefetched_results) or self._is_probing
            start_time = time.perf_counter()
            evaluate(start, stop)
            if call_count := self.counters.call_count - previous_call_count:
                self._seconds_per_call = (prefetch_seconds + time.perf_counter() - start_time) / call_count
        finally:
            self._mode.uses_python = self._is_isolated
            self._is_in_batch = False
            self._prefetched_results.clear()
            self._restore_generators()

    def _restore_generators(self) -> None:
        if self._saved_generators:
            self._saved_generators.close()
            self._saved_generators = None

    def _collect_calls(self, dry_run: RangeFunction, start: int, stop: int) -> dict[CallKey, Call]:
        self._mode.uses_python = self._mode.is_collecting = True
        try:
            dry_run(start, stop)
            return self._collected_calls
        finally:
            self._mode.is_collecting = False
            self._collected_calls = {}
            self._collected_programs.clear()
            self._problem.problem_state.cache_version += 1  # the FitnessCache holds placeholder results

    def _prefetch_results(self, calls: dict[CallKey, Call]) -> None:
        seconds = self._seconds_per_call or 0.0
        results: Sequence[CallResult | None] = ()
        if self.share_calls and self.is_slow and len(calls) > 1 and len(calls) * seconds >= MIN_SHARED_BATCH_SECONDS:
            results = self.share_calls(list(calls.values()), seconds)
        self._prefetched_results = {key: result for key, result in zip(calls, results, strict=False) if result}
        if self._is_isolated and (keys := [key for key in calls if key not in self._prefetched_results]):
            isolated_results = self.executor.execute_calls([calls[key] for key in keys])
            self._prefetched_results.update(zip(keys, isolated_results, strict=True))

    def _handle_call(self, evaluate: Step, context: EvaluationContext, make_call: Callable[[], Call]) -> None:
        """Collect the call in `context`, or write its result there."""
        counters = self.counters
        if self._mode.is_collecting:
            program = _get_program_bytes(context.program)
            if not (self._problem.is_deterministic and program in self._collected_programs):
                self._collected_calls[program, counters.call_count + len(self._collected_calls)] = make_call()
                self._collected_programs.add(program)
            return
        result = None
        if self._prefetched_results:
            result = self._prefetched_results.get((_get_program_bytes(context.program), counters.call_count))
        if self._is_isolated:
            result = result or self.executor.execute_calls([make_call()])[0]
            counters.timeout_count += result.status == CallStatus.TIMED_OUT
            counters.crash_count += result.status == CallStatus.CRASHED
        elif result and self._is_probing:
            counters.generator_mask |= result.generator_mask
        elif not result or result.generator_mask & ~counters.generator_mask:
            self._evaluate_seeded(evaluate, context)
            return
        result.write_to(context)

    def _evaluate_seeded(self, evaluate: Step, context: EvaluationContext) -> None:
        if self._is_probing:
            if not self._saved_generators:
                self._saved_generators = ExitStack()
                self._saved_generators.enter_context(preserve_generators())
            self.counters.generator_mask |= call_seeded(partial(evaluate, context), self._derive_call_seed())
            return
        self._restore_generators()
        _seed_call(self._seeder)
        if not self._prefetched_results:
            self._mode.uses_python = False  # for the rest of the batch
        evaluate(context)
