"""The report's opening in plain words: what to keep, and what that costs or gains."""

import math
from dataclasses import dataclass, field

import pandas as pd

from dfeatsel.render.findings import Findings
from dfeatsel.render.metrics import Metric, number

_SETS = {"selected": "Selected columns", "all features": "All columns", "no features": "No columns"}


@dataclass(frozen=True)
class Verdict:
    sentences: list[str]
    # The score of each set of columns, by its label.
    scores: dict[str, str] = field(default_factory=dict)
    footnote: str = ""


def headline(found: Findings) -> str:
    n_kept, n_all = len(found.selected), len(found.columns)
    if not n_kept:
        return "No column was selected"
    if n_kept == n_all:
        return f"Keep all {n_all:,} columns" if n_all > 1 else "Keep the one column"
    return f"Keep {n_kept:,} of the {n_all:,} columns"


def warnings_for(found: Findings) -> list[str]:
    notes = [*map(str, found.tables["notes"]["note"])] if "notes" in found.tables else []
    if "max_time" in found.stop_reason:
        notes.append("Time ran out before the search ended. This is the best answer until then.")
    if found.stop_reason == "interrupted":
        notes.append("The search was interrupted. This is the best answer until then.")
    if len(found.failures):
        notes.append("Some sets of columns could not be scored. They are listed under Failures.")
    return notes


def verdict(found: Findings) -> Verdict:
    if "holdout" in found.tables:
        return _from_holdout(found, found.tables["holdout"])
    if not math.isnan(found.score):
        return _from_search(found)
    outcome = "These columns" if found.selected else "No column"
    return Verdict(
        [
            f"{outcome} passed the method's test ({found.method}). The method does not score "
            "predictions, so what this choice costs or gains was not measured. To find out, "
            "score it on other rows, for example with dfeatsel.nested_score."
        ]
    )


def _from_holdout(found: Findings, holdout: pd.DataFrame) -> Verdict:
    metric = Metric(str(holdout.index.name or found.scoring))
    scores = {name: float(holdout["score"].get(name, math.nan)) for name in _SETS}
    footnote = f"{metric.explanation} Small differences can be chance."
    if not math.isnan(found.score):
        searched = Metric(found.scoring)
        footnote += (
            f" The cross-validated {searched.name}, {searched.shown(found.score)}, "
            "is optimistic, because the columns were chosen on the same rows."
        )
    sentences = _compared(found, metric, scores, "On rows that the selection never saw")
    return Verdict(sentences, _labelled(found, metric, scores), footnote)


def _from_search(found: Findings) -> Verdict:
    metric, path = Metric(found.scoring), found.scored_path
    with_all = path.loc[path["n_features"] == found.n_features, "mean_score"].max()
    scores = dict(zip(_SETS, (found.score, float(with_all), found.baseline_score), strict=True))
    sentences = _compared(found, metric, scores, "In cross-validation")
    if math.isnan(with_all):
        sentences.append("The search did not score all columns together.")
    footnote = metric.explanation
    if found.selected:
        footnote += (
            " The score of the selected columns is optimistic, because they were chosen on the "
            "same rows: expect somewhat worse on new ones."
        )
    return Verdict(sentences, _labelled(found, metric, scores), footnote)


def _caveat(found: Findings) -> str:
    return " (optimistic)" if found.selected and "holdout" not in found.tables else ""


def _labelled(found: Findings, metric: Metric, scores: dict[str, float]) -> dict[str, str]:
    return {
        _SETS[name] + _caveat(found) * (name == "selected"): metric.shown(score)
        for name, score in scores.items()
        if not math.isnan(score) and (found.selected or name != "selected")
    }


def _compared(found: Findings, metric: Metric, scores: dict[str, float], where: str) -> list[str]:
    selected, with_all, with_none = scores.values()
    if math.isnan(selected):
        return [f"{where}, the selection could not be scored."]
    subject = "with the selected columns" if found.selected else "with no columns"
    sentences = [
        f"{where}, the {metric.name} {subject} is {metric.shown(selected)}{_caveat(found)}."
    ]
    n_dropped = len(found.columns) - len(found.selected)
    if n_dropped and not math.isnan(with_all):
        dropping = f"Leaving out {n_dropped:,} column{'s' * (n_dropped > 1)}"
        if metric.shown(selected) == metric.shown(with_all):
            sentences.append(f"{dropping} costs nothing: all columns score the same.")
        else:
            effect = "better" if selected > with_all else "worse"
            gap = number(float(f"{abs(selected - with_all):.2g}"))
            sentences.append(f"{dropping} makes it {gap} {effect} than using them all.")
    if found.selected and selected <= with_none:
        sentences.append("That is no better than using no columns, so do not rely on this choice.")
    return sentences
