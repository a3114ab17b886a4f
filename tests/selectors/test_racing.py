"""Racing the candidates of a sequential search."""

import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor

from tests.helpers import select


@pytest.mark.parametrize("model", [RandomForestRegressor(32, max_depth=2), KNeighborsRegressor()])
def test_racing_is_repeatable_and_scores_the_winner_in_full(rng, model):
    X = rng.normal(size=(1300, 12))
    y, options = X[:, 7] + rng.normal(size=1300), {"cv": 2, "random_state": 0}
    raced, again = (select(model, X, y, race=True, **options) for _ in range(2))
    exact = select(model, X, y, fixed_features=[7], **options)
    assert (raced.selected, raced.score) == (again.selected, again.score) == (["x7"], exact.score)
    assert "approximate" in raced.method
    assert len(raced.evaluations) == (1 + 3) * 2
