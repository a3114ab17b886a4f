"""Selection by vote."""

from sklearn.feature_selection import SelectKBest, f_regression

from dfeatsel import (
    ConsensusSelector,
    SequentialFeatureSelector,
)
from tests.helpers import Slow, logged_fits


def forward(model, n, **options):
    return SequentialFeatureSelector(model, n_features_to_select=n, **options)


def test_voters_vote_and_share_their_evaluations(X, noise, tmp_path):
    model = Slow(0, tmp_path / "fits")
    voters = [
        ("one", forward(model, 1)),
        ("two", forward(model, 2)),
        ("k", SelectKBest(f_regression)),
    ]
    selector = ConsensusSelector(voters).set_params(k__k=3)
    selector.fit(X, 3 * X.a + 2 * X.b + X.c + noise)
    assert selector.votes_["votes"].tolist() == [3, 2, 1, 0]
    assert (selector.always_, selector.sometimes_, selector.never_) == (["a"], ["b", "c"], ["d"])
    assert selector.result_.selected == ["a", "b"]
    assert len(logged_fits(tmp_path / "fits")) == (4 + 3) * 5
