import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from deaplab.cli import app
from deaplab.cli.config_templates import get_effective_config
from deaplab.cli.genome_file import read_genomes
from deaplab.config.layers import find_shipped_studies
from deaplab.results.identity import identify_variants
from deaplab.study import load_study
from gp_base.errors import InputError


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_command(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def get_variant_keys(config):
    return [(variant.name, variant.runs, variant.key) for variant in identify_variants(load_study(config).variants)]


@pytest.mark.parametrize("name", find_shipped_studies())
def test_a_new_study_equals_the_shipped_one_and_uses_copied_files(name):
    run_command("new", name, "mine")
    copy = f"mine/{name}.yaml"
    assert get_variant_keys(copy) == get_variant_keys(name)
    for variant in load_study(copy).variants:
        assert all(Path(file).is_relative_to(Path.cwd()) for file in variant.files.values())


def test_new_lists_the_shipped_studies():
    assert [line.split()[0] for line in run_command("new").splitlines()] == list(find_shipped_studies())


def test_new_shares_unchanged_files_and_writes_nothing_beside_an_edited_one():
    run_command("new", "santafe_ge")
    run_command("new", "cgp_vs_ge")
    Path("grammars/ant.bnf").write_text("edited")
    with pytest.raises(InputError, match=r"ant\.bnf: already exists"):
        run_command("new", "dynamic_ant")
    assert Path("grammars/ant.bnf").read_text() == "edited"
    assert sorted(path.name for path in Path().glob("*.yaml")) == ["cgp_vs_ge.yaml", "santafe_ge.yaml"]


def test_new_rejects_an_unknown_name_and_a_file_as_directory():
    with pytest.raises(InputError, match="did you mean 'sextic'"):
        run_command("new", "sexstic")
    Path("file").touch()
    with pytest.raises(InputError, match="cannot write"):
        run_command("new", "sextic", "file")


@pytest.mark.parametrize("name", find_shipped_studies())
def test_effective_config_is_the_same_study(name):
    assert get_variant_keys(get_effective_config(load_study(name))) == get_variant_keys(name)


def test_genome_file_accepts_bom_comments_and_mixed_delimiters():
    Path("g.txt").write_bytes(b"\xef\xbb\xbf# two\r\n1 2 3\r\n\r\n[1, 2, 3]\r\n1;2\t3,\r\n[]\r\n")
    assert read_genomes(Path("g.txt")) == [[1, 2, 3]] * 3 + [[]]


@pytest.mark.parametrize("codon", ["-1", "1.5", "x", "2147483648"])
def test_a_bad_codon_is_rejected_with_its_line(codon):
    Path("g.txt").write_text(f"1 2\n3 {codon}\n")
    with pytest.raises(InputError, match=f"line 2: '{codon}' is not a codon"):
        read_genomes(Path("g.txt"))


def test_check_prints_a_config_and_the_number_of_runs():
    printed = run_command("check", "cgp_vs_ge", "runs=3")
    assert printed.endswith("12 runs in 4 variants\n")
    Path("printed.yaml").write_text(printed)
    assert load_study("printed.yaml").variants == load_study("cgp_vs_ge", ["runs=3"]).variants
    assert not Path("runs").exists()


def test_check_rejects_unknown_primitive():
    with pytest.raises(InputError, match="did you mean 'prog2'"):
        run_command("check", "santafe_neutral", "representation.functions=[prog22]")


def test_a_data_file_is_kept_across_a_change_between_regression_and_classification():
    def load_problem(*overrides):
        return load_study("classification_csv", overrides).variants[0].settings["problem"]

    changed = load_problem("problem.type=regression")
    assert (changed["type"], changed["data"], changed["target"]) == (
        "regression",
        load_problem()["data"],
        load_problem()["target"],
    )
    assert load_problem("problem.type=regression", "problem.benchmark=sextic")["data"] is None


def test_check_names_the_invalid_variant():
    with pytest.raises(InputError, match="in variant 'typo'"):
        run_command("check", "santafe_neutral", "variants={good: {}, typo: {representation.functions: [prog22]}}")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["plants.xlsx"], "is data, not a config"),
        (["regression_csv", "problem.ignore=[Notes, Healthy?]"], "contains a [?] in quotes"),
        (["santafe_neutral", "mutation_rate=0.1"], "did you mean representation.mutation.rate"),
        (["santafe_ge", "population_size=50"], "did you mean search.population"),
    ],
)
def test_common_error_suggests_its_remedy(arguments, advice):
    with pytest.raises(InputError, match=advice):
        run_command("check", *arguments)


def test_result_directory_as_config_suggests_its_stored_config():
    Path("earlier").mkdir()
    Path("earlier/config.yaml").write_text("problem: ant\n")
    with pytest.raises(InputError, match=r"give earlier/config\.yaml and --out earlier"):
        run_command("check", "earlier")


def test_score_gives_the_fitness_at_each_energy():
    Path("move.txt").write_text("move();\n")
    assert run_command("score", "dynamic_ant", "move.txt").splitlines() == [
        "energy 20: 59",
        *(f"energy {energy}: 52" for energy in (42, 60, 100, 140)),
    ]
    assert run_command("score", "dynamic_ant_500", "move.txt", "problem.energy=20") == "59\n"
    assert run_command("score", "dynamic_ant_static", "move.txt").splitlines()[:2] == ["energy=20: 59", "energy=42: 52"]


def test_score_applies_the_timeout():
    Path("slow.py").write_text(
        "import time\ndef compute_fitness(program):\n    time.sleep(program(1.0) - 1)\n    return 7\n"
    )
    Path("slow.yaml").write_text("problem: {type: custom, fitness: slow.py:compute_fitness, timeout: 1}")
    Path("fast.txt").write_text("x")
    Path("slow.txt").write_text("x + 5")
    assert run_command("score", "slow.yaml", "fast.txt") == "7\n"
    assert run_command("score", "slow.yaml", "slow.txt").splitlines()[-1] == "inf"


def test_score_names_the_file_and_the_invalid_token():
    Path("typo.txt").write_text("mvoe();")
    with pytest.raises(InputError, match=r"typo\.txt: .*'mvoe'"):
        run_command("score", "santafe_neutral", "typo.txt")


def test_map_prints_a_line_for_each_genome():
    Path("g.bnf").write_text("<e> ::= <v> + <v> | <e>!\n<v> ::= a | b\n")
    Path("g.txt").write_text("0 0 1 9\n0 1\n[]\n")
    lines = [json.loads(line) for line in run_command("map", "g.bnf", "--genomes", "g.txt").splitlines()]
    assert lines[0] == {"phenotype": "a + b", "used_codons": 3}
    assert lines[1:] == [{"phenotype": None, "used_codons": 2}, {"phenotype": None, "used_codons": 0}]
    wrapped = run_command("map", "g.bnf", "--genomes", "g.txt", "--wraps", "1").splitlines()[1]
    assert json.loads(wrapped)["phenotype"] == "b + a"


def test_map_takes_the_number_of_inputs_that_a_grammar_requires():
    Path("g.bnf").write_text("<v> ::= x[<i>]\n<i> ::= GE_RANGE:dataset_n_vars\n")
    Path("g.txt").write_text("5")
    with pytest.raises(InputError, match="--inputs"):
        run_command("map", "g.bnf", "--genomes", "g.txt")
    assert json.loads(run_command("map", "g.bnf", "--genomes", "g.txt", "--inputs", "3"))["phenotype"] == "x[2]"


def test_check_prints_the_variants_that_a_partial_baseline_selects():
    Path("c.yaml").write_text("problem: ant\nvariants: {a: {}, b: {seed: 2}}\nsweep: {search.offspring: [2, 3]}")
    output = run_command("check", "c.yaml", "report.baseline=a")
    assert "# report.baseline is 'a', which selects 'a, offspring=2', 'a, offspring=3'\n" in output
    Path("effective.yaml").write_text(output)
    assert get_variant_keys("effective.yaml") == get_variant_keys("c.yaml")
