import math

import pytest
from plugin_studies import CGP, GE, make_config, make_custom_problem, predict_value
from studies import build_experiment, get_comparable_record, run_to_completion


@pytest.mark.parametrize("representation", [CGP, GE], ids=["cgp", "ge"])
def test_numbers_arrays_and_numba_give_the_same_run(write_plugin, representation):
    write_plugin("""
        def compute_error(program, points=(1, 2, -3)):
            total = 0.0
            for x in points:
                u, v = program(x, 0.5)
                total += abs(u - x * x) + abs(v - x - 1)
            return total
        compiled = njit(cache=True)(compute_error)
        def evaluate_arrays(program):
            x = np.array([[1, 2, -3]])
            u, v = program(x, 0.5)
            assert u.shape == x.shape
            return (sum((abs(u - x * x) + abs(v - x - 1))[0]),)
    """)
    problem = make_custom_problem(inputs=["x", "half"], outputs=["u", "v"])
    experiments = [
        build_experiment(make_config(problem | {"fitness": f"mine.py:{name}"}, representation))
        for name in ("compute_error", "compiled", "evaluate_arrays")
    ]
    first, *others = (get_comparable_record(run_to_completion(experiment)) for experiment in experiments)
    assert others == [first, first]
    assert (
        first["best_fitness"] == experiments[0].problem.evaluate_text(first["best_program"]) < first["history.mean"][0]
    )
    assert experiments[0].problem.evaluate_text("x * x, x + half") == 1.5


@pytest.mark.parametrize("maximise", [False, True])
def test_run_stops_at_minimised_or_maximised_goal(write_plugin, maximise):
    write_plugin("compute_error = lambda program: max(min(program(2), 50), -50)")
    goal = 20 if maximise else -20
    record = run_to_completion(
        build_experiment(make_config(make_custom_problem(maximise=maximise, goal=goal), generations=5000))
    ).build_record()
    assert record["success"]
    assert record["stopped_by"] == "solved"
    assert record["best_fitness"] / goal >= 1


@pytest.mark.parametrize("decorator", ["", "@njit"])
def test_each_level_is_passed_and_has_separate_best(write_plugin, decorator):
    write_plugin(f"{decorator}\ndef compute_error(program, level): return abs(program(1.0) - level)")
    experiment = build_experiment(
        make_config(
            make_custom_problem(levels=[3, -1.5], evaluations_per_cycle=400, deterministic=True), generations=400
        )
    )
    levels = run_to_completion(experiment).build_record()["levels"]
    assert [entry["level"] for entry in levels] == [3, -1.5]
    for level_index, entry in enumerate(levels):
        assert entry["fitness"] < 1
        assert entry["fitness"] == abs(
            float(predict_value(experiment, entry["program"], 1.0)) - experiment.problem.levels[level_index]
        )


@pytest.mark.parametrize("decorator", ["", "@njit"])
def test_logic_program_takes_and_returns_booleans(write_plugin, decorator):
    write_plugin(f"""
        def compare_bits(a, b): return a ^ b
        {decorator}
        def compute_error(program):
            error_count = 0
            for a in False, True:
                for b in 0, 7:
                    error_count += program(a, b) ^ (a != (b != 0))
            return error_count
    """)
    experiment = build_experiment(
        make_config(make_custom_problem(domain="logic", inputs=["a", "b"], goal=0, primitives=["mine.py:compare_bits"]))
    )
    assert run_to_completion(experiment).build_record()["success"]
    assert experiment.problem.evaluate_text("compare_bits(a, b) & (a ^ b) & b") == 1


@pytest.mark.parametrize("body", ["math.nan", "-math.inf", "1e200 ** 2"])
def test_nan_and_overflow_are_the_worst_fitness(write_plugin, body):
    write_plugin(f"def compute_error(program): return {body} if program.size else 5")
    problem = build_experiment(make_config(make_custom_problem())).problem
    assert (problem.evaluate_text("x"), problem.evaluate_text("x + x")) == (5, math.inf)


def test_only_deterministic_fitness_is_cached(write_plugin):
    write_plugin("def compute_error(program): compute_error.calls += 1; return len(str(program))")
    for deterministic in False, True:
        experiment = build_experiment(
            make_config(
                make_custom_problem(deterministic=deterministic), CGP | {"mutation": {"type": "point", "rate": 0.02}}
            )
        )
        experiment.problem.fitness.calls = 0
        evaluations = run_to_completion(experiment).build_record()["evaluations"]
        extra_calls = experiment.problem.fitness.calls - evaluations
        assert extra_calls < 0 if deterministic else extra_calls == 5


@pytest.mark.parametrize("decorator", ["", "@njit"])
def test_text_fitness_receives_indented_text(write_plugin, tmp_path, decorator):
    (tmp_path / "g.bnf").write_text("<s> ::= é:{:<t>:}end\n<t> ::= a | b{::}<t>", "utf-8")
    write_plugin(f"{decorator}\ndef compute_error(text): return text == 'é:\\n  b\\n  a\\nend'")
    experiment = build_experiment(
        make_config(make_custom_problem(takes="text", maximise=True, goal=1), GE | {"grammar": "g.bnf"})
    )
    record = run_to_completion(experiment).build_record()
    assert (record["success"], record["best_program"]) == (True, "é:\n  b\n  a\nend")
    assert (experiment.problem.evaluate_text(record["best_program"]), experiment.problem.evaluate_text("a")) == (1, 0)


def test_variants_sharing_numba_fitness_use_separate_programs_and_levels(write_plugin):
    write_plugin("@njit\ndef compute_error(program, level): return program(2.0) + level")
    experiments = [
        build_experiment(make_config(make_custom_problem(levels=levels, evaluations_per_cycle=50), representation))
        for levels, representation in [([1, 2], CGP), ([1, 2], GE), ([1, 5], CGP)]
    ]
    texts = "x", "x * 10", "x"
    assert [experiment.problem.evaluate_text(text, 1) for experiment, text in zip(experiments, texts, strict=True)] == [
        4,
        22,
        7,
    ]
