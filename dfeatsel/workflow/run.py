"""One run from start to end: prepare the table, hold rows out, select, and assess the selection."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer_names

from dfeatsel.core.errors import TooLargeError, listed, without_credentials
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.folds import Folds
from dfeatsel.data.matrices import is_finite, is_lazy
from dfeatsel.data.partitioned.sources import is_partitioned
from dfeatsel.data.resamples import sample
from dfeatsel.importance.names import MEASURES
from dfeatsel.problem.model import learns_from_dask
from dfeatsel.results.importances import Importances
from dfeatsel.results.selection import SelectionResult
from dfeatsel.workflow.assessment.leaks import SAMPLE_ROWS, describe_leak, find_leaks
from dfeatsel.workflow.assessment.outcome import assess, shortcomings
from dfeatsel.workflow.assessment.reasons import explain
from dfeatsel.workflow.assessment.scoring import SubsetScorer, default_metric
from dfeatsel.workflow.connection import connected
from dfeatsel.workflow.estimators import ModelChoice, choose_model
from dfeatsel.workflow.holdout import make_splitter, scorable_folds, split_holdout
from dfeatsel.workflow.logs import logger, reading_notes
from dfeatsel.workflow.methods import SelectorArgs, build_selector
from dfeatsel.workflow.preparation.columns import Encoded
from dfeatsel.workflow.preparation.loading import load_table, typed
from dfeatsel.workflow.preparation.prepare import Prepared, looks_like_classes, prepare
from dfeatsel.workflow.settings import InvalidSettings, Settings
from dfeatsel.workflow.spelling import Interface, respelled
from dfeatsel.workflow.study import Study, record_tables
from dfeatsel.workflow.wording import Note, counted, require_known

_FOLDS_AFTER_AUTO = 3


def check_settings(settings: Settings) -> ModelChoice:
    """Raise now for mistakes that only building the model and the selector would show."""
    try:
        if isinstance(settings.validation.scoring, str):
            require_known([settings.validation.scoring], get_scorer_names(), "There is no metric")
        model, task = choose_model(settings), settings.data.task
        estimator = model.for_task(task == "classification") if task else model.estimator
        if settings.is_auto and (model.prepare == "incremental" or learns_from_dask(estimator)):
            raise ValueError(
                f"auto, the default method, cannot use the model {model.label}, which learns "
                "from partitions. Add --method forward."
            )
        build_selector(settings.method, settings.search, SelectorArgs(estimator, 1))
    except ValueError as error:
        raise InvalidSettings(str(error)) from error
    return model


def run_study(
    settings: Settings,
    interface: Interface,
    frame: Any = None,
    checkpoint: Any = None,
    previous: list[Any] | None = None,
) -> Study:
    """`frame` is a pandas or Dask frame with text names. With none, the path is read.

    `previous` is the selection that this one is compared with.
    """
    model, validation = check_settings(settings), settings.validation
    with connected(settings.cluster) as dashboard:
        table = load_and_prepare(settings, model, frame)
        split = split_holdout(table, validation)
        training, scorer = table.on_rows(split.train), _scorer(table, settings, model)
        some_rows = training.in_memory and training.in_memory.sample(SAMPLE_ROWS)
        leaks = find_leaks(some_rows)
        notes = [*map(describe_leak, leaks), *table.notes, split.note]
        logger.info(
            "Selecting among %s on %s by %s.",
            counted(len(table.names), "column"),
            counted(len(split.train), "row"),
            ", ".join(choice.name for choice in settings.method),
        )
        # A job that expects fits to fail or hang must meet them inside the search.
        expects_trouble = settings.search.on_error == "skip" or settings.search.max_fit_time
        if training.in_memory is training and not expects_trouble and model.prepare != "trees":
            scorer.smoke_test(training)
        # Auto makes its own folds, and needs these only if it is cut short or nothing is held out.
        folds = cache(partial(_folds, training, settings, scorer, notes))
        cv = None if settings.is_auto else folds()
        result = _search(training, settings, model, scorer, cv, checkpoint)
        logger.info("Scoring the %s.", counted(len(result.selected), "selected column"))
        result, degraded = assess(result, table, split, scorer, folds, settings, notes)
    degraded = [*shortcomings(result), *degraded]
    for reason in degraded:
        logger.warning("%s", reason.note)
    changes = None
    if previous is not None:
        changes = (
            [name for name in result.selected if name not in previous],
            [name for name in previous if name not in result.selected],
        )
        gained, lost = (listed(names, 30) or "nothing" for names in changes)
        notes.append(Note(f"Since the previous run: gained {gained}; lost {lost}."))
    tables = {
        "reasons": explain(result, table, some_rows, settings.data.keep, _usual(result, settings)),
        "notes": pd.DataFrame(_spelled([*degraded, *notes], interface)),
        "run": _describe_run(table, settings, model, dashboard),
        **record_tables(leaks, [reason.note for reason in degraded], changes),
    }
    return Study(replace(result, seed=validation.seed, tables=result.tables | tables))


def measure_importance(
    settings: Settings, n_bootstrap: int, checkpoint: Any
) -> tuple[Importances, list[str]]:
    """The importances of every candidate, and notes on the table."""
    model = check_settings(settings)
    with connected(settings.cluster):
        table = load_and_prepare(settings, model)
        leaks = find_leaks(table.in_memory and table.in_memory.sample(SAMPLE_ROWS))
        scorer, notes = _scorer(table, settings, model), [*map(describe_leak, leaks), *table.notes]
        cv, measure = _folds(table, settings, scorer, notes), settings.method[0].name
        options = {"n_bootstrap": n_bootstrap, "checkpoint": checkpoint}
        found = scorer.importances(table, table.names, measure, cv, **options)
    return found, [*map(str, _spelled(notes, "command"))]


def load_and_prepare(settings: Settings, model: ModelChoice, frame: Any = None) -> Prepared:
    if is_lazy(frame) or (frame is None and is_partitioned(settings.data.path)):
        # Imported here, because it loads dask.dataframe.
        from dfeatsel.workflow.preparation import partitioned

        if frame is None or not partitioned.is_small(frame):
            frame = partitioned.open_table(settings.data, frame)
            return _sampled(partitioned.prepare_partitioned(frame, settings, model), settings)
        frame = frame.compute()
    with reading_notes() as notes:
        is_raw = model.prepare == "raw"
        frame = load_table(settings.data) if frame is None else typed(frame, settings.data, is_raw)
    table = prepare(frame, settings, model)
    return _sampled(replace(table, notes=[*notes, *table.notes]), settings)


def _sampled(table: Prepared, settings: Settings) -> Prepared:
    everything = Dataset(np.empty((len(table.y), 1), bool), table.y, table.groups)
    drawn = sample(everything, settings.data.max_rows, settings.validation.seed)
    if drawn is everything:
        return table
    note = Note(f"All the work was done{drawn.remark.removeprefix(',')}.")
    return replace(table.on_rows(drawn.lineage[0]), notes=[*table.notes, note])


def _scorer(table: Prepared, settings: Settings, model: ModelChoice) -> SubsetScorer:
    X, selector = table.features.X, settings.method[0].selector
    if _is_selectors_own(settings, model) and not is_lazy(X) and is_finite(X):
        # Nothing needs imputing or encoding, so the selector stays as the user wrote it.
        model = replace(model, prepare="none")
    offered = [
        name for name, why in table.inputs.items() if why in (None, "constant", "identifier")
    ]
    estimator = model.build(X, table.y, table.classify, offered)
    scoring = settings.validation.scoring or getattr(selector, "scoring", None)
    return SubsetScorer(
        estimator,
        scoring or default_metric(table, estimator),
        settings.validation.seed,
        settings.cluster.n_jobs or getattr(selector, "n_jobs", None),
    )


def _is_selectors_own(settings: Settings, model: ModelChoice) -> bool:
    return model.is_users and not settings.model.is_given


def _folds(table: Prepared, settings: Settings, scorer: SubsetScorer, notes: list[Note]) -> Any:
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


def _search(
    table: Prepared,
    settings: Settings,
    model: ModelChoice,
    scorer: SubsetScorer,
    cv: Any,
    checkpoint: Any,
) -> SelectionResult:
    validation, own = settings.validation, settings.method[0].selector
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
    for_auto = {"cv": validation.cv, "task": _task(table), "gap": gap}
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
    with _advising(settings):
        selector.fit(table.features.X, table.target, **table.by_row)
    return _in_users_columns(selector.result_, table.features)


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


def _usual(result: SelectionResult, settings: Settings) -> str:
    """A method that is told the size, or that ranks, has not shown that the rest adds nothing."""
    if result.stop_reason == "max_time":
        return "ranked low when time ran out"
    ranks = any(
        choice.limits_size or choice.name in (*MEASURES, "ImportanceSelector", "rfe", "RFE")
        for choice in settings.method
    )
    return "ranked low" if ranks else "adds nothing"


def _spelled(notes: list[Note], interface: Interface) -> list[Note]:
    return [
        Note(*(respelled(without_credentials(text), interface) for text in note)) for note in notes
    ]


def _task(table: Prepared) -> str:
    return "classification" if table.classify else "regression"


def _describe_run(
    table: Prepared, settings: Settings, model: ModelChoice, dashboard: str | None
) -> pd.DataFrame:
    data = settings.data
    facts = {
        "Data": data.path,
        "Target": data.target,
        "Task": _task(table) + (f": {listed(table.classes)}" if table.classes else ""),
        "Model": model.label,
        "Rows": f"{len(table.y):,}",
        "Dropped": listed(data.drop, 30),
        "Always kept": listed(data.keep, 30),
        "Groups": data.group_column,
        "Time": None if table.times is None else str(table.times.name),
        "Weights": data.weight_column,
        "Cluster": settings.cluster.scheduler,
        "Dashboard": dashboard,
    }
    values = {label: without_credentials(text) for label, text in facts.items() if text}
    return pd.Series(values, name="value").to_frame()
