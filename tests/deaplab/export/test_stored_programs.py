"""`deaplab show` and `deaplab export` on real results: the exported code must give the stored fitness."""

import itertools

import numpy as np
import pandas as pd
import pytest
from export_helpers import (
    EACH_CIRCUIT_FORMAT,
    EACH_CODE_FORMAT,
    build_executable,
    capture_output,
    export_program,
    format_rows,
    invoke_cli,
    parse_numbers,
    run_study,
    simulate_verilog,
)

from gp_base.errors import InputError

VARIANT = "<script> a_b & c% */ ../x"
EACH_REPRESENTATION = pytest.mark.parametrize("representation", ["cgp", "tree"])


def assert_program_is_rendered(result, variant_name):
    """Check the outputs that are not executed: `show`, DOT and LaTeX."""
    record = result.record(variant_name)
    options = "--variant", variant_name
    existing_images = set(result.directory.glob("show/**/program.png"))
    assert (record["model"] or record["best_program"]) in invoke_cli("show", result.directory, *options).stdout
    assert set(result.directory.glob("show/**/program.png")) > existing_images
    assert "out0 -> n" in export_program(result, "dot", *options)
    assert " &= " in export_program(result, "latex", *options)


@pytest.fixture(scope="module")
def ant_result(tmp_path_factory):
    variants = {
        "cgp": {"representation": {"columns": 20}},
        VARIANT: {"representation": {"type": "ge"}},
        "tree": {"representation": {"type": "tree"}},
    }
    problem = {"type": "ant", "energy": [20, 12, 30], "evaluations_per_cycle": 500}
    return run_study(tmp_path_factory.mktemp("ants"), problem, 2300, runs=2, variants=variants)


@EACH_CODE_FORMAT
@pytest.mark.parametrize("variant", ["cgp", VARIANT, "tree"])
def test_ant_reproduces_stored_fitness_at_last_energy(ant_result, variant, export_format, tmp_path):
    code = build_executable(
        export_program(ant_result, export_format, "--variant", variant, "--run", 1), export_format, tmp_path
    )
    assert int(capture_output(*code)) == ant_result.record(variant, 1)["best_fitness"]


@EACH_CODE_FORMAT
@EACH_REPRESENTATION
@pytest.mark.parametrize(("kind", "target"), [("regression", "=1+1"), ("classification", "*/")])
def test_model_reproduces_stored_error_from_raw_file(kind, target, representation, export_format, tmp_path):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"int": rng.normal(500, 90, 60), "a_b & c%": rng.choice(["é", 'a "b"', "c,d"], 60)})
    frame["=1+1"] = np.sin(frame["int"] / 90) + (frame["a_b & c%"] == "é")
    frame["*/"] = pd.cut(frame["=1+1"], 3, labels=["low", "<script>", "high"]).astype(str)
    frame.loc[::7, "int"] = np.nan
    frame.to_csv(data := tmp_path / "data.csv", index=False)
    problem = {"type": kind, "data": str(data), "target": target, "features": ["int", "a_b & c%"], "missing": "mean"}
    result = run_study(
        tmp_path,
        problem | {"test_fraction": 0, "loss": "mse" if kind == "regression" else "error_rate"},
        representation={"type": representation},
    )
    actual = capture_output(
        *build_executable(export_program(result, export_format), export_format, tmp_path), text=data.read_text("utf-8")
    )
    errors = (
        (parse_numbers(actual)[:, 0] - frame[target]) ** 2
        if kind == "regression"
        else frame[target] != actual.splitlines()
    )
    assert errors.mean() == pytest.approx(result.record()["metrics"]["train_error"], rel=1e-9)
    if (representation, export_format) == ("tree", "python"):
        assert_program_is_rendered(result, result.variants[0].name)


@EACH_CIRCUIT_FORMAT
@EACH_REPRESENTATION
def test_circuit_reproduces_stored_bit_error_count(representation, export_format, tmp_path):
    result = run_study(
        tmp_path, {"type": "circuit", "function": "multiplier", "bits": 2}, 500, representation={"type": representation}
    )
    if export_format == "verilog":
        actual = simulate_verilog(export_program(result, export_format), 4, 4, tmp_path)
    else:
        rows = format_rows(result.variants[0].description["language"]["inputs"], itertools.product((0, 1), repeat=4))
        actual = parse_numbers(
            capture_output(*build_executable(export_program(result, export_format), export_format, tmp_path), text=rows)
        )
    products = [[int(bit) for bit in f"{a * b:04b}"] for a in range(4) for b in range(4)]
    assert (actual != products).sum() == result.record()["best_fitness"] > 0
    if (representation, export_format) == ("tree", "python"):
        assert_program_is_rendered(result, result.variants[0].name)


def test_tree_ant_is_rendered(ant_result):
    assert_program_is_rendered(ant_result, "tree")


def test_custom_primitive_is_loaded_from_plugin_file(tmp_path):
    (tmp_path / "parts.py").write_text("def compute_cube(a):\n    return a * a * a\n")
    problem = {"type": "regression", "formula": "x * x * x", "variables": {"x": [1, 2]}}
    problem["primitives"] = [f"{tmp_path / 'parts.py'}:compute_cube"]
    result = run_study(tmp_path, problem, representation={"columns": 3, "functions": ["compute_cube"]})
    invocation = invoke_cli("export", result.directory, "--to", "python")
    assert "parts.py beside the script" in invocation.stderr
    assert float(capture_output(*build_executable(invocation.stdout, "python", tmp_path), text="x\n3\n")) == 27


def test_raw_text_is_shown_and_not_exported(tmp_path):
    (tmp_path / "fitness.py").write_text("def compute_length_error(text):\n    return abs(len(text) - 3)\n")
    (tmp_path / "words.bnf").write_text("<w> ::= $<w> | a\n")
    problem = {"type": "custom", "takes": "text", "fitness": f"{tmp_path / 'fitness.py'}:compute_length_error"}
    result = run_study(tmp_path, problem, 500, representation={"type": "ge", "grammar": str(tmp_path / "words.bnf")})
    assert "\n$$a\n" in invoke_cli("show", result.directory).stdout
    assert {path.stem for path in (result.directory / "show" / "run0").iterdir()} == {"program", "derivation"}
    with pytest.raises(InputError, match="cannot be exported"):
        export_program(result, "python")


def test_export_overwrites_only_with_force(ant_result, tmp_path):
    (path := tmp_path / "ant.dot").write_text("mine")
    with pytest.raises(InputError, match="add --force"):
        export_program(ant_result, "dot", "--out", path)
    with pytest.raises(InputError, match="is for circuits"):
        export_program(ant_result, "verilog", "--out", path, "--force")
    assert path.read_text() == "mine"
    export_program(ant_result, "dot", "--out", path, "--force")
    assert path.read_text() == export_program(ant_result, "DOT")


@pytest.mark.parametrize(
    ("export_format", "options", "message"),
    [("pyton", [], "did you mean 'python'"), ("c", ["--run", 2], "no run 2"), ("c", ["--variant", "cpg"], "'cgp'")],
)
def test_export_rejects_invalid_option(ant_result, export_format, options, message):
    with pytest.raises(InputError, match=message):
        export_program(ant_result, export_format, *options)


def test_show_writes_dynamic_run_files_and_preserves_user_files(ant_result):
    run_directory = ant_result.directory / "show" / "2-script-a-b-c-x" / "run1"
    run_directory.mkdir(parents=True)
    for name in "genome.png", "notes.txt":
        (run_directory / name).touch()
    stdout = invoke_cli("show", ant_result.directory, "--variant", VARIANT, "--run", 1).stdout
    record = ant_result.record(VARIANT, 1)
    assert record["best_program"] in stdout
    image_names = {
        f"{name}.{kind}" for name in ("program", "derivation", "walk", "walks", "energies") for kind in ("png", "pdf")
    }
    assert {path.name for path in run_directory.iterdir()} == image_names | {
        "program.txt",
        "walk.gif",
        "energies.csv",
        "notes.txt",
    }
    scores = pd.read_csv(run_directory / "energies.csv", index_col="best_at_energy")
    for level in record["levels"]:
        assert scores.loc[level["level"], f"food_left_at_{level['level']}"] == level["fitness"]
