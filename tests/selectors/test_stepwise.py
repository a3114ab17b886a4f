"""Stepwise selection by p-value, AIC or BIC."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from dfeatsel import (
    StepwiseSelector,
)


def test_caravan_stepwise(caravan):
    steps = StepwiseSelector(family="gaussian").fit(*caravan).steps_
    assert steps.index.tolist() == [
        *("PPERSAUT", "MKOOPKLA", "PWAPART", "APLEZIER", "MOPLHOOG", "PBRAND", "MBERBOER"),
        *("MRELGE", "PWALAND", "ABRAND", "AZEILPL", "MINK123M", "PBYSTAND", "PGEZONG"),
        *("AGEZONG", "MHHUUR"),
    ]
    assert set(steps["action"]) == {"add"}
    expected = [2.14684e-42, 1.36739e-21, 0.00630075]
    assert steps["p_value"].iloc[[0, 1, -1]].tolist() == pytest.approx(expected, rel=1e-5, abs=0)


@pytest.mark.parametrize("criterion", ["pvalue", "aic", "bic"])
@pytest.mark.parametrize("family", ["gaussian", "weighted", "binomial"])
def test_stepwise_statistics_match_statsmodels(rng, criterion, family):
    X = pd.DataFrame(rng.normal(size=(600, 4)), columns=list("abcd"))
    # c is the best single predictor, and useless once a and b are in.
    X = X.assign(c=X.a + X.b + 0.7 * X.c, kind=rng.choice(list("uvw"), len(X)), e=X.a)
    y = X.a + X.b + (X.kind == "u") + rng.logistic(size=len(X)) / 2
    y = (y > 0) * 1 if family == "binomial" else y
    weights = rng.uniform(1, 4, len(X)) if family == "weighted" else np.ones(len(X))

    def fit(names):
        formula, frame = " + ".join(["y ~ 1", *names]), X.assign(y=y)
        if family == "binomial":
            return smf.logit(formula, frame).fit(disp=0)
        return smf.wls(formula, frame, weights=weights).fit()

    selector = StepwiseSelector(criterion=criterion).fit(X, y, sample_weight=weights)
    assert {"a", "b", "kind"} <= {*selector.result_.selected} <= {"a", "b", "kind", "d"}
    assert selector.steps_.loc["c", "action"].tolist() == ["add", "drop"]
    names = set()
    for name, step in selector.steps_.iterrows():
        small, large = fit(names - {name}), fit(names | {name})
        names ^= {name}
        gain, degrees = 2 * (large.llf - small.llf), large.df_model - small.df_model
        test = (
            (gain, stats.chi2.sf(gain, degrees))
            if family == "binomial"
            else large.compare_f_test(small)
        )
        expected = [*test[:2], fit(names).aic, fit(names).bic]
        assert step.iloc[1:].tolist() == pytest.approx(expected, rel=1e-5, abs=0)


def test_stepwise_ends_on_perfect_fits_and_on_more_columns_than_rows(X, rng):
    for criterion in ("pvalue", "aic"):
        selector = StepwiseSelector(criterion=criterion, p_enter=0.5, p_remove=0.5)
        assert selector.fit(X, X.a - X.c).result_.selected == ["a", "c"]
        assert selector.fit(X, X.b > 0).result_.selected == ["b"]
        assert selector.fit(rng.normal(size=(12, 1200)), rng.normal(size=12)).support_.sum() < 11
