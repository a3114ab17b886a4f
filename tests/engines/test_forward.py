"""Forward least squares, against a fit of each subset by scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from dfeatsel.data.numeric import standardised
from dfeatsel.engines.linear.forward import ForwardLeastSquares


@pytest.mark.parametrize("precompute", [False, True])
@pytest.mark.parametrize("base", [[], [1], [0, 1, 4]])
def test_each_addition_matches_a_refit(X, noise, base, precompute):
    y, X = X.a + X.c + 5 * noise, X.assign(total=X.a + X.b, constant=3.0).to_numpy()
    fits = ForwardLeastSquares(standardised(np.c_[y, X], None).T, precompute)
    unexplained, ranks = fits.add_each(np.array(base, int), np.arange(6))
    for added in range(6):
        used = X[:, [*base, added]]
        refit = LinearRegression().fit(used, y)
        expected = pytest.approx((1 - refit.score(used, y), refit.rank_), abs=1e-10)
        assert (unexplained[added], ranks[added]) == expected
        assert fits.fit(np.array([*base, added])) == expected
