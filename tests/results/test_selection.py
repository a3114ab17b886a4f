"""A selection's result: its history, its file and how it is shown."""

import json
import pickle

import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from dfeatsel import load_result
from tests.helpers import Allergic, select


@pytest.fixture
def result(X, noise):
    X = X.rename(columns={"a": "<script>Ж$"})
    return select(Allergic(), X, X.iloc[:, 0] + X.c + noise, 2, on_error="skip", cv=3)


def test_the_history_has_every_candidate_and_fold(result):
    assert len(result.evaluations) == result.n_computed == (1 + 4 + 3) * 3
    assert result.evaluations["score"].isna().sum() == len(result.failures) == 6
    assert result.path.columns.tolist() == ["n_features", "features", "mean_score", "std_error"]


def test_save_and_load(result, tmp_path):
    result.save(tmp_path / "result.json")
    document = json.loads((tmp_path / "result.json").read_text(), parse_constant=pytest.fail)
    assert (document["format"], document["version"]) == ("dfeatsel-result", 1)
    loaded = load_result(tmp_path / "result.json")
    assert repr(loaded) == repr(result)
    for table in ("path", "evaluations", "failures"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(result, table))
    assert [path.name for path in tmp_path.iterdir()] == ["result.json"]


@pytest.mark.parametrize(
    "labels", [[10, 11, 12, 13], pd.MultiIndex.from_product([["x", "y"], [1, 2]])]
)
def test_labels_that_are_not_text_survive(X, noise, labels, tmp_path):
    result = select(LinearRegression(), X.set_axis(labels, axis=1), X.b + noise)
    result.save(tmp_path / "result.json")
    assert load_result(tmp_path / "result.json").selected == result.selected == [labels[1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not JSON"),
        ("[]", "not a dfeatsel result"),
        ('{"format": "dfeatsel-result", "version": 99}', "version 99.*Upgrade"),
        ('{"format": "dfeatsel-result", "version": 1}', "damaged"),
    ],
)
def test_a_bad_file_says_what_is_wrong(tmp_path, content, message):
    (tmp_path / "result.json").write_text(content)
    with pytest.raises(ValueError, match=message):
        load_result(tmp_path / "result.json")


def test_results_are_plain_values_that_show_well(result):
    assert b"sklearn" not in pickle.dumps(result)
    assert "optimistic" in repr(result)
    assert "optimistic" in result._repr_html_()
    assert "<script>" not in result._repr_html_()
    assert "&lt;script&gt;Ж$" in result._repr_html_()
