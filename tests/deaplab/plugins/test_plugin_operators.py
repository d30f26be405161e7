import math
import random

import numpy as np
import pytest
from deap import tools
from plugin_studies import ANT, CGP, GE, GENERATIONAL, make_config, make_custom_problem, make_operator_config
from studies import build_experiment, get_comparable_record, run_to_completion

from deaplab.plugins.deap_operators import (
    GENE_MOVING_OPERATORS,
    LENGTH_SELECTIONS,
    PROPORTIONAL_SELECTIONS,
    SUPPORTED_OPERATORS,
)
from gp_base.errors import InputError
from gp_base.genomes.individual import Individual, restore_individual

DEAP_OPTIONS = {
    "mutUniformInt": {"indpb": 0.2},
    "mutShuffleIndexes": {"indpb": 0.5},
    "cxUniform": {"indpb": 0.5},
    "selTournament": {"tournsize": 3},
    "selDoubleTournament": {"fitness_size": 3, "parsimony_size": 1.4, "fitness_first": True},
}
ROLES = {"mut": "mutate", "cx": "mate", "sel": "select"}
DEAP_OPERATORS = [
    (role, name)
    for prefix, role in ROLES.items()
    for name in dir(tools)
    if name.startswith(prefix) and callable(getattr(tools, name))
]


@pytest.mark.parametrize(("role", "name"), DEAP_OPERATORS)
def test_each_deap_operator_runs_or_suggests_alternative(write_plugin, role, name):
    write_plugin("def compute_error(program): return min(abs(program(2)), 9)")
    operator = {"type": f"deap.tools.{name}"} | DEAP_OPTIONS.get(name, {})
    short = GE | {"initialisation": {"type": "random", "length": 4}}  # many are invalid, and some shrink to one codon
    for genome in CGP | {"levels_back": 3}, short:
        experiment = build_experiment(make_operator_config(role, operator, genome, make_custom_problem(maximise=True)))
        if name in SUPPORTED_OPERATORS[role] and (
            genome is short or name not in GENE_MOVING_OPERATORS + LENGTH_SELECTIONS
        ):
            run = run_to_completion(experiment)
            assert run.toolbox_adapter.calls_python
            assert run.build_record()["generations"] == 10
        else:
            with pytest.raises(InputError, match=rf"^deap\.tools\.{name} .*; use \w+"):
                experiment.run_smoke_test()


def test_deap_integer_mutation_draws_exactly_the_legal_values():
    random.seed(1)
    experiment = build_experiment(
        make_operator_config("mutate", {"type": "deap.tools.mutUniformInt", "indpb": 1}, CGP | {"levels_back": 2})
    )
    toolbox = experiment.toolbox()
    mutants = np.array([toolbox.mutate(toolbox.individual())[0] for _ in range(200)])
    assert [sorted(set(genes)) for genes in mutants.T.tolist()] == list(
        map(experiment.genome.legal_values, range(mutants.shape[1]))
    )


def test_deap_crossover_skips_single_codon():
    toolbox = build_experiment(make_operator_config("mate", {"type": "deap.tools.cxOnePoint"}, GE)).toolbox()
    assert list(map(list, toolbox.mate(Individual([1]), Individual([2, 3])))) == [[1], [2, 3]]


@pytest.mark.parametrize("name", PROPORTIONAL_SELECTIONS)
def test_proportional_selection_requires_maximised_non_negative_fitness(write_plugin, name):
    write_plugin("def compute_error(program): return -1")
    selection = {"type": f"deap.tools.{name}"}
    with pytest.raises(InputError, match="is maximised"):
        build_experiment(make_operator_config("select", selection)).run_smoke_test()
    experiment = build_experiment(make_operator_config("select", selection, problem=make_custom_problem(maximise=True)))
    with pytest.raises(InputError, match=f"{name}: requires a fitness that is never negative"):
        experiment.run_smoke_test()
    individuals = [restore_individual([index], fitness, True) for index, fitness in enumerate([-math.inf, 0, 2])]
    assert experiment.toolbox().select(individuals, 3) == [individuals[2]] * 3
    assert len(experiment.toolbox().select(individuals[:2], 3)) == 3


def test_initialisation_and_selection_plugins_take_effect(write_plugin):
    write_plugin("""
        def create_genes(up, length=3): return [up - 7] * length
        def select_index(individuals, k, **options): return [individuals[options["index"]]] * k
    """)
    genome = GE | {
        "initialisation": {"type": "mine.py:create_genes", "length": 5},
        "mutation": {"type": "integer", "rate": 0},
    }
    search = GENERATIONAL | {"selection": {"type": "mine.py:select_index", "index": 2}, "crossover_rate": 0}
    assert (
        run_to_completion(build_experiment(make_config(ANT, genome, search=search))).build_record()["best_genome"]
        == [2**31 - 8] * 5
    )


NUMBA_OPERATORS = """
    @njit(cache=True)
    def increment_genes(genes, low, up, steps, *, times=2):
        for time in range(times):
            index = (genes[-1] * 7 + genes[0] + steps[time] + genes.sum()) % len(genes)
            genes[index] = low[index] + (genes[index] - low[index] + 1) % (up[index] - low[index] + 1)
    @njit
    def swap_genes(a, b):
        for index in range(1, min(len(a), len(b)), 2):
            a[index], b[index] = b[index], a[index]
    def increment_genes_in_python(genes, low, up, steps):
        increment_genes.py_func(np.frombuffer(genes, np.int32), low, up, steps)
        return genes,
    def swap_genes_in_python(a, b):
        swap_genes.py_func(a, b)
        return a, b
    def register_mate(toolbox):
        toolbox.register("mate", swap_genes)
"""


@pytest.mark.parametrize(
    ("representation", "search"),
    [
        (CGP | {"mutation": {"type": "mine.py:increment_genes{}", "steps": [3, 11]}}, {"type": "one_plus_lambda"}),
        (CGP | {"crossover": {"type": "mine.py:swap_genes{}"}}, GENERATIONAL),
        (GE | {"crossover": {"type": "mine.py:swap_genes{}"}, "initialisation": {"type": "sensible"}}, GENERATIONAL),
    ],
)
def test_numba_operator_stays_compiled_and_matches_python(write_plugin, representation, search):
    write_plugin(NUMBA_OPERATORS)
    key = "mutation" if "mutation" in representation else "crossover"
    runs = []
    for suffix in "", "_in_python":
        operator = representation[key] | {"type": representation[key]["type"].format(suffix)}
        runs.append(
            run_to_completion(build_experiment(make_config(ANT, representation | {key: operator}, 30, search=search)))
        )
    assert [run.toolbox_adapter.calls_python for run in runs] == [False, True]
    assert get_comparable_record(runs[0]) == get_comparable_record(runs[1])


def test_numba_operator_from_hook_is_compiled_and_callable_from_deap(write_plugin):
    write_plugin(NUMBA_OPERATORS)
    experiment = build_experiment(make_config(ANT, GE, toolbox="mine.py:register_mate"))
    assert not run_to_completion(experiment).toolbox_adapter.calls_python
    children = experiment.toolbox().mate(Individual([1, 2, 3]), Individual([4, 5, 6, 7]))
    assert list(map(list, children)) == [[1, 5, 3], [4, 2, 6, 7]]
