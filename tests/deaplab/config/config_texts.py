"""Loading a study from config text."""

from pathlib import Path

import pytest

from deaplab.study import load_study
from gp_base.errors import InputError

ANT = "problem: ant\n"
DATA = "problem: {data: d.csv, target: y}\n"


def load_text(text, *overrides):
    Path("c.yaml").write_text(text, "utf-8")
    return load_study("c.yaml", overrides)


def load_settings(text, *overrides):
    (variant,) = load_text(text, *overrides).variants
    return variant.settings


def get_error_message(text, *overrides):
    with pytest.raises(InputError) as error:
        load_text(text, *overrides)
    assert "\n" not in str(error.value)
    return str(error.value)


PLUGIN_CONFIG = """
problem: {type: custom, fitness: plugin.py:f, primitives: [plugin.py:p], levels: [1, '1e3', no, 5%],
  evaluations_per_cycle: 500}
representation.mutation: {type: plugin.py:mutate, rate: 1e-3, word: '010', count: 010}
search: {type: generational, selection: {type: deap.tools.selTournament, tournsize: 3}}
"""
