"""Targets for grammars, trails, truth tables, data tables and genome files."""

import io
import re
from itertools import islice, product

import numpy as np
from scipy.io import arff

from deaplab.cli.genome_file import read_genomes
from ge_deap.bnf import read_grammar
from gp_base.data.dataset import load_dataset
from gp_base.data.table_file import read_table
from gp_base.data.truth_table_files import read_truth_table
from gp_base.problems.trail import load_trail, parse_trail

from . import mutate_text

_BNF_TOKENS = (
    "<",
    ">",
    "<a>",
    "<b>",
    "::=",
    "|",
    "\n<z> ::= ",
    "{:",
    ":}",
    "\\n",
    "\\\n",
    "\\ud800",
    '""',
    "GE_RANGE:",
)
_TERMINALS = ("x", "1", " + ", "(", ")", " < ", '""', '" | "', "'é'", "\\n", "{:", ":}", "{::}", "\\x41")
_KEYWORDS = (".i 2\n", ".o 1\n", ".p 1\n", ".e\n", ".type fr\n", ".ilb ", ".ob ", ".", " ", "|", "0", "1", "-", "~")
_CELL_TOKENS = (",", ";", "\t", '"', ".", " ", "NA", "-", "%", "$", "e", "y", "Total", "1,250", "1e308", "TRUE", "\n")


def make_grammar(random):
    names = [f"<{name}>" for name in "abcde"[: random.randint(1, 5)]]

    def make_alternative():
        if random.random() < 0.05:
            return f"GE_RANGE:{random.choice((1, 3, 300, 'n'))}"
        return "".join(
            random.choice(random.choice((names, _TERMINALS, _TERMINALS))) for _ in range(random.randint(1, 4))
        )

    def make_rule(name):
        separator = random.choice(("|", " | ", "\n  | ", " | # or\n  "))
        return f"{name} ::= {separator.join(make_alternative() for _ in range(random.randint(1, 4)))}\n"

    return mutate_text(random, "".join(map(make_rule, names)), _BNF_TOKENS)


def check_grammar(path):
    grammar = read_grammar(path, {"n": 2})
    min_depths_by_rule = [min(depths) for depths in grammar.min_depths]
    for rule, depths in zip(grammar.rules, grammar.min_depths, strict=True):
        assert depths == [
            1 + max((min_depths_by_rule[s] for s in symbols if isinstance(s, int)), default=0) for symbols in rule
        ]
    sentences = [sentence.encode() for _, sentence in islice(grammar.iter_covering_sentences(), 500)]
    assert len(sentences) >= min(len(grammar.rules[0]), 500)


def make_trail(random):
    width, height = random.randint(1, 6), random.randint(1, 6)
    rows = ["".join(random.choices("..#", k=width)) for _ in range(height)]
    if random.random() < 0.5:
        rows = [f"{width} {height}", *(row.replace(".", " ").rstrip() for row in rows)]
    return mutate_text(random, "\n".join(rows), (".", "#", "S", " ", "\n", "3 3\n"))


def check_trail(path):
    trail = load_trail(path)
    height, width = trail.food.shape
    cells = re.sub(rf"\A\s*0*{width}\s+0*{height}\b", "", path.read_text("utf-8-sig"))  # without ECJ's size line
    assert trail.food.sum() == cells.count("#") + cells.count("1")
    reparsed = parse_trail("\n".join(trail.format_rows()), "printed")
    assert reparsed.start == trail.start and np.array_equal(reparsed.food, trail.food)


def make_plu(random):
    inputs, outputs = random.randint(1, 7), random.randint(1, 3)
    rows = [sum(((row >> bit_index) & 1) << row for row in range(2**inputs)) for bit_index in range(inputs)]
    columns = rows + [random.getrandbits(2**inputs) for _ in range(outputs)]
    lines = [" ".join(str((column >> offset) % 2**32) for column in columns) for offset in range(0, 2**inputs, 32)]
    return mutate_text(random, "\n".join([f".i {inputs}", f".o {outputs}", *lines, ".e"]), _KEYWORDS)


def make_pla(random):
    inputs, outputs = random.randint(1, 8), random.randint(1, 3)
    lines = [
        "".join([*random.choices("01-", k=inputs), " ", *random.choices("011-~", k=outputs)])
        for _ in range(random.randint(1, 5))
    ]
    pla_type = random.choice(("", ".type f", ".type fd", ".type fr", ".type fdr"))
    return mutate_text(random, "\n".join([f".i {inputs}", f".o {outputs}", pla_type, *lines, ".e"]), _KEYWORDS)


def check_truth_table(path):
    table = read_truth_table(path)
    words = -(-table.rows // 64)
    assert table.inputs.shape == (len(table.input_names), words)
    assert table.outputs.shape == table.care.shape == (len(table.output_names), words)
    assert not (table.outputs & ~table.care).any()
    assert 0 < np.bitwise_count(table.care).sum(axis=1).max() <= table.rows
    return table


def check_pla(path):
    """A file of plain cubes must also equal their expansion row by row."""
    table = check_truth_table(path)
    plain = re.fullmatch(r"\.i \d\n\.o \d\n(?:\.type (\w+))?\n((?:[-01]+ [-01~]+\n)+)\.e", path.read_bytes().decode())
    if not plain:
        return
    pla_type, cubes = plain[1] or "fd", [line.split() for line in plain[2].splitlines()]
    for row, bits in enumerate(product("01", repeat=len(table.input_names))):
        matching_outputs = [
            values for cube, values in cubes if all(mark in ("-", bit) for mark, bit in zip(cube, bits, strict=True))
        ]
        for output, (value, care) in enumerate(zip(table.outputs, table.care, strict=True)):
            marks = {values[output] for values in matching_outputs}
            is_care = not ("d" in pla_type and "-" in marks) and ("r" not in pla_type or bool(marks & {"0", "1"}))
            assert int(care[row // 64]) >> row % 64 & 1 == is_care
            assert int(value[row // 64]) >> row % 64 & 1 == (is_care and "1" in marks)


def make_table(random):
    delimiter, decimal = random.choice((",.", ";,", ";.", "\t.", "\t,", " ."))

    def make_row():
        numbers = [str(round(random.uniform(-9, 9), 2)).replace(".", decimal) for _ in range(2)]
        return delimiter.join([numbers[0], random.choice(("red", "blue", "blue", "NA")), numbers[1]])

    lines = [delimiter.join(("a", "colour", "y")), *(make_row() for _ in range(random.randint(1, 9)))]
    return mutate_text(random, "\n".join(lines), _CELL_TOKENS)


def check_table(path):
    size = path.stat().st_size
    options = {"classify": size % 5 == 0, "missing": ("drop", "mean")[size % 2], "standardise": size % 3 == 0}
    data = load_dataset(path, "y", seed=1, **options)
    for x, y in (data.train_x, data.train_y), (data.test_x, data.test_y):
        assert x.shape == (len(data.encoding.inputs), len(y))
        assert not np.isnan(x).any() and np.isfinite(y).all()


def make_arff(random):
    def make_row():
        colour = random.choice(("red", "'dark blue'", "'a,b'", "?"))
        return f"{random.uniform(-9, 9):.2f},{colour},{random.randint(0, 99)}"

    lines = ["% title", "@relation r", "@attribute a numeric", "@attribute colour {red,'dark blue','a,b'}"]
    lines += "@attribute y real", "@data", *(make_row() for _ in range(random.randint(1, 9)))
    return mutate_text(random, "\n".join(lines), (*_CELL_TOKENS, "'", "{", "}", "?", "@data\n", "@attribute b real\n"))


def check_arff(path):
    """The numeric columns must equal those of SciPy's reader, if it accepts the file."""
    frame = read_table(path, needed=["y"])
    try:
        expected, _ = arff.loadarff(io.StringIO(path.read_text("utf-8")))
    except Exception:
        return
    for name in {"a", "y"}.intersection(frame.select_dtypes(float), expected.dtype.names):
        assert np.array_equal(frame[name], expected[name], equal_nan=True)


def make_genomes(random):
    delimiter = random.choice((" ", ",", ", ", ";", "\t"))
    template = random.choice(("{}", "[{}]", "{} # comment"))
    genomes = ([str(random.getrandbits(random.choice((8, 31)))) for _ in range(5)] for _ in range(3))
    text = "\n".join(template.format(delimiter.join(codons)) for codons in genomes)
    return mutate_text(random, text, (*" ,;\t[]()\n.-", ".0", "e+1"))


def check_genomes(path):
    """Without floats, the codons must be the file's digit sequences outside comments."""
    codons = [codon for genome in read_genomes(path) for codon in genome]
    text = re.sub("#.*", "", path.read_text("utf-8"))
    if not re.search("[.eE]", text):
        assert codons == list(map(int, re.findall(r"\d+", text)))
