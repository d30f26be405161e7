"""Splitting and encoding a data file, and encoding new rows in the same way."""

import json

import numpy as np
import pandas as pd
import pytest

from gp_base.data.dataset import load_dataset
from gp_base.data.encoding import Encoding
from gp_base.errors import InputError

LINEAR = "a,y\n" + "".join(f"{row},{10 * row}\n" for row in range(40))
MIXED = "a,colour,y\n1,red,10\n2,blue,20\n6,red,30\n"
INCOMPLETE = "a,colour,y\n1,red,10\n,red,20\n3,blue,30\n9,blue,\n5,red,50\n"


@pytest.fixture
def load_csv(tmp_path):
    def write_and_load(text, test=None, **options):
        (tmp_path / "train.csv").write_text(text, encoding="utf-8")
        if test:
            options["test_data"] = tmp_path / "test.csv"
            options["test_data"].write_text(test, encoding="utf-8")
        return load_dataset(tmp_path / "train.csv", "y", **{"classify": False, "seed": 1, "test_fraction": 0} | options)

    return write_and_load


def get_input_names(data):
    return [entry.name for entry in data.encoding.inputs]


def test_the_split_is_a_seeded_partition(load_csv):
    data, again, other = (load_csv(LINEAR, test_fraction=0.25, seed=seed) for seed in (1, 1, 2))
    assert len(data.test_y) == 10
    assert sorted([*data.train_x[0], *data.test_x[0]]) == list(range(40))
    assert np.array_equal(data.train_x[0] * 10, data.train_y) and np.array_equal(data.test_x[0] * 10, data.test_y)
    assert data.test_y.tolist() == again.test_y.tolist() != other.test_y.tolist()


def test_classes_are_split_in_proportion_and_all_stay_in_training(load_csv):
    labels = ["yes"] * 8 + ["no"] * 32 + ["rare"]
    text = "a,y\n" + "".join(f"{row},{label}\n" for row, label in enumerate(labels))
    data = load_csv(text, classify=True, test_fraction=0.25)
    assert data.encoding.classes == ("no", "rare", "yes")
    assert np.bincount(data.test_y.astype(int)).tolist() == [8, 0, 2]
    assert [data.encoding.classes[int(y)] for y in data.train_y] == [labels[int(a)] for a in data.train_x[0]]


def test_numeric_classes_sort_as_numbers(load_csv):
    data = load_csv("a,y\n1,10\n2,9\n3,10.0\n", test="a,y\n4,9.0\n", classify=True)
    assert (data.encoding.classes, data.train_y.tolist(), data.test_y.tolist()) == ((9, 10), [1, 0, 1], [0])


def test_numeric_classes_match_by_value(load_csv):
    data = load_csv("a,y\n1,+1\n2,0.50\n", test="a;y\n3;0,5\n4;1\n", classify=True)
    assert (data.encoding.classes, data.train_y.tolist(), data.test_y.tolist()) == ((0.5, 1), [1, 0], [0, 1])


def test_text_becomes_an_input_for_each_category(load_csv):
    data = load_csv(MIXED)
    assert get_input_names(data) == ["a", "colour=blue", "colour=red"]
    assert data.train_x.tolist() == [[1, 2, 6], [0, 1, 0], [1, 0, 1]]


def test_features_and_ignore_select_columns(load_csv):
    assert get_input_names(load_csv(MIXED, ignore=["colour"])) == ["a"]
    assert get_input_names(load_csv(MIXED, features=["colour", "a"])) == ["colour=blue", "colour=red", "a"]
    assert get_input_names(load_csv("a,unused,y\n1,,2\n3,,4\n")) == ["a"]


def test_note_lists_dropped_rows(load_csv):
    data = load_csv(INCOMPLETE)
    assert data.train_y.tolist() == [10, 30, 50]
    assert "dropped 2 of 5 rows for missing values in 'y', 'a' (line 3, 5)" in data.notes[0]


def test_mean_imputation_excludes_the_target(load_csv):
    data = load_csv(INCOMPLETE, missing="mean")
    assert (data.train_x[0].tolist(), data.train_y.tolist()) == ([1, 3, 3, 5], [10, 20, 30, 50])
    assert "filled 'a' with its training mean in 1 of 5 rows" in data.notes[0]


def test_encoding_is_independent_of_test_rows(load_csv):
    options = {"test_fraction": 0.25, "standardise": True, "missing": "mean"}
    data = load_csv(LINEAR, **options)
    row = int(data.test_y[0]) // 10
    changed = load_csv(LINEAR.replace(f"\n{row},", "\n1e6,"), **options)
    assert changed.encoding == data.encoding and np.array_equal(changed.train_x, data.train_x)
    assert changed.test_x.max() > 1000
    assert (data.train_x.mean(), data.train_x.std()) == pytest.approx((0, 1))


def test_constant_column_is_not_rescaled(load_csv):
    assert np.abs(load_csv("a,y\n0.1,1\n0.1,2\n0.1,3\n", standardise=True).train_x).max() < 1e-15


def test_a_test_file_is_matched_by_name(load_csv):
    data = load_csv(MIXED, test="y;remark;colour;a\n1,5;ok;blue;7\n2;ok;green;8\n", test_fraction=0.5)
    assert len(data.train_y) == 3
    assert (data.test_x.tolist(), data.test_y.tolist()) == ([[7, 8], [1, 0], [0, 0]], [1.5, 2])
    assert "'colour' has test values unseen in training: green" in data.notes[-1]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (INCOMPLETE, {"missing": "error"}, "line 5: 'y' is empty"),
        (LINEAR + "780,7800\n", {}, "the last row is the sum of the others"),
        (LINEAR + "19.5,195\n", {}, "the last row is the mean of the others"),
        (MIXED, {"features": ["a", "y"]}, "'y' is the target"),
        (MIXED, {"ignore": ["color"]}, "did you mean 'colour'"),
        (MIXED, {"test": "a,y\n1,2\n"}, "test.csv, line 1: has no column 'colour'"),
        (MIXED, {"test": "a,colour,y\nbig,red,2\n"}, "test.csv, line 2: 'big' in column 'a' must be a number"),
        (MIXED, {"test": "a,colour,y\n1,red,40\n", "classify": True}, "line 2: no training row had '40' in 'y'"),
        (MIXED + "#7,red,40\n", {}, "line 5: '#7' in column 'a' is not a number"),
        ("a,y\nred,1\n#red,2\n", {}, "has both 'red' and '#red'"),
        ("Id,y\nP1,1\nP2,2\n", {}, "no input column"),
        ("y\n1\n2\n", {}, "no input column"),
        ("a,y\n1,2\n", {}, "fewer than two training rows"),
        ("a,y\n1,yes\n2,no\n", {}, "line 2: 'yes' in column 'y' must be a number"),
        ("a,y\n1,yes\n2,yes\n", {"classify": True}, "always 'yes'"),
        (LINEAR, {"classify": True}, "too many for classes"),
        (LINEAR.replace("\n", "\nid").removesuffix("id"), {}, "column 'a' has 40 distinct values"),
        ("a,remark,y\n1,,1\n2,odd,2\n3,,3\n", {}, "'remark' is 67% empty"),
        ("a,y\n1e308,1\n1e308,2\n", {"standardise": True}, "too large to average"),
        ("a,a=b,y\nb,1,1\nc,2,2\n", {}, "two inputs would be named 'a=b'"),
    ],
)
def test_invalid_dataset_is_rejected(load_csv, text, options, message):
    with pytest.raises(InputError, match=message):
        load_csv(text, **options)


def test_deserialized_encoding_reproduces_training_inputs(load_csv, tmp_path):
    data = load_csv(INCOMPLETE.replace("9,blue,\n", ""), missing="mean", standardise=True)
    encoding = Encoding.from_dict(json.loads(json.dumps(data.encoding.to_dict())))
    assert encoding == data.encoding
    frame = pd.DataFrame({"colour": ["red", "red ", "blue", "red"], "a": [1, None, 3, 5]})
    assert np.array_equal(encoding.encode(frame), data.train_x)
    assert np.array_equal(encoding.encode(tmp_path / "train.csv"), data.train_x)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"a": [1]}, "need one column named 'colour'"),
        ({"a": [1, None], "colour": "red"}, "row 1: 'a' is empty"),
        ({"a": ["big"], "colour": "red"}, "row 0: 'big' in column 'a' must be a number"),
        ({"a": pd.to_datetime(["2020-02-03"]), "colour": "red"}, "in column 'a' must be a number"),
        ({"a": pd.to_timedelta(["1h"]), "colour": "red"}, "in column 'a' must be a number"),
        ({"a": [1j], "colour": "red"}, "in column 'a' must be a number"),
        ({"a": [1], "colour": "Red"}, "row 0: no training row had 'Red' in 'colour'; did you mean 'red'"),
    ],
)
def test_encode_rejects_invalid_rows(load_csv, rows, message):
    with pytest.raises(InputError, match=message):
        load_csv(MIXED).encoding.encode(pd.DataFrame(rows))


@pytest.mark.parametrize("rows", ["a,yes\na,Yes\nb,no\n", "a,yes\nA,yes\nb,no\n"])
def test_labels_that_differ_only_in_letter_case_are_rejected(tmp_path, rows):
    (tmp_path / "d.csv").write_text("soil,healthy\n" + rows * 5)
    with pytest.raises(InputError, match=r"line 3: column '\w+' has both"):
        load_dataset(tmp_path / "d.csv", "healthy", classify=True, seed=1, test_fraction=0)


def test_a_column_is_suggested_despite_its_unit(tmp_path):
    (tmp_path / "d.csv").write_text("Light %,Height (cm)\n1,2\n3,4\n")
    with pytest.raises(InputError, match="did you mean 'Height"):
        load_dataset(tmp_path / "d.csv", "height", classify=False, seed=1)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2.10", "2.1", "2.2"], ("2.1", "2.10", "2.2")),
        (["007", "7"], ("007", "7")),
        (["TRUE", "FALSE"], (False, True)),
        (["0.5", "-1", "2"], (-1, 0.5, 2)),
        (["9007199254740993", "9007199254740992"], ("9007199254740992", "9007199254740993")),
    ],
)
def test_class_labels_keep_their_text_or_type(load_csv, cells, expected):
    text = "a,y\n" + "".join(f"{index},{cell}\n" for index, cell in enumerate(cells))
    data = load_csv(text, test=text, classify=True)
    encoding = Encoding.from_dict(json.loads(json.dumps(data.encoding.to_dict())))
    assert repr(encoding.classes) == repr(expected)
    assert [str(expected[int(index)]).upper() for index in data.test_y] == cells


@pytest.mark.parametrize("name", ["Id", "No.", "sample_id", "PassengerId", "index", "S.No", "#", "Unnamed: 0"])
def test_index_column_is_excluded_unless_listed(load_csv, name):
    text = f"{name},acid,y\n1,5,3\n2,7,4\n3,6,9\n"
    data = load_csv(text)
    assert get_input_names(data) == ["acid"]
    assert f"excluded column {name!r}, which is an index" in data.notes[0]
    assert get_input_names(load_csv(text, features=[name])) == [name]
