"""The models of the contract suite. Each is written by hand for any list of columns, `c`.

dfeatsel gets only the one for all the columns. To add a case, add a line to `CASES`.
"""

# ruff: noqa: E501

from collections.abc import Callable
from dataclasses import dataclass

import category_encoders as ce
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRanker, CatBoostRegressor
from dask_ml.wrappers import ParallelPostFit
from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC
from imblearn.pipeline import make_pipeline as with_sampler
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier, LGBMRanker, LGBMRegressor, early_stopping
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    BaggingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
    StackingRegressor,
    VotingRegressor,
)
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import (
    KBinsDiscretizer,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    SplineTransformer,
    StandardScaler,
    TargetEncoder,
)
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRanker, XGBRegressor

COLUMNS = ["a", "b", "kind", "c"]
N_ROWS = 120


def make_table(kind="codes", seed=0):
    """`kind` is a category, stored as "codes", "category" or "text". Every column matters."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(N_ROWS, 4)), columns=COLUMNS)
    codes = rng.permutation(np.arange(N_ROWS) % 6)
    effect = np.array([2, -2, 1.5, -1, 2.5, -3])[codes]
    y = X.a - 2 * X.b + effect + X.c + X.b * X.c + rng.normal(scale=0.1, size=N_ROWS)
    levels = pd.Series(np.array(list("uvwxyz"))[codes])
    stored = {"codes": codes, "text": levels, "category": levels.astype("category")}
    return X.assign(kind=stored[kind]), y.to_numpy()


@dataclass(frozen=True)
class Case:
    model: Callable
    # The extra arguments of `fit`, for the same columns and some rows.
    fit: Callable = lambda c, rows: {}
    kind: str = "codes"
    # "numbers", "classes", or "grades" for a ranker.
    target: str = "numbers"
    # Whether the fitted model has importances of its own, one per column.
    importances: bool = True
    # Other names for the columns, in order, or "array" for none. The model by hand sees `COLUMNS`.
    names: object = None


def among(c, *names):
    return [name for name in names if name in c]


def at(c, *names):
    return [c.index(name) for name in among(c, *names)]


def each(c, default=0, /, **values):
    return [values.get(name, default) for name in c]


def only(c, **values):
    return {name: value for name, value in values.items() if name in c}


def hist(**params):
    return HistGradientBoostingRegressor(
        max_iter=3, learning_rate=0.5, min_samples_leaf=3, **params
    )


def xgb(kind=XGBRegressor, **params):
    return kind(n_estimators=3, max_depth=3, learning_rate=0.5, n_jobs=1, random_state=0, **params)


def lgbm(kind=LGBMRegressor, **params):
    small = {"min_child_samples": 3, "min_data_per_group": 2, "cat_smooth": 1, "num_leaves": 6}
    return kind(
        n_estimators=3, learning_rate=0.5, n_jobs=1, random_state=0, verbose=-1, **small, **params
    )


def branches(*parts, remainder="passthrough", pandas=False, **options):
    """A ColumnTransformer from (step, columns) pairs."""
    named = [(f"part{number}", *part) for number, part in enumerate(parts)]
    transformer = ColumnTransformer(named, remainder=remainder, **options)
    return transformer.set_output(transform="pandas") if pandas else transformer


def dummies():
    return OneHotEncoder(handle_unknown="ignore", sparse_output=False)


def cat(kind=CatBoostRegressor, **params):
    return kind(iterations=3, depth=3, learning_rate=0.5, verbose=0, **params)


def logistic():
    return LogisticRegression(solver="newton-cholesky", tol=1e-10)


def groups(c, *lists):
    """Interaction constraints by position."""
    return [at(c, *names) for names in lists if among(c, *names)]


def commas(values):
    return ",".join(map(str, values))


def smote(c, categories):
    if 0 < len(categories) < len(c):
        return SMOTENC(categories, random_state=0)
    return (SMOTEN if categories else SMOTE)(random_state=0)


def members(c, **wanted):
    """Ridge regressions that each take some of the columns."""
    return [
        (
            name,
            make_pipeline(branches(("passthrough", among(c, *names)), remainder="drop"), Ridge()),
        )
        for name, names in wanted.items()
        if among(c, *names)
    ]


def codes_first(c, **options):
    return branches((OrdinalEncoder(), among(c, "kind")), **options)


def kind_first(c):
    return sorted(c, key=lambda name: name != "kind")


def held_out(c, prepare=lambda X: X):
    X, y = make_table(seed=1)
    return prepare(X[c]), y


def queries(rows):
    return rows // 10


TEXT = make_column_selector(dtype_exclude="number")
LEVELS = list("zyxwvu")
AWKWARD = ["age[years]", "price<10", 'kind: "x"', "c, d"]
LEVELLED = pd.MultiIndex.from_product([["left", "right"], ["low", "high"]])
BLIND = {"importances": False}

# fmt: off
CASES = {
    # Column transformers
    "columns by name": Case(lambda c: make_pipeline(branches((dummies(), among(c, "kind")), (StandardScaler(), among(c, "c", "a"))), Ridge()), kind="text"),
    "columns by position": Case(lambda c: make_pipeline(branches((dummies(), at(c, "kind"))), Ridge()), names="array"),
    "columns by selector": Case(lambda c: make_pipeline(branches((dummies(), TEXT)), logistic()), kind="text", target="classes"),
    "pandas output, hist": Case(lambda c: make_pipeline(branches((StandardScaler(), among(c, "a")), pandas=True), hist()), kind="category", **BLIND),
    "pandas output, xgboost": Case(lambda c: make_pipeline(branches((StandardScaler(), among(c, "c")), pandas=True), xgb(enable_categorical=True)), kind="category"),
    # Histogram boosting
    "hist, categories and interactions": Case(lambda c: hist(categorical_features=at(c, "kind") or None, interaction_cst=groups(c, ["a"], ["b", "c"]) or None), **BLIND),
    "hist, categories behind an encoder": Case(lambda c: make_pipeline(codes_first(c), hist(categorical_features=[0] if "kind" in c else None, monotonic_cst=each(kind_first(c), b=1))), kind="text", **BLIND),
    # XGBoost
    "xgboost, category dtype": Case(lambda c: xgb(enable_categorical=True), kind="category"),
    "xgboost, constraints by name": Case(lambda c: xgb(monotone_constraints=only(c, a=1, b=1), interaction_constraints=[g for g in (among(c, "a", "kind"), among(c, "b", "c")) if g])),
    "xgboost, constraints as text": Case(lambda c: xgb(monotone_constraints=f"({commas(each(c, b=1)[:2])})", interaction_constraints=str(groups(c, ["b", "c"]) or [[0]])), names="array"),
    "xgboost, short tuple": Case(lambda c: xgb(monotone_constraints=tuple(each(c, b=1)[:2]))),
    "xgboost, early stopping": Case(lambda c: xgb(early_stopping_rounds=1), lambda c, rows: {"eval_set": [held_out(c)], "verbose": False}),
    "xgboost, ranker": Case(lambda c: xgb(XGBRanker), lambda c, rows: {"qid": queries(rows)}, target="grades"),
    "xgboost, awkward names": Case(lambda c: xgb(enable_categorical=True), kind="category", names=AWKWARD),
    # LightGBM
    "lightgbm, categories by position": Case(lambda c: lgbm(), lambda c, rows: {"categorical_feature": at(c, "kind")}),
    "lightgbm, categories by name, early stopping": Case(lambda c: lgbm(), lambda c, rows: {"categorical_feature": among(c, "kind"), "eval_X": held_out(c)[0], "eval_y": held_out(c)[1], "callbacks": [early_stopping(1, verbose=False)]}),
    "lightgbm, constraints": Case(lambda c: lgbm(mc=commas(each(c, b=1)), interaction_constraints=groups(c, ["a", "kind"], ["b", "c"]), max_bin_by_feature=each(c, 50, a=3))),
    "lightgbm, ranker": Case(lambda c: lgbm(LGBMRanker), lambda c, rows: {"group": [10] * (len(rows) // 10)}, target="grades"),
    "lightgbm, awkward names": Case(lambda c: lgbm(LGBMClassifier), lambda c, rows: {"categorical_feature": at(c, "kind")}, target="classes", names=AWKWARD),
    "lightgbm, MultiIndex": Case(lambda c: lgbm(), kind="category", names=LEVELLED),
    # CatBoost
    "catboost, categories and constraints": Case(lambda c: cat(cat_features=among(c, "kind"), monotone_constraints=only(c, b=1)), kind="text"),
    "catboost, categories in fit, early stopping": Case(lambda c: cat(early_stopping_rounds=1), lambda c, rows: {"cat_features": at(c, "kind"), "eval_set": held_out(c)}),
    "catboost, ranker": Case(lambda c: cat(CatBoostRanker), lambda c, rows: {"group_id": queries(rows)}, target="grades", **BLIND),
    # imbalanced-learn and category_encoders
    "SMOTE": Case(lambda c: with_sampler(StandardScaler(), SMOTE(random_state=0), logistic()), target="classes"),
    "SMOTENC": Case(lambda c: with_sampler(smote(c, at(c, "kind")), logistic()), target="classes"),
    "category_encoders": Case(lambda c: make_pipeline(ce.TargetEncoder(cols=among(c, "kind")), Ridge())),
    # Stacks and wrappers
    "stack": Case(lambda c: StackingRegressor(members(c, one=["a", "b"], two=["kind", "c"]), Ridge(), cv=2), **BLIND),
    "transformed target": Case(lambda c: TransformedTargetRegressor(xgb(monotone_constraints=tuple(each(c, b=1))), transformer=StandardScaler()), **BLIND),
    "calibrated catboost": Case(lambda c: CalibratedClassifierCV(cat(CatBoostClassifier, **({"cat_features": tuple(at(c, "kind"))} if "kind" in c else {})), cv=2, ensemble=False), target="classes", **BLIND),
    "dask-ml's wrapper": Case(lambda c: ParallelPostFit(make_pipeline(branches((dummies(), at(c, "kind"))), Ridge())), **BLIND),
}

# Pipelines of the kinds that the libraries' user guides teach. They are tried on every subset.
RECIPES = {
    "ordinal codes with names, then hist": Case(lambda c: make_pipeline(codes_first(c, pandas=True), hist(categorical_features=["part0__kind"] if "kind" in c else None)), kind="text"),
    "dummies, then monotone xgboost": Case(lambda c: make_pipeline(branches((dummies(), among(c, "kind"))), xgb(monotone_constraints=(0,) * 6 * ("kind" in c) + tuple(each(among(c, "a", "b", "c"), b=1)))), kind="text"),
    "ordered levels under a selector": Case(lambda c: make_pipeline(branches((OrdinalEncoder(categories=[LEVELS]), TEXT)), Ridge()), kind="text"),
    "target encoding": Case(lambda c: make_pipeline(branches((TargetEncoder(cv=KFold(2)), among(c, "kind"))), hist()), kind="text"),
    "imputer, scaler and PCA": Case(lambda c: make_pipeline(SimpleImputer(), StandardScaler(), PCA(min(3, len(c))), Ridge())),
    "union of PCA and the k best": Case(lambda c: make_pipeline(FeatureUnion([("pca", PCA(min(2, len(c)))), ("best", SelectKBest(f_regression, k=min(3, len(c))))]), Ridge())),
    "dummies, then the k best": Case(lambda c: make_pipeline(branches((dummies(), among(c, "kind"))), SelectKBest(f_regression, k=5 if "kind" in c else "all"), Ridge()), kind="text"),
    "splines and interactions": Case(lambda c: make_pipeline(branches((SplineTransformer(), among(c, "a")), (make_pipeline(PolynomialFeatures(), StandardScaler()), among(c, "b", "c"))), Ridge())),
    "bins per column": Case(lambda c: make_pipeline(KBinsDiscretizer(each(c, 3, b=6), strategy="uniform"), Ridge())),
    "Gaussian process": Case(lambda c: GaussianProcessRegressor(RBF(each(c, 1.0, a=9.0, kind=0.3)) + WhiteKernel(), optimizer=None)),
    "weighted neighbours": Case(lambda c: KNeighborsRegressor(metric_params={"w": np.array(each(c, 1.0, b=9.0))}, p=3)),
    "bagging": Case(lambda c: BaggingRegressor(DecisionTreeRegressor(), 2, max_features=min(3, len(c)), random_state=0)),
    "forest": Case(lambda c: RandomForestRegressor(2, max_features=min(3, len(c)), monotonic_cst=each(c, b=1), random_state=0)),
    "vote": Case(lambda c: VotingRegressor([*members(c, one=["a"]), ("trees", lgbm(monotone_constraints=each(c, b=1)))])),
    "grid search": Case(lambda c: GridSearchCV(make_pipeline(branches((dummies(), at(c, "kind"))), Ridge()), {"ridge__alpha": [1, 30]}, cv=2)),
    "undersampling, then xgboost": Case(lambda c: with_sampler(codes_first(c), RandomUnderSampler(random_state=0), xgb(XGBClassifier, monotone_constraints=tuple(each(kind_first(c), b=1)))), kind="text", target="classes"),
    "SMOTENC by dtype": Case(lambda c: with_sampler(smote(c, among(c, "kind")).set_params(**({"categorical_features": "auto"} if c == COLUMNS else {})), lgbm(LGBMClassifier)), kind="category", target="classes"),
    "encoder with a mapping": Case(lambda c: make_pipeline(ce.OrdinalEncoder(cols=among(c, "kind"), mapping=[{"col": "kind", "mapping": dict(zip(LEVELS, range(6), strict=True))}] if "kind" in c else None), Ridge()), kind="text"),
    "binary encoder": Case(lambda c: make_pipeline(ce.BinaryEncoder(cols=among(c, "kind")), Ridge())),
    "lightgbm behind an encoder": Case(lambda c: make_pipeline(codes_first(c, pandas=True), lgbm()), lambda c, rows: {"lgbmregressor__categorical_feature": [0] if "kind" in c else []}, kind="text"),
    "validation rows behind a reordering": Case(lambda c: make_pipeline(branches(("passthrough", among(c, "kind"))), xgb(early_stopping_rounds=1)), lambda c, rows: {"xgbregressor__eval_set": [held_out(kind_first(c), np.asarray)], "xgbregressor__verbose": False}),
    "lightgbm, categories in the constructor": Case(lambda c: lgbm(cat_column=commas(at(c, "kind")) or None, feature_contri=each(c, 1, b=0.01)), lambda c, rows: {"feature_name": [name.upper() for name in c]}, names="array"),
    "lightgbm, categories by its own names": Case(lambda c: lgbm(), lambda c, rows: {"feature_name": list(c), "categorical_feature": among(c, "kind")}, names="array"),
    "xgboost ranker by sizes": Case(lambda c: xgb(XGBRanker), lambda c, rows: {"group": [10] * (len(rows) // 10)}, target="grades"),
    "xgboost, MultiIndex": Case(lambda c: xgb(enable_categorical=True), kind="category", names=LEVELLED),
    "awkward names behind a scaler": Case(lambda c: make_pipeline(StandardScaler().set_output(transform="pandas"), lgbm()), names=AWKWARD),
    "catboost, options per column": Case(lambda c: cat(feature_weights=each(c, 1, b=0.1), monotone_constraints=commas(f"{p}:1" for p in at(c, "b")) or None, per_float_feature_quantization=[f"{p}:border_count=1" for p in at(c, "c")], cat_features=at(c, "kind"), per_feature_ctr=[f"{p}:Counter:Prior=0.5" for p in at(c, "kind")])),
}
# fmt: on
