"""A fit that fails for a known reason names the remedy."""

import numpy as np
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline
from sklearn.linear_model import Ridge
from sklearn.preprocessing import FunctionTransformer
from xgboost import XGBRanker

from dfeatsel import FitError
from tests.helpers import select
from tests.model_cases import branches, logistic, make_table, xgb

X, y = make_table()
QUERIES, WEIGHTS = np.arange(len(X)) // 10, {"sample_weight": np.ones(len(X))}
RATIO = FunctionTransformer(lambda Z: Z.iloc[:, [0]] / Z.iloc[:, [1]].to_numpy())
CLIP = FunctionTransformer(np.clip, kw_args={"a_min": np.arange(4.0), "a_max": None})


@pytest.mark.parametrize(
    ("remedy", "model", "table", "fit"),
    [
        ("feature_groups", make_pipeline(branches((RATIO, ["a", "b"])), Ridge()), X, {}),
        ("feature_groups", make_pipeline(branches((RATIO, [0, 1])), Ridge()), X, {}),
        ("a_min in FunctionTransformer", make_pipeline(CLIP, Ridge()), X, {}),
        ("sampler or the weights", make_pipeline(RandomOverSampler(), logistic()), X, WEIGHTS),
        ("LGBMRanker", xgb(XGBRanker), X, {"qid": QUERIES, **WEIGHTS}),
        ("X.drop", xgb(XGBRanker), X.assign(qid=QUERIES), {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_error_names_the_remedy(remedy, model, table, fit):
    with pytest.raises(FitError, match=remedy):
        select(model, table, (y > 1).astype(int), fit_params=fit, cv=2, n_jobs=1)
