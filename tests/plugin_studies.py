"""Small configs that use the plugin file mine.py, which a fixture in conftest.py writes."""

import sys

import numpy as np
from commands import CHECKOUT, run_command

from gp_base.programs.vector_interpreter import apply_program

ANT = {"type": "ant", "energy": 200}
GENERATIONAL = {"type": "generational", "population": 21, "elites": 0}
CGP = {"type": "cgp", "columns": 15}
GE = {"type": "ge"}


def make_config(problem, representation=CGP, generations=10, **overrides):
    search = {"search": GENERATIONAL} if representation["type"] == "ge" else {}
    stop = {"stop": {"generations": generations}, "runs": 2, "report": False}
    return {"problem": problem, "representation": representation} | stop | search | overrides


def make_custom_problem(**options):
    return {"type": "custom", "fitness": "mine.py:compute_error", **options}


def make_formula_problem(*primitives):
    problem = {"type": "regression", "formula": "x * x + 1", "variables": {"x": [-1, 1]}, "points": 9, "test_points": 3}
    return problem | {"primitives": [f"mine.py:{name}" for name in primitives]}


def predict_value(experiment, text, *inputs):
    return apply_program(
        experiment.problem.language, experiment.problem.parse_program(text), np.array(inputs, float)[:, None]
    )[0, 0]


def make_operator_config(role, operator, representation=CGP, problem=ANT, **overrides):
    if role == "select":
        return make_config(problem, representation, search=GENERATIONAL | {"selection": operator}, **overrides)
    key = {"mutate": "mutation", "mate": "crossover", "individual": "initialisation"}[role]
    return make_config(problem, representation | {key: operator}, search=GENERATIONAL, **overrides)


def run_cli(*arguments, status=0):
    return run_command(sys.executable, "-m", "deaplab", *arguments, status=status, env={"PYTHONPATH": str(CHECKOUT)})
