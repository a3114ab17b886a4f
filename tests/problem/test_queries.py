"""A ranker's queries stay whole in folds, samples and resamples."""

import numpy as np
import pytest
from lightgbm import LGBMRanker
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold, ShuffleSplit
from xgboost import XGBRanker

import dfeatsel
from dfeatsel import FitError
from tests.helpers import scores_by_subset, select
from tests.model_cases import (
    COLUMNS,
    lgbm,
    make_table,
    xgb,
)

X, y = make_table()
QUICK = {"n_jobs": 1, "random_state": 0, "scoring": "r2"}
SIZES = np.array([5, 15, 7, 13, 10, 10, 20, 3, 17, 20])
QUERIES = np.repeat(np.arange(len(SIZES)), SIZES)
GRADES = np.digitize(y, [-2, 0, 2])


@pytest.mark.parametrize("kind", [LGBMRanker, XGBRanker])
def test_queries_stay_whole_and_are_cut_to_each_fold(kind):
    ranker, expected = (lgbm if kind is LGBMRanker else xgb)(kind), []
    for train, test in GroupKFold(3).split(X, groups=QUERIES):
        ranker.fit(X.iloc[train][["b"]], GRADES[train], group=SIZES[np.unique(QUERIES[train])])
        expected.append(r2_score(GRADES[test], ranker.predict(X.iloc[test][["b"]])))
    result = select(ranker, X, GRADES, fit_params={"group": SIZES}, cv=3, **QUICK)
    np.testing.assert_allclose(scores_by_subset(result)[("b",)], expected, rtol=1e-5)


def test_samples_and_resamples_draw_whole_queries():
    class Checked(Ridge):
        def fit(self, X, y, group):
            starts = np.flatnonzero(np.diff(QUERIES[X.index], prepend=-1))
            assert np.diff(starts, append=len(X)).tolist() == list(group)
            assert not (group % SIZES[QUERIES[X.index[starts]]]).any()
            return super().fit(X, y)

    options = {"fit_params": {"group": SIZES}, "n_bootstrap": 3, "max_rows": 90, "n_jobs": 1}
    found = dfeatsel.feature_importance(X, y, "model", estimator=Checked(), **options)
    assert found.importances_mean.argmax() == COLUMNS.index("b")


def test_folds_that_scatter_a_query_are_refused():
    options = {**QUICK, "cv": ShuffleSplit(1, random_state=0)}
    with pytest.raises(FitError, match="group needs each query's rows side by side"):
        select(lgbm(LGBMRanker), X, GRADES, fit_params={"group": SIZES}, **options)


@pytest.mark.parametrize("queries", [{"group": SIZES}, {"qid": QUERIES}])
def test_one_weight_for_each_query_is_refused_with_the_remedy(queries):
    selector = dfeatsel.SequentialFeatureSelector(xgb(XGBRanker), **QUICK)
    with pytest.raises(ValueError, match=r"each of the 10 queries.*120 rows.*LGBMRanker"):
        selector.fit(X, GRADES, sample_weight=np.ones(len(SIZES)), **queries)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        selector.fit(X, GRADES, sample_weight=np.ones(7), **queries)
