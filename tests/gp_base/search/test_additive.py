import numpy as np
import pytest
from studies import build_experiment, get_comparable_record, resume_run, run_to_completion
from table_studies import fit_table, sample_table, write_table_config

import deaplab
from benchmarks.regression.formulas import compile_model, count_nodes
from deaplab.study import load_study
from gp_base.errors import InputError

UNIT_RANGES = {"a": (1, 5), "b": (1, 5), "c": (1, 5)}


def evaluate_model(text, frame):
    inputs = frame.drop(columns="y", errors="ignore")
    function, constants = compile_model(text, list(inputs))
    return function(inputs.to_numpy(), constants)


@pytest.fixture
def noisy_config(tmp_path):
    frame = sample_table(lambda a, b, c: np.sin(2 * a) * b + 3 / c + 8, UNIT_RANGES, noise=0.1)
    return write_table_config(tmp_path, frame)


@pytest.mark.parametrize(
    ("compute_target", "ranges", "expected"),
    [
        (lambda a, b, c: 2.5 * a * b / c, UNIT_RANGES, {"2.5 * a * b / c", "2.5 * b * a / c"}),
        (
            lambda s: 7.3 * s / (0.42 + s),
            {"s": (0.05, 5)},
            {"7.3 * s / (s + 0.42)", "7.3 - 3.066 / (s + 0.42)", "7.3 - 3.066 / (0.42 + s)"},
        ),
    ],
)
def test_law_is_recovered_with_rounded_constants(compute_target, ranges, expected, tmp_path):
    assert fit_table(write_table_config(tmp_path, sample_table(compute_target, ranges), 60_000))["model"] in expected


def test_link_function_recovers_a_root_of_a_sum(tmp_path):
    ranges = {"m": (1, 5), "v": (1, 2), "c": (3, 10)}
    frame = sample_table(lambda m, v, c: m / np.sqrt(1 - v**2 / c**2), ranges)
    record = fit_table(write_table_config(tmp_path, frame, 400_000))
    assert record["metrics"]["model_size"] <= 14
    assert record["metrics"]["test_error"] < 1e-16


@pytest.mark.parametrize("representation", ["cgp", "ge", "tree"])
def test_every_representation_fits_and_resumes_exactly(representation, noisy_config):
    overrides = f"representation.type={representation}", "stop.evaluations=40000"
    experiment = build_experiment(noisy_config, *overrides)
    finished_run = run_to_completion(experiment)
    expected = get_comparable_record(finished_run)
    assert expected["metrics"]["test_r2"] > 0.85
    assert expected["evaluations"] == 40_000
    run = experiment.start_run(0)
    run.loop(run.population, run.evolution_state, 23)
    assert not run.finished
    while not run.finished:
        run = resume_run(build_experiment(noisy_config, *overrides), run)
        run.loop(run.population, run.evolution_state, 23)
    assert get_comparable_record(run) == expected
    for run_index in 1, 0:
        experiment.start_run(run_index, reusing=finished_run).run_to_end()
    assert get_comparable_record(finished_run) == expected


@pytest.mark.parametrize("max_size", [5, 17, 40])
def test_size_limit_applies_to_the_written_formula(max_size, noisy_config):
    record = fit_table(noisy_config, f"search.max_size={max_size}", "problem.size_penalty=0")
    assert max_size / 2 <= count_nodes(record["model"]) == record["metrics"]["model_size"] <= max_size


def test_size_penalty_shortens_the_formula(noisy_config):
    short, long = (fit_table(noisy_config, f"problem.size_penalty={value}")["metrics"] for value in (30, 0))
    assert short["model_size"] < long["model_size"] / 2


def test_named_functions_and_disabled_constants_take_effect(noisy_config):
    overrides = "representation.functions=[mul]", "representation.constants=[]", "search.insert_constants=false"
    record = fit_table(noisy_config, *overrides, "problem.constant_fitting=0")
    assert not set(record["model"]) & set("(/")
    assert record["metrics"]["fitting_runs"] == 0 < fit_table(noisy_config)["metrics"]["fitting_runs"]


@pytest.mark.parametrize(("offset", "scale"), [(1.7e9, 3600), (0, 1e-9), (1e-3, 1e-9)])
def test_offsets_and_scales_do_no_harm(offset, scale, tmp_path):
    frame = sample_table(lambda t, b: np.sin(2 * t) + 0.5 * t + b, {"t": (0, 4), "b": (0, 1)}, noise=0.02)
    frame[["t", "y"]] = offset + scale * frame[["t", "y"]]
    record = fit_table(write_table_config(tmp_path, frame, 40_000))
    assert np.std(evaluate_model(record["model"], frame) - frame.y) < 0.03 * scale
    assert record["metrics"]["test_r2"] > 0.99


def test_model_is_bounded_slightly_outside_the_training_range(tmp_path):
    frame = sample_table(lambda a: np.log(a) + 0.01 / a, {"a": (0.002, 1)}, noise=0.01)
    record = fit_table(write_table_config(tmp_path, frame, test_fraction=0))
    assert record["metrics"]["train_r2"] > 0.999
    predicted = evaluate_model(record["model"], sample_table(lambda a: a, {"a": (-0.04, 1.04)}, 5000))
    assert np.abs(predicted).max() < 3 * np.abs(frame.y).max()


def test_noisy_model_of_few_rows_is_bounded_far_outside_the_training_range(tmp_path):
    frame = sample_table(lambda a, b, c: np.exp(2 * a) / 1000 + b, UNIT_RANGES, 50, noise=1)
    record = fit_table(write_table_config(tmp_path, frame, test_fraction=0))
    assert record["metrics"]["train_r2"] > 0.9
    assert np.abs(evaluate_model(record["model"], frame.assign(a=9.0))).max() < 3 * frame.y.max()


def test_test_rows_do_not_influence_the_model(tmp_path):
    frame = sample_table(lambda a, b, c: a * np.cos(b) + c, UNIT_RANGES, noise=0.3)
    first = fit_table(write_table_config(tmp_path, frame, split="ordered"))
    frame.iloc[150:] *= 3
    second = fit_table(write_table_config(tmp_path, frame, split="ordered"))
    assert (first["model"], first["best_fitness"]) == (second["model"], second["best_fitness"])
    assert first["metrics"]["test_error"] != second["metrics"]["test_error"]


@pytest.mark.parametrize("row_count", [2, 3, 9])
def test_few_rows_or_a_constant_target_give_a_finite_model(row_count, tmp_path):
    frame = sample_table(lambda a, b, c: a + b, UNIT_RANGES, row_count)
    assert np.isfinite(fit_table(write_table_config(tmp_path, frame, 2000, test_fraction=0))["metrics"]["train_error"])
    assert fit_table(write_table_config(tmp_path, frame.assign(y=4.5), 2000, test_fraction=0))["model"] == "4.5"


def test_run_stops_at_a_formula_within_the_tolerance():
    problem = {"type": "regression", "formula": "x**2 + sin(y)", "variables": {"x": [-1, 1], "y": [0, 3]}}
    record = fit_table({"problem": problem | {"tolerance": 1e-6}, "search": {"type": "additive"}})
    assert record["stopped_by"] == "solved"
    assert record["metrics"]["test_error"] < 1e-12


def test_toolbox_operators_are_used_and_every_evaluation_is_counted(noisy_config, tmp_path):
    (tmp_path / "hook.py").write_text(
        "def count_calls(toolbox):\n"
        "    toolbox.calls = []\n"
        "    for name in 'mutate', 'evaluate':\n"
        "        def call(individual, name=name, operator=getattr(toolbox, name)):\n"
        "            toolbox.calls.append(name)\n"
        "            return operator(individual)\n"
        "        toolbox.register(name, call)\n\n"
        "def replace_evaluate(toolbox):\n"
        "    toolbox.register('evaluate', lambda individual: (1.0,))\n"
    )
    overrides = "search.type=additive", "stop.evaluations=3000"
    run = run_to_completion(build_experiment(noisy_config, *overrides, f"toolbox={tmp_path}/hook.py:count_calls"))
    calls = run.toolbox_adapter.toolbox.calls
    assert calls.count("evaluate") == 3000
    assert calls.count("mutate") > 1000
    assert run.build_record()["model"] == fit_table(noisy_config, *overrides)["model"]
    with pytest.raises(InputError, match="must call the built-in evaluate once, not 0 times"):
        fit_table(noisy_config, *overrides, f"toolbox={tmp_path}/hook.py:replace_evaluate")


def test_study_predicts_with_its_formula_and_reports_a_front(noisy_config, tmp_path):
    result = deaplab.run(noisy_config, ["runs=2", "report=true"], out=tmp_path / "out", workers=1)
    frame = sample_table(lambda a, b, c: a, UNIT_RANGES, 20, seed=1)
    record = result.record()
    predicted = result.predict(frame)
    assert predicted == pytest.approx(evaluate_model(record["model"], frame), rel=1e-12)
    assert float(result.to_sympy().subs(frame.iloc[0].to_dict())) == pytest.approx(predicted[0])
    front = result.get_pareto_front()
    assert len(front) > 3
    assert front["size"].tolist() == sorted(map(count_nodes, front.program), reverse=True)
    assert front.train_error.min() <= record["metrics"]["train_error"]
    assert list((tmp_path / "out/report").rglob("predictions.png"))
    assert deaplab.verify(tmp_path / "out").mismatches == []


@pytest.mark.parametrize("class_count", [2, 3])
def test_classifier_outputs_probabilities(class_count, tmp_path):
    frame = sample_table(
        lambda a, b: np.digitize(a**2 + b**2, [0.5, 1][: class_count - 1]), {"a": (-1, 1), "b": (-1, 1)}
    )
    result = deaplab.run(write_table_config(tmp_path, frame, type="classification"), out=tmp_path / "out", workers=1)
    assert np.mean(result.predict(frame) == frame.y) > 0.93
    outputs = np.array(result.to_sympy(), ndmin=1)
    probabilities = [float(output.subs({"a": 0.9, "b": 0.9})) for output in outputs]
    assert probabilities == pytest.approx([1] if class_count == 2 else [0, 0, 1], abs=0.05)
    assert class_count == 2 or sum(probabilities) == pytest.approx(1)


def test_classifier_falls_back_to_linear_terms(tmp_path):
    frame = sample_table(lambda **inputs: sum(inputs.values()), dict.fromkeys("abcdef", (-1, 1)), noise=0.3)
    config = write_table_config(tmp_path, frame.assign(y=frame.y > 0), 1000, type="classification")
    overrides = (["stop.evaluations=1", f"search.linear_terms={value}"] for value in (True, False))
    linear, evolved = (fit_table(config, *each)["metrics"] for each in overrides)
    assert linear["test_accuracy"] > 0.85 > evolved["test_accuracy"]
    assert fit_table(config, "search.max_size=20")["metrics"]["model_size"] <= 20


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("seed=2", "additive"),
        ("representation.type=ge", "additive"),
        ("search.max_size=30", "additive"),
        ("search.offspring=8", "one_plus_lambda"),
        ("problem.loss=mae", "one_plus_lambda"),
        ("problem.linear_scaling=true", "one_plus_lambda"),
        ("representation.levels_back=5", "one_plus_lambda"),
        ("stop.generations=100", "one_plus_lambda"),
        (
            "level_schedule={evaluations_per_cycle: 50, levels: [{ignore: a}, {ignore: a, loss: rmse}]}",
            "one_plus_lambda",
        ),
    ],
)
def test_default_search_yields_to_settings_of_other_searches(override, expected, noisy_config):
    assert load_study(noisy_config, [override]).variants[0].settings["search"]["type"] == expected


def test_unsupported_problems_are_rejected(noisy_config):
    with pytest.raises(InputError, match="additive search minimises mse"):
        load_study(noisy_config, ["search.type=additive", "problem.loss=mae"])
    with pytest.raises(InputError, match="requires a static problem of type regression or classification"):
        load_study({"problem": {"type": "circuit", "function": "parity", "bits": 3}, "search": {"type": "additive"}})


@pytest.mark.parametrize("override", ["history.save_population=true", "observers=diversity", "observers=redundancy"])
def test_population_outputs_are_rejected(override):
    config = {"problem": {"type": "regression", "formula": "x * x", "variables": {"x": [-1, 1]}}, "search": "additive"}
    with pytest.raises(InputError, match="whose population is a single term"):
        load_study(config, [override])
