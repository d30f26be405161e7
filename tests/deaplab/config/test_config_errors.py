"""The rejection of invalid configs."""

import json
import random
import re

import pytest
from config_texts import ANT, DATA, PLUGIN_CONFIG, get_error_message, load_text

from deaplab.components.variant import iter_section_types
from deaplab.config.layers import find_shipped_studies
from gp_base.errors import InputError

pytestmark = pytest.mark.usefixtures("config_directory")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ANT + "search:\n  ofspring: 9", r"^c.yaml, line 3: search.ofspring .* 'offspring'"),
        (ANT + "generations: 9", r"line 2: .* stop.generations"),
        (ANT + "search.ofspring: null", "'offspring'"),
        (ANT + "runs: 1\nruns: 2", r"line 3: 'runs' is given twice \(first on line 2\)"),
        (ANT + "stop: {seconds: 1}\nstop.seconds: 2", "line 3: stop.seconds is given twice"),
        (ANT + "representation: cpg", "representation.type is 'cpg'; did you mean 'cgp'"),
        (ANT + "representation.mutation: point", "line 2: representation.mutation.rate is missing"),
        (ANT + "representation.mutation: {type: point, rate: 14}", "from 0 to 1, such as 14%"),
        (ANT + "representation.mutation: {type: point, rate: 0,14}", "point and not a comma"),
        (ANT + "stop.type: 3", "stop.type is not a setting; choose from generations"),
        (DATA + "problem.loss: 3", "problem.loss is 3; choose from sum_absolute"),
        (ANT + "problem.trail: {a: 1}", "problem.trail is a mapping; .* or a path"),
        (DATA + "problem.ignore: [{}]", "problem.ignore has an item that is a mapping"),
        ("problem: {type: regression, formula: x, variables: {x: a}}", "problem.variables has 'x', which is 'a'"),
        (ANT + "representation.mutation.type: {a: 1}", "mutation.type is a mapping; choose from point"),
        (ANT + "runs: 0", "runs is 0; give an integer from 1"),
        (ANT + "runs: 2.5", "an integer"),
        (ANT + "runs: yes", "an integer"),
        (ANT + "runs: 10.000", "plain digits"),
        (ANT + "runs:", "line 2: 'runs' has no value"),
        (ANT + "stop: {seconds:1}", "space after the colon"),
        (ANT + "stop.seconds: .nan", "a number above 0"),
        (ANT + "sweep: {stop.evaluations: [1,000]}", "line 2: .* one number or two"),
        (ANT + "sweep: {stop.evaluations: [1,500, 2,500]}", "one number or two"),
        (ANT + "sweep: {seed: [1, 1]}", "'seed=1' twice"),
        (ANT + "sweep: {seed: 1}", "needs a list"),
        (ANT + "sweep: {runs: [1, 2]}", "cannot be swept"),
        (ANT + "sweep: {seed: [1, 2]}\nvariants: {a: {seed: 3}}", "line 3: seed has no effect"),
        (ANT + "variants:\n  a: {}\n  b: {seed: x}", r"line 4 \(in variant 'b'\): seed"),
        ("problem:\n\ttype: ant", "line 2: .*tab"),
        ("runs:\xa03\nproblem: ant", "line 1: .*non-breaking space"),
        ("problem: {type: ant\nruns: 3", "line 1: .*close the bracket"),
        ("problem: {data: d.csv, target: \u201cy\u201d}", "curly quotes"),
        ("problem: {data: e.csv, target: y}", "e.csv', which is not a file"),
        ("problem: {data: d.csv}", "problem.target is missing"),
        ("problem: {type: ant, trail: santa_fe}", "did you mean 'santafe'"),
        ("problem: {type: ant, energy: [1, 2]}", "evaluations_per_cycle is missing"),
        ("problem: {data: d.csv, target: y, benchmark: sextic}", "cannot go with"),
        ("problem: circuit", "needs function or table"),
        ("problem: {type: custom, fitness: plugin.py}", "file.py:function"),
        ("problem: {type: custom, fitness: plugin.py:f, takes: text}", "needs representation.type ge"),
        (ANT + "search: {type: generational, population: 5, elites: 5}", "fewer than the population"),
        (ANT + "search: {type: generational, selection: {probability: 0.7}}", "size 2"),
        (ANT + "search: generational\nrepresentation.crossover: null", "crossover_rate to 0"),
        (DATA + "problem.primitives: plugin.py:f\nrepresentation.functions: [add]", "leaves out f"),
        (r'problem: {data: "C:\Users\d.csv"}', "backslash in single quotes"),
        (r'runs: "\U99999999"', "backslash in single quotes"),
        (ANT + "search: generational\nstop.evaluations: 100", "first generation alone takes 500"),
        ("problem: {type: ant, energy: [9, 20], evaluations_per_cycle: 4}", "levels would be skipped"),
        ("problem: {type: ant, energy: [9, 20], evaluations_per_cycle: 50}\nstop.seconds: 1", "different levels"),
        ("runs: 3", "^c.yaml: problem is missing"),
        ("", "contains no settings"),
    ],
)
def test_bad_input_names_its_cause(text, message):
    assert re.search(message, get_error_message(text))


@pytest.mark.parametrize(
    ("text", "override"),
    [
        (ANT, "representation.crossover=uniform"),
        (ANT, "search.population=10"),
        (ANT, "problem.evaluations_per_cycle=5"),
        (ANT, "representation.constants=[1]"),
        (ANT, "representation.wraps=2"),
        (ANT + "search: random_search", "representation.mutation=single_active"),
        (ANT + "search: generational", "representation.reorder=true"),
        (ANT + "search.neutral: false", "search.parent_in_ties=true"),
        (ANT + "representation: {type: ge, grammar: g.bnf}", "representation.functions=[prog2]"),
        ("problem: {type: ant, energy: [1, 2], evaluations_per_cycle: 5}", "stop.when_solved=true"),
        ("problem: {type: regression, benchmark: sextic}", "problem.points=9"),
        ("problem: {type: regression, benchmark: sextic}", "problem.target=y"),
        ("problem: {type: regression, benchmark: sextic}", "representation.constant_range=[0, 1]"),
        ("problem: {type: circuit, table: t.pla}", "problem.bits=3"),
        (DATA, "problem.sheet=one"),
        (DATA, "stop.when_solved=true"),
        (DATA + "problem.test_data: d.csv", "problem.test_fraction=0.5"),
        (ANT + "search: one_plus_lambda\nsweep.search: [one_plus_lambda, generational]", "search.prefer_smaller=true"),
    ],
)
def test_a_setting_without_effect_is_rejected(text, override):
    load_text(text)
    assert get_error_message(text, override).startswith(f"command line: {override.partition('=')[0]} has no effect")


ALIAS_BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(20))


@pytest.mark.parametrize(
    "text",
    [
        ANT + "representation: {rows: 1e6, columns: 1e6}",
        ANT + "representation.columns: 1e6\nsearch: {type: generational, population: 1e6}",
        ANT + "sweep:\n" + "".join(f"  {key}: {list(range(1, 1001))}\n" for key in ("seed", "a", "b")),
        ANT + "runs: 1e7\nsweep.seed: [1, 2]",
        ALIAS_BOMB,
        "a: &a [*a]",
        "a: " + "[" * 5000,
        "#" * 2_000_000,
    ],
    ids=["nodes", "memory", "variants", "runs", "aliases", "alias cycle", "nesting", "bytes"],
)
def test_an_excessive_size_is_rejected_with_the_limit(text):
    assert "limit" in get_error_message(text)


def test_mutated_configs_and_overrides_load_or_are_rejected_in_one_line():
    rng = random.Random(1)
    texts = [
        re.sub(" *#.*", "", find_shipped_studies()[name].read_text("utf-8")) for name in ("sextic", "santafe_tables")
    ]
    keys = [
        f"{path}.{key}".lstrip(".") for path, section in iter_section_types() for key in [*section.model_fields, "type"]
    ]
    keys += ["sweep", "variants", "variants.a", "sweep.seed", "sweep.search", "extends", ".", "stop."]
    values = [
        "null",
        "[]",
        "{}",
        "[[1]]",
        "{a: 1}",
        "[null]",
        "-1",
        "1e999",
        "5%",
        "x",
        "''",
        "ge",
        "plugin.py:f",
        "d.csv",
    ]
    loaded = 0
    for _ in range(300):
        text, overrides = rng.choice([*texts, PLUGIN_CONFIG]), [f"{rng.choice(keys)}={rng.choice(values)}"]
        if rng.random() < 0.5:
            offset = rng.randrange(len(text))
            text, overrides = (
                text[:offset] + rng.choice("[]{}:,.-&*!|'\" \n\t\0") + text[offset + rng.randrange(3) :],
                [],
            )
        try:
            json.dumps(load_text(text, *overrides).variants[0].settings, allow_nan=False)
            loaded += 1
        except InputError as error:
            assert "\n" not in str(error)
    assert 0 < loaded < 300
