"""A search that only asks for scores gets everything else from its base classes."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score

from dfeatsel import FitError, SlowEngineWarning, load_result
from dfeatsel.checkpoint.journal import Journal
from dfeatsel.engines.base import EngineUnsuitable
from dfeatsel.engines.linear.engine import LeastSquares
from dfeatsel.evaluation import coordinator
from dfeatsel.search.base import Search
from dfeatsel.selectors.base import SearchSelector
from tests.helpers import Slow


@dataclass
class AllOfSize(Search):
    size: int

    def loop(self):
        for subset in combinations(range(len(self.features)), self.size):
            yield from self.score([subset])
        return "all tried"


class AllOfSizeSelector(SearchSelector):
    def __init__(self, estimator, *, size=2, scoring=None, cv=5, **shared):
        self._store({"estimator": estimator, "size": size, "scoring": scoring, "cv": cv, **shared})

    def _make_search(self, context, evaluator):
        return AllOfSize(context.features, self.size)


def test_the_best_subset_wins_and_a_tie_keeps_the_earlier_column(X, noise):
    X, y = X.assign(d=X.b), X.b + X.c + noise
    selector = AllOfSizeSelector(Ridge()).fit(X, y)
    assert list(selector.transform(X)) == ["b", "c"]
    assert selector.result_.score == pytest.approx(
        cross_val_score(Ridge(), X[["b", "c"]], y).mean()
    )
    assert (selector.result_.engine, selector.result_.stop_reason) == ("least squares", "all tried")


def test_fixed_features_are_in_every_subset(X, noise):
    selector = AllOfSizeSelector(Ridge(), size=1, fixed_features=["a"]).fit(X, X.c + noise)
    assert selector.result_.selected == ["a", "c"]


def test_an_engine_that_is_wrong_only_on_the_answer_is_caught(X, noise, monkeypatch):
    def spot_check(self, subsets):
        yield []
        if (2, 3) in subsets:
            raise EngineUnsuitable("it differs")

    monkeypatch.setattr(LeastSquares, "spot_check", spot_check)
    with pytest.warns(SlowEngineWarning, match="it differs"):
        selector = AllOfSizeSelector(Ridge()).fit(X, X.c + X.d + noise)
    assert (selector.result_.engine, selector.result_.selected) == ("refit", ["c", "d"])


def test_the_best_so_far_is_published(X, noise, tmp_path, monkeypatch):
    published = []
    monkeypatch.setattr(coordinator, "_PUBLISH_SECONDS", -1)
    monkeypatch.setattr(Journal, "publish", lambda _, result: published.append(result))
    AllOfSizeSelector(Ridge(), size=1, checkpoint=tmp_path).fit(X, X.b + noise)
    expected = [(name, "still running") for name in "abb"] + [("b", "all tried")]
    for content, (name, stop_reason) in zip(published, expected, strict=True):
        (tmp_path / "so_far.json").write_bytes(content)
        so_far = load_result(tmp_path / "so_far.json")
        assert (so_far.selected, so_far.stop_reason) == ([name], stop_reason)


def test_max_time_keeps_what_was_scored(rng):
    X = rng.normal(size=(40, 60))
    selector = AllOfSizeSelector(Slow(0.02), cv=2, max_time=1.5, n_jobs=1).fit(X, X[:, 0] + X[:, 1])
    assert (selector.result_.stop_reason, selector.result_.selected) == ("max_time", ["x0", "x1"])


def test_a_failure_never_wins(X, noise):
    with pytest.raises(FitError, match="Every candidate failed.*is NaN"):
        AllOfSizeSelector(Ridge(), scoring=lambda *_: np.nan).fit(X, noise)
