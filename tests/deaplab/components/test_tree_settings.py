import pytest
from studies import build_experiment

from gp_base.errors import InputError


def make_tree_config(**settings):
    return {"problem": {"type": "ant"}, "representation": {"type": "tree", **settings}}


@pytest.mark.parametrize(("max_depth", "expected"), [(2, 2), (5, 5), (17, 6)])
def test_default_ramp_ends_within_the_depth_limit(max_depth, expected):
    experiment = build_experiment(make_tree_config(max_depth=max_depth))
    experiment.run_smoke_test()
    assert experiment.settings["representation"]["initialisation"]["max_depth"] == expected


@pytest.mark.parametrize(
    ("ramp", "message"),
    [
        ({"max_depth": 6}, r"initialisation.max_depth.* at most representation.max_depth, 5"),
        ({"min_depth": 6}, r"initialisation.min_depth.* at most the ramp's max_depth, 5"),
    ],
)
def test_ramp_beyond_the_depth_limit_names_its_key(ramp, message):
    with pytest.raises(InputError, match=message):
        build_experiment(make_tree_config(max_depth=5, initialisation={"type": "ramped", **ramp}))
