"""The generational genetic algorithm, with optional elites."""

from gp_base.genomes.population import Population, RowStep, clone_row
from gp_base.jit import Step, Struct, bind_kernel, call_step, kernel
from gp_base.rng import Rng
from gp_base.search.breeding import mate_rows
from gp_base.search.evolution_state import EvolutionState, begin_generation, end_generation, notify_offspring_bred
from gp_base.search.ranking import select_best_rows
from gp_base.search.search import Search
from gp_base.search.toolbox_adapter import ToolboxAdapter

BLOCK_ROW_COUNT = 16  # parents are cloned and crossed in blocks, which stay in the processor's cache


class GenerationalLoop(Struct):
    rng: Rng
    size: int
    elites: int
    newer_elites: bool
    crossover_rate: float
    create: RowStep
    select: RowStep
    mate: RowStep
    mutate: RowStep
    evaluate: RowStep


@kernel
def _breed_generation(loop: GenerationalLoop, population: Population, old_start_row: int, new_start_row: int) -> None:
    """Write the offspring of the generation at `old_start_row` to the rows from `new_start_row`, elites first."""
    size = loop.size
    child_start_row = new_start_row + loop.elites
    if loop.elites:
        for row in range(old_start_row, old_start_row + size):
            # The previous elites have the lowest rows of a generation.
            population.tie_break_keys[row] = -row if loop.newer_elites else row
        select_best_rows(population, old_start_row, old_start_row + size, loop.elites)
        for index in range(loop.elites):
            clone_row(population, population.selected_rows[index], new_start_row + index)
    # Rounded up to whole pairs: each half of the rows has one extra row for the mate of an odd child.
    parent_count = population.selection_count = (size - loop.elites + 1) // 2 * 2
    call_step(loop.select, population, old_start_row, old_start_row + size)
    for start_index in range(0, parent_count, BLOCK_ROW_COUNT):
        stop_index = min(start_index + BLOCK_ROW_COUNT, parent_count)
        for index in range(start_index, stop_index):
            clone_row(population, population.selected_rows[index], child_start_row + index)
        mate_rows(
            loop.mate,
            loop.crossover_rate,
            loop.rng,
            population,
            child_start_row + start_index,
            child_start_row + stop_index,
        )
    call_step(loop.mutate, population, child_start_row, new_start_row + size)


@kernel
def _run_generations(
    loop: GenerationalLoop, population: Population, evolution_state: EvolutionState, generation_count: int
) -> None:
    size = loop.size
    while generation_count > 0 and not evolution_state.finished:
        generation_count -= 1
        begin_generation(evolution_state, population, size)
        new_start_row = (evolution_state.generation & 1) * (size + 1)  # generations alternate between two halves
        if evolution_state.generation == 0:
            call_step(loop.create, population, new_start_row, new_start_row + size)
        else:
            _breed_generation(loop, population, size + 1 - new_start_row, new_start_row)
            notify_offspring_bred(evolution_state, population, new_start_row, new_start_row + size)
        call_step(loop.evaluate, population, new_start_row, new_start_row + size)
        end_generation(evolution_state, population, new_start_row, new_start_row + size)


class GenerationalSearch(Search):
    """Selected parents are paired, crossed and mutated, and their children replace all but the elites.

    Args:
        size: The population size.
        elites: The number of best individuals that are copied unchanged.
        crossover_rate: The probability that a pair is crossed.
        newer_elites: Whether a child displaces an equally fit elite.
    """

    def __init__(self, size: int, elites: int, crossover_rate: float, newer_elites: bool = False) -> None:
        self.size = self.evaluations_per_generation = size
        self.row_count = 2 * (size + 1)
        self.elites = self.survivor_count = elites
        self.crossover_rate = crossover_rate
        self.newer_elites = newer_elites

    def build_loop(self, toolbox_adapter: ToolboxAdapter, rng: Rng) -> Step:
        loop = GenerationalLoop(
            rng=rng,
            size=self.size,
            elites=self.elites,
            newer_elites=self.newer_elites,
            crossover_rate=self.crossover_rate,
            create=toolbox_adapter.build_step("population"),
            select=toolbox_adapter.build_step("select"),
            mate=toolbox_adapter.build_step("mate"),
            mutate=toolbox_adapter.build_step("mutate"),
            evaluate=toolbox_adapter.build_step("evaluate"),
        )
        return bind_kernel(_run_generations, loop)
