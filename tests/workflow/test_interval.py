"""The held-out loss and its interval, against paired errors worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

import dfeatsel
from dfeatsel.workflow.holdout import split_holdout
from tests.workflow.test_preparation import prepared

ONE_COLUMN = {"model": "linear", "method": "f_test", "n_features": 1, "cv": 2, "n_jobs": 1}


def own_scorer(model, X, y):
    return -np.square(model.predict(X) - y).mean()


@pytest.fixture
def table(rng):
    subject = np.arange(1000) // 10
    a, b = rng.normal(size=1000), rng.normal(size=100)[subject]
    y = a + 0.5 * b + rng.normal(0, 0.3, 1000)
    return pd.DataFrame({"a": a, "b": b, "subject": subject, "y": y})


@pytest.mark.parametrize("scoring", ["neg_mean_squared_error", own_scorer])
@pytest.mark.parametrize("roles", [{"drop": ["subject"]}, {"group_column": "subject"}])
def test_the_interval_is_that_of_a_paired_t_test(table, roles, scoring):
    split = split_holdout(*prepared(table, cv=2, **roles))
    train, test = table.iloc[split.train], table.iloc[split.test]
    selected, everything = (
        (LinearRegression().fit(train[names], train.y).predict(test[names]) - test.y) ** 2
        for names in (["a"], ["a", "b"])
    )
    is_grouped = "group_column" in roles
    losses = (selected - everything).groupby(test.subject if is_grouped else test.index).mean()
    low, high = stats.ttest_1samp(losses, 0).confidence_interval()

    found = dfeatsel.select(table, "y", scoring=scoring, **roles, **ONE_COLUMN).summary()
    assert found["holdout_loss"] == pytest.approx(losses.mean())
    # Each group is a block of its own. Rows are put into blocks at random.
    margin = 1e-9 if is_grouped else 0.15 * (high - low)
    assert found["holdout_loss_interval"] == pytest.approx([low, high], abs=margin)


def test_only_a_loss_that_the_interval_shows_degrades_the_run(table):
    def summary(max_loss):
        return dfeatsel.select(table, "y", max_loss=max_loss, **ONE_COLUMN).summary()

    unlimited = summary(None)
    low, loss = unlimited["holdout_loss_interval"][0], unlimited["holdout_loss"]
    assert (unlimited["max_loss"], unlimited["degraded"]) == (None, False)
    assert not summary((low + loss) / 2)["degraded"]
    beyond = summary(low / 2)
    assert (beyond["degraded"], "clearly beyond" in beyond["notes"][0]) == (True, True)
