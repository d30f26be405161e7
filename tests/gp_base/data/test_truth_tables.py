"""Generated truth tables, and those read from PLU, PLA and CSV files."""

from itertools import product

import pytest
from commands import CHECKOUT

from gp_base.data.truth_table import (
    build_adder_table,
    build_multiplexer_table,
    build_multiplier_table,
    build_parity_table,
)
from gp_base.data.truth_table_files import read_truth_table
from gp_base.errors import InputError

HALF_ADDER = {"00": "00", "01": "01", "10": "01", "11": "10"}
HALF_ADDER_CSV = "a,b,carry,sum\n0,0,0,0\n0,1,0,1\n1,0,0,1\n1,1,1,0\n"
HALF_ADDER_PLA = "# half adder\n.i 2\n.o 2\n.ilb a b\n.ob carry sum\n.p 3\n01 01\n10 01\n11 10\n.e\n"
HALF_ADDER_PLU = ".i 2\n.o 2\n.p 1\n12 10 8 6\n.e\n"


def format_table(table):
    """Each row's inputs and its outputs, with - for a don't-care."""

    def get_bits(columns, row):
        return [str(int(column[row // 64]) >> row % 64 & 1) for column in columns]

    def format_outputs(row):
        pairs = zip(get_bits(table.outputs, row), get_bits(table.care, row), strict=True)
        return "".join(bit if care == "1" else "-" for bit, care in pairs)

    return {"".join(get_bits(table.inputs, row)): format_outputs(row) for row in range(table.rows)}


@pytest.fixture
def read(tmp_path):
    def save_and_read(suffix, text, outputs=None):
        path = tmp_path / f"mine.{suffix}"
        path.write_bytes(text.encode())
        return read_truth_table(path, outputs)

    return save_and_read


@pytest.mark.parametrize(
    ("circuit", "bits", "inputs", "compute_expected"),
    [
        (build_parity_table, 1, 1, lambda row: str(1 - int(row))),
        (build_parity_table, 8, 8, lambda row: str(1 - row.count("1") % 2)),
        (build_adder_table, 3, 7, lambda row: f"{int(row[:3], 2) + int(row[3:6], 2) + int(row[6]):04b}"),
        (build_multiplier_table, 1, 2, lambda row: f"{row == '11':02b}"),
        (build_multiplier_table, 4, 8, lambda row: f"{int(row[:4], 2) * int(row[4:], 2):08b}"),
        (build_multiplexer_table, 2, 6, lambda row: row[2 + int(row[:2], 2)]),
    ],
)
def test_benchmarks_equal_their_arithmetic(circuit, bits, inputs, compute_expected):
    rows = ["".join(row) for row in product("01", repeat=inputs)]
    assert list(format_table(circuit(bits)).items()) == [(row, compute_expected(row)) for row in rows]


def test_padding_is_excluded_from_care_mask():
    assert build_parity_table(3).care.tolist() == [[0xFF]]


@pytest.mark.parametrize(
    ("circuit", "bits"),
    [(build_parity_table, 0), (build_parity_table, 25), (build_adder_table, 12), (build_multiplexer_table, 10**9)],
)
def test_benchmark_limits(circuit, bits):
    with pytest.raises(InputError, match="few enough for 24 inputs"):
        circuit(bits)


@pytest.mark.parametrize(
    ("suffix", "text"), [("csv", HALF_ADDER_CSV), ("PLA", HALF_ADDER_PLA), ("plu", HALF_ADDER_PLU)]
)
def test_every_format_accepts_unix_and_windows_text(read, suffix, text):
    assert format_table(read(suffix, text, 2)) == HALF_ADDER
    assert format_table(read(suffix, "\ufeff" + text.replace("\n", " \r\n\r\n"), 2)) == HALF_ADDER


@pytest.mark.parametrize(
    "text",
    [
        HALF_ADDER_CSV.replace(",", ";"),
        HALF_ADDER_CSV.replace(",", " "),
        HALF_ADDER_CSV.replace("0", "FALSE").replace("1", "TRUE"),
        HALF_ADDER_CSV.replace(",", ";").replace("0", "0,0").replace("1", "1,0"),
        "Demi-additionneur à deux bits,,,\n,,,\n" + HALF_ADDER_CSV,
    ],
    ids=["semicolons", "spaces", "truth values", "decimal commas", "title"],
)
def test_csv_dialects_give_same_table(read, text):
    table = read("csv", text, 2)
    assert (table.input_names, table.output_names, format_table(table)) == (("a", "b"), ("carry", "sum"), HALF_ADDER)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("wrapped.pla", ".i 2\n.o 2\n.p 3\n0\n1 01\n10 0\n1\n11\n10\n"),
        ("titled.pla", "2-bit half adder\n------\n" + HALF_ADDER_PLA),
        ("cubes", HALF_ADDER_PLA),
        ("spaced_cubes.txt", "\ufeff.i 2\r.o 2\r0 1 0 1\r1 0 0 1\r1 1 1 0\r"),
        ("words", HALF_ADDER_PLU),
        ("counted.plu", HALF_ADDER_PLU.replace(".p", ".t")),
    ],
)
def test_published_file_layouts(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert format_table(read_truth_table(tmp_path / name)) == HALF_ADDER


def test_choosing_outputs_by_name(read):
    assert format_table(read("pla", HALF_ADDER_PLA, ["sum"])) == {row: both[1] for row, both in HALF_ADDER.items()}
    assert format_table(read("csv", HALF_ADDER_CSV, ["sum", "carry"]))["11"] == "01"


def test_a_spreadsheet_may_leave_out_rows_and_outputs(read):
    assert format_table(read("csv", "a,b,y\n1,1,1\n0,1,-\n0,0,0\n")) == {"11": "1", "01": "-", "00": "0"}


def test_an_unlisted_output_does_not_become_an_input(read):
    with pytest.raises(InputError, match=r"'carry' looks like an output; set problem\.outputs to 2"):
        read("csv", HALF_ADDER_CSV)
    assert read("csv", HALF_ADDER_CSV, 1).input_names == ("a", "b", "carry")


@pytest.mark.parametrize(("kind", "outputs"), [("f", "1000"), ("fd", "10-0"), ("fr", "10--"), ("fdr", "10--")])
def test_pla_types(read, kind, outputs):
    table = read("pla", f".i 2\n.o 1\n.type {kind}\n00 1\n01 0\n10 -\n")
    assert "".join(format_table(table).values()) == outputs


def test_pla_dashes_across_words(read):
    rows = format_table(read("pla", ".i 8\n.o 1\n-1-----0 1\n"))
    assert len(rows) == 256
    assert all((output == "1") == (row[1] + row[7] == "10") for row, output in rows.items())


def test_plu_of_several_lines(read):
    halves = [column.view("<u4").tolist() for column in (*build_adder_table(3).inputs, *build_adder_table(3).outputs)]
    lines = "\n".join(" ".join(map(str, line)) for line in zip(*halves, strict=True))
    assert format_table(read("plu", ".i 7\n.o 4\n" + lines)) == format_table(build_adder_table(3))


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("pla", "01 1", "has no .i line"),
        ("pla", ".i 2\n.o 1\n", "has no rows"),
        ("pla", ".i two\n.o 1\n01 1", "line 1: .i must be an integer"),
        ("pla", ".i 2\n.i 3", "line 2: .i is already on line 1"),
        ("pla", ".i 2\n.o 1\n.p 2\n01 1", "line 3: .p declares 2 records but there are 1"),
        ("pla", ".i 2\n.o 1\n.mv 3\n01 1", "line 3: '.mv' is not supported"),
        ("pla", ".i 2\n.o 1\n.type r\n01 1", "line 3: unknown .type 'r'"),
        ("pla", ".i 2\n.o 1\n01 1\n.e\n10 1", "line 5: comes after the end mark"),
        ("pla", ".i 2\n.o 1\n0 11", "line 3: expected 2 inputs and then 1 outputs"),
        ("pla", ".i 2\n.o 1\n0z 1", "line 3: 'z' is not allowed"),
        ("pla", ".i 2\n.o 1\n.ilb a\n01 1", "line 3: .ilb has 1 names; expected 2"),
        ("pla", ".i 2\n.o 1\n.ilb a a\n01 1", "a name is used twice"),
        ("pla", ".i 2\n.o 1\n.type fr\n0- 1\n01 0", "line 5: contradicts an earlier line"),
        ("pla", ".i 1\n.o 1\n- -", "no output is ever 0 or 1"),
        ("pla", ".i 25\n.o 1\n" + "-" * 25 + " 1", "too large"),
        ("pla", ".i 24\n.o 64\n" + ("-" * 24 + "1" * 64 + "\n") * 129, "its cubes expand to too many rows"),
        ("pla", ".i 2\n.o 2\n01 0\n10 01", "line 3: expected 2 inputs"),
        ("pla", ".i 2\n.o 2\n01 01\n10", "line 4: expected 2 inputs"),
        ("pla", ".i 4\n.o 4\n010 1\n011 0", "line 3: expected 4 inputs"),
        ("plu", ".i 2\n.o 1\n.t 2\n12 10 8", "line 3: .t declares 2 records but there are 1"),
        ("plu", ".i 2\n.o 1\n12 10", "line 3: has 2 numbers"),
        ("plu", ".i 2\n.o 1\n12 10 4294967296", "line 3: '4294967296' is not a 32-bit word"),
        ("plu", ".i 2\n.o 1\n0 1 1\n1 1 0", "contains single bits"),
        ("csv", "a,y\n0,1\n2,0", "line 3: 'a' is '2'"),
        ("csv", "a,y\n0,1\n-,0", "line 3: 'a' is '-'"),
        ("csv", "a,y\n0,1\n1,", "line 3: 'y' is empty"),
        ("csv", "a,y\n0,1\n1,1\n0,0", "line 4: has the inputs of a row on line 2"),
        ("csv", "0,0,1\n0,1,0\n", "has no header"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_file_is_rejected(read, suffix, text, message):
    with pytest.raises(InputError, match=f"mine.{suffix}(, |: ){message}"):
        read(suffix, text)


@pytest.mark.parametrize(
    ("outputs", "message"),
    [(5, "must be from 1 to 4"), (4, "leaves no inputs"), (["summ"], "did you mean 'sum'"), (["a", "a"], "only once")],
)
def test_invalid_outputs_are_rejected(read, outputs, message):
    with pytest.raises(InputError, match=message):
        read("csv", HALF_ADDER_CSV, outputs)


@pytest.mark.parametrize("suffix", ["csv", "pla", "plu"])
def test_documented_examples_parse(read, suffix):
    manual = (CHECKOUT / "docs/files.md").read_text(encoding="utf-8")
    assert format_table(read(suffix, manual.split(f"```{suffix}\n")[1].partition("```")[0], 2)) == HALF_ADDER
