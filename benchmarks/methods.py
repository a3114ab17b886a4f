"""Best subset, stepwise, boosting, racing and Boruta."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression
from xgboost import XGBClassifier

from benchmarks import tables
from benchmarks.peers import against_mlxtend, positions
from benchmarks.workload import Race, workload
from dfeatsel import (
    BorutaSelector,
    ExhaustiveFeatureSelector,
    SequentialFeatureSelector,
    StepwiseSelector,
)

XGBOOST = XGBClassifier(n_estimators=30, max_depth=3, n_jobs=1)


def best_subset_race(n_ours):
    from mlxtend.feature_selection import ExhaustiveFeatureSelector as Peer

    X, y = tables.king_county()
    ours = ExhaustiveFeatureSelector(LinearRegression())
    peer = Peer(LinearRegression(), 1, 10, print_progress=False, scoring="r2", n_jobs=-1)
    return Race(
        lambda: ours.fit(X.iloc[:, :n_ours], y).result_.score,
        {"mlxtend": lambda: peer.fit(X.iloc[:, :10].to_numpy(), y).best_score_},
        lambda a, b: f"best scores within {abs(a - b):.0e}" if n_ours == 10 else "other columns",
    )


@workload("Best subset, linear, first 10 King County columns", 100, 1000)
def best_subset():
    return best_subset_race(10)


@workload("Best subset, all 18 columns (262,144 subsets), against the peer's time for 10", 1)
def best_subset_large():
    return best_subset_race(18)


@workload("Stepwise by p-value, Caravan", 50, 200)
def stepwise():
    import statsmodels.api as sm

    X, y = tables.caravan()

    def p_values(names):
        return sm.OLS(y, sm.add_constant(X[names])).fit().pvalues[names]

    def loop():
        chosen = []
        while True:
            offers = {n: p_values([*chosen, n])[n] for n in X if n not in chosen}
            if min(offers.values()) >= 0.01:
                return sorted(chosen)
            chosen.append(min(offers, key=offers.get))
            if (current := p_values(chosen)).max() > 0.05:
                chosen.remove(current.idxmax())

    ours = StepwiseSelector(family="gaussian")
    return Race(lambda: sorted(ours.fit(X, y).result_.selected), {"a statsmodels loop": loop})


@workload("Backward 85 to 80, XGBoost (30 trees, depth 3), Caravan", 2.5, 5)
def boosting_backward():
    return against_mlxtend(XGBOOST, *tables.caravan(), 80, "backward", scoring="roc_auc")


@workload("Forward, 6 steps, the same XGBoost", 1.3, 3)
def boosting_forward():
    return against_mlxtend(XGBOOST, *tables.caravan(), 6, scoring="roc_auc")


@workload("Forward with race=True, 3 steps, forest of 200 trees, 40 Caravan columns", 4, 10)
def race():
    X, y = tables.caravan()
    X, model = X.iloc[:, 25:65], RandomForestClassifier(200, max_depth=5, random_state=0)
    ours = SequentialFeatureSelector(
        model, n_features_to_select=3, scoring="roc_auc", race=True, random_state=0
    )

    def compare(path, exact):
        score, error = path.iloc[-1][["mean_score", "std_error"]]
        return f"score {score:.4f} against {exact[3][1]:.4f}, standard error {error:.4f}"

    peers = against_mlxtend(model, X, y, 3, scoring="roc_auc").peers
    return Race(lambda: ours.fit(X, y).result_.path, peers, compare)


@workload("Boruta, default model, Madelon", 3, 10)
def boruta():
    from boruta import BorutaPy

    X, y = tables.madelon()
    relevant = set(X.columns.get_indexer(tables.MADELON_RELEVANT))

    def peer():
        forest = RandomForestClassifier(n_jobs=-1, max_depth=5)
        fitted = BorutaPy(forest, n_estimators="auto", random_state=0).fit(X.to_numpy(), y)
        return np.flatnonzero(fitted.support_).tolist()

    def compare(*picks):
        counts = (f"{len(relevant & {*p})} true, {len({*p} - relevant)} false" for p in picks)
        return " against ".join(counts)

    ours = BorutaSelector(random_state=0)
    return Race(lambda: positions(ours.fit(X, y)), {"BorutaPy": peer}, compare)
