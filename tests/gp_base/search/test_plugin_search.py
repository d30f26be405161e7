"""A user's Python function as the search."""

import pandas as pd
import pytest
from plugin_studies import ANT, CGP, make_config, make_custom_problem, make_formula_problem
from studies import build_experiment, run_to_completion

import deaplab
from deaplab.study import load_study
from gp_base.errors import InputError


def run_search(problem=ANT, search="mine.py:run_generation", **settings):
    return run_to_completion(build_experiment(make_config(problem, CGP, search=search) | settings))


@pytest.mark.parametrize("maximise", [False, True])
def test_best_is_the_best_evaluated_even_if_it_is_discarded(write_plugin, maximise):
    write_plugin("""
        def compute_error(program): return len(str(program))

        def run_generation(context):
            batch = context.evaluate_batch(context.toolbox.population(n=context.generation + 1))
            extra = context.toolbox.individual()
            values = [each.fitness.values[0] for each in batch] + list(context.toolbox.evaluate(extra))
            context.state.setdefault("values", []).extend(values)
            batch.sort(key=lambda each: each.fitness)
            return batch[:2]
    """)
    run = run_search(make_custom_problem(maximise=maximise), stop={"evaluations": 40})
    record, history = run.build_record(), run.get_history()
    assert history["evaluations"].tolist() == [2, 5, 9, 14, 20, 27, 35, 44]
    assert record["stopped_by"] == "evaluations"
    assert record["best_fitness"] == (max if maximise else min)(run.context.state["values"])
    assert record["best_fitness"] == len(record["best_program"]) == history["best_so_far"][-1] != history["best"][-1]
    assert history["mean"][-1] == sum(each.fitness.values[0] for each in run.context.population) / 2


def test_discarded_solution_ends_the_run(write_plugin):
    write_plugin("""
        def run_generation(context):
            batch = context.evaluate_batch(context.toolbox.population(n=20))
            return [min(context.toolbox.select(batch, 1) + batch, key=lambda each: each.fitness)]
    """)
    search = {"type": "mine.py:run_generation", "selection": "lexicase"}
    record = run_search(make_formula_problem() | {"formula": "x * x"}, search, stop={"generations": 99}).build_record()
    assert (record["stopped_by"], record["best_fitness"]) == ("solved", 0)
    assert record["solved_evaluations"] == record["evaluations"] == 20 * (record["generations"] + 1)


def test_dynamic_run_reports_fitness_at_the_current_level(write_plugin):
    write_plugin("""
        def compute_error(program, level): return level

        def run_generation(context):
            (newest,) = context.evaluate_batch(context.toolbox.population(n=1))
            fitnesses = [each.fitness.values for each in context.population]
            context.state.setdefault("seen", []).append((context.level_changed, fitnesses))
            return context.population or [newest]
    """)
    run = run_search(make_custom_problem(levels=[1, 5], evaluations_per_cycle=2), stop={"generations": 3})
    assert run.context.state["seen"] == [(False, []), (False, [(1,)]), (True, [(5,)]), (False, [(5,)])]
    assert run.get_history()["best"].tolist() == [1, 1, 5, 5]
    assert (run.build_record()["best_fitness"], run.build_record()["evaluations"]) == (5, 4)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return None", "a search must return a non-empty list of individuals, not None"),
        ("return evaluate(toolbox.population(n=1))[0]", "a search must return a non-empty list"),
        ("return toolbox.population(n=1)", "generation 0 evaluated no individual"),
        ("return evaluate(toolbox.population(n=1)) + toolbox.population(n=1)", "item 1 of the returned population"),
        ("return toolbox.mutate(evaluate(toolbox.population(n=1))[0])", "clone a parent before mutating it"),
        ("return evaluate(toolbox.individual())", "only an individual from the toolbox can be evaluated"),
        ("return context.population or evaluate(toolbox.population(n=1))", "so it would never end"),
        ("batch = evaluate(toolbox.population(n=9)); batch[1].tags = {1}; return batch", r"population\[1\]\['tags'\]"),
    ],
)
def test_faulty_search_is_rejected(write_plugin, body, message):
    write_plugin(f"def run_generation(context):\n toolbox, evaluate = context.toolbox, context.evaluate_batch\n {body}")
    with pytest.raises(InputError, match=message):
        run_search(stop={"evaluations": 9})


def test_report_measures_uneven_generations_in_evaluations(write_plugin):
    write_plugin("""
        def compute_error(program, context): return max(24 - context.evaluation_count, 0)

        def run_generation(context):
            size = 4 if context.run_index else 1
            return [context.evaluate_batch(context.toolbox.population(n=1))[0] for _ in range(size)]
    """)
    problem = make_custom_problem(goal=0)
    result = deaplab.run(
        make_config(problem, CGP, 99, search="mine.py:run_generation", report=True), out="out", workers=1
    )
    assert result.runs.solved_evaluations.tolist() == [25, 28]
    assert result.summary.effort.tolist() == [28]
    curves = pd.read_csv(next(result.directory.glob("report/**/curves.csv"))).set_index("evaluations")
    assert (curves.best_so_far[20], curves.success_rate[24], curves.success_rate[28]) == (5, 0, 1)


def test_downsampling_is_rejected_at_config_load(write_plugin):
    write_plugin("def run_generation(context): return context.evaluate_batch(context.toolbox.population(n=2))")
    search = {"type": "mine.py:run_generation", "selection": {"type": "lexicase", "downsample_rate": 0.5}}
    with pytest.raises(InputError, match=r"downsample_rate requires search\.type generational"):
        load_study({"problem": {"type": "circuit", "function": "multiplier", "bits": 2}, "search": search})
