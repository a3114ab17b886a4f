"""The answer in plain words: what to keep, and what that costs or gains.

The report, the notebook summary and the command share this wording. It loads no plotting library.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from dfeatsel.core.errors import listed
from dfeatsel.render.metrics import Metric, counted, percent, rounded
from dfeatsel.render.view import DEFAULT_LIMIT_SHARE, SelectionView

Outcome = Literal["within", "beyond", "unclear", "no limit", "unreliable", "not measured"]
# An outcome, its title, and the sentences that say what to make of it.
_Ruling = tuple[Outcome, str, list[str]]
_SETS = ("selected", "all features", "no features")
# Losing this share of what all columns gain over none is a warning, even if it may be chance.
_ALARMING_SHARE = 0.25
# Unless the user set a limit, a loss of at most this share is no reason to run again.
_SMALL_SHARE = 0.05


@dataclass(frozen=True)
class Verdict:
    headline: str
    outcome: Outcome
    title: str
    # What was measured, and what to make of it.
    sentences: list[str]
    advice: list[str] = field(default_factory=list)
    # The score of each set of columns, by its label.
    scores: dict[str, str] = field(default_factory=dict)
    footnote: str = ""

    @property
    def text(self) -> str:
        return " ".join([self.title, *self.sentences, *self.advice])

    @property
    def is_warning(self) -> bool:
        return self.outcome in ("beyond", "unreliable")


def verdict(view: SelectionView) -> Verdict:
    found = _from_scores(view)
    return _with_leaks(view, found) if "leaks" in view.tables else found


def _with_leaks(view: SelectionView, found: Verdict) -> Verdict:
    """A leak comes first, because it makes every score look better than it will be in use."""
    names = [*dict.fromkeys(name for leak in view.tables["leaks"]["columns"] for name in leak)]
    gives, they, them = ("gives", "that column is", "it")
    if len(names) > 1:
        gives, they, them = ("give", "those columns are", "them")
    advice = [f"Check that {they} known at the time of predicting. If not, run without {them}."]
    if found.is_warning:
        advice += [found.title, *found.advice]
    return replace(
        found,
        headline=f"Check for a leak before you choose columns{_purpose(view)}",
        outcome="unreliable",
        title="Likely leak: these scores may be too good to be true.",
        sentences=[f"{listed(names)} {gives} the target away.", *found.sentences],
        advice=advice,
    )


def _from_scores(view: SelectionView) -> Verdict:
    if "holdout" in view.tables:
        return _from_holdout(view)
    if not math.isnan(view.score):
        return _from_search(view)
    passed = "The selected columns" if view.selected else "No column"
    sentence = f"{passed} passed the method's test, but the method does not score predictions."
    title = "What this choice costs or gains was not measured."
    return Verdict(_headline(view, "not measured"), "not measured", title, [sentence])


def _purpose(view: SelectionView) -> str:
    target = view.fact("run", "Target")
    return "" if target is None else f" to predict {target}"


def _headline(view: SelectionView, outcome: Outcome) -> str:
    n_kept, n_all, purpose = len(view.selected), len(view.input_columns), _purpose(view)
    if not n_kept:
        return f"No column was selected{purpose}"
    kept = f"{n_kept:,} of the {n_all:,} columns"
    if n_kept == n_all:
        kept = f"all {n_all:,} columns" if n_all > 1 else "the one column"
    if outcome == "beyond":
        return f"{kept} {'is' if n_kept == 1 else 'are'} too few: keep more{purpose}"
    if outcome == "unreliable":
        return f"Do not rely on the choice of {kept}{purpose}"
    return f"Keep {kept}{purpose}"


def _from_holdout(view: SelectionView) -> Verdict:
    holdout = view.tables["holdout"]
    metric = Metric(str(holdout.index.name or view.scoring))
    scores = [float(holdout["score"].get(name, math.nan)) for name in _SETS]
    n_rows = view.number("verdict", "n_rows")
    rows = "rows" if math.isnan(n_rows) else counted(int(n_rows), "row")
    rows = f"the latest {rows}, which" if view.fact("run", "Time") else f"{rows} that"
    where = f"On {rows} the selection never saw"
    sentences = _compared(view, metric, scores, where)
    outcome, title, advice = _special_case(view, metric, scores) or _against_limit(view, scores)
    footnote = f"{metric.explanation} {_on_cross_validation(view, metric, scores[0])}".strip()
    labelled = _labelled(view, metric, scores)
    return Verdict(_headline(view, outcome), outcome, title, sentences, advice, labelled, footnote)


def _from_search(view: SelectionView) -> Verdict:
    metric, path = Metric(view.scoring), view.scored_path
    with_all = float(path.loc[path["n_features"] == view.n_features, "mean_score"].max())
    scores = [view.score, with_all, view.baseline_score]
    sentences = _compared(view, metric, scores, "In cross-validation")
    unchecked: _Ruling = "not measured", "This choice was not checked on new rows.", []
    outcome, title, advice = _special_case(view, metric, scores) or unchecked
    footnote = metric.explanation
    if view.selected:
        footnote += (
            " The score of the selected columns is optimistic, because they were chosen on the "
            "same rows: expect somewhat worse on new ones."
        )
    labelled = _labelled(view, metric, scores)
    return Verdict(_headline(view, outcome), outcome, title, sentences, advice, labelled, footnote)


def _compared(view: SelectionView, metric: Metric, scores: list[float], where: str) -> list[str]:
    selected, with_all, _ = scores
    if math.isnan(selected):
        return [f"{where}, the selection could not be scored."]
    subject = "the selected columns" if view.selected else "no columns"
    first = f"{where}, the {metric.name} with {subject} is {metric.shown(selected)}."
    if math.isnan(with_all):
        return [first, "There is no score of all columns together to compare it with."]
    if len(view.selected) == len(view.columns):
        return [first]
    if metric.shown(selected) == metric.shown(with_all):
        second = "All columns score about the same"
    else:
        second = f"That is {_change(with_all - selected)} than with all columns"
    low, high = view.number("verdict", "low"), view.number("verdict", "high")
    if low < high:
        second += f" (95% interval: from {_change(low)} to {_change(high)})"
    return [first, f"{second}."]


def _change(loss: float) -> str:
    return f"{rounded(abs(loss))} {'worse' if loss > 0 else 'better'}" if loss else "no change"


def _special_case(view: SelectionView, metric: Metric, scores: list[float]) -> _Ruling | None:
    """The ruling where the loss against all columns is beside the point."""
    selected, _, with_none = scores
    if math.isnan(selected):
        return "not measured", "What this choice costs or gains is not known.", []
    if not view.selected:
        if view.stop_reason == "smallest set found":
            advice = "To select some, run again with a smaller max_loss."
            return "unreliable", "The limit is so wide that using no columns meets it.", [advice]
        if view.number("verdict", "low") > 0:
            cause = "The search found no column that helps, yet all columns together do."
            return "beyond", "Do not drop the columns on this evidence.", [cause]
        return "unreliable", "No column was shown to help.", []
    if selected <= with_none:
        advice = "Check the data and the target before you use any of these columns."
        return "unreliable", "The selection is no better than using no columns.", [advice]
    # If the target has shifted, no columns can score lower still.
    if metric.scoring == "r2" and selected < 0:
        cause = (
            "An R² below 0 is worse than guessing these rows' own average. Check whether the "
            "target shifts over time or between groups."
        )
        return "unreliable", "The selection predicts these rows badly.", [cause]
    return None


def _against_limit(view: SelectionView, scores: list[float]) -> _Ruling:
    loss = scores[1] - scores[0]
    low, high, limit = (view.number("verdict", label) for label in ("low", "high", "max_loss"))
    if len(view.selected) == len(view.columns):
        return "within", "Every usable column is kept, so nothing is lost.", []
    if math.isnan(loss):
        return "not measured", "What this choice costs or gains is not known.", []
    if math.isnan(high - low):
        caution = "There is no interval for that difference, so it may be chance."
        effect = "scored worse" if loss > 0 else "lost nothing"
        return "unclear", f"The selection {effect} on the held-out rows.", [caution]
    gain = scores[1] - scores[2]
    bound = f"With 95% confidence the loss is at most {rounded(high)}"
    if gain > 0:
        bound += f", which is {percent(high / gain)} of what all columns gain over none"
    bound += "."
    use, enlarge = "Use these columns.", _larger_set(view)
    unless_acceptable = f"Unless you can accept a loss of {rounded(high)}, {enlarge}."
    if math.isnan(limit):
        if high <= 0:
            return "no limit", "The selection does at least as well as all columns.", [use]
        title = "The selection scores worse." if low > 0 else "There is no clear loss."
        choice = f"If you can accept that, use these columns. Otherwise {enlarge}."
        return "no limit", title, [bound, choice]
    origin = "as you set it"
    if view.has_default_limit:
        origin = f"by default {percent(DEFAULT_LIMIT_SHARE)} of the columns' gain over none"
    allowed = f"The limit is a loss of {rounded(limit)} ({origin})"
    if high <= limit:
        return "within", "The loss is within the limit.", [f"{allowed}.", use]
    if low > limit:
        title = "This set is too small: the loss is beyond the limit."
        return "beyond", title, [bound, f"{allowed}.", unless_acceptable]
    if loss > max(limit, _ALARMING_SHARE * abs(gain)):
        title = "The selection scored far worse, though the held-out rows are too few to be sure."
        return "unreliable", title, [f"{allowed}.", f"Check on more rows, or {enlarge}."]
    if low > 0:
        title = "There is a loss, which may be within the limit."
    elif loss > 0:
        title = "The selection scored worse, but that may be chance."
    else:
        title = "The selection lost nothing on the held-out rows."
    if loss > limit and not (view.has_default_limit and high <= _SMALL_SHARE * gain):
        use = unless_acceptable
    elif high > _ALARMING_SHARE * gain:
        use = "Check on more rows before you rely on these columns."
    return "unclear", title, [bound, f"{allowed}, too fine for these rows to confirm.", use]


def _larger_set(view: SelectionView) -> str:
    """The step to take: the size at which the curve levels off, or else about twice as many."""
    sizes, scores = view.curve["n_features"], view.curve["mean_score"]
    best = scores.max()
    size = sizes[scores >= best - DEFAULT_LIMIT_SHARE * (best - view.baseline_score)].min()
    if not size > view.n_selected:
        twice = 2 * view.n_selected
        nearby = sizes[sizes.between(twice, 2 * twice) & (sizes < view.n_features)]
        size = nearby.min() if len(nearby) else twice
    if size >= view.n_features:
        return "keep all columns"
    # A method with no curve may not take a size.
    run = "run again" if len(sizes) else "run the default method"
    return f"{run} with n_features={size:.0f}"


def _on_cross_validation(view: SelectionView, metric: Metric, held_out: float) -> str:
    """Why the search's own score differs from the held-out one."""
    if math.isnan(view.score) or not view.selected:
        return ""
    searched = Metric(view.scoring)
    score = f"The {searched.name} during the search, {searched.shown(view.score)},"
    if searched == metric and view.score < held_out:
        rows = "earlier periods" if view.fact("run", "Time") else "other rows"
        return f"{score} is worse: those models learned from fewer rows, and were scored on {rows}."
    return f"{score} is optimistic, because the columns were chosen on the same rows."


def _labelled(view: SelectionView, metric: Metric, scores: list[float]) -> dict[str, str]:
    caveat = "" if "holdout" in view.tables else " (optimistic)"
    usable = "usable " if len(view.input_columns) > len(view.columns) else ""
    labels = f"Selected columns{caveat}", f"All {usable}columns", "No columns"
    pairs = [*zip(labels, scores, strict=True)][0 if view.selected else 1 :]
    return {label: metric.shown(score) for label, score in pairs if not math.isnan(score)}
