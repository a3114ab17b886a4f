"""Published answers on real tables."""

import itertools

import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from dfeatsel import SlowEngineWarning
from tests.helpers import assert_same_result, select

CARAVAN_ORDER = [
    *("PPERSAUT", "MKOOPKLA", "PWAPART", "APLEZIER", "MAUT1", "PBRAND", "PWALAND", "MBERBOER"),
    *("ABRAND", "MRELSA", "MOPLHOOG", "MINK123M", "MINKM30", "PBYSTAND", "PWERKT", "MAANTHUI"),
    *("MOSTYPE", "AWAPART", "PGEZONG"),
]
BALANCED = LogisticRegression(class_weight="balanced", max_iter=1000)


def order_of_entry(result):
    subsets = result.path["features"].tolist()
    return [(set(new) - set(old)).pop() for old, new in itertools.pairwise(subsets)]


def test_caravan_forward(caravan):
    result = select(BALANCED, *caravan, "best", scoring="roc_auc")
    assert result.engine == "logistic"
    assert order_of_entry(result)[:19] == CARAVAN_ORDER
    assert result.path["mean_score"][[1, 5, 10, 14, 19]].tolist() == pytest.approx(
        [0.66412, 0.72653, 0.74504, 0.75073, 0.75344], abs=2e-5
    )
    assert result.score == pytest.approx(0.7546, abs=1e-4)
    assert 27 <= len(result.selected) <= 29


def test_caravan_parsimonious_on_a_cluster(caravan, client):
    result = select(BALANCED, *caravan, "parsimonious", scoring="roc_auc")
    assert result.engine == "logistic"
    assert set(result.selected) == set(CARAVAN_ORDER[:13])


def test_ames_pipeline(real_data):
    X = pd.read_csv(real_data / "ames.csv").drop(columns="Id")
    y = X.pop("SaleCondition") == "Normal"
    numbers = X.select_dtypes("number").columns.tolist()
    dummies = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    )
    branches = [
        ("numbers", make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        ("categories", dummies, [name for name in X if name not in numbers]),
    ]
    model = make_pipeline(ColumnTransformer(branches), LogisticRegression(max_iter=1000))
    result = select(model, X, y, 2, scoring="roc_auc")
    assert result.engine == "logistic"
    assert order_of_entry(result) == ["SaleType", "SalePrice"]


@pytest.mark.parametrize("model", [LinearRegression(), Ridge()], ids=str)
@pytest.mark.parametrize(("direction", "n"), [("forward", 6), ("backward", 14)])
@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
def test_king_county_has_collinear_columns_in_very_different_units(real_data, model, direction, n):
    X = pd.read_csv(real_data / "kc_house.csv").drop(columns=["id", "date", "zipcode"])[::8]
    y = X.pop("price")
    fast = select(model, X, y, n, direction=direction)
    assert fast.engine == "least squares"
    assert_same_result(fast, select(model, X, y, n, direction=direction, engine="refit"), 1e-8)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_unscaled_adult_selects_for_the_model_that_the_user_really_has(real_data):
    frame = pd.read_csv(real_data / "adult.csv.gz")[:8000]
    X, y = frame.select_dtypes("number"), frame["income"]
    with pytest.warns(SlowEngineWarning, match="Scaling"):
        result = select(LogisticRegression(), X, y, 2, scoring="roc_auc")
    assert result.engine == "refit"
    assert "stops short" in result.engine_reason
    assert_same_result(
        result, select(LogisticRegression(), X, y, 2, scoring="roc_auc", engine="refit")
    )
    scaled = make_pipeline(StandardScaler(), LogisticRegression())
    assert select(scaled, X, y, 2, scoring="roc_auc").engine == "logistic"
