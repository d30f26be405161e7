"""The files that a config names, and stored configs."""

from pathlib import Path

import pytest
from config_texts import DATA, PLUGIN_CONFIG, load_settings, load_text

from deaplab.config.layers import find_shipped_studies
from deaplab.config.writer import format_config
from deaplab.results.identity import identify_variants
from deaplab.study import load_study

pytestmark = pytest.mark.usefixtures("config_directory")


def test_plugins_get_typed_options_and_list_their_files():
    (variant,) = load_text(PLUGIN_CONFIG).variants
    plugin_path = str(Path("plugin.py").absolute())
    assert variant.settings["representation"]["mutation"] == {
        "type": f"{plugin_path}:mutate",
        "rate": 0.001,
        "word": "010",
        "count": 10,
    }
    assert variant.settings["problem"]["levels"] == [1, "1e3", False, 0.05]
    assert variant.files == dict.fromkeys(
        ["problem.fitness", "problem.primitives.0", "representation.mutation.type"], plugin_path
    )


def test_moving_a_study_keeps_its_results():
    before = identify_variants(load_text(PLUGIN_CONFIG).variants)
    Path("moved").mkdir()
    for name in "c.yaml", "plugin.py":
        Path(name).rename(Path("moved", name))
    assert identify_variants(load_study("moved/c.yaml").variants)[0].key == before[0].key


def test_custom_primitives_extend_the_default_functions():
    assert load_settings(DATA + "problem.primitives: plugin.py:f")["representation"]["functions"][-1] == "f"


@pytest.mark.parametrize("name", [*find_shipped_studies(), "c.yaml"])
def test_a_stored_config_is_the_same_study_from_another_directory(name, monkeypatch):
    Path("c.yaml").write_text(PLUGIN_CONFIG)
    study = load_study(name, ["runs=7"])
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert load_text(format_config(study.config)).variants == study.variants
