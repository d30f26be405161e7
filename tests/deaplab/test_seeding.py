"""`initial_population`, and each representation's encoding of a given program."""

import shutil
from pathlib import Path

import pytest
from commands import CHECKOUT
from plugin_studies import ANT, CGP, GE, GENERATIONAL, make_config, make_formula_problem
from studies import build_experiment

import deaplab
from deaplab.study import load_study
from gp_base.errors import InputError

TREE = {"type": "tree"}
FORMULA = make_formula_problem()
CIRCUIT = {"type": "circuit", "function": "adder", "bits": 1}
ANT_GRAMMAR = GE | {"grammar": str(CHECKOUT / "configs/grammars/ant.bnf")}
ANT_PROGRAM = "if_food(move, prog3(left, if_food(move, right), prog2(right, move)))"


def encode_and_decode(experiment, text):
    return experiment.format_phenotype(experiment.variant.representation.encode_text(text, experiment.genome))


@pytest.mark.parametrize(
    ("problem", "source", "target"),
    [
        (ANT, CGP, CGP),
        (ANT, CGP | {"rows": 3, "columns": 4}, CGP | {"rows": 3, "columns": 30, "levels_back": 9}),
        (ANT, CGP | {"columns": 5}, TREE),
        (ANT, CGP | {"columns": 4}, GE),
        (ANT, CGP | {"columns": 4}, ANT_GRAMMAR),
        (ANT, ANT_GRAMMAR | {"initialisation": {"type": "sensible"}}, ANT_GRAMMAR),
        (FORMULA, CGP | {"evolved_constants": 3}, CGP | {"evolved_constants": 3}),
        (FORMULA, CGP | {"evolved_constants": 3}, TREE | {"constant_range": [-1, 1]}),
        (FORMULA, CGP | {"columns": 6, "constants": [1, 2.5]}, GE),
        (CIRCUIT, CGP | {"outputs_from": "anywhere"}, CGP | {"rows": 2, "outputs_from": "anywhere"}),
        (CIRCUIT, CGP | {"columns": 6}, GE),
        (CIRCUIT, CGP, TREE),
    ],
    ids=str,
)
def test_encoded_random_programs_keep_their_fitness(problem, source, target):
    source_experiment = build_experiment(make_config(problem, source))
    target_experiment = build_experiment(make_config(problem, target))
    source_toolbox = source_experiment.toolbox()
    evaluate = target_experiment.toolbox().evaluate
    for individual in source_toolbox.population(n=15):
        text = source_experiment.format_phenotype(individual)
        genes = target_experiment.variant.representation.encode_text(text, target_experiment.genome)
        assert evaluate(genes) == source_toolbox.evaluate(individual), text


def test_indented_text_is_encoded_with_its_blocks():
    experiment = build_experiment(CHECKOUT / "examples/text_fitness.yaml")
    for individual in experiment.toolbox().population(n=10):
        text = experiment.format_phenotype(individual)
        assert encode_and_decode(experiment, text) == text


@pytest.mark.parametrize(
    ("grammar", "expected"),
    [
        ("<e> ::= add(<e>,<e>) | mul(<e>,<e>) | x | 1", "add(mul(x,x),1)"),
        ('<e> ::= <e><o><e> | x | x | 1<z>\n<o> ::= + | *\n<z> ::= "" | 0', "x*x+1"),
    ],
)
def test_program_is_matched_in_the_notation_of_the_grammar(tmp_path, grammar, expected):
    (tmp_path / "g.bnf").write_text(grammar)
    experiment = build_experiment(make_config(FORMULA, GE | {"grammar": str(tmp_path / "g.bnf")}))
    assert encode_and_decode(experiment, "(x * x) + 1.0") == expected


@pytest.mark.parametrize(
    ("representation", "text", "message"),
    [
        (CGP, "sin(x)", "uses sin, but representation.functions has only add, sub"),
        (CGP, "x + 0.123", "uses 0.123, and no evolved constant is left"),
        (CGP | {"evolved_constants": 1}, "x + 0.123456", "no evolved constant can have that value"),
        (CGP | {"columns": 2}, "x + x + x + x", "has 3 nodes, but the grid has 2"),
        (CGP | {"columns": 2, "rows": 5}, "x + x + x + x", "needs 3 columns"),
        (CGP | {"levels_back": 1}, "(x + x) * (x - x)", "raise representation.levels_back"),
        (CGP, "x", "outputs_from to anywhere"),
        (CGP, "x +", "unexpected end of program"),
        (TREE, "x + 0.123", "uses 0.123, which is no terminal"),
        (TREE | {"max_depth": 6}, "x+x+x+x+x+x+x", "must not exceed max_depth=6"),
        (
            TREE,
            "a = x * x; "
            + "".join(f"{b} = {a} * {a}; " for a, b in zip("abcdefghijk", "bcdefghijkl", strict=True))
            + "l",
            "max_nodes",
        ),
        (GE, "(x + sin(x))", r"the default grammar does not derive the program: no production matches at 'sin\(x"),
        (GE, "(x + 1 .5)", "unexpected token '.5'"),
        (GE | {"max_codons": 5}, "(x + x)", "raise representation.max_codons"),
        (GE | {"max_depth": 5}, "(x + (x + x))", "raise representation.max_depth"),
    ],
)
def test_inexpressible_program_is_rejected_with_the_reason(tmp_path, representation, text, message):
    (tmp_path / "seed.txt").write_text(text)
    config = make_config(FORMULA, representation, initial_population=str(tmp_path / "seed.txt"))
    with pytest.raises(InputError, match=f"initial_population: .*seed.txt: .*{message}"):
        build_experiment(config).run_smoke_test()


@pytest.mark.parametrize(
    "search", ["one_plus_lambda", "random_search", GENERATIONAL, "nsga2", "mine.py:run_generation"], ids=str
)
def test_every_run_of_every_search_starts_from_the_program(write_plugin, search):
    write_plugin("def run_generation(context): return context.evaluate_batch([context.toolbox.individual()])")
    Path("seed.txt").write_text(ANT_PROGRAM)
    experiment = build_experiment(make_config(ANT, CGP, 0, search=search, initial_population=["seed.txt"]))
    run = None
    for run_index in range(2):
        run = experiment.start_run(run_index, reusing=run)
        run.run_to_end()
        assert run.get_history()["best"][0] <= experiment.problem.evaluate_text(ANT_PROGRAM)
        if search in ("random_search", GENERATIONAL, "mine.py:run_generation"):
            assert experiment.format_phenotype(run.context.population[0]) == ANT_PROGRAM


def test_programs_that_generation_0_cannot_hold_are_rejected(write_plugin):
    write_plugin("def run_generation(context): return context.evaluate_batch([context.toolbox.individual()])")
    config = make_config(ANT, initial_population=[{"program": ANT_PROGRAM}] * 6)
    with pytest.raises(InputError, match="has 6 programs, but generation 0 holds 5"):
        load_study(config)
    with pytest.raises(InputError, match=r"needs 6 call.*there were 1"):
        build_experiment(config | {"search": "mine.py:run_generation"}).run_smoke_test()


def test_earlier_study_seeds_its_best_programs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    earlier = deaplab.run(make_config(ANT, CGP | {"columns": 6}, 30, runs=8), out="earlier", workers=1)
    Path("seed.txt").write_text("prog2(left, left)")
    config = make_config(
        ANT, generations=0, initial_population=["earlier", "seed.txt"], search=GENERATIONAL | {"population": 4}
    )
    config |= {
        "history": {"save_population": True},
        "variants": {"same": {"representation.columns": 6}, "ge": {"representation": GE}},
    }
    result = deaplab.run(config, out="later", workers=1)
    for variant in "same", "ge":
        fitnesses = [individual.fitness.values[0] for individual in result.get_population(variant, 1)]
        assert fitnesses == [89, *sorted(earlier.runs.best_fitness)[:3]]
    assert earlier.best() in result.get_population("same", 0)
    shutil.rmtree("earlier")
    Path("seed.txt").unlink()
    assert deaplab.verify("later").mismatches == []


def test_directory_with_several_problems_gives_each_variant_the_programs_of_its_problem(tmp_path):
    for name, exponent in ("square", 2), ("cube", 3), ("other", 4):
        (tmp_path / f"{name}.csv").write_text("x,y\n" + "".join(f"{x},{x**exponent}\n" for x in range(20)))
    paths = [str(tmp_path / f"{name}.csv") for name in ("square", "cube", "other")]
    config = {"problem": {"type": "regression", "target": "y"}, "runs": 1, "stop.generations": 50, "report": False}
    result = deaplab.run(config, {"sweep": {"problem.data": paths[:2]}}, out=tmp_path / "out", workers=1)
    square, cube = result.runs.best_program
    assert square != cube
    overrides = {"sweep": {"problem.data": paths}, "initial_population": [str(tmp_path / "out")]}
    variants = load_study(config, overrides).variants
    programs = [[item["program"] for item in variant.settings["initial_population"]] for variant in variants]
    assert programs == [[square], [cube], [square, cube]]
