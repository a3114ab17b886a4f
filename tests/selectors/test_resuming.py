"""A selection that ran on a cluster resumes locally, with the same result."""

import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

from dfeatsel import (
    RFE,
    BorutaSelector,
    ConsensusSelector,
    ExhaustiveFeatureSelector,
    SequentialFeatureSelector,
    StabilitySelector,
    StepwiseSelector,
    load_result,
)

DIABETES = load_diabetes(return_X_y=True, as_frame=True)


def forward(model, n, **options):
    return SequentialFeatureSelector(model, n_features_to_select=n, **options)


@pytest.mark.parametrize(
    "selector",
    [
        ExhaustiveFeatureSelector(Ridge(), max_features=5),
        StepwiseSelector(),
        BorutaSelector(max_iter=3),
        StabilitySelector(RFE(Ridge()), n_resamples=4),
        ConsensusSelector([("a", StepwiseSelector()), ("b", forward(RandomForestRegressor(2), 1))]),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_on_a_cluster_then_resumed_here(connect, selector, tmp_path):
    with connect():
        first = selector.set_params(checkpoint=tmp_path).fit(*DIABETES).result_
    again = selector.fit(*DIABETES).result_
    assert (again.n_computed, again.n_reused) == (0, first.n_computed)
    seed = {"random_state": first.seed} if "random_state" in selector.get_params() else {}
    fresh = selector.set_params(checkpoint=None, **seed).fit(*DIABETES).result_
    for other in (again, fresh, load_result(tmp_path)):
        assert other.selected == first.selected
        for name, table in first.tables.items():
            pd.testing.assert_frame_equal(other.tables[name], table, check_index_type=False)
