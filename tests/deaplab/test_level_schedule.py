"""`level_schedule`: its levels, order and metrics, and the commands that read a dynamic study's results."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
import reference_interpreters
from plugin_studies import make_config, make_custom_problem
from studies import build_experiment, get_comparable_record, run_to_completion
from typer.testing import CliRunner

import deaplab
from deaplab.cli import app
from deaplab.cli.config_templates import get_effective_config
from deaplab.components.problems import custom
from deaplab.export.solution import load_solution
from deaplab.results.identity import identify_variants
from deaplab.study import load_study
from gp_base.errors import InputError
from gp_base.genomes.individual import get_individual
from gp_base.problems.trail import load_trail
from gp_base.search import run as run_module

LEXICASE = {"type": "generational", "population": 20, "selection": "lexicase"}
TRAIL_LEVELS = [{"name": "small", "trail": "dynamic_ant", "energy": 60}, {"name": "large", "trail": "santafe"}]
FORMULA = {"type": "regression", "variables": {"x": [-1, 1]}, "test_points": 3}


def make_dynamic_config(problem, levels, generations=10, **schedule):
    level_schedule = {"evaluations_per_cycle": 60, "levels": levels} | schedule
    return make_config(problem, generations=generations, search=LEXICASE, level_schedule=level_schedule)


def invoke_cli(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def split_epochs(history):
    return np.split(history["best"], np.flatnonzero(np.diff(history["level"])) + 1)


def test_shorthand_gives_the_same_run_as_named_levels():
    levels = [{"name": f"e{energy}", "energy": energy} for energy in (20, 90, 20, 42)]
    named = make_dynamic_config({"type": "ant"}, levels, generations=30)
    problem = {"type": "ant", "energy": [20, 90, 20, 42], "evaluations_per_cycle": 60}
    actual, expected = (
        get_comparable_record(run_to_completion(build_experiment(config)))
        for config in (named, make_config(problem, generations=30, search=LEXICASE))
    )
    assert [entry["level"] for entry in actual["levels"]] == ["e20", "e90", "e42"]
    for record in actual, expected:
        del record["history.level"]
        record["levels"] = [entry | {"level": None} for entry in record["levels"]]
    assert actual == expected


def test_levels_with_different_case_counts_are_evaluated_exactly():
    run = build_experiment(make_dynamic_config({"type": "ant"}, TRAIL_LEVELS)).start_run(0)
    checked_levels = set()

    def check_generation():
        trail, energy = {"small": ("dynamic_ant", 60), "large": ("santafe", 600)}[run.context.level]
        for row in run.get_population_rows():
            individual = get_individual(run.population, row, maximise=False)
            expected = reference_interpreters.count_remaining_food(
                run.experiment.format_phenotype(individual), load_trail(trail), energy
            )
            assert individual.fitness.values[0] == run.population.errors[row].sum() == expected
        checked_levels.add(run.context.level)

    run.add_callback(run_module.Event.GENERATION_END, check_generation)
    run.run_to_end()
    assert checked_levels == {"small", "large"}


def test_formula_levels_may_differ_in_point_count():
    levels = [{"formula": "x * x", "points": 40}, {"formula": "x + 1", "points": 3}]
    run = run_to_completion(build_experiment(make_dynamic_config(FORMULA, levels)))
    record = run.build_record()
    for level_index, entry in enumerate(record["levels"]):
        assert entry["fitness"] == pytest.approx(run.problem.evaluate_text(entry["program"], level_index))
    assert record["metrics"]["train_error"] == pytest.approx(record["best_fitness"])
    assert run.population.errors[run.evolution_state.best_row].sum() == pytest.approx(record["best_fitness"])


def test_levels_share_custom_primitives(write_plugin):
    write_plugin("def scale_value(x, factor): return factor * x")
    primitives = [{"type": "mine.py:scale_value", "factor": 2}]
    config = make_dynamic_config(FORMULA | {"primitives": primitives}, [{"formula": "2 * x"}, {"formula": "x"}])
    problem = run_to_completion(build_experiment(config)).problem
    assert problem.evaluate_text("scale_value(x)", 0) == 0 < problem.evaluate_text("scale_value(x)", 1)


def test_numba_fitness_is_compiled_once_per_distinct_options(write_plugin):
    write_plugin("@njit\ndef compute_error(program, target=0.0, level=0.0): return abs(program(2.0) - target - level)")
    levels = [{"name": target, "fitness": {"target": target}} for target in (3.0, 8.0, 3.0)]
    problem = make_custom_problem()
    initial_count = len(custom._kernel_cache)
    for response in None, "restart":
        config = make_dynamic_config(problem, levels, change_response=response) | {"search": {"offspring": 19}}
        run = run_to_completion(build_experiment(config))
    assert [run.problem.evaluate_text("x", level_index) for level_index in range(3)] == [1, 6, 1]
    assert len(custom._kernel_cache) == initial_count + 2
    run_to_completion(build_experiment(make_config(problem | {"levels": [1, 2, 3], "evaluations_per_cycle": 5})))
    assert len(custom._kernel_cache) == initial_count + 3


def test_random_order_depends_only_on_the_run():
    def get_levels(run_index, population):
        levels = [{"energy": energy} for energy in (10, 20, 30, 40)]
        config = make_dynamic_config({"type": "ant"}, levels, order="random")
        config |= {"search": LEXICASE | {"population": population}, "stop": {"evaluations": 3000}}
        experiment = build_experiment(config)
        run = experiment.start_run(run_index, reusing=run_to_completion(experiment, 5) if population == 30 else None)
        run.run_to_end()
        return [level for level, _ in itertools.groupby(run.get_history()["level"])]

    sequence = get_levels(0, 20)
    assert len(sequence) == 50  # every period is a change
    assert len(set(itertools.pairwise(sequence))) > 8
    assert sequence == get_levels(0, 30) != get_levels(1, 20)


@pytest.mark.parametrize("sign", [1, -1])
def test_metrics_cover_generations_that_the_history_omits(sign, write_plugin, monkeypatch):
    write_plugin(f"def compute_error(program, level): return {sign} * abs(program(2.0) - level)")
    problem = make_custom_problem(levels=[7, 30, -5], evaluations_per_cycle=63, maximise=sign < 0, deterministic=True)
    config = make_config(problem, generations=40, search={"type": "generational", "population": 21, "elites": 0})
    history = run_to_completion(build_experiment(config)).get_history()
    monkeypatch.setattr(run_module, "DENSE_RECORD_COUNT", 4)
    run = run_to_completion(build_experiment(config))
    assert len(run.get_history()["best"]) < len(history["best"]) == 41
    epochs = [sign * np.minimum.accumulate(sign * epoch) for epoch in split_epochs(history)]
    assert not np.array_equal(np.concatenate(epochs), history["best"])
    record = run.build_record()
    assert record["metrics"]["offline_performance"] == pytest.approx(np.concatenate(epochs).mean())
    assert record["metrics"]["best_fitness_before_change"] == pytest.approx(np.mean([epoch[-1] for epoch in epochs]))
    assert record["recovery"] == pytest.approx(np.mean(epochs[1:-1], axis=0))  # the last epoch is incomplete


@pytest.mark.parametrize(
    ("problem", "schedule", "expected"),
    [
        ({}, {"levels": None}, "level_schedule.levels is missing"),
        ({}, {"levels": [{"energy": 5}]}, "a list of 2 to 1,000 mappings"),
        ({}, {"levels": [5, 6]}, "a list of 2 to 1,000 mappings"),
        ({}, {"levels": [{"energy": 5}] * 1001}, "the limit is 1,000"),
        ({}, {"levels": [{}, {"name": "b", "energy": 0}]}, "level 'b', in which problem.energy is 0"),
        ({}, {"levels": [{"enrgy": 5}, {}]}, "level '1', in which problem.enrgy is not a setting"),
        ({}, {"levels": [{}, {"type": "circuit"}]}, "problem.type cannot change"),
        ({}, {"levels": [{"name": "a"}, {"name": "a", "energy": 5}]}, "two different levels named 'a'"),
        ({}, {"levels": [{"name": "a"}, {"name": "b"}]}, "the same settings at every level"),
        ({}, {"levels": [{"name": "a\nb"}, {"energy": 5}]}, "give 1 to 100 characters"),
        ({}, {"evaluations_per_cycle": None}, "level_schedule.evaluations_per_cycle is missing"),
        ({}, {"evaluations_per_cycle": 19}, "levels would be skipped"),
        ({"evaluations_per_cycle": 61}, {}, "differs from level_schedule.evaluations_per_cycle"),
        ({"energy": [5, 6]}, {}, "problem.energy defines levels too"),
        (FORMULA | {"target": "y"}, {"levels": [{"formula": "x"}, {"formula": "-x"}]}, "problem.target has no effect"),
        (
            FORMULA,
            {"levels": [{"formula": "x"}, {"formula": "z", "variables": {"z": [0, 1]}}]},
            r"levels '1' and '2' differ in inputs \(\['x'\] and \['x', 'z'\]\)",
        ),
        (
            {"type": "circuit", "bits": 2},
            {"levels": [{"function": "parity", "bits": 4}, {"function": "multiplier"}]},
            "differ in (inputs|outputs)",
        ),
        (
            FORMULA | {"formula": "x"},
            {"levels": [{}, {"primitives": "mine.py:compute_error"}]},
            "problem.primitives cannot change",
        ),
        (make_custom_problem(), {"levels": [{}, {"maximise": True}]}, "differ in maximise"),
    ],
)
def test_invalid_schedule_is_rejected(problem, schedule, expected, write_plugin):
    write_plugin("def compute_error(x): return 1.0")
    config = make_dynamic_config({"type": "ant"} | problem, **{"levels": TRAIL_LEVELS} | schedule)
    config["search"] = LEXICASE | {"selection": "tournament"}
    with pytest.raises(InputError, match=expected):
        build_experiment(config)


def test_effective_config_has_the_same_levels():
    study = load_study(make_dynamic_config({"type": "ant"}, TRAIL_LEVELS, change_response="memory"))
    assert load_study(get_effective_config(study)).variants[0].settings == study.variants[0].settings


def test_key_follows_the_content_of_a_level_file(tmp_path):
    def get_key(directory_name, trail):
        (tmp_path / directory_name).mkdir()
        (tmp_path / directory_name / "trail.txt").write_text(trail)
        config = tmp_path / directory_name / "study.yaml"
        config.write_text(json.dumps(make_dynamic_config({"type": "ant"}, [{}, {"trail": "trail.txt"}])))
        return identify_variants(load_study(config).variants)[0].key

    assert get_key("first", "S##.\n") == get_key("moved", "S##.\n") != get_key("edited", "S#.#\n")


def test_commands_use_the_trail_of_the_final_level(tmp_path, monkeypatch):
    monkeypatch.setattr("deaplab.visualisation.walk.MAX_FRAMES", 4)
    config = make_dynamic_config({"type": "ant"}, TRAIL_LEVELS)
    result = deaplab.run(config, ["runs=1"], tmp_path / "out", workers=1)
    record = result.record()
    solution = load_solution(result, record)
    assert (solution.trail.food.sum(), solution.energy) == (89, 600)
    assert "best program (rows) at every level" in invoke_cli("show", result.directory)
    scores = pd.read_csv(result.directory / "show/run0/energies.csv", index_col="best_at_level")
    for entry in record["levels"]:
        assert scores.loc[entry["level"], f"food_left_at_{entry['level']}"] == entry["fitness"]
    (tmp_path / "study.yaml").write_text(json.dumps(config))
    (tmp_path / "program.txt").write_text("if_food(move, right)")
    assert invoke_cli("score", tmp_path / "study.yaml", tmp_path / "program.txt") == "small: 37\nlarge: 78\n"


def test_model_predicts_with_the_encoding_of_the_final_level(tmp_path):
    x = np.arange(40.0)
    levels = []
    for name, offset, labels in ("before", 0, ("a", "b")), ("after", 1000, ("c", "d")):
        pd.DataFrame({"x": x + offset, "y": np.where(x < 20, *labels)}).to_csv(tmp_path / f"{name}.csv", index=False)
        levels.append({"name": name, "data": str(tmp_path / f"{name}.csv")})
    config = make_dynamic_config({"type": "classification", "target": "y"}, levels)
    result = deaplab.run(config, ["runs=1"], tmp_path / "out", workers=1)
    assert result.predict(pd.DataFrame({"x": [1002, 1037]})).tolist() == ["c", "d"]
    assert "Best at level before: " in invoke_cli("show", result.directory)
    assert deaplab.verify(result.directory).mismatches == []


def test_report_tests_the_metrics_and_plots_the_recovery(tmp_path):
    config = make_dynamic_config({"type": "ant"}, TRAIL_LEVELS, generations=20)
    config["sweep"] = {"level_schedule.change_response": ["memory", "restart"]}
    result = deaplab.run(config, ["runs=8", "report=true"], tmp_path, workers=1)
    for metric in "offline_performance", "best_fitness_before_change":
        assert result.runs[metric].between(0, 89).all()
        assert pd.read_csv(tmp_path / f"report/tables/tests_{metric}.csv")["a12"].item() < 0.3
    assert (tmp_path / "report/figures/recovery.png").exists()
