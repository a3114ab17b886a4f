"""Parameters about columns: each spelling, and what is refused."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from catboost import Pool
from dask_ml.preprocessing import Categorizer, DummyEncoder
from dask_ml.preprocessing import OrdinalEncoder as DaskOrdinalEncoder
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.ensemble import BaggingRegressor, StackingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OrdinalEncoder,
    SplineTransformer,
    StandardScaler,
)

import dfeatsel
from dfeatsel import FitError
from tests.helpers import scores_by_subset, select
from tests.model_cases import (
    AWKWARD,
    CASES,
    COLUMNS,
    N_ROWS,
    RECIPES,
    among,
    at,
    branches,
    cat,
    commas,
    dummies,
    each,
    hist,
    kind_first,
    lgbm,
    make_table,
    only,
    xgb,
)

X, y = make_table()
ROWS = np.arange(N_ROWS)
TRAIN, TEST = ROWS[:80], ROWS[80:]
QUICK = {"cv": [(TRAIN, TEST)], "n_jobs": 1, "random_state": 0, "scoring": "r2"}


def score_of(model, columns, table=X, **fit_params):
    """dfeatsel's score for one subset."""
    selector = dfeatsel.ExhaustiveFeatureSelector(
        model, fixed_features=columns, max_features=len(columns), **QUICK
    )
    return selector.fit(table, y, **fit_params).result_.score


def by_hand(model, columns, table=X, **fit_params):
    model.fit(table.iloc[TRAIN][columns], y[TRAIN], **fit_params)
    return pytest.approx(r2_score(y[TEST], model.predict(table.iloc[TEST][columns])), rel=1e-5)


def quiet_cat(**params):
    return cat(thread_count=1, allow_writing_files=False, **params)


# Monotone constraints, from a list `v` of one sign per column.
SPELLINGS = {
    "xgboost tuple": lambda v: xgb(monotone_constraints=tuple(v)),
    "xgboost text": lambda v: xgb(monotone_constraints=f"({commas(v)})"),
    "xgboost short": lambda v: xgb(monotone_constraints=tuple(np.trim_zeros(v, "b")) or None),
    "lightgbm list": lambda v: lgbm(monotone_constraints=v),
    "lightgbm array": lambda v: lgbm(monotonic_cst=np.array(v)),
    "lightgbm text": lambda v: lgbm(monotone_constraint=commas(v)),
    "catboost text": lambda v: quiet_cat(monotone_constraints=f"({commas(v)})"),
    "catboost dict": lambda v: quiet_cat(monotone_constraints=dict(enumerate(v))),
    "hist": lambda v: hist(monotonic_cst=v),
}
subsets = st.sets(st.sampled_from(COLUMNS), min_size=1).map(lambda s: sorted(s, key=COLUMNS.index))


@given(
    st.sampled_from(sorted(SPELLINGS)),
    st.fixed_dictionaries(dict.fromkeys(COLUMNS, st.sampled_from([-1, 0, 1]))),
    subsets,
)
def test_any_monotone_constraints_in_any_spelling(spelling, signs, columns):
    build = SPELLINGS[spelling]
    found = score_of(build(each(COLUMNS, **signs)), columns)
    assert found == by_hand(build(each(columns, **signs)), columns)


def matrix(c):
    """Three rising rows, with different values in each column."""
    return np.array([[-3, 0.2 * COLUMNS.index(name), 6] for name in c]).T


LEVELS = pd.CategoricalDtype([5, 3, 1, 0, 2, 4])
# fmt: off
RARE_PARAMETERS = {
    "lazy CEGB": lambda c: lgbm(cegb_penalty_feature_lazy=each(c, 0, b=1e4)),
    "coupled CEGB": lambda c: lgbm(cegb_penalty_feature_coupled=each(c, 0, b=1e6)),
    "knots": lambda c: make_pipeline(SplineTransformer(knots=matrix(c)), Ridge()),
    "KMeans init": lambda c: make_pipeline(KMeans(3, init=matrix(c), n_init=1), Ridge()),
    "dask-ml columns": lambda c: make_pipeline(Categorizer(columns=among(c, "kind")), DummyEncoder(columns=among(c, "kind")), Ridge()),  # noqa: E501
    "dask-ml categories": lambda c: make_pipeline(Categorizer(categories=only(c, kind=LEVELS)), DaskOrdinalEncoder(), Ridge()),  # noqa: E501
}
# fmt: on


@pytest.mark.parametrize("name", RARE_PARAMETERS)
@pytest.mark.parametrize("columns", [["b", "kind"], ["b", "c"]], ids="+".join)
def test_rarer_parameters(name, columns):
    build = RARE_PARAMETERS[name]
    assert score_of(build(COLUMNS), columns) == by_hand(build(columns), columns)


@pytest.mark.parametrize("columns", [["a", "c"], ["b", "kind"]], ids="+".join)
def test_catboost_reads_the_embedding_wherever_it_moves(columns):
    table = X.assign(c=list(np.column_stack([y, X.c])))
    model = quiet_cat(embedding_features=at(columns, "c"))
    model.fit(table.iloc[TRAIN][columns], y[TRAIN])
    expected = r2_score(y[TEST], model.predict(table.iloc[TEST][columns]))
    assert score_of(cat(embedding_features=[3]), columns, table) == pytest.approx(expected)


def test_naive_bayes_keeps_each_columns_smoothing():
    table, labels, alpha = X.abs(), y > 0, np.array([5.0, 90, 1, 20])
    options = {"cv": 2, "n_jobs": 1, "scoring": "neg_log_loss"}
    found = scores_by_subset(
        select(MultinomialNB(alpha=alpha), table, labels, 3, direction="backward", **options)
    )
    expected = cross_val_score(
        MultinomialNB(alpha=alpha[1:]), table[COLUMNS[1:]], labels, **options
    )
    np.testing.assert_allclose(found[tuple(COLUMNS[1:])], expected)


def test_positions_behind_a_selecting_step_are_refused_with_advice_that_fits():
    model = make_pipeline(SelectKBest(f_regression, k=2), hist(monotonic_cst=[1, 1]))
    with pytest.raises(FitError, match="other columns for each subset. Leave out"):
        score_of(model, ["a", "kind", "c"])


def streamed_score(model, columns, table=X, **fit_params):
    # There is room for three of the four columns.
    with dask.config.set({"dfeatsel.load-limit": N_ROWS * 8 * 3}):
        return score_of(model, columns, dd.from_pandas(table, npartitions=3), **fit_params)


def imputed_codes_first(c):
    codes = make_pipeline(SimpleImputer(), OrdinalEncoder())
    model = xgb(monotone_constraints=tuple(each(kind_first(c), b=1)))
    return make_pipeline(branches((codes, among(c, "kind"))), model)


@pytest.mark.parametrize(
    "build",
    [
        CASES["columns by position"].model,
        CASES["lightgbm, constraints"].model,
        CASES["hist, categories behind an encoder"].model,
        imputed_codes_first,
    ],
    ids=["branches", "model", "behind an encoder", "behind an imputer"],
)
@pytest.mark.parametrize("columns", [["b", "kind"], ["b", "c"]], ids="+".join)
def test_positions_on_a_streamed_table(build, columns):
    assert streamed_score(build(COLUMNS), columns) == by_hand(build(columns), columns)


def test_positions_behind_dummies_are_refused_on_a_streamed_table():
    """One partition may lack a category, which would shift the positions."""
    with pytest.raises(FitError, match="monotone_constraints .* too large .* max_rows"):
        streamed_score(RECIPES["dummies, then monotone xgboost"].model(COLUMNS), ["b", "kind"])


@pytest.mark.parametrize("spelling", [(1,), "(1)", "(1,0,0)", (1, 0, 0), {"a": 1}], ids=repr)
def test_a_constraint_stays_with_its_column(spelling):
    table = X[["a", "b", "c"]]
    model = xgb(monotone_constraints=spelling)
    assert select(model, table, X.a - 3 * X.b, n_jobs=1, cv=2).selected == ["b"]


@pytest.mark.parametrize(
    "model",
    [
        xgb(interaction_constraints="[[0],[1,2]]"),
        xgb(interaction_constraints=[["a"], ["b", "c"]]),
        lgbm(interaction_constraints="[0],[1,2]"),
        hist(interaction_cst=[[0], [1, 2]]),
        hist(interaction_cst=[{1, 2}]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_columns_that_may_interact_still_do(model):
    table = X[["a", "b", "c"]]
    result = select(model, table, X.b * X.c, 2, direction="backward", n_jobs=1, cv=2)
    assert result.selected == ["b", "c"]


def test_xgboost_keeps_apart_the_columns_that_are_in_no_group():
    found = score_of(xgb(interaction_constraints="[[0,2]]"), ["b", "c"])
    assert found == by_hand(xgb(interaction_constraints="[[0],[1]]"), ["b", "c"])


@pytest.mark.parametrize(
    "model",
    [
        lgbm(interaction_constraints=[[0, 1]]),
        quiet_cat(ignored_features=["2-3"]),
        quiet_cat(ignored_features=["kind", "c"]),
        make_pipeline(
            branches(("passthrough", lambda X: X.columns.isin(["a", "b"])), remainder="drop"),
            Ridge(),
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_columns_that_the_model_may_not_use_score_as_no_features(model):
    scores = scores_by_subset(select(model, X, y, **QUICK))
    assert scores[("c",)] == scores[("kind",)] == scores[()]
    assert scores[("b",)] > scores[()]


def test_catboost_reads_the_text_column_wherever_it_moves():
    table = X.assign(c=np.where(y > 0, "very good film", "rather bad plot"))
    options = {
        "dictionaries": [{"dictionary_id": "Word", "occurrence_lower_bound": "1"}],
        "feature_calcers": ["BoW"],
    }
    model = quiet_cat(text_features=[1], **options).fit(table.iloc[TRAIN][["a", "c"]], y[TRAIN])
    expected = r2_score(y[TEST], model.predict(table.iloc[TEST][["a", "c"]]))
    assert score_of(cat(text_features=[3], **options), ["a", "c"], table) == pytest.approx(expected)


@pytest.mark.parametrize(
    "fit", [{"categorical_feature": [AWKWARD[2]]}, {"categorical_feature": [2]}]
)
def test_awkward_names_may_be_used_in_parameters(fit):
    found = score_of(lgbm(), AWKWARD[1:3], X.set_axis(AWKWARD, axis=1), **fit)
    assert found == by_hand(lgbm(), ["b", "kind"], categorical_feature=[1])


def test_names_that_lightgbm_would_confuse_stay_apart():
    table = X.set_axis(["a b", "a_b", "a%20b", "c"], axis=1)
    assert score_of(lgbm(), ["a b", "a_b", "a%20b"], table) == by_hand(lgbm(), COLUMNS[:3])


def test_positions_behind_an_array_and_a_frame_again():
    def build(c):
        reorder = branches((StandardScaler(), at(c, "c")), pandas=True)
        order = sorted(c, key=lambda name: name != "c")
        return make_pipeline(StandardScaler(), reorder, hist(monotonic_cst=each(order, b=1)))

    assert score_of(build(COLUMNS), ["b", "c"]) == by_hand(build(["b", "c"]), ["b", "c"])


def test_a_fit_parameter_that_is_routed_by_request():

    with config_context(enable_metadata_routing=True):
        model = make_pipeline(
            branches(("passthrough", ["kind"])), lgbm().set_fit_request(categorical_feature=True)
        )
        found = score_of(model, ["a", "b"], categorical_feature=[0])
    assert found == by_hand(lgbm(), ["a", "b"])


class Pick(TransformerMixin, BaseEstimator):
    def __init__(self, columns=None):
        self.columns = columns

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X[self.columns] if isinstance(self.columns[0], str) else X.iloc[:, self.columns]


def reversed_columns(X):
    return np.asarray(X)[:, ::-1]


MONOTONE = {"monotone_constraints": (0, 1, 0, 0)}


@pytest.mark.parametrize(
    ("parameter", "model", "fit"),
    [
        ("forced_splits", lgbm(forced_splits="splits.json"), {}),
        ("input_borders", cat(input_borders="borders.tsv"), {}),
        ("xgb_model", xgb(), {"xgb_model": "earlier.json"}),
        ("eval_set", cat(), {"eval_set": Pool(X, y)}),
        ("monotone_constraints", lgbm(monotone_constraints=[1, 0]), {}),
        (
            "monotone_constraints",
            make_pipeline(FunctionTransformer(reversed_columns), xgb(**MONOTONE)),
            {},
        ),
        ("param_grid", GridSearchCV(xgb(), {"monotone_constraints": [(0, 1, 0, 0)]}), {}),
        ("estimator", BaggingRegressor(xgb(**MONOTONE), max_features=0.5), {}),
        (
            "final_estimator",
            StackingRegressor([("r", Ridge())], xgb(**MONOTONE), passthrough=True),
            {},
        ),
        ("columns", make_pipeline(Pick([0, 1]), Ridge()), {}),
        ("columns", make_pipeline(Pick(["a", "b"]), Ridge()), {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_narrowed_is_refused_by_name(parameter, model, fit):
    with pytest.raises(FitError, match=f"The parameter {parameter} of "):
        score_of(model, ["b", "kind", "c"], **fit)


def test_nothing_is_refused_where_all_columns_are_kept():
    model = make_pipeline(Pick([0, 1]), Ridge())
    found = dfeatsel.feature_importance(X, y, "permutation", estimator=model, **QUICK)
    assert (found.importances_mean > 0).tolist() == [True, True, False, False]


def test_a_stack_may_constrain_its_members_predictions():
    members = [("one", Ridge()), ("two", Ridge(100))]
    model = StackingRegressor(members, xgb(monotone_constraints=(1, 1)), cv=2)
    assert score_of(model, ["b"]) == by_hand(model, ["b"])


def test_a_frozen_step_is_left_as_it_was():
    fitted = branches((dummies(), ["kind"])).fit(X)
    with pytest.raises(FitError):
        score_of(make_pipeline(FrozenEstimator(fitted), Ridge()), ["a"])
    assert fitted.transformers[0][2] == ["kind"]


class Watched(type(lgbm())):
    """Fails unless its parameters point at the right columns, copies included."""

    def fit(self, X, y, categorical_feature):
        values = np.asarray(X, float)
        assert values.shape[1] > len(COLUMNS)
        assert list(categorical_feature) == np.flatnonzero((values % 1 == 0).all(axis=0)).tolist()
        assert self.get_params()["mc"] == (values.mean(axis=0) > 50).astype(int).tolist()
        return super().fit(X, y, categorical_feature=categorical_feature)


@pytest.mark.parametrize("steps", ["none", "array", "frame"])
def test_borutas_shadows_get_the_parameters_of_their_columns(steps):
    model, fit = lgbm(Watched, mc=[0, 1, 0, 0]), {"categorical_feature": [2]}
    if steps != "none":
        reorder = branches(("passthrough", ["kind"]), pandas=steps == "frame")
        model = make_pipeline(reorder, lgbm(Watched, mc=[0, 0, 1, 0]))
        fit = {"watched__categorical_feature": [0]}
    table = X.assign(b=100 - X.b)
    selector = dfeatsel.BorutaSelector(model, max_iter=8, n_jobs=1, random_state=0)
    assert {"b", "kind"} <= set(selector.fit(table, y, **fit).confirmed_)


@pytest.mark.parametrize(
    "name", ["ordinal codes with names, then hist", "lightgbm, categories by its own names"]
)
def test_borutas_shadows_of_a_category_that_goes_by_name(name):
    case = RECIPES[name]
    selector = dfeatsel.BorutaSelector(
        case.model(COLUMNS), method="permutation", cv=2, max_iter=1, n_jobs=1, random_state=0
    )
    # Histogram boosting needs ten rows of a level before it splits on it.
    tables, targets = zip(*(make_table(case.kind, seed) for seed in range(3)), strict=True)
    table, target = pd.concat(tables, ignore_index=True), np.concatenate(targets)
    selector.fit(table.to_numpy() if case.names else table, target, **case.fit(COLUMNS, ROWS))
    assert selector.decisions_["hits"].iloc[COLUMNS.index("kind")] == 1


class Threads(type(cat())):
    def predict(self, X):
        assert self.get_params()["thread_count"] == 1
        return super().predict(X)


def test_catboost_with_lists_fits_on_one_thread_inside_a_stack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stack = StackingRegressor([("trees", cat(Threads, cat_features=["kind"]))], Ridge(), cv=2)
    written = StackingRegressor([("trees", quiet_cat(cat_features=(1,)))], Ridge(), cv=2)
    assert score_of(stack, ["b", "kind"]) == by_hand(written, ["b", "kind"])
    assert not list(tmp_path.iterdir())


def test_catboost_lists_are_part_of_a_checkpoints_key(tmp_path):
    def run(ignored):
        return select(cat(ignored_features=ignored), X, y, checkpoint=tmp_path, **QUICK)

    assert [run(ignored).n_reused > 0 for ignored in ([0], [1], [0])] == [False, False, True]


def test_catboost_runs_on_a_cluster(client):
    result = select(cat(cat_features=["kind"]), X, y, **QUICK)
    assert scores_by_subset(result)[("kind",)] == by_hand(quiet_cat(cat_features=[0]), ["kind"])


@pytest.mark.parametrize("model", [hist(), xgb(enable_categorical=True)], ids=["hist", "xgboost"])
@pytest.mark.parametrize("engine", ["auto", "refit"])
def test_a_category_that_is_passed_through_stays_a_category(model, engine):
    table, _ = make_table("category")
    pipeline = make_pipeline(branches((StandardScaler(), ["a"]), pandas=True), model)
    scores = scores_by_subset(select(pipeline, table, y, cv=2, n_jobs=1, engine=engine))
    expected = cross_val_score(model, table[["kind"]], y, cv=2)
    np.testing.assert_allclose(scores[("kind",)], expected, rtol=1e-5)


def imputed_then_monotone(position, **options):
    model = xgb(monotone_constraints=(0,) * position + (-1,))
    return make_pipeline(SimpleImputer(**options), model)


def with_first_column(n_present):
    """The column `first` has values only in its last rows. The target rises with `up`."""
    first = np.where(np.arange(len(X)) >= len(X) - n_present, np.arange(len(X)), np.nan)
    other = np.random.default_rng(0).normal(size=(len(X), 2))
    return pd.DataFrame({"first": first, "u": other[:, 0], "up": np.asarray(y), "v": other[:, 1]})


@pytest.mark.filterwarnings("ignore:Skipping features")
@pytest.mark.parametrize(("n_present", "position_of_up"), [(0, 1), (len(X) // 2, 2)])
def test_positions_behind_an_imputer_that_may_drop_a_streamed_column(n_present, position_of_up):
    table = with_first_column(n_present)
    score = streamed_score(imputed_then_monotone(position_of_up), ["up", "v"], table)
    assert score == by_hand(imputed_then_monotone(0), ["up", "v"], table)


@pytest.mark.filterwarnings("ignore:Skipping features")
@pytest.mark.parametrize("options", [{"add_indicator": True}, {"missing_values": -1}])
def test_positions_behind_an_untraced_empty_column_are_refused(options):
    table = with_first_column(0).fillna(options.get("missing_values", np.nan))
    with pytest.raises(FitError, match="too large to load"):
        streamed_score(imputed_then_monotone(1, **options), ["up", "v"], table)
