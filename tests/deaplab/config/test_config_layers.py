"""`extends`, variants, sweeps and overrides."""

import json
from pathlib import Path

import pytest
from config_texts import ANT, get_error_message, load_settings, load_text

from deaplab.study import load_study

pytestmark = pytest.mark.usefixtures("config_directory")


def test_extends_merges_replaces_and_removes():
    Path("base").mkdir()
    Path("base/g.bnf").write_text("")
    Path("base/b.yaml").write_text(
        ANT + "representation: {type: ge, grammar: g.bnf, wraps: 2, mutation: {type: integer, rate: 0.5}}\n"
        "stop: {generations: 5, seconds: 9}"
    )
    resolved = load_settings("extends: base/b.yaml\nrepresentation.mutation: subtree\nstop: {seconds: null}")
    assert resolved["representation"]["grammar"] == str(Path("base/g.bnf").absolute())
    assert resolved["representation"]["wraps"] == 2
    assert resolved["representation"]["mutation"] == {"type": "subtree", "max_depth": 6}
    assert (resolved["stop"]["generations"], resolved["stop"]["seconds"]) == (5, None)
    from_here = load_settings("extends: base/b.yaml", "representation.grammar=g.bnf")
    assert from_here["representation"]["grammar"] == str(Path("g.bnf").absolute())
    assert get_error_message("extends: base/b.yaml", "search=one_plus_lambda", "representation.wraps=x").startswith(
        "command line"
    )
    assert get_error_message("extends: base/b.yaml\nsearch: random_search").startswith("base/b.yaml, line 2")


def test_extends_rejects_a_cycle():
    Path("b.yaml").write_text("extends: ./c.yaml")
    assert "leads back" in get_error_message("extends: b.yaml")


def test_a_local_copy_takes_precedence_over_the_shipped_study_that_it_may_extend():
    Path("sextic.yaml").write_text("extends: sextic\nruns: 3")
    (variant,) = load_study("sextic").variants
    assert (variant.runs, variant.settings["problem"]["benchmark"]) == (3, "sextic")


def test_variants_cross_the_sweep():
    study = load_text(
        ANT + "variants: {a: {runs: 2}, b 0.5: {search.neutral: no}}\n"
        "sweep: {representation.mutation.rate: [4%, 0.1], representation.mutation.type: [point, probabilistic]}"
    )
    assert [(variant.name, variant.runs) for variant in study.variants[3:5]] == [
        ("a, rate=0.1, mutation=probabilistic", 2),
        ("b 0.5, rate=0.04, mutation=point", 30),
    ]
    assert study.variants[4].swept == {
        "variant": "b 0.5",
        "representation.mutation.rate": 0.04,
        "representation.mutation.type": "point",
    }
    assert len({json.dumps(variant.settings) for variant in study.variants}) == 8


def test_overrides_take_precedence_over_variants_and_sweeps():
    study = load_study("santafe_tables", ["representation.mutation.rate=50%", "search.neutral=false"])
    assert [variant.name for variant in study.variants] == ["neutral", "non-neutral"]
    for variant in study.variants:
        assert variant.settings["representation"]["mutation"]["rate"] == 0.5
        assert variant.settings["search"]["neutral"] is False
    study = load_study("santafe_tables", ["variants.neutral=null", "sweep.representation.mutation.rate=[0.1,0.2]"])
    assert [variant.name for variant in study.variants] == ["non-neutral, rate=0.1", "non-neutral, rate=0.2"]


def test_the_order_of_overrides_does_not_matter():
    overrides = ["search.parents=2", "search.offspring=7", "search.type=mu_plus_lambda"]
    first, second = (load_study("santafe_neutral", order).variants for order in (overrides, overrides[::-1]))
    assert first == second
    assert first[0].settings["search"]["offspring"] == 7
