"""One study of a table: prepare it, hold rows out, select, and score what was selected."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer_names

from dfeatsel.cli.terminal import RanOutOfTime, recording_log
from dfeatsel.core.errors import ClusterError, FitError, TooLargeError, listed, without_credentials
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.partitioned.sources import is_partitioned
from dfeatsel.data.resamples import sample
from dfeatsel.results.importances import Importances
from dfeatsel.results.selection import SelectionResult
from dfeatsel.workflow.holdout import Split, make_splitter, split_holdout
from dfeatsel.workflow.leaks import describe_leak, find_leaks
from dfeatsel.workflow.methods import DEFAULT_MEASURE, SelectorArgs, build_selector
from dfeatsel.workflow.models import build_model, recipe_for
from dfeatsel.workflow.preparation.columns import Encoded
from dfeatsel.workflow.preparation.loading import load_table
from dfeatsel.workflow.preparation.prepare import Prepared, looks_like_classes, prepare
from dfeatsel.workflow.scoring import SubsetScorer, default_metric
from dfeatsel.workflow.settings import ClusterSettings, InvalidSettings, Settings
from dfeatsel.workflow.wording import counted, require_known

logger = logging.getLogger("dfeatsel")
_MOST_TO_MEASURE = 200


@dataclass(frozen=True)
class Findings:
    """A selection, and what the command has to say about it."""

    result: SelectionResult
    leaks: list[list[str]]
    # Why the selection may not be the one that was asked for.
    degraded: list[str]
    # Since the previous run, if there was one.
    gained: list[Any] | None = None
    lost: list[Any] | None = None


def check_settings(settings: Settings) -> None:
    """Raise now for mistakes that only building the model and the selector would show."""
    try:
        if settings.validation.scoring is not None:
            require_known([settings.validation.scoring], get_scorer_names(), "There is no metric")
        task = settings.data.task
        classify = task == "classification" if task else not recipe_for(settings.model).regressor
        try:
            model = build_model(settings.model, classify)
        except ValueError:
            # A parameter may belong to the classifier alone, and the task is not known yet.
            if task or not recipe_for(settings.model).classifier:
                raise
            model = build_model(settings.model, True)
        build_selector(settings.method, settings.search, SelectorArgs(model, 1))
    except ValueError as error:
        raise InvalidSettings(str(error)) from error


def load_and_prepare(settings: Settings) -> Prepared:
    if is_partitioned(settings.data.path):
        from dfeatsel.workflow.preparation.partitioned import prepare_partitioned

        with _connected(settings.cluster):
            return _sampled(prepare_partitioned(settings), settings)
    with recording_log() as remarks:
        frame = load_table(settings.data)
    table = prepare(frame, settings)
    return _sampled(replace(table, notes=[*remarks, *table.notes]), settings)


def _sampled(table: Prepared, settings: Settings) -> Prepared:
    n_rows = len(table.y)
    everything = Dataset(np.empty((n_rows, 1), bool), table.y, table.groups)
    drawn = sample(everything, settings.data.max_rows, settings.validation.seed)
    if drawn is everything:
        return table
    note = f"All the work was done{drawn.remark.removeprefix(',')}."
    return replace(table.on_rows(drawn.lineage[0]), notes=[*table.notes, note])


def select_features(
    table: Prepared,
    settings: Settings,
    checkpoint: Path | None = None,
    previous: list[Any] | None = None,
) -> Findings:
    split = split_holdout(table, settings.validation)
    training = table.on_rows(split.train)
    subset_scorer, splitter = (
        _subset_scorer(table, settings),
        make_splitter(training, settings.validation),
    )
    leaks = find_leaks(training.in_memory)
    notes = [*map(describe_leak, leaks), *table.notes, split.note]
    logger.info(
        "Selecting among %s on %s by %s.",
        counted(len(table.names), "column"),
        counted(len(split.train), "row"),
        ", ".join(choice.name for choice in settings.method),
    )
    with _connected(settings.cluster):
        # A job that expects fits to fail or hang must meet them inside the search.
        expects_trouble = settings.search.on_error == "skip" or settings.search.max_fit_time
        if training.in_memory is training and not expects_trouble:
            subset_scorer.smoke_test(training)
        result = _search(training, settings, subset_scorer, splitter, checkpoint)
        logger.info("Scoring the %s.", counted(len(result.selected), "selected column"))
        result = _scored(result, table, split, subset_scorer, splitter, notes)
    if "decisions" in result.tables:
        decisions = result.tables["decisions"]["decision"]
        if undecided := decisions.index[decisions == "tentative"].tolist():
            notes.append(f"Not selected, though the evidence is unclear: {listed(undecided, 30)}.")
    degraded = _shortcomings(result)
    gained = lost = None
    if previous is not None:
        gained = [name for name in result.selected if name not in previous]
        lost = [name for name in previous if name not in result.selected]
        changes = (listed(names, 30) or "nothing" for names in (gained, lost))
        notes.append("Since the previous run: gained {}; lost {}.".format(*changes))
    tables = {
        "notes": pd.DataFrame({"note": [without_credentials(n) for n in (*degraded, *notes)]}),
        "run": _describe_run(table, settings),
    }
    result = replace(result, seed=settings.validation.seed, tables=result.tables | tables)
    return Findings(result, leaks, degraded, gained, lost)


def measure_importance(
    table: Prepared, settings: Settings, n_bootstrap: int, checkpoint: Path | None
) -> tuple[Importances, list[str]]:
    """Returns the importances of every candidate, and notes on the table."""
    subset_scorer, splitter = (
        _subset_scorer(table, settings),
        make_splitter(table, settings.validation),
    )
    subset_scorer = replace(subset_scorer, shared=subset_scorer.shared | {"checkpoint": checkpoint})
    with _connected(settings.cluster):
        measure = settings.method[0].name
        found = subset_scorer.importances(table, table.names, measure, splitter, n_bootstrap)
    return found, [*map(describe_leak, find_leaks(table.in_memory)), *table.notes]


def _subset_scorer(table: Prepared, settings: Settings) -> SubsetScorer:
    model = build_model(settings.model, table.classify)
    shared = {
        "scoring": settings.validation.scoring or default_metric(table, model),
        "random_state": settings.validation.seed,
        "n_jobs": settings.cluster.n_jobs,
    }
    return SubsetScorer(model, shared)


def _search(
    table: Prepared,
    settings: Settings,
    subset_scorer: SubsetScorer,
    splitter: Any,
    checkpoint: Path | None,
) -> SelectionResult:
    shared = subset_scorer.shared | {
        "cv": splitter,
        "feature_groups": table.features.groups,
        "fixed_features": settings.data.keep or None,
        "checkpoint": checkpoint,
    }
    is_evident = looks_like_classes(table.y) == table.classify
    args = SelectorArgs(
        subset_scorer.model, len(table.names), shared, is_evident, len(table.classes or ())
    )
    selector = build_selector(settings.method, settings.search, args)
    try:
        selector.fit(table.features.X, table.y, **table.by_row)
    except TimeoutError as error:
        if "max_time" not in str(error):
            raise
        raise RanOutOfTime(str(error)) from error
    return _in_users_columns(selector.result_, table.features)


def _in_users_columns(result: SelectionResult, features: Encoded) -> SelectionResult:
    """Take out the columns that were derived from dates."""
    derived = {part for parts in features.parts.values() for part in parts[1:]}
    if not derived:
        return result
    return replace(
        result,
        selected=[name for name in result.selected if name not in derived],
        columns=[*features.parts],
        feature_columns=[(at,) for at in range(len(features.parts))],
        tables={name: table[~table.index.isin(derived)] for name, table in result.tables.items()},
    )


def _scored(
    result: SelectionResult,
    table: Prepared,
    split: Split,
    subset_scorer: SubsetScorer,
    splitter: Any,
    notes: list[str],
) -> SelectionResult:
    """Add the scores that the method did not give. One that fails costs only itself."""
    names, tables = [str(name) for name in result.selected], dict(result.tables)
    if math.isnan(result.score):
        with _noting_failure("cross-validated score", notes):
            score, baseline = subset_scorer.score(table.on_rows(split.train), names, splitter)
            folds = " ".join(repr(splitter).split()) if result.folds == "none" else result.folds
            result = replace(
                result,
                score=score,
                baseline_score=baseline,
                scoring=subset_scorer.metric,
                folds=folds,
            )
    if len(split.test):
        with _noting_failure("score on the held-out rows", notes):
            tables["holdout"] = subset_scorer.score_holdout(table, names, split)
    is_cheap = 0 < len(names) <= _MOST_TO_MEASURE and result.stop_reason != "max_time"
    if "importances" not in tables and is_cheap and ("holdout" in tables or not len(split.test)):
        cv = [(split.train, split.test)] if len(split.test) else splitter
        with _noting_failure("table of importances", notes):
            tables["importances"] = subset_scorer.importances(
                table, names, DEFAULT_MEASURE, cv
            ).to_frame()
    return replace(result, tables=tables)


@contextmanager
def _noting_failure(what: str, notes: list[str]) -> Iterator[None]:
    try:
        yield
    except (FitError, TooLargeError) as error:
        notes.append(f"There is no {what}. {error}")


def _shortcomings(result: SelectionResult) -> list[str]:
    found = []
    if result.stop_reason == "max_time":
        found.append("Time ran out, so this is the best selection so far.")
    if len(result.failures):
        failed = counted(result.failures["features"].nunique(), "candidate")
        found.append(f"Skipped {failed} that failed. First: {result.failures['cause'].iloc[0]}")
    if not result.selected:
        found.append("Nothing was selected: no column was shown to help.")
    if math.isnan(result.score):
        found.append("The model could not be scored on the selected columns.")
    return found


def _describe_run(table: Prepared, settings: Settings) -> pd.DataFrame:
    data = settings.data
    facts = {
        "Data": data.path,
        "Target": data.target,
        "Task": f"classification: {listed(table.classes)}" if table.classes else "regression",
        "Model": settings.model.label,
        "Rows": f"{len(table.y):,}",
        "Dropped": listed(data.drop, 30),
        "Always kept": listed(data.keep, 30),
        "Weights": data.weight_column,
        "Cluster": settings.cluster.scheduler,
    }
    values = {label: without_credentials(text) for label, text in facts.items() if text}
    return pd.Series(values, name="value").to_frame()


@contextmanager
def _connected(cluster: ClusterSettings) -> Iterator[None]:
    if cluster.scheduler is None:
        yield
        return
    from distributed import Client

    try:
        client = Client(cluster.scheduler, timeout=cluster.connect_timeout)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise ClusterError(f"Cannot reach the scheduler {cluster.scheduler}: {error}") from error
    with client:
        yield
