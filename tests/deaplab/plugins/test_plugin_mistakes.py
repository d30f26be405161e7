import json

import pytest
from plugin_studies import (
    ANT,
    CGP,
    make_config,
    make_custom_problem,
    make_formula_problem,
    make_operator_config,
    run_cli,
)

import deaplab
from gp_base.errors import InputError

FITNESS = make_config(make_custom_problem(fitness="mine.py:compute_fitness"))
PRIMITIVE = make_config(make_formula_problem("apply_primitive"), CGP | {"functions": ["apply_primitive"]})
MUTATION = make_operator_config("mutate", {"type": "mine.py:mutate_genes"})
HOOK = make_config(ANT, toolbox="mine.py:edit_toolbox")
GATE = make_config({"type": "circuit", "function": "parity", "bits": 2, "primitives": ["mine.py:apply_gate"]})


@pytest.mark.parametrize(
    ("settings", "source", "message"),
    [
        (FITNESS, "def compute_fitness(program:\n  pass", r"line 2: SyntaxError"),
        (FITNESS, "import no_such_package", r"line 2: ModuleNotFoundError"),
        (FITNESS, "raise SystemExit(3)", r"line 2: SystemExit: 3"),
        (FITNESS, "def compute_error(program): return 1", r"has no function 'compute_fitness'"),
        (FITNESS, "def compute_fitness(program):\n  return {}['a\\nb']", r"line 3: KeyError"),
        (
            FITNESS,
            "def compute_fitness(program):\n  return program(1, 2)",
            r"line 3: TypeError: the program takes \(x\)",
        ),
        (
            FITNESS,
            "def compute_fitness(): return 1",
            r"line 2 \(compute_fitness\): TypeError: compute_fitness\(\) takes 0",
        ),
        (
            FITNESS,
            "def compute_fitness(program): program(1)",
            r"line 2 \(compute_fitness\): a fitness must return one number, not None",
        ),
        (FITNESS, "@njit\ndef compute_fitness(program):\n  return open('x')", r"line 4: Numba cannot compile.*open"),
        (
            FITNESS,
            "@njit\ndef compute_fitness(program):\n  return program(np.ones(3))",
            r"line 4: Numba cannot compile",
        ),
        (
            FITNESS,
            "@njit\ndef compute_fitness(program):\n  return 1 / (program(1) > math.inf)",
            r"line 2 \(compute_fitness\): ZeroDivisionError",
        ),
        (PRIMITIVE, "def apply_primitive(a):\n  return b", r"line 3: NameError"),
        (PRIMITIVE, "def apply_primitive(a): a + 1", r"line 2 \(apply_primitive\): a primitive must return a number"),
        (
            PRIMITIVE,
            "def apply_primitive(*a): return 1",
            r"line 2 \(apply_primitive\): a primitive takes one, two or three",
        ),
        (
            PRIMITIVE,
            "@njit\ndef apply_primitive(a):\n  return b",
            r"line 2 \(apply_primitive\): Numba cannot compile.*'b'",
        ),
        (
            GATE,
            "def apply_gate(a, b): return ~(a & int(b))",
            r"line 2 \(apply_gate\): a gate must return True or False",
        ),
        (MUTATION, "def mutate_genes(genes, rate): pass", r"line 2 \(mutate_genes\) needs rate"),
        (
            MUTATION,
            "def mutate_genes(genes): genes[0] = 1",
            r"line 2 \(mutate_genes\): an operator must return a tuple",
        ),
        (
            MUTATION,
            "def mutate_genes(genes): genes[0] = 99; return genes,",
            r"line 2 \(mutate_genes\): gene 0 cannot be 99",
        ),
        (MUTATION, "@njit\ndef mutate_genes(genes): genes[0] = 99", r"line 2 \(mutate_genes\): .*gene"),
        (MUTATION, "@njit\ndef mutate_genes(genes): genes[len(genes)] = 0", r"line 2 \(mutate_genes\): IndexError"),
        (
            MUTATION,
            "@njit\ndef mutate_genes(genes): return genes.copy(),",
            r"line 2 \(mutate_genes\): .* in place and return nothing",
        ),
        (
            make_operator_config("mutate", {"type": "mine.py:mutate_genes", "rat": 1}),
            "def mutate_genes(genes, rate): pass",
            "did you mean 'rate'",
        ),
        (
            make_operator_config("select", {"type": "mine.py:select_parents"}),
            "@njit\ndef select_parents(all, k): return all",
            "remove its @njit",
        ),
        (HOOK, "def edit_toolbox(toolbox):\n  toolbox.decorate('mutation')", r"line 3: AttributeError"),
        (
            HOOK,
            "def edit_toolbox(toolbox):\n  toolbox.register('evaluate', lambda genes: 1)",
            r"line 3 \(<lambda>\): evaluate must",
        ),
    ],
)
def test_plugin_error_is_one_line_with_source_location(write_plugin, tmp_path, settings, source, message):
    write_plugin(source)
    with pytest.raises(InputError, match=message) as error:
        deaplab.run(settings, workers=1)
    assert str(error.value).startswith(str(tmp_path / "mine.py"))
    assert len(str(error.value)) < 500
    assert not (tmp_path / "runs").exists()


def test_cli_exits_with_status_2_without_traceback(write_plugin, tmp_path):
    write_plugin("import local_module\ndef compute_fitness(program): return local_module.divide_by_zero()")
    write_plugin("def divide_by_zero(): return 1 / 0", "local_module.py")
    (tmp_path / "study.yaml").write_text(json.dumps(FITNESS))
    output = run_cli("run", "study.yaml", status=2)
    assert output.splitlines()[-1] == f"error: {tmp_path}/local_module.py, line 2: ZeroDivisionError: division by zero"
    assert "Traceback" not in output
