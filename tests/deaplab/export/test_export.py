"""Exported programs, checked by running, compiling or simulating them."""

import itertools
import math
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from export_helpers import (
    EACH_CIRCUIT_FORMAT,
    EACH_CODE_FORMAT,
    build_executable,
    capture_output,
    format_rows,
    parse_numbers,
    simulate_verilog,
)

from deaplab.export import EXPORTERS, Solution
from gp_base.data.encoding import Encoding, Input
from gp_base.errors import InputError
from gp_base.problems.ant import AntProblem
from gp_base.problems.trail import load_trail, parse_trail
from gp_base.programs.language import ANT_LANGUAGE, Language
from gp_base.programs.primitives import ARITHMETIC, LOGIC, Primitive
from gp_base.programs.reader import read_flat_program, read_program
from gp_base.programs.vector_interpreter import apply_program

SPECIAL_NAMES = [
    "<script>",
    "=1+1",
    "a_b & c%",
    "*/",
    "int",
    "lambda",
    "module",
    "NAN",
    'say "hi" \\',
    "it's\ntwo",
    "é??/",
    "µ²",
]
CAPTION = f"Study {' '.join(SPECIAL_NAMES)!r}, run 0: error 1"
KOZA_PROGRAM = "if_food(move, prog3(left, prog2(if_food(move, right), prog2(right, prog2(left, right))), prog2(if_food(move, left), move)))"  # noqa: E501


def make_solution(language, text, **fields):
    return Solution(read_program(language, text), CAPTION, **fields)


def format_calls(primitives):
    return ", ".join(f"{p.name}({', '.join(f'x[{i}]' for i in range(p.arity))})" for p in primitives)


@EACH_CODE_FORMAT
def test_every_function_matches_engine_on_nan_overflow_and_signed_zero(export_format, tmp_path):
    # The cells must be finite, so the program makes the other values: 1e308 becomes infinity and -7 NaN.
    special = {1e308: math.inf, -1e308: -math.inf, -7.0: math.nan}
    conversion = "where(-7 <= {0}, where({0} <= -7, 0 / 0, {1}), {1})".format("@", "where(abs(@) > 1e307, @ * 10, @)")
    text = "".join(f"v{i} = {conversion.replace('@', f'x[{i}]')}; " for i in range(3))
    text += format_calls(ARITHMETIC).replace("x[", "v").replace("]", "")
    values = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, -3.0, 2.0, 801.0, -801.0, 1e300, -1e300, 5e-324, *special]
    rows = [(a, b, 4.0) for a, b in itertools.product(values, repeat=2)]
    language = Language("arithmetic", ("a", "b", "c"), tuple(p.name for p in ARITHMETIC))
    actual = parse_numbers(
        capture_output(
            *build_executable(EXPORTERS[export_format](make_solution(language, text)), export_format, tmp_path),
            text=format_rows("abc", rows),
        )
    )
    inputs = np.array([[special.get(value, value) for value in row] for row in rows]).T
    expected = apply_program(language, read_flat_program(language, format_calls(ARITHMETIC)), inputs)
    for primitive, column, expected_column in zip(ARITHMETIC, actual.T.tolist(), expected.tolist(), strict=True):
        assert list(map(repr, column)) == list(map(repr, expected_column)), primitive.name


@EACH_CODE_FORMAT
def test_elementary_functions_are_bit_exact_at_every_magnitude(export_format, tmp_path):
    language = Language("arithmetic", ("a",), tuple("uvwxyz"))
    rng = np.random.default_rng(1)
    text = "exp(a), log(a), sin(a), cos(a), tan(a), tanh(a)"
    sizes = np.concatenate([np.exp(rng.uniform(-744, 709, 2000)), np.exp(rng.uniform(-3, 50, 2000))])
    inputs = (sizes * rng.choice([-1, 1], len(sizes)))[None]
    command = build_executable(EXPORTERS[export_format](make_solution(language, text)), export_format, tmp_path)
    actual = parse_numbers(capture_output(*command, text=format_rows("a", inputs.T.tolist())))
    np.testing.assert_array_equal(actual.T, apply_program(language, read_flat_program(language, text), inputs))


@EACH_CODE_FORMAT
def test_preserves_precedence_and_shared_subexpressions(export_format, tmp_path):
    formulas = [
        "a - (b - a) - -b",
        "-(-a) * -(a + b)",
        "a / (b / a) / b",
        "-a ** 2",
        "(1e16 + a) - 1e16",
        "1 / 2",
        "-1e999",
    ]
    chain = "n0 = a; " + "".join(f"n{i + 1} = max(n{i}, b) - div(n{i}, b); " for i in range(300))
    language = Language("arithmetic", ("a", "b"), tuple("stuvwxyz"))
    source = EXPORTERS[export_format](make_solution(language, chain + ", ".join([*formulas, "n300"])))
    a, b = end, _ = 0.7, 3.1
    for _ in range(300):
        end = max(end, b) - end / b
    assert len(source) < 30_000
    actual = parse_numbers(
        capture_output(*build_executable(source, export_format, tmp_path), text=format_rows("ab", [(a, b)]))
    )
    assert actual.tolist() == [[*(eval(formula, {"a": a, "b": b}) for formula in formulas), end]]


def make_special_name_model(classes=None):
    inputs = [Input(name, name) for name in SPECIAL_NAMES]
    inputs += [
        Input(f"kind={name}", "kind", name, 0.125) for name in SPECIAL_NAMES if name.isprintable() and name != "NAN"
    ]
    inputs.append(Input("gaps", "gaps", None, 2.5))
    outputs = tuple(map(str, classes)) if classes and len(classes) > 2 else ("=1+1",)
    language = Language("arithmetic", tuple(entry.name for entry in inputs), outputs)
    total = " + ".join(f"{(-1) ** index * (index + 1)} * x[{index}]" for index in range(len(inputs)))
    text = total if len(outputs) == 1 else "x[0], x[1], max(x[0], x[2])"
    return make_solution(language, text, encoding=Encoding("=1+1", classes, tuple(inputs)))


@EACH_CODE_FORMAT
@pytest.mark.parametrize("classes", [None, (0, 1), ("*/", 'é"\\', "<script>")])
def test_model_reads_raw_values_by_column_name(export_format, classes, tmp_path):
    solution = make_special_name_model(classes)
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        rng.normal(0, 9, (40, len(SPECIAL_NAMES) + 2)), columns=["unused", "gaps", *SPECIAL_NAMES[::-1]]
    )
    frame["kind"] = np.resize([*solution.columns["kind"], None], len(frame))
    frame.loc[::3, "gaps"] = np.nan
    x = solution.encoding.build_matrix(frame, np.arange(len(frame)), "row")
    total = sum((-1) ** index * (index + 1) * row for index, row in enumerate(x))
    csv_text = "\ufeff" + frame.iloc[:, ::-1].to_csv(index=False, lineterminator="\r\n") + "\r\n"
    actual = capture_output(
        *build_executable(EXPORTERS[export_format](solution), export_format, tmp_path), text=csv_text
    )
    if classes is None:
        assert parse_numbers(actual)[:, 0].tolist() == total.tolist()
    else:
        class_indices = total > 0.5 if len(classes) == 2 else np.argmax([x[0], x[1], np.maximum(x[0], x[2])], axis=0)
        assert actual.splitlines() == [str(classes[int(index)]) for index in class_indices]
        assert len(set(class_indices)) == len(classes)


@EACH_CODE_FORMAT
def test_model_rejects_invalid_rows(export_format, tmp_path):
    encoding = Encoding("y", None, (Input("size", "size"), Input("red", "colour", "red")))
    solution = make_solution(Language("arithmetic", ("size", "red")), "size + red", encoding=encoding)
    command = build_executable(EXPORTERS[export_format](solution), export_format, tmp_path)
    assert capture_output(*command, text="size, colour\n 2 , red") in ("3\n", "3.0\n")
    for text, message in {
        "size;colour\n1;red": "one column called 'size'",
        "size,colour\n1,red\n1,blue": "row 2: 'colour'",
        "size,colour\nNA,red": "row 1: 'size' is empty",
        'size,colour\n"1,5",red': "must be a number",
        "size,colour\n1,5,red": "3 cells for 2 columns",
    }.items():
        with pytest.raises(RuntimeError, match=message):
            capture_output(*command, text=text)


@EACH_CIRCUIT_FORMAT
def test_every_gate_has_its_truth_table(export_format, tmp_path):
    language = Language("logic", ("module", "a b", "a_b"), tuple(SPECIAL_NAMES))
    source = EXPORTERS[export_format](make_solution(language, format_calls(LOGIC) + ", ~~x[0] ^ 1, 0, x[2]"))
    rows = list(itertools.product((0, 1), repeat=3))
    if export_format == "verilog":
        actual = simulate_verilog(source, 3, len(SPECIAL_NAMES), tmp_path)
    else:
        actual = parse_numbers(
            capture_output(*build_executable(source, export_format, tmp_path), text=format_rows(language.inputs, rows))
        )
    assert actual.tolist() == [[*(p.function(*row[: p.arity]) for p in LOGIC), 1 - row[0], 0, row[2]] for row in rows]


SHARED_PROGRAM = "n0 = if_food(move, prog2(right, move)); " + "".join(
    f"n{i + 1} = prog3(n{i}, if_food(n{i}, left), n{i}); " for i in range(1200)
)


@EACH_CODE_FORMAT
@pytest.mark.parametrize(
    ("text", "trail"),
    [
        (KOZA_PROGRAM, load_trail("santafe")),
        (SHARED_PROGRAM + "n1200", parse_trail("#..#.\n.#..#\n..S#.\n", "")),
        ("if (food_ahead() == 1) { move(); }", parse_trail("###.#\n.....\n", "")),
    ],
    ids=["koza", "shared", "idle"],
)
def test_ant_score_matches_engine(export_format, text, trail, tmp_path):
    energies = [300, 7, 600]
    source = EXPORTERS[export_format](make_solution(ANT_LANGUAGE, text, trail=trail, energy=300))
    command = build_executable(source, export_format, tmp_path)
    actual = [int(capture_output(*command, *arguments)) for arguments in ([], ["7"], ["600"])]
    assert actual == [AntProblem(trail, energy).evaluate_text(text) for energy in energies]
    assert len(source) < 300_000


@EACH_CODE_FORMAT
def test_custom_primitive_is_loaded_or_linked(export_format, tmp_path):
    (tmp_path / "my parts.py").write_text("def compute_cube(a):\n    return a * a * a\n")
    (tmp_path / "parts.c").write_text("double op_compute_cube(double a) { return a * a * a; }\n")
    language = Language("arithmetic", ("x",), custom_primitives=(Primitive("compute_cube", 1, is_custom=True),))
    solution = make_solution(language, "compute_cube(x + 1)", plugins={"compute_cube": ("/elsewhere/my parts.py", {})})
    assert (
        float(
            capture_output(
                *build_executable(EXPORTERS[export_format](solution), export_format, tmp_path, tmp_path / "parts.c"),
                text="x\n2\n",
            )
        )
        == 27
    )


def test_verilog_rejects_non_circuits_and_custom_primitives():
    with pytest.raises(InputError, match="is for circuits"):
        EXPORTERS["verilog"](make_special_name_model())
    language = Language("logic", ("a",), custom_primitives=(Primitive("mine", 1, is_custom=True),))
    with pytest.raises(InputError, match="'mine' exists only as Python"):
        EXPORTERS["verilog"](make_solution(language, "mine(a)"))


def test_dot_shares_nodes_and_keeps_names_as_text():
    source = EXPORTERS["dot"](make_solution(Language("arithmetic", ('a"\\N &amp;',)), "n = sin(x[0]); n * n"))
    assert source.count('label="sin"') == 1
    assert source.count("n2 -> n1") == 2
    assert r'label="a\"\\N &amp;amp;"' in source
    if shutil.which("dot"):
        drawing = ElementTree.fromstring(
            capture_output("dot", "-Tsvg", text=EXPORTERS["dot"](make_special_name_model()))
        )
        texts = {element.text for element in drawing.iter("{http://www.w3.org/2000/svg}text")}
        assert texts >= {CAPTION, *(" ".join(name.split()) for name in SPECIAL_NAMES)}


@pytest.mark.parametrize(
    ("domain", "text", "formula"),
    [
        ("arithmetic", "a - (x1 - a) * -2", r"a - \left(x_{1} - a\right) \cdot \left(-2\right)"),
        ("arithmetic", "(a / x1) ** (a + 1)", r"{\left(\frac{a}{x_{1}}\right)}^{a + 1}"),
        ("arithmetic", "a * div(a, a * 1.5e-9)", r"\left(a \div \left(a \cdot \left(1.5 \times 10^{-9}\right)\right)"),
        ("arithmetic", "n = -(a + 1); n * n", "y &= n_{1} \\cdot n_{1} \\\\\n  n_{1} &= -\\left(a + 1\\right)"),
        ("logic", "nand(a | x1, ~a)", r"\overline{\left(a \lor x_{1}\right) \land \lnot a}"),
    ],
)
def test_latex_parenthesises_by_precedence(domain, text, formula):
    assert formula in EXPORTERS["latex"](make_solution(Language(domain, ("a", "x1")), text))


def test_latex_keeps_names_as_text_and_fits_the_page(tmp_path):
    solutions = [make_special_name_model(("a_b & c%", "*/")), make_solution(ANT_LANGUAGE, KOZA_PROGRAM)]
    for domain, primitives in ("arithmetic", ARITHMETIC), ("logic", LOGIC):
        solutions.append(
            make_solution(
                Language(domain, ("a", "n1", "c"), tuple(p.name for p in primitives)), format_calls(primitives)
            )
        )
    body = "".join(map(EXPORTERS["latex"], solutions))
    assert r"\text{a\_b \& c\%}" in body
    assert r"\text{\textless{}script\textgreater{}}" in body
    if shutil.which("pdflatex"):
        page = tmp_path / "page.tex"
        page.write_text(
            rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\end{{document}}", "utf-8"
        )
        assert "Overfull" not in capture_output("pdflatex", "-halt-on-error", "-output-directory", tmp_path, page)
