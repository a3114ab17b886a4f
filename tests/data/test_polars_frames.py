"""A polars frame reaches the estimator with the values that it would get by hand."""

import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from dfeatsel import permutation_importance
from dfeatsel.checkpoint.fingerprint import fingerprint
from dfeatsel.data.table import Table
from tests.helpers import scores_by_subset, select


@pytest.fixture
def frame(rng):
    kind = rng.choice(np.array([None, "u", "u", "v"]), 200).tolist()
    return pl.DataFrame({"kind": kind, "a": rng.normal(size=200)})


@pytest.mark.parametrize("imputes", [False, True])
def test_nulls_in_text(frame, imputes):
    y = 3.0 * frame["kind"].is_null().to_numpy() + 0.3 * frame["a"].to_numpy()
    imputer = [SimpleImputer(strategy="most_frequent")] * imputes
    text = make_pipeline(*imputer, OneHotEncoder(handle_unknown="ignore", sparse_output=False))
    model = make_pipeline(
        make_column_transformer((text, ["kind"]), remainder="passthrough"), Ridge()
    )
    scores = scores_by_subset(select(model, frame, y, 2, cv=KFold(3)))
    np.testing.assert_allclose(scores["kind", "a"], cross_val_score(model, frame, y, cv=KFold(3)))
    found = permutation_importance(model.fit(frame, y), frame, y, n_jobs=1, random_state=0)
    assert found.importances_mean[0] > 1.5


def test_scores_that_were_stored_for_nan_are_not_reused(frame):
    assert fingerprint(Table(frame).content()) != fingerprint(frame.to_pandas())
    whole = frame.drop_nulls()
    assert fingerprint(Table(whole).content()) == fingerprint(whole.to_pandas())
