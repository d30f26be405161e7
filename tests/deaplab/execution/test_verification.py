"""`deaplab verify` accepts genuine records, and names a run whose record was edited."""

import json
import shutil
from pathlib import Path

import pytest
from commands import CHECKOUT
from plugin_studies import make_config, make_custom_problem
from typer.testing import CliRunner

import deaplab
from deaplab.cli import app
from deaplab.execution import verification
from deaplab.results.records import RECORD, Records
from gp_base.errors import InputError

RELEASE_DIRECTORY = CHECKOUT / "tests/golden/0.2.0"
HIT = {"best_fitness": 0.0, "success": 1, "solved_generation": 30, "solved_evaluations": 121, "stopped_by": "solved"}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_sample(monkeypatch):
    monkeypatch.setattr(verification, "SAMPLE_SIZE", 0)


def run_study(config="santafe_neutral", overrides=("runs=4", "stop.generations=30", "report=false")):
    return Records(Path("out"), deaplab.run(config, overrides, "out", 1).variants[0].key)


def edit_record(records, run, changes):
    """Apply `changes` with a valid checksum, and delete runs.csv, which would reveal them."""
    records.write(run, records.read(run) | changes, records.read_history(run))
    Path("out/runs.csv").unlink()


def invoke_verify(*arguments):
    return CliRunner().invoke(app, ["verify", "out", *arguments], catch_exceptions=False)


def test_genuine_directory_is_verified_and_not_modified():
    run_study()
    expected_files = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    for arguments, replayed_count in ([], 3), (["--run", "1", "--run", "2"], 2), (["--all"], 4):
        invocation = invoke_verify(*arguments)
        assert invocation.exit_code == 0
        assert invocation.stdout == f"Verified: 4 runs re-evaluated, {replayed_count} replayed in full.\n"
    assert {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()} == expected_files
    with pytest.raises(InputError, match="run 4 has no record"):
        deaplab.verify("out", runs=[4])


@pytest.mark.parametrize(
    ("changes", "expected_text"),
    [
        (HIT, "best_fitness 0.0"),
        ({"success": 1}, "success 1"),
        ({"best_program": "move"}, "best_program 'move'"),
        ({"best_size": 999}, "best_size 999"),
        ({"evaluations": 5}, "evaluations 5"),
        ({"solved_evaluations": 5}, "solved_evaluations 5"),
        ({"metrics": {"best_fitness": 0}}, "duplicated entry"),
        ({"seed": 5}, "seed 5"),
        ({"best_genome": [1, 2]}, "cannot be re-evaluated"),
    ],
)
def test_edit_with_recomputed_checksum_is_detected_outside_the_sample(changes, expected_text, no_sample):
    edit_record(run_study(), 2, changes)
    invocation = invoke_verify()
    assert invocation.exit_code == 1
    (mismatch, _) = invocation.stdout.splitlines()
    assert mismatch.startswith("Run 2 of default")
    assert expected_text in mismatch


def test_record_copied_from_another_run_is_detected_by_replay():
    records = run_study()
    records.write(2, records.read(1) | {"run": 2, "seed": records.read(2)["seed"]}, records.read_history(1))
    assert deaplab.verify("out", runs=[2]).mismatches[0].startswith("Run 2 of default stores")


def test_stale_checksum_edited_table_and_deleted_record_are_detected():
    path = Path(run_study().get_path(1, RECORD))
    content = path.read_text()
    path.write_text(content.replace('"success": 0', '"success": 1'))
    assert "Run 1 of default has a corrupt or edited record" in deaplab.verify("out").mismatches[0]
    path.unlink()
    assert deaplab.verify("out").mismatches == ["Run 1 of default is in runs.csv, but has no record"]
    path.write_text(content)
    table = Path("out/runs.csv")
    table.write_text(table.read_text().replace(",0,30,", ",1,30,", 1))
    assert deaplab.verify("out").mismatches == ["Run 0 of default has success 1 in runs.csv, but 0 in its record"]


@pytest.mark.parametrize("study", ["ant", "dynamic_ant", "regression", "classification", "circuit"])
def test_released_record_without_checksum_is_verified(study, no_sample):
    shutil.copytree(RELEASE_DIRECTORY / study, "out")
    inputs = [RELEASE_DIRECTORY / "inputs"]
    assert deaplab.verify("out", replay_all=True, inputs=inputs).mismatches == []
    assert deaplab.verify("out", inputs=inputs).replayed_count == 0
    variant = deaplab.load("out").variants[0]
    path = Path(Records(Path("out"), variant.key).get_path(1, RECORD))
    header, history = path.read_text().splitlines()
    path.write_text(f"{json.dumps(json.loads(header) | {'best_fitness': -1.0})}\n{history}\n")
    (mismatch,) = deaplab.verify("out", inputs=inputs).mismatches
    assert mismatch.startswith(f"Run 1 of {variant.name} stores best_fitness -1.0")


def test_noisy_fitness_is_verified_statistically(write_plugin, no_sample):
    write_plugin("def compute_error(program):\n    return abs(program(2.0) - 7.5) + random.gauss(0, 0.1)")
    records = run_study(make_config(make_custom_problem(goal=-5)), ())
    outcome = deaplab.verify("out")
    assert (outcome.mismatches, outcome.replayed_count) == ([], 0)
    edit_record(records, 1, {"best_fitness": records.read(1)["best_fitness"] - 0.5})
    assert deaplab.verify("out").mismatches[0].startswith("Run 1 of default stores best_fitness")


def test_time_limited_run_is_replayed_to_its_last_generation():
    records = run_study({"problem": {"type": "ant", "energy": 50}, "runs": 1, "report": False}, ["stop.seconds=0.05"])
    assert records.read(0)["stopped_by"] == "seconds"
    outcome = deaplab.verify("out", replay_all=True)
    assert (outcome.mismatches, outcome.replayed_count) == ([], 1)


def test_sampled_run_beyond_the_time_budget_is_replayed_in_part(monkeypatch):
    run_study()
    monkeypatch.setattr(verification, "SAMPLE_SECONDS", 0)
    assert "0 replayed in full and 3 in part" in invoke_verify().stdout


def test_pareto_front_is_tabulated_and_verified():
    records = run_study(make_config({"type": "ant"}, search={"type": "nsga2", "population": 12}), ())
    assert Path("out/pareto_fronts.csv").read_text().startswith("variant,run,fitness,size")
    assert deaplab.verify("out").mismatches == []
    edit_record(records, 1, {"pareto_front": records.read(0)["pareto_front"]})
    assert deaplab.verify("out").mismatches == ["Run 1 of default stores another pareto_front than its replay gives"]


@pytest.mark.parametrize(
    ("table", "edit_lines", "expected_text"),
    [
        (
            "summary.csv",
            lambda lines: [lines[0], lines[1].replace(",2,0,", ",2,2,", 1)],
            "hits 2 in summary.csv, but 0",
        ),
        ("summary.csv", lambda lines: lines[:1], "default has no row in summary.csv"),
        ("pareto_fronts.csv", lambda lines: lines[:-1], "row(s) in pareto_fronts.csv"),
        ("pareto_fronts.csv", lambda lines: [*lines[:-1], "default,1,-1.0,0,move"], "fitness -1.0 in pareto_fronts"),
        ("pareto_fronts.csv", lambda lines: [*lines, "default,7,0.0,0,move"], "Run 7 of default is in pareto_fronts"),
    ],
)
def test_edited_summary_or_pareto_table_is_detected(table, edit_lines, expected_text, no_sample):
    search = {"type": "nsga2", "population": 10}
    run_study({"problem": "ant", "search": search, "stop.generations": 2, "runs": 2, "report": False}, ())
    assert deaplab.verify("out").mismatches == []
    path = Path("out", table)
    path.write_text("\n".join(edit_lines(path.read_text().splitlines())))
    (mismatch,) = deaplab.verify("out").mismatches
    assert expected_text in mismatch


def test_tables_may_lag_behind_the_records(no_sample):
    run_study(overrides=("runs=2", "stop.generations=30", "report=false"))
    earlier_tables = {path: path.read_bytes() for path in Path("out").glob("*.csv")}
    run_study()
    for path, content in earlier_tables.items():
        path.write_bytes(content)
    assert deaplab.verify("out").mismatches == []
