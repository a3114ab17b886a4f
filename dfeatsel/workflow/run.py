"""One run from start to end: prepare the table, hold rows out, select, and assess the selection."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import pandas as pd
from sklearn.metrics import get_scorer_names

from dfeatsel.core.errors import listed, without_credentials
from dfeatsel.importance.names import MEASURES
from dfeatsel.problem.model import learns_from_dask
from dfeatsel.render.metrics import counted
from dfeatsel.results.importances import Importances
from dfeatsel.results.selection import SelectionResult
from dfeatsel.workflow.assessment.leaks import SAMPLE_ROWS, describe_leak, find_leaks
from dfeatsel.workflow.assessment.outcome import assess, shortcomings
from dfeatsel.workflow.assessment.reasons import explain
from dfeatsel.workflow.assessment.scoring import default_metric
from dfeatsel.workflow.connection import connected
from dfeatsel.workflow.estimators import ModelChoice, choose_model
from dfeatsel.workflow.holdout import split_holdout
from dfeatsel.workflow.logs import logger
from dfeatsel.workflow.methods import SelectorArgs, build_selector
from dfeatsel.workflow.preparation.opening import load_and_prepare
from dfeatsel.workflow.preparation.prepare import Prepared
from dfeatsel.workflow.searching import choose_folds, make_scorer, search
from dfeatsel.workflow.settings import InvalidSettings, Settings
from dfeatsel.workflow.spelling import Interface, respelled
from dfeatsel.workflow.study import Study, record_tables
from dfeatsel.workflow.wording import Note, require_known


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
        training, scorer = table.on_rows(split.train), make_scorer(table, settings, model)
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
        is_usual = model.prepare == "trees" and scorer.scoring == default_metric(
            table, scorer.model
        )
        if training.in_memory is training and not (expects_trouble or is_usual):
            scorer.smoke_test(training)
        # Auto makes its own folds, and needs these only if it is cut short or nothing is held out.
        folds = cache(partial(choose_folds, training, settings, scorer, notes))
        cv = None if settings.is_auto else folds()
        result = search(training, settings, model, scorer, cv, checkpoint)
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
        scorer, notes = (
            make_scorer(table, settings, model),
            [*map(describe_leak, leaks), *table.notes],
        )
        cv, measure = choose_folds(table, settings, scorer, notes), settings.method[0].name
        options = {"n_bootstrap": n_bootstrap, "checkpoint": checkpoint}
        found = scorer.importances(table, table.names, measure, cv, **options)
    return found, [*map(str, _spelled(notes, "command"))]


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


def _describe_run(
    table: Prepared, settings: Settings, model: ModelChoice, dashboard: str | None
) -> pd.DataFrame:
    data = settings.data
    facts = {
        "Data": data.path,
        "Target": data.target,
        "Task": table.task + (f": {listed(table.classes)}" if table.classes else ""),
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
