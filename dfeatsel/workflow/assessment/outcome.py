"""Adds the proof to a selection: its held-out scores, its loss, and what fell short."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pandas as pd

from dfeatsel.core.errors import FitError, TooLargeError, listed
from dfeatsel.importance import Permutation
from dfeatsel.render.metrics import counted
from dfeatsel.results.selection import SelectionResult
from dfeatsel.workflow.assessment.scoring import SubsetScorer
from dfeatsel.workflow.holdout import Split
from dfeatsel.workflow.preparation.prepare import Prepared
from dfeatsel.workflow.settings import Settings
from dfeatsel.workflow.wording import Note

_MOST_TO_MEASURE = 200
# On more held-out rows than this, two shuffles of each column measure finely enough.
_MANY_ROWS = 2000


def assess(
    result: SelectionResult,
    table: Prepared,
    split: Split,
    scorer: SubsetScorer,
    folds: Callable[[], Any],
    settings: Settings,
    notes: list[Note],
) -> tuple[SelectionResult, list[Note]]:
    """Add the scores that the method did not give. One that fails costs only itself.

    Also returns what the held-out rows clearly show to be wrong with the selection.
    """
    names, tables, degraded = [*map(str, result.selected)], dict(result.tables), list[Note]()
    notes += _method_notes(result)
    if math.isnan(result.score):
        with _noting_failure("cross-validated score", notes):
            cv = folds()
            found = scorer.cross_validate(table.on_rows(split.train), names, cv)
            described = getattr(cv, "description", " ".join(repr(cv).split()))
            result = replace(
                result,
                score=found.score,
                baseline_score=found.baseline_score,
                scoring=scorer.metric_name,
                folds=described if result.folds == "none" else result.folds,
            )
    if len(split.test):
        with _noting_failure("score on the held-out rows", notes):
            selected, everything, nothing = scorer.score_holdout(table, names, split)
            tables["holdout"] = pd.DataFrame(
                {
                    "n_features": [len(names), len(table.names), 0],
                    "score": [selected.score, everything.score, nothing.score],
                },
                pd.Index(["selected", "all features", "no features"], name=scorer.metric_name),
            )
            (loss, low, high), limit = everything.minus(selected), _max_loss(result, settings)
            facts = {"holdout_loss": loss, "low": low, "high": high, "max_loss": limit}
            tables["verdict"] = pd.DataFrame({"value": facts | {"n_rows": len(split.test)}})
            # The verdict gives the warning, so these notes need not.
            if low > limit:
                text = (
                    f"On the held-out rows the selection loses {loss:.2g} ({low:.2g} to "
                    f"{high:.2g}) against all columns, clearly beyond the limit of {limit:.2g}."
                )
                degraded.append(Note(text))
            if nothing.minus(selected)[1] > 0:
                text = "On the held-out rows the selection is clearly worse than no columns."
                degraded.append(Note(text))
    is_cheap = 0 < len(names) <= _MOST_TO_MEASURE and result.stop_reason != "max_time"
    if "importances" not in tables and is_cheap and ("holdout" in tables or not len(split.test)):
        cv = [(split.train, split.test)] if len(split.test) else folds()
        measure = Permutation(2) if len(split.test) > _MANY_ROWS else Permutation()
        with _noting_failure("table of importances", notes):
            tables["importances"] = scorer.importances(table, names, measure, cv).to_frame()
    return replace(result, tables=tables), degraded


def shortcomings(result: SelectionResult) -> list[Note]:
    """Why the search may not have given the selection that was asked for."""
    found = []
    if result.stop_reason == "max_time":
        found.append(Note("Time ran out, so this is the best selection so far.", "warning"))
    if len(result.failures):
        failed = counted(result.failures["features"].nunique(), "candidate")
        first = result.failures["cause"].iloc[0]
        found.append(Note(f"Skipped {failed} that failed. First: {first}", "warning"))
    if not result.selected:
        found.append(Note(f"Nothing was selected{_why_nothing(result)}."))
    if math.isnan(result.score):
        found.append(Note("The selected columns have no cross-validated score.", "warning"))
    return found


def _why_nothing(result: SelectionResult) -> str:
    if result.stop_reason == "max_time":
        return " in that time"
    if "auto" in result.tables and result.stop_reason != "no signal":
        return ": the score with no columns is within max_loss of the best"
    return ": no column was shown to help"


def _max_loss(result: SelectionResult, settings: Settings) -> float:
    """Auto's default limit does not apply to a size that the user imposed."""
    choice = settings.method[0]
    for given in (choice.max_loss, getattr(choice.selector, "max_loss", None)):
        if given is not None:
            return given
    if "auto" in result.tables and not choice.limits_size:
        return float(result.tables["auto"]["value"]["max_loss"])
    return math.nan


def _method_notes(result: SelectionResult) -> Iterator[Note]:
    if "decisions" in result.tables:
        decisions = result.tables["decisions"]["decision"]
        if undecided := decisions.index[decisions == "tentative"].tolist():
            yield Note(f"Not selected, though the evidence is unclear: {listed(undecided, 30)}.")
    if "folds_left_out" in result.tables:
        folds = counted(len(result.tables["folds_left_out"]), "fold")
        yield Note(
            f"Left out {folds} that the metric cannot score, as when a class does not occur. The "
            "cross-validated scores come from the other folds."
        )


@contextmanager
def _noting_failure(what: str, notes: list[Note]) -> Iterator[None]:
    try:
        yield
    except (FitError, TooLargeError) as error:
        notes.append(Note(f"There is no {what}.", "warning", str(error)))
