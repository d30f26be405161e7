"""One run of a search, advanced in time slices so that it can report progress, be interrupted and be checkpointed."""

import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import NamedTuple

import numpy as np
from deap.base import Toolbox

from gp_base.callbacks.global_random import GlobalRandom
from gp_base.errors import InputError
from gp_base.genomes.individual import Individual, get_individual
from gp_base.genomes.operators import get_compiled_step
from gp_base.genomes.population import WORST, GenomeSpace, Population
from gp_base.jit import make_python_step
from gp_base.problems.problem import Problem
from gp_base.rng import Rng
from gp_base.search.downsampling import Downsampler
from gp_base.search.evolution_state import HISTORY_FIELDS, NEVER, Event, EvolutionState, allocate_history
from gp_base.search.history_columns import HistoryColumns
from gp_base.search.level_schedule import LevelSchedule, ScheduleState
from gp_base.search.reevaluation import ReevaluationState, Reevaluator
from gp_base.search.run_context import RunContext, get_backend
from gp_base.search.search import Search
from gp_base.search.toolbox_adapter import ToolboxAdapter
from gp_base.search.tracking import TrackingState

SLICE_SECONDS = 0.05
MAX_CASE_ERRORS = 1_000_000_000
UNLIMITED_COUNT = 2**60
# The number of initial generations that are all recorded. Small populations run many more, less informative ones.
DENSE_RECORD_COUNT = 2048
SMALL_POPULATION_DENSE_RECORD_COUNT = 64
SMALL_POPULATION_SIZE = 50
_SEARCH_PREFIX = "search."


class TerminationCriteria(NamedTuple):
    """A run ends at the first criterion that it meets. Generation 0 can exceed `evaluations`; see `Search`."""

    generations: int | None = None
    evaluations: int | None = None
    seconds: float | None = None
    when_solved: bool = True


class Run:
    """One execution of a search.

    Args:
        search: The search algorithm.
        toolbox: The operators that the search calls.
        genome: The representation.
        problem: The problem that `toolbox.evaluate` is bound to.
        rng: The generator that the operators are bound to.
        criteria: The termination criteria.
        schedule: The timing and order of a dynamic problem's levels.
        per_case: Whether to store each fitness case's error, as lexicase selection requires.
        prefer_smaller: Whether program size breaks fitness ties.
        context: The object that the plugins in `toolbox` were given.
    """

    global_random: GlobalRandom | None = None  # set if user code may draw from the global generators

    def __init__(
        self,
        search: Search,
        toolbox: Toolbox,
        genome: GenomeSpace,
        problem: Problem,
        rng: Rng,
        criteria: TerminationCriteria,
        *,
        schedule: LevelSchedule = LevelSchedule(),  # noqa: B008
        per_case: bool = False,
        prefer_smaller: bool = False,
        context: RunContext | None = None,
    ) -> None:
        proxy = weakref.proxy(self)  # a reference cycle would delay freeing the arrays
        self.search = search
        self.problem = problem
        self.context = context or RunContext(problem)
        self._callbacks: dict[Event, list[Callable[[], None]]] = {event: [] for event in Event}
        self._active_event: int | None = None
        self._added_columns = HistoryColumns()
        self.criteria = criteria
        self.seconds = 0.0
        self._slice_generations = 1
        self._is_timed_out = False
        level_count = len(problem.levels)
        last_generation = UNLIMITED_COUNT if criteria.generations is None else criteria.generations
        if criteria.evaluations is not None and search.evaluations_per_generation:
            max_generations = (criteria.evaluations - search.size) // search.evaluations_per_generation
            last_generation = min(last_generation, max(max_generations, 0))
        dense_record_count = (
            SMALL_POPULATION_DENSE_RECORD_COUNT
            if search.size < SMALL_POPULATION_SIZE and search.evaluations_per_generation and level_count == 1
            else DENSE_RECORD_COUNT
        )
        if per_case and not problem.case_count:
            raise InputError(
                f"lexicase selection requires fitness cases, but {type(problem).__name__}.case_count is 0;"
                " use tournament selection, or set case_count and write `errors` in the evaluator"
            )
        if per_case and (error_count := search.row_count * problem.error_count) > MAX_CASE_ERRORS:
            raise InputError(
                f"lexicase would keep {error_count:,} errors, and the limit is {MAX_CASE_ERRORS:,};"
                " use a smaller population, or tournament selection"
            )
        self.population = Population(
            search.row_count + 1 + level_count,
            genome,
            cases=problem.error_count if per_case else 0,
            extra_cost_count=len(problem.maximise_extra),
            is_sparse=search.is_sparse,
            prefer_smaller=prefer_smaller,
        )
        self.toolbox_adapter = ToolboxAdapter(toolbox, genome, self.population, problem, self.context)
        may_be_noisy = not problem.is_deterministic or get_compiled_step(toolbox.evaluate, genome) is None
        may_be_noisy &= search.evaluates_rows_alone
        # Only the last generation of a dynamic run can be a hit, so it is verified with the result.
        reevaluation = ReevaluationState(
            verifies_solutions=may_be_noisy and level_count == 1, is_result_pending=may_be_noisy
        )
        evaluate = self.toolbox_adapter.build_step("evaluate")
        if problem.case_sample:
            downsampler = Downsampler(self.toolbox_adapter, problem.case_sample, rng)
            self.toolbox_adapter.evaluate_override = downsampler.evaluate_generation
            evaluate = downsampler.evaluate_all_cases
        self.reevaluator = Reevaluator(reevaluation, evaluate, self.population, problem, rng, best_row=search.row_count)
        self.reevaluator.call_manager = self.toolbox_adapter.call_manager
        self.evolution_state = EvolutionState(
            problem_state=problem.problem_state,
            level_count=level_count,
            schedule=ScheduleState(problem, schedule),
            tracking=TrackingState(schedule.evaluations_per_level, search.evaluations_per_generation or 1),
            last_generation=last_generation,
            evaluation_threshold=(criteria.evaluations or UNLIMITED_COUNT) - (search.evaluations_per_generation or 1),
            stop_when_solved=criteria.when_solved and level_count == 1,
            best_row=search.row_count,
            history=allocate_history(last_generation, dense_record_count, level_count),
            dense_record_count=dense_record_count,
            level_due_generations=np.zeros(level_count, np.int64),
            reevaluation=reevaluation,
            verify_solution=make_python_step(self.reevaluator.verify_solution),
            dispatch_event=make_python_step(partial(Run._dispatch_event, proxy)),
        )
        context_backend = get_backend(self.context)
        context_backend.toolbox = toolbox
        context_backend.run = proxy
        self.loop = search.build_loop(self.toolbox_adapter, rng)
        self._rng = rng
        self._structs = {
            "rng": rng,
            "evolution_state": self.evolution_state,
            "loop": self.loop.settings,
            "reevaluation": reevaluation,
        }
        if problem.case_sample:
            self._structs["case_sample"] = problem.case_sample
        if evaluation_map := self.toolbox_adapter.evaluation_map:
            self._structs["map"] = evaluation_map.state
        if level_count > 1:
            state = self.evolution_state
            self._structs.update(schedule=state.schedule, schedule_rng=state.schedule.rng, tracking=state.tracking)
        self._initial_fields = {
            struct_name: struct.get_scalar_fields() for struct_name, struct in self._structs.items()
        }
        self._initial_arrays = {name: getattr(self.loop.settings, name).copy() for name in search.state_arrays}

    def add_callback(self, event: Event, callback: Callable[[], None]) -> None:
        """Call `callback` at every `event`. Any state that it keeps belongs in `context.state`."""
        self._callbacks[event].append(callback)
        self._set_initial_field("event_mask", self.evolution_state.event_mask | event)

    def add_history_producer(self, compute_columns: Callable[[], Mapping[str, float]]) -> None:
        """Add the values that `compute_columns` returns, by column name, to every history record."""
        columns = self._added_columns
        state = self.evolution_state
        self.add_callback(Event.RECORD, lambda: columns.append_values(state.record_count - 1, compute_columns()))

    def set_record_interval(self, interval: int) -> None:
        """Record every generation whose index is a multiple of `interval`, instead of a thinning sample."""
        self._set_initial_field("record_interval", interval)

    def _set_initial_field(self, name: str, value: int) -> None:
        setattr(self.evolution_state, name, value)
        self._initial_fields["evolution_state"][name] = value

    def _dispatch_event(self, event: int, _: int) -> None:
        self._active_event = event
        for callback in self._callbacks[Event(event)]:
            callback()
        self._active_event = None

    def get_population_rows(self) -> range:
        """Return the rows of the latest complete generation, or of its survivors once the others are overwritten."""
        state = self.evolution_state
        is_intact = state.stop_row == 0 or self._active_event not in (None, Event.LEVEL_CHANGE)
        return (None if is_intact else self.search.survivor_rows) or range(state.start_row, state.stop_row)

    def restart(self, seed: int) -> None:
        """Reset to a new run with `seed`, reusing the arrays. Requires stateless (built-in) operators."""
        for struct_name, fields in self._initial_fields.items():
            self._structs[struct_name].set_scalar_fields(fields)
        self._rng.set_seed(seed)
        for name, array in self._initial_arrays.items():
            getattr(self.loop.settings, name)[...] = array
        self.context.state.clear()
        self._added_columns.clear_columns()
        self._active_event = None
        self.population.clear_rows()
        self.evolution_state.level_due_generations.fill(0)
        self.evolution_state.tracking.recovery.fill(0)
        self.evolution_state.schedule.seed_order(seed)
        self.seconds = 0.0
        if self.criteria.seconds:  # otherwise the previous run's slice length is a good estimate
            self._slice_generations = 1
        self._is_timed_out = False

    @property
    def finished(self) -> bool:
        return self.evolution_state.finished

    @property
    def progress(self) -> float:
        time_fraction = self.seconds / self.criteria.seconds if self.criteria.seconds else 0.0
        state = self.evolution_state
        evaluation_fraction = state.evaluations / (self.criteria.evaluations or UNLIMITED_COUNT)
        return min(max((state.generation + 1) / (state.last_generation + 1), evaluation_fraction, time_fraction), 1.0)

    @property
    def stopped_by(self) -> str:
        if self.evolution_state.stop_when_solved and self.evolution_state.solved_generation >= 0:
            return "solved"
        if self._is_timed_out:
            return "seconds"
        return "generations" if self.evolution_state.generation == self.criteria.generations else "evaluations"

    def _activate_global_random(self) -> AbstractContextManager[None]:
        return self.global_random.activate_streams() if self.global_random else nullcontext()

    def advance_slice(self) -> None:
        """Run generations for about SLICE_SECONDS."""
        seconds_left = (self.criteria.seconds or np.inf) - self.seconds
        if seconds_left <= 0 and self.evolution_state.generation + 1 < self.evolution_state.last_generation:
            self.evolution_state.last_generation = self.evolution_state.generation + 1
            self._is_timed_out = True
        if interval := self.evolution_state.record_interval:  # see `allocate_history` for the records of the levels
            self._reserve_records(2 * (self._slice_generations // interval + 1) + self.evolution_state.level_count + 1)
        start_time = time.perf_counter()
        with self._activate_global_random():
            self.loop(self.population, self.evolution_state, self._slice_generations)
        if self.finished and self.reevaluator.state.is_result_pending:
            self._reevaluate_result()
        elapsed_seconds = time.perf_counter() - start_time
        self.seconds += elapsed_seconds
        if self.finished:
            return
        target_seconds = min(SLICE_SECONDS, seconds_left - elapsed_seconds)
        self._slice_generations = max(
            1, int(self._slice_generations * min(target_seconds / max(elapsed_seconds, 1e-9), 16))
        )

    def _reserve_records(self, new_record_count: int) -> None:
        state = self.evolution_state
        if (capacity := state.record_count + new_record_count) > len(state.history):
            state.history = np.resize(state.history, 2 * capacity)

    def _reevaluate_result(self) -> None:
        self.reevaluator.reevaluate_result()
        evolution_state = self.evolution_state
        if self.reevaluator.state.is_noisy and evolution_state.level_count > 1:
            is_solved = self.population.metadata[evolution_state.best_row]["solved"]
            evolution_state.solved_generation = evolution_state.generation if is_solved else NEVER
            evolution_state.solved_evaluations = evolution_state.evaluations if is_solved else NEVER

    def run_to_end(self) -> None:
        while not self.finished:
            self.advance_slice()

    def get_best(self) -> Individual:
        """Return the best individual of a finished run, or of its last generation if the problem is dynamic."""
        return get_individual(self.population, self.evolution_state.best_row, self.problem.maximise)

    def get_best_at_level(self, level_index: int) -> Individual | None:
        """Return the best individual of `level_index`, or None if it is unreached or repeats an earlier level."""
        row = self.evolution_state.best_row + 1 + level_index
        if self.population.metadata[row]["length"] == 0:
            return None
        return get_individual(self.population, row, self.problem.maximise)

    def get_history(self) -> dict[str, np.ndarray]:
        """Return an array for each of HISTORY_FIELDS and each added column, with fitnesses in the problem's sign."""
        records = self.evolution_state.history[: self.evolution_state.record_count]
        history = {name: records[name].copy() for name in HISTORY_FIELDS}
        for name in "best", "best_so_far", "mean":
            history[name][history[name] >= WORST] = np.inf
            if self.problem.maximise:
                history[name] *= -1
        if all(isinstance(level, int | float) for level in self.problem.levels):
            history["level"] = np.array(self.problem.levels, float)[history["level"].astype(int)]
        return history | self._added_columns.build_arrays(len(records))

    def create_checkpoint(self) -> dict[str, np.ndarray]:
        """Return all state that the rest of the run depends on, as plain arrays."""
        population = self.population
        structs = self._structs
        checkpoint = {
            f"{struct_name}.{name}": value
            for struct_name in structs
            for name, value in structs[struct_name].get_scalar_fields().items()
        }
        checkpoint |= {
            name: getattr(population, name) for name in ("metadata", "active_gene_mask", "errors", "extra_costs")
        }
        checkpoint["genes"] = population.genes[:, : population.metadata["length"].max()]
        checkpoint["history"] = self.evolution_state.history[: self.evolution_state.record_count]
        checkpoint["recovery"] = self.evolution_state.tracking.recovery
        checkpoint["level_due_generations"] = self.evolution_state.level_due_generations
        checkpoint |= {"level_index": self.problem.problem_state.level_index, "seconds": self.seconds}
        checkpoint |= {f"loop.{name}": getattr(self.loop.settings, name) for name in self.search.state_arrays}
        checkpoint |= self._added_columns.create_checkpoint()
        checkpoint |= {_SEARCH_PREFIX + name: array for name, array in self.search.create_checkpoint(self.loop).items()}
        checkpoint |= get_backend(self.context).create_checkpoint()
        if self.problem.call_manager:
            checkpoint |= self.problem.call_manager.create_checkpoint()
        if self.global_random:
            checkpoint["global_random"] = self.global_random.states
        return {name: np.array(value) for name, value in checkpoint.items()}

    def restore_checkpoint(self, checkpoint: dict[str, np.ndarray]) -> None:
        """Restore the state in `checkpoint`, which is from `create_checkpoint` of the same version."""
        population = self.population
        structs = self._structs
        for struct_name, struct in structs.items():
            fields = {name: checkpoint[f"{struct_name}.{name}"].item() for name in struct.get_scalar_fields()}
            struct.set_scalar_fields(fields)
        self.evolution_state.tracking.recovery[:] = checkpoint["recovery"]
        self.evolution_state.level_due_generations[:] = checkpoint["level_due_generations"]
        for name in "metadata", "active_gene_mask", "errors", "extra_costs":
            getattr(population, name)[:] = checkpoint[name]
        population.genes[:, : checkpoint["genes"].shape[1]] = checkpoint["genes"]
        self._reserve_records(0)
        self.evolution_state.history[: self.evolution_state.record_count] = checkpoint["history"]
        self._added_columns.restore_checkpoint(checkpoint)
        for name in self.search.state_arrays:
            getattr(self.loop.settings, name)[...] = checkpoint[f"loop.{name}"]
        search_keys = (key for key in checkpoint if key.startswith(_SEARCH_PREFIX))
        self.search.restore_checkpoint(
            self.loop, {key.removeprefix(_SEARCH_PREFIX): checkpoint[key] for key in search_keys}
        )
        get_backend(self.context).restore_checkpoint(checkpoint)
        self.problem.problem_state.level_index = checkpoint["level_index"].item()
        self.seconds = checkpoint["seconds"].item()
        if self.problem.call_manager:
            self.problem.call_manager.restore_checkpoint(checkpoint)
        if self.global_random:
            self.global_random.states = checkpoint["global_random"]
