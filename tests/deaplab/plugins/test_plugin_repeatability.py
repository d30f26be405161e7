import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from plugin_studies import ANT, CGP, make_config, make_custom_problem, run_cli
from studies import build_experiment, get_comparable_record, resume_to_completion, run_to_completion

import deaplab
from gp_base.errors import InputError
from gp_base.search import run as run_module

RANDOM = """
    OFFSET = random.random() + np.random.random()
    @njit
    def compiled_noise(): return np.random.normal() + random.gauss(0, 1)
    def compute_error(program):
        return abs(program(OFFSET) - 5) + np.random.normal() + random.gauss(0, 1) + compiled_noise()
    @njit
    def mutate_genes(genes, low, up):
        index = np.random.randint(len(genes))
        genes[index] = random.randint(low[index], up[index])
    def register_mutate(toolbox):
        toolbox.register("mutate", toolbox.mutate, rate=random.uniform(0.1, 0.9))
"""


@pytest.mark.parametrize(
    "settings",
    [
        make_config(
            make_custom_problem(),
            CGP | {"mutation": {"type": "point", "rate": 0.1}},
            40,
            toolbox="mine.py:register_mutate",
        ),
        make_config(ANT, CGP | {"mutation": {"type": "mine.py:mutate_genes"}}, 40),
    ],
    ids=["fitness", "operator"],
)
def test_random_numbers_depend_only_on_run_index(write_plugin, monkeypatch, settings):
    write_plugin(RANDOM)
    state = random.getstate()
    experiment = build_experiment(settings)
    expected = get_comparable_record(run_to_completion(experiment))
    assert get_comparable_record(run_to_completion(experiment, 1))["best_genome"] != expected["best_genome"]
    assert random.getstate() == state

    monkeypatch.setattr(run_module, "SLICE_SECONDS", 0)  # a generation at a time
    assert get_comparable_record(resume_to_completion(experiment, slice_count=7)) == expected


def test_worker_processes_give_identical_runs(write_plugin, tmp_path):
    write_plugin(RANDOM)
    (tmp_path / "study.yaml").write_text(json.dumps(make_config(make_custom_problem(), runs=4)))
    run_cli("run", "study.yaml", "--workers", "2")
    experiment = build_experiment("study.yaml")
    expected = [run_to_completion(experiment, run_index).build_record()["best_fitness"] for run_index in range(4)]
    assert deaplab.load("runs/study").runs["best_fitness"].tolist() == expected


def run_custom_study(**options):
    return deaplab.run(make_config(make_custom_problem()), out="out", workers=1, **options)


def test_modified_transitive_import_is_detected(write_plugin):
    write_plugin("from near import VALUE\ndef compute_error(program): return VALUE")
    write_plugin("from far import VALUE", "near.py")
    write_plugin("VALUE = 1", "far.py")
    assert run_custom_study().record()["best_fitness"] == 1
    write_plugin("VALUE = 2", "far.py")
    with pytest.raises(InputError, match=r"far\.py\) has other content"):
        run_custom_study()
    assert run_custom_study(overwrite=True).record()["best_fitness"] == 2


def test_local_modules_with_equal_names_are_isolated(write_plugin, tmp_path):
    for value in 1, 2, 1:
        (tmp_path / str(value)).mkdir(exist_ok=True)
        write_plugin("import shared_part\ndef compute_error(program): return shared_part.VALUE", f"{value}/mine.py")
        write_plugin(f"VALUE = {value}", f"{value}/shared_part.py")
        assert (
            build_experiment(
                make_config(make_custom_problem(fitness=f"{value}/mine.py:compute_error"))
            ).problem.evaluate_text("x")
            == value
        )


@pytest.mark.parametrize(
    "source",
    [
        "from local_package.api import VALUE\ndef compute_error(program): return VALUE",
        "lazy from local_package import api\ndef compute_error(program): return api.VALUE",
        "def compute_error(program):\n  import local_package.api\n  return local_package.api.VALUE",
    ],
    ids=["eager", "lazy", "in_function"],
)
@pytest.mark.parametrize("has_init", [True, False], ids=["package", "namespace"])
def test_edited_local_package_blocks_resume_and_is_reloaded(write_plugin, tmp_path, source, has_init):
    (tmp_path / "local_package").mkdir()
    if has_init:
        write_plugin("", "local_package/__init__.py")
    write_plugin(source)
    write_plugin("from .values import VALUE", "local_package/api.py")
    write_plugin("VALUE = 1", "local_package/values.py")
    assert run_custom_study().record()["best_fitness"] == 1
    write_plugin("VALUE = 2", "local_package/values.py")
    with pytest.raises(InputError, match=r"values\.py\) has other content"):
        run_custom_study()
    assert run_custom_study(overwrite=True).record()["best_fitness"] == 2


def test_lazy_import_does_not_draw_from_the_run(write_plugin):
    write_plugin("lazy import random_data\ndef compute_error(program): return random_data.OFFSET + random.random()")
    write_plugin("OFFSET = random.random()", "random_data.py")
    experiment = build_experiment(make_config(make_custom_problem()))
    assert get_comparable_record(run_to_completion(experiment)) == get_comparable_record(run_to_completion(experiment))


def test_runs_in_concurrent_threads_equal_a_serial_run(write_plugin):
    write_plugin(
        "import time\ndef compute_error(program):\n  time.sleep(1e-4)\n  return np.random.random() + random.random()"
    )

    def compute_history(_):
        return run_to_completion(build_experiment(make_config(make_custom_problem()))).get_history()["mean"].tolist()

    with ThreadPoolExecutor(2) as executor:
        assert list(executor.map(compute_history, range(2))) == [compute_history(0)] * 2


def test_child_process_imports_the_plugin_with_the_same_random_data(write_plugin):
    write_plugin("""
        from concurrent.futures import ProcessPoolExecutor
        OFFSET = random.random()
        def get_offset(): return OFFSET
        def compute_error(program):
            with ProcessPoolExecutor(1) as executor:
                return executor.submit(get_offset).result() - OFFSET
    """)
    assert build_experiment(make_config(make_custom_problem())).problem.evaluate_text("x") == 0
