import json
import multiprocessing
from collections import Counter
from pathlib import Path

import pytest
from commands import RUN_PY, make_python, needs_linux, read_result_table, run_command, wait_until
from plugin_studies import CGP, GE, GENERATIONAL, make_config, make_custom_problem
from studies import build_experiment, get_comparable_record, run_to_completion

import deaplab
from deaplab.execution import isolation
from deaplab.experiment import Experiment
from gp_base.callbacks.generator_states import preserve_generators
from gp_base.errors import InputError
from gp_base.evaluation import call_manager, result_cache
from gp_base.genomes.population import WORST
from gp_base.search import run as run_module
from gp_base.search.reevaluation import Sample

DEAP_MUTATION = CGP | {"mutation": {"type": "deap.tools.mutUniformInt", "indpb": 0.1}}  # draws from `random`
FITNESSES = """
    import os, time
    @njit
    def compiled(program): return abs(program(2.0) - 7) + np.random.random() + random.random()
    def exact(program):
        exact.texts.append(str(program))
        return abs(program(2.0) - 7.3)
    exact.texts = []
    def noisy(program): return exact(program) + random.gauss(0, 1) + np.random.normal()
    def rarely_noisy(program):
        error = exact(program)
        return error + random.random() if error < 3 else error
    def search(context): return context.evaluate_batch(context.toolbox.population(n=10))
    def two(program): return exact(program), random.random()
    def slow(program):
        with open("process_ids", "a") as file: print(os.getpid(), file=file)
        time.sleep(0.003)
        return noisy(program)
"""


def share_in_reverse(experiment, monkeypatch):
    """Execute the calls of every batch as another worker would, and return the list that they are appended to."""
    monkeypatch.setattr(call_manager, "MIN_SHARED_CALL_SECONDS", 0)
    monkeypatch.setattr(call_manager, "MIN_SHARED_BATCH_SECONDS", 0)
    executor = Experiment(experiment.settings).problem.call_manager.executor
    shared_calls = []

    def share_calls(calls, _):
        shared_calls.extend(calls)
        with preserve_generators():
            return executor.execute_calls(calls[::-1])[::-1]

    experiment.problem.call_manager.share_calls = share_calls
    return shared_calls


@pytest.mark.parametrize(
    ("options", "representation", "search"),
    [
        ({"fitness": "mine.py:exact", "deterministic": True}, GE, GENERATIONAL),
        ({"fitness": "mine.py:exact", "deterministic": True}, {"type": "tree"}, GENERATIONAL),
        ({"fitness": "mine.py:noisy"}, DEAP_MUTATION, GENERATIONAL),
        ({"fitness": "mine.py:rarely_noisy"}, DEAP_MUTATION, {"type": "one_plus_lambda"}),
        ({"fitness": "mine.py:noisy"}, CGP, {"type": "mine.py:search"}),
        ({"fitness": "mine.py:compiled"}, CGP, GENERATIONAL),
        ({"fitness": "mine.py:two", "objectives": ["a", "b"]}, CGP, {"type": "nsga2", "population": 20}),
    ],
    ids=["cached", "tree", "noisy", "rarely_noisy", "plugin", "numba", "objectives"],
)
def test_shared_calls_give_the_serial_run(write_plugin, monkeypatch, options, representation, search):
    write_plugin(FITNESSES)
    experiment = build_experiment(make_config(make_custom_problem(**options), representation, 30, search=search))
    expected = get_comparable_record(run_to_completion(experiment))
    shared_calls = share_in_reverse(experiment, monkeypatch)
    assert get_comparable_record(run_to_completion(experiment)) == expected
    assert len(shared_calls) > expected["metrics"]["fitness_calls"] / 2


def test_fitness_that_draws_nothing_leaves_the_operators_stream_unchanged(write_plugin):
    write_plugin(FITNESSES)
    experiment = build_experiment(make_config(make_custom_problem(fitness="mine.py:exact"), DEAP_MUTATION))
    expected = run_to_completion(experiment).get_history()["mean"].tolist()
    experiment.problem.call_manager = None
    experiment.problem.evaluators.clear()
    assert run_to_completion(experiment).get_history()["mean"].tolist() == expected


@needs_linux
@pytest.mark.parametrize(
    "launcher", [[RUN_PY, "--workers=3"], ["-m", "scoop", "-n", "3", RUN_PY]], ids=["local", "scoop"]
)
def test_one_run_uses_idle_workers(write_plugin, tmp_path, launcher):
    write_plugin(FITNESSES)
    config = make_config(make_custom_problem(fitness="mine.py:slow"), GE, 3, runs=1)
    expected = run_to_completion(build_experiment(config)).build_record()
    (tmp_path / "process_ids").unlink()
    (tmp_path / "study.yaml").write_text(json.dumps(config))
    run_command(make_python(tmp_path / "python"), *launcher, "study.yaml")
    record = deaplab.load("runs/study").record()
    assert [record[key] for key in ("best_genome", "metrics")] == [expected["best_genome"], expected["metrics"]]
    assert len(set((tmp_path / "process_ids").read_text().split())) > 2  # the smoke test has its own process


def test_each_phenotype_is_called_once_and_counted(write_plugin):
    write_plugin(FITNESSES)
    problem = make_custom_problem(fitness="mine.py:exact", deterministic=True)
    search = GENERATIONAL | {"population": 1000}
    experiment = build_experiment(make_config(problem, {"type": "tree"}, 5, search=search))
    record = run_to_completion(experiment).build_record()
    texts = experiment.problem.fitness.texts
    assert len(texts) == record["metrics"]["fitness_calls"] > 2048
    assert max(Counter(texts).values()) == 1


@pytest.mark.parametrize("byte_count", [2000, 1_000_000])
def test_call_count_survives_a_checkpoint(write_plugin, monkeypatch, byte_count):
    write_plugin(FITNESSES)
    config = make_config(make_custom_problem(fitness="mine.py:exact", deterministic=True), GE)
    unbounded = get_comparable_record(run_to_completion(build_experiment(config)))
    monkeypatch.setattr(result_cache, "CACHE_BYTES", byte_count)
    monkeypatch.setattr(run_module, "SLICE_SECONDS", 0)
    expected = get_comparable_record(run_to_completion(build_experiment(config)))
    assert expected | {"metrics": None} == unbounded | {"metrics": None}
    assert (expected["metrics"] != unbounded["metrics"]) == (byte_count == 2000)
    run = build_experiment(config).start_run(0)
    for _ in range(5):
        run.advance_slice()
    resumed = build_experiment(config).start_run(0)
    resumed.restore_checkpoint(run.create_checkpoint())
    resumed.run_to_end()
    assert get_comparable_record(resumed) == expected


FAILURES = """
    import mmap, os, subprocess
    @njit
    def spin(value):
        while value > 0: value += 1e-300
        return value
    spin(0.0)
    leaked = []
    def compute_error(text):
        if text == "spin": spin(1.0)
        if text.startswith("exit"): os._exit(int(text[4:]))
        if text == "raise": raise KeyError("missing")
        if text == "child":
            process = subprocess.Popen(["sleep", "600"])
            with open("child_id", "w") as file: print(process.pid, file=file)
            process.wait()
        if text == "daemon":
            subprocess.run("sleep 600 & echo $! > daemon_id", shell=True, start_new_session=True)
            spin(1.0)
        if text == "leak": leaked.append(mmap.mmap(-1, 2**25)); leaked[-1][::4096] = bytes(2**13)
        return len(leaked) if text == "leak" else len(text)
"""


def build_text_experiment(tmp_path, productions, **options):
    (tmp_path / "g.bnf").write_text(f"<s> ::= {productions}")
    problem = make_custom_problem(takes="text", timeout=0.3, **options)
    return build_experiment(make_config(problem, GE | {"grammar": "g.bnf"}, 1))


def is_running(process_id):
    status = Path(f"/proc/{process_id}/stat")
    return status.exists() and status.read_text().split()[2] not in "ZX"


@needs_linux
def test_overrun_and_crash_get_the_worst_fitness(write_plugin, tmp_path):
    write_plugin(FAILURES)
    experiment = build_text_experiment(tmp_path, "spin | exit3 | exit0 | child | daemon | returns", deterministic=True)
    record = run_to_completion(experiment).build_record()
    assert (record["best_program"], record["best_fitness"]) == ("returns", 7)
    assert record["metrics"] == {"fitness_calls": 6, "timeouts": 3, "fitness_crashes": 2}
    assert not any(is_running(int((tmp_path / name).read_text())) for name in ("child_id", "daemon_id"))


@needs_linux
def test_occasional_crash_does_not_void_a_solution(write_plugin, tmp_path, capsys):
    write_plugin("import os\ndef compute_error(program): return os._exit(1) if random.random() < 0.3 else 0")
    config = make_config(make_custom_problem(timeout=60, goal=0), runs=3, search={"type": "one_plus_lambda"})
    runs = deaplab.run(config, out=tmp_path / "out", workers=1).runs
    assert runs[["success", "best_fitness"]].to_numpy().tolist() == [[1, 0]] * 3
    assert f"counts {runs.fitness_crashes.sum()} in fitness_crashes" in capsys.readouterr().out


@pytest.mark.parametrize(("completed_count", "is_hit"), [(3, False), (20, True)])
def test_few_completed_samples_give_a_mean_but_no_hit(write_plugin, monkeypatch, completed_count, is_hit):
    write_plugin("def compute_error(program): return 0.5")
    experiment = build_experiment(make_config(make_custom_problem(goal=1), generations=0))
    run = experiment.start_run(0)
    completed = [Sample(0.0, True), Sample(1.0, True), Sample(1.0, True)] + [Sample(1.0, True)] * (completed_count - 3)
    samples = [Sample(WORST, False, is_aborted=True)] * (30 - completed_count) + completed
    run.run_to_end()
    monkeypatch.setattr(run.reevaluator, "_draw_sample", lambda row: samples.pop(0))
    run.reevaluator.state.verified_cost = 0
    run.reevaluator.reevaluate_result()
    best = run.get_best()
    assert (best.fitness.values[0], best.details.solved) == (pytest.approx(1 - 1 / completed_count), is_hit)


@needs_linux
def test_child_that_exits_between_tasks_is_replaced(write_plugin, tmp_path):
    write_plugin(FAILURES)
    toolbox = (experiment := build_text_experiment(tmp_path, "returns | results")).toolbox()
    assert toolbox.evaluate(toolbox.individual()) == (7,)
    (child,) = multiprocessing.active_children()
    child.kill()
    executor = experiment.problem.call_manager.executor
    wait_until(lambda: not executor._pool.active)
    assert toolbox.evaluate(toolbox.individual()) == (7,)
    executor.close()


@needs_linux
def test_exception_under_a_timeout_names_its_line(write_plugin, tmp_path):
    write_plugin(FAILURES)
    with pytest.raises(InputError, match=r"^\S+mine\.py, line 12: KeyError: 'missing'$"):
        build_text_experiment(tmp_path, "raise | returns").run_smoke_test()
    assert not multiprocessing.active_children()


@needs_linux
def test_leaking_process_is_replaced(write_plugin, tmp_path, monkeypatch):
    write_plugin(FAILURES)
    monkeypatch.setattr(isolation, "MAX_LEAKED_BYTES", 3 * 2**24)
    toolbox = (experiment := build_text_experiment(tmp_path, "leak | leak")).toolbox()
    assert [toolbox.evaluate(toolbox.individual())[0] for _ in range(4)] == [1, 2, 1, 2]
    experiment.problem.call_manager.executor.close()


@pytest.mark.parametrize("name", ["exact", "noisy", "compiled"])
def test_timeout_that_is_never_reached_changes_no_run(write_plugin, name):
    write_plugin(FITNESSES)
    records = [
        get_comparable_record(
            run_to_completion(build_experiment(make_config(make_custom_problem(fitness=f"mine.py:{name}", **options))))
        )
        for options in ({}, {"timeout": 60})
    ]
    assert records[1] == records[0] | {"metrics": records[0]["metrics"] | {"timeouts": 0, "fitness_crashes": 0}}


@pytest.mark.parametrize("timeout", [None, 60])
def test_test_fitness_evaluates_only_the_result(write_plugin, timeout):
    write_plugin(f"{FITNESSES}\n    def held_out(program, x): return abs(program(x) - 7.3)")
    problem = make_custom_problem(fitness="mine.py:exact", goal=2, timeout=timeout)
    expected = run_to_completion(build_experiment(make_config(problem, generations=100))).build_record()
    for x in 2.0, 1e6:
        test_problem = problem | {"test_fitness": {"type": "mine.py:held_out", "x": x}}
        record = run_to_completion(build_experiment(make_config(test_problem, generations=100))).build_record()
        assert (record["best_genome"], record["success"]) == (expected["best_genome"], 1)
        assert (record["metrics"]["test_fitness"] == record["best_fitness"]) == (x == 2)
        assert record["metrics"]["test_success"] == (x == 2)


@pytest.mark.parametrize(("failure", "timeout"), [("1 / 0", None), ("1 / 0", 60), ("os._exit(1)", 60)])
def test_failed_test_keeps_the_run(write_plugin, capsys, failure, timeout):
    write_plugin(f"import os\ndef compute_error(program): return 0\ndef held_out(program): {failure}")
    config = make_config(make_custom_problem(test_fitness="mine.py:held_out", goal=0, timeout=timeout))
    record = run_to_completion(build_experiment(config)).build_record()
    metrics = [record["metrics"][name] for name in ("test_fitness", "test_success", "failed_tests")]
    assert (record["success"], metrics) == (1, [float("inf"), 0, 1])
    assert ("ZeroDivisionError" in capsys.readouterr().err) == (failure == "1 / 0")


@pytest.mark.parametrize(
    ("source", "case_count", "message"),
    [
        ("(program): 1 / 0", None, "ZeroDivisionError"),
        ("(program): return 1, 2", None, "test_fitness must return one number, not"),
        ("(program): return []", 1, "test_fitness must return .* not empty"),
        ("(program, cases): return 1", 1, "remove its parameter `cases`"),
    ],
)
def test_invalid_test_fitness_fails_the_smoke_test(write_plugin, source, case_count, message):
    write_plugin(f"def compute_error(program): return (0,)\ndef held_out{source}")
    problem = make_custom_problem(test_fitness="mine.py:held_out", case_count=case_count)
    with pytest.raises(InputError, match=message):
        build_experiment(make_config(problem)).run_smoke_test()


@pytest.mark.parametrize(
    ("level_settings", "message"),
    [({"timeout": 2}, "applies to all levels"), ({"fitness": "mine.py:with_context"}, "has no `context`")],
)
def test_level_that_contradicts_the_timeout_is_rejected(write_plugin, level_settings, message):
    write_plugin("def compute_error(program): return 0\ndef with_context(program, context): return 0")
    schedule = {"evaluations_per_cycle": 20, "levels": [{"name": "a"}, {"name": "b", **level_settings}]}
    with pytest.raises(InputError, match=message):
        build_experiment(make_config(make_custom_problem(timeout=1), level_schedule=schedule))


def test_synthesis_study_verifies_and_its_tests_distinguish_tasks(tmp_path):
    overrides = ["runs=1", "report=false", "search.population=20", "stop.generations=2"]
    result = deaplab.run("synthesis", overrides, out=tmp_path, workers=1)
    assert {"fitness_calls", "timeouts", "test_fitness", "test_success"} <= set(result.runs)
    assert deaplab.verify(tmp_path).mismatches == []
    test = build_experiment("synthesis").problem.held_out_test
    sources = [f"def solve(numbers): return {body}" for body in ("sum(x % 2 for x in numbers)", "min(numbers)")]
    assert [test.compute_metrics(source, 0, 0)["test_success"] for source in sources] == [1, 0]


def test_held_out_metrics_have_their_own_report_table(write_plugin, tmp_path):
    write_plugin("def compute_error(program): return 1\ndef held_out(program): return 2")
    config = make_config(make_custom_problem(test_fitness="mine.py:held_out", goal=1), report=True)
    tables = deaplab.run(config, out=tmp_path / "out", workers=1).directory / "report/tables"
    assert read_result_table(tables, "held_out_test.csv")[0]["test_fitness"] in ("2", "2.0", "2.00")
    assert "test_" not in (tables / "fitness.csv").read_text() + (tables / "success.csv").read_text()


def test_cart_pole_tests_distinguish_controllers():
    test = build_experiment("cart_pole").problem.held_out_test
    linear_controller = "position + 2 * velocity + 20 * angle + 4 * angular_velocity"
    assert test.compute_metrics(linear_controller, 0, 0) == {"test_fitness": 0, "test_success": 1, "failed_tests": 0}
    assert test.compute_metrics("angle", 0, 0)["test_fitness"] > 150
