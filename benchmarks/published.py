"""Repeats published analyses whose exact answers depend on details that were not published.

Run `python -m benchmarks.published`.
"""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import dfeatsel as fs
from benchmarks import tables
from benchmarks.importance import BALANCED
from dfeatsel.workflow.models import with_codes


def caravan():
    X, y = tables.caravan()
    best = {"n_features_to_select": "best", "scoring": "roc_auc"}
    backward = fs.SequentialFeatureSelector(BALANCED, direction="backward", **best)
    result = backward.fit(X, y).result_
    print(f"Caravan, backward, best: AUC {result.score:.4f} with {len(result.selected)} features")
    voters = [
        ("forward", fs.SequentialFeatureSelector(BALANCED, **best)),
        ("backward", backward),
        ("RFE, logistic", fs.RFE(BALANCED)),
        ("RFE, forest", fs.RFE(RandomForestClassifier(20, class_weight="balanced"), step=5)),
        ("stepwise", fs.StepwiseSelector(family="gaussian")),
    ]
    consensus = fs.ConsensusSelector(voters, random_state=0).fit(X, y)
    print("Caravan, every vote:", ", ".join(consensus.always_))
    print(consensus.votes_.loc[["PPERSAUT", "PBRAND", "MBERBOER", "APLEZIER"]].to_string())


def titanic():
    X, rng = tables.real("titanic.csv"), np.random.default_rng(0)
    y = X.pop("survived")
    X = X.assign(
        random_number=rng.normal(size=len(X)), random_category=rng.choice([*"uvw"], len(X))
    )
    options = {"estimator": with_codes(DecisionTreeClassifier()), "random_state": 0}
    for method in ("model", "permutation"):
        found = fs.feature_importance(X, y, method, cv=StratifiedKFold(shuffle=True), **options)
        print(f"Titanic, {method}:", found.to_frame()["mean"].round(3).to_dict())


if __name__ == "__main__":
    caravan()
    titanic()
