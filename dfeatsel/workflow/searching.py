"""Gives a method its model, its folds and the training rows, and runs it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from dfeatsel.core.errors import TooLargeError
from dfeatsel.core.options import is_integer
from dfeatsel.data.folds import Folds
from dfeatsel.data.matrices import is_finite, is_lazy
from dfeatsel.problem.narrowing.narrow import names_columns
from dfeatsel.render.metrics import counted
from dfeatsel.results.selection import SelectionResult
from dfeatsel.workflow.assessment.scoring import SubsetScorer, default_metric
from dfeatsel.workflow.estimators import ModelChoice
from dfeatsel.workflow.holdout import make_splitter, scorable_folds
from dfeatsel.workflow.methods import SelectorArgs, build_selector
from dfeatsel.workflow.preparation.columns import Encoded
from dfeatsel.workflow.preparation.prepare import Prepared
from dfeatsel.workflow.preparation.rows import looks_like_classes
from dfeatsel.workflow.settings import Settings
from dfeatsel.workflow.wording import Note

_FOLDS_AFTER_AUTO = 3


def make_scorer(table: Prepared, settings: Settings, model: ModelChoice) -> SubsetScorer:
    X, selector = table.features.X, settings.method[0].selector
    if _is_selectors_own(settings, model) and not is_lazy(X) and is_finite(X):
        # Nothing needs imputing or encoding, so the selector stays as the user wrote it.
        model = replace(model, prepare="none")
    estimator = model.build(X, table.y, table.classify, _by_position(table, settings))
    scoring = settings.validation.scoring or getattr(selector, "scoring", None)
    return SubsetScorer(
        estimator,
        scoring or default_metric(table, estimator),
        settings.validation.seed,
        settings.cluster.n_jobs or getattr(selector, "n_jobs", None),
        # CatBoost is given the names of the categories, even if the user gave none.
        model.is_users and names_columns(estimator),
    )


def _by_position(table: Prepared, settings: Settings) -> list[str]:
    """The columns that the user's positions count: X as they would pass it by hand."""
    return [name for name in table.inputs if name not in settings.data.roles]


def _is_selectors_own(settings: Settings, model: ModelChoice) -> bool:
    return model.is_users and not settings.model.is_given


def choose_folds(
    table: Prepared, settings: Settings, scorer: SubsetScorer, notes: list[Note]
) -> Any:
    validation = settings.validation
    if settings.is_auto and validation.cv is None:
        validation = validation.model_copy(update={"cv": _FOLDS_AFTER_AUTO})
    cv = make_splitter(table, validation)
    cv, n_lost = scorable_folds(cv, table, scorer.scoring, scorer.seed)
    if n_lost:
        notes.append(
            Note(
                f"Left out {counted(n_lost, 'fold')} in which a class does not occur. The "
                "cross-validated scores come from the other folds."
            )
        )
    return cv


def search(
    table: Prepared,
    settings: Settings,
    model: ModelChoice,
    scorer: SubsetScorer,
    cv: Any,
    checkpoint: Any,
) -> SelectionResult:
    validation, own = settings.validation, settings.method[0].selector
    _check_size(settings, len(table.names))
    given = {
        "feature_groups": table.features.groups,
        "fixed_features": settings.data.keep or None,
        "checkpoint": checkpoint,
    }
    # The user's selector keeps its own folds, unless a count could not say what is needed.
    keeps_folds = own is not None and validation.cv is None
    if keeps_folds and isinstance(own.cv, int | None):
        keeps_folds = not (isinstance(cv, Folds) or validation.gap)
    gap = validation.gap if validation.splitter is None else 0
    for_auto = {"cv": validation.cv, "task": table.task, "gap": gap}
    if own is not None:
        for_auto |= {name: getattr(own, name, None) for name, set_ in for_auto.items() if not set_}
    args = SelectorArgs(
        scorer.model,
        len(table.names),
        scorer.shared | {k: v for k, v in given.items() if v} | ({} if keeps_folds else {"cv": cv}),
        looks_like_classes(table.y) == table.classify,
        len(table.classes or ()),
        settings.model.is_given,
        for_auto,
    )
    selector = build_selector(settings.method, settings.search, args)
    if _is_selectors_own(settings, model):
        selector.set_params(estimator=scorer.model)
    _name_positions(selector, _by_position(table, settings))
    with _advising(settings):
        selector.fit(table.features.X, table.target, **table.by_row)
    return _in_users_columns(selector.result_, table.features)


def _name_positions(selector: Any, names: list[str]) -> None:
    """The selector sees only the candidates, among which a position would mean another column."""
    # As in a selector, a number is first taken for a column's name.
    by_number = {str(at): name for at, name in enumerate(names)} | {name: name for name in names}

    def named(columns: Any) -> list[Any]:
        is_many = isinstance(columns, Iterable) and not isinstance(columns, str)
        each_one = columns if is_many else [columns]
        return [by_number.get(str(each), each) if is_integer(each) else each for each in each_one]

    own = selector.get_params(deep=False)
    if own.get("fixed_features") is not None:
        selector.set_params(fixed_features=named(own["fixed_features"]))
    if isinstance(groups := own.get("feature_groups"), Mapping):
        selector.set_params(feature_groups={name: named(each) for name, each in groups.items()})


def _check_size(settings: Settings, n_candidates: int) -> None:
    for size in (choice.n_features for choice in settings.method):
        most = size[1] if isinstance(size, tuple) else size
        if isinstance(most, int) and most > n_candidates:
            raise ValueError(
                f"Cannot select {most:,} columns: the table has {n_candidates:,} to choose "
                "from. Lower --n-features."
            )


@contextmanager
def _advising(settings: Settings) -> Iterator[None]:
    """Text may make a table too large for auto, although its count of cells did not."""
    try:
        yield
    except TooLargeError as error:
        if not settings.is_auto:
            raise
        raise TooLargeError(f"{error} Such a model also needs --method forward.") from error


def _in_users_columns(result: SelectionResult, features: Encoded) -> SelectionResult:
    """Take out the columns that were derived from dates."""
    derived = {part for parts in features.parts.values() for part in parts[1:]}
    if not derived:
        return result
    columns = [name for name in result.columns if name not in derived]
    positions = {name: at for at, name in enumerate(columns)}
    members = ([result.columns[at] for at in each] for each in result.feature_columns)
    return replace(
        result,
        selected=[name for name in result.selected if name not in derived],
        columns=columns,
        feature_columns=[tuple(positions[n] for n in each if n in positions) for each in members],
        tables={name: table[~table.index.isin(derived)] for name, table in result.tables.items()},
    )
