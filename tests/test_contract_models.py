"""The model is the one that the user wrote: every method's scores equal those of a loop by hand."""

from functools import cache

import numpy as np
import pytest
from catboost import CatBoost
from sklearn.metrics import get_scorer

import dfeatsel
from dfeatsel.importance import Permutation
from tests.model_cases import CASES, COLUMNS, N_ROWS, RECIPES, make_table

ROWS = np.arange(N_ROWS)
FOLDS = [(ROWS[40:], ROWS[:40]), (ROWS[:80], ROWS[80:])]
QUIET = {"n_jobs": 1, "random_state": 0}


class Subject:
    """One case: what dfeatsel is given, and the answers by hand."""

    def __init__(self, case):
        self.case = case
        self.plain, y = make_table(case.kind)
        self.y = self.as_target(y)
        self.scoring = "neg_brier_score" if case.target == "classes" else "neg_mean_squared_error"
        if isinstance(case.names, str):
            self.plain = self.plain.astype(float)
            self.X, self.names = self.plain.to_numpy(), ["x0", "x1", "x2", "x3"]
        else:
            self.X = self.plain.set_axis(COLUMNS if case.names is None else case.names, axis=1)
            self.names = self.X.columns.tolist()
        self.params = case.fit(COLUMNS, ROWS)
        self.options = {"cv": FOLDS, "scoring": self.scoring, **QUIET}
        self.fitted, self._score = cache(self._fit), cache(self._score)
        self.extremes = np.array([self.y[:40].argmin(), self.y[:40].argmax()])

    @property
    def model(self):
        return self.case.model(COLUMNS)

    @property
    def measure(self):
        return "model" if self.case.importances else Permutation(n_repeats=1)

    def as_target(self, values):
        cuts = {"classes": [0.65], "grades": [0.4, 0.7, 0.9]}.get(self.case.target)
        return values if cuts is None else np.digitize(values, np.quantile(values, cuts))

    def columns(self, names):
        return tuple(COLUMNS[self.names.index(name)] for name in names)

    def _fit(self, columns, fold):
        rows = ROWS if fold is None else FOLDS[fold][0]
        model, params = self.case.model(list(columns)), self.case.fit(list(columns), rows)
        for inner in [model, *model.get_params().values()]:
            if isinstance(inner, CatBoost):
                inner.set_params(thread_count=1, allow_writing_files=False)
        return model.fit(self.plain.iloc[rows][list(columns)], self.y[rows], **params)

    def score(self, names, fold):
        return self._score(self.columns(names), fold)

    def _score(self, columns, fold):
        test = FOLDS[fold][1]
        X = self.plain.iloc[test][list(columns)]
        return get_scorer(self.scoring)(self.fitted(columns, fold), X, self.y[test])

    def select(self, selector):
        return selector.fit(self.X, self.y, **self.params)

    def importance(self, method, **options):
        options = {**self.options, "fit_params": self.params, **options}
        return dfeatsel.feature_importance(self.X, self.y, method, estimator=self.model, **options)

    def check(self, result):
        """Every candidate that has a column scores as it does by hand."""
        assert result.failures.empty
        found = result.evaluations.query("n_features > 0")
        assert len(found)
        for names, fold, score in zip(found.features, found.fold, found.score, strict=True):
            assert score == pytest.approx(self.score(names, fold), rel=1e-5), (names, fold)

    def check_swaps(self, importances):
        """Two test rows can only stay or swap, so the draws of a shuffle need not be known."""
        model, scorer = self.fitted(tuple(COLUMNS), 0), get_scorer(self.scoring)
        X, y = self.plain.iloc[self.extremes], self.y[self.extremes]
        unshuffled = scorer(model, X, y)
        for column, drops in zip(COLUMNS, importances, strict=True):
            drop = unshuffled - scorer(model, X.assign(**{column: X[column].array[::-1]}), y)
            is_swap = np.isclose(drops, drop, rtol=1e-4, atol=1e-5)
            assert is_swap.any()
            np.testing.assert_allclose(drops[~is_swap], 0, atol=1e-5)


@pytest.fixture(scope="module", params=CASES)
def subject(request):
    return Subject(CASES[request.param])


@pytest.fixture(autouse=True)
def leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert not list(tmp_path.iterdir())


def forward(subject):
    return dfeatsel.SequentialFeatureSelector(
        subject.model, n_features_to_select=1, **subject.options
    )


@pytest.mark.parametrize("name", RECIPES)
def test_every_subset_of_a_recipe(name):
    test_every_subset(Subject(RECIPES[name]))


def test_every_subset(subject):
    selector = dfeatsel.ExhaustiveFeatureSelector(subject.model, min_features=1, **subject.options)
    before = repr(selector.estimator.get_params()), repr(subject.params)
    result = subject.select(selector).result_
    assert result.evaluations.query("n_features > 0").features.nunique() == 15
    subject.check(result)
    assert (repr(selector.estimator.get_params()), repr(subject.params)) == before


def test_backward_search(subject):
    selector = forward(subject).set_params(direction="backward", n_features_to_select=3)
    subject.check(subject.select(selector).result_)


def test_pruning(subject):
    selector = dfeatsel.PruningSelector(
        subject.model, method=subject.measure, patience=1, **subject.options
    )
    subject.check(subject.select(selector).result_)


def test_elimination(subject):
    options = {"importance_getter": subject.measure, "step": 2, "min_features_to_select": 2}
    selector = subject.select(dfeatsel.RFECV(subject.model, **options, **subject.options))
    subject.check(selector.result_)
    columns = subject.columns(selector.result_.selected)
    by_hand = subject.fitted(columns, None).predict(subject.plain[list(columns)])
    np.testing.assert_allclose(selector.predict(subject.X), by_hand, rtol=1e-5)


def test_drop_column(subject):
    names = subject.names
    others = [[other for other in names if other != name] for name in names]
    by_hand = [[subject.score(names, f) - subject.score(o, f) for f in (0, 1)] for o in others]
    found = subject.importance("drop_column").importances
    np.testing.assert_allclose(found, by_hand, rtol=1e-4, atol=1e-5)


def test_permutation(subject):
    found = subject.importance("permutation", cv=[(FOLDS[0][0], subject.extremes)])
    subject.check_swaps(found.importances)


def test_a_model_that_the_user_has_fitted(subject):
    if subject.case.names is not None:
        pytest.skip("the model by hand has other names for the columns")
    model, test = subject.fitted(tuple(COLUMNS), 0), subject.extremes
    found = dfeatsel.permutation_importance(
        model, subject.X.iloc[test], subject.y[test], scoring=subject.scoring, **QUIET
    )
    subject.check_swaps(found.importances)


def test_boruta(subject):
    selector = dfeatsel.BorutaSelector(subject.model, method=subject.measure, max_iter=1, **QUIET)
    selector.set_params(cv=2, scoring=subject.scoring)
    selector.fit(subject.X, subject.as_target(subject.plain["c"].to_numpy()), **subject.params)
    assert selector.decisions_["hits"].iloc[COLUMNS.index("c")] == 1


def test_stability(subject):
    inner = dfeatsel.RFE(subject.model, n_features_to_select=2, step=2, cv=2, **QUIET)
    inner.set_params(importance_getter=subject.measure, scoring=subject.scoring)
    selector = subject.select(dfeatsel.StabilitySelector(inner, n_resamples=2, **QUIET))
    assert selector.frequencies_.sum() == 2


def test_a_vote(subject):
    """On all the rows, a vote of one is that selector's own choice."""
    means = [np.mean([subject.score([name], fold) for fold in (0, 1)]) for name in subject.names]
    vote = dfeatsel.ConsensusSelector([("forward", forward(subject))], **QUIET)
    assert subject.select(vote).result_.selected == [subject.names[np.argmax(means)]]


def test_nested_score(subject):
    inner = dfeatsel.ImportanceSelector("f_test", n_features_to_select=2, **QUIET)
    options = {"estimator": subject.model, "fit_params": subject.params, **subject.options}
    found = dfeatsel.nested_score(inner, subject.X, subject.y, **options)
    for fold, picks in enumerate(found.picks.to_numpy().T):
        names = [subject.names[position] for position in np.flatnonzero(picks)]
        assert found.scores[fold] == pytest.approx(subject.score(names, fold), rel=1e-5)


def test_compare(subject):
    options = {"estimator": subject.model, "fit_params": subject.params, **subject.options}
    found = dfeatsel.compare(subject.X, subject.y, ["f_test"], max_features=4, **options)
    by_hand = np.mean([subject.score(subject.names, fold) for fold in (0, 1)])
    assert found.to_frame().loc[4, "f_test"] == pytest.approx(by_hand, rel=1e-5)
