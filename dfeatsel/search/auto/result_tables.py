"""What a finished search can say about each feature and each size."""

from typing import Any

import numpy as np
import pandas as pd

from dfeatsel.data.features import Features
from dfeatsel.results.selection import standard_error
from dfeatsel.search.auto.goal import Goal
from dfeatsel.search.auto.search import AutoSearch
from dfeatsel.search.base import SearchOutcome

# A dropped feature that once had this share of the gain fitted something that did not last.
_NOTABLE_GAIN = 0.05


def reasons(
    search: AutoSearch, outcome: SearchOutcome, features: Features, useless: dict[int, int | None]
) -> dict[str, Any]:
    """The columns `reason` and `stand_in`, by feature."""
    chosen, facts = outcome.chosen, search.screening.rounds.facts
    reason = np.full(len(features), "adds nothing", object)
    stand_in = np.full(len(features), None, object)
    if facts.are_dependent and search.final.is_decided:
        fleeting = "drifts" if facts.is_ordered else "fits groups only"
        reason[search.screening.top_split_gain > _NOTABLE_GAIN] = fleeting
    goal, size = search.goal, len(chosen.subset)
    if search.final.is_decided and search.final.has_signal:
        # The subset that keeps nearly all of the best score holds the features that add something.
        by_default = Goal(0, len(features), goal.fixed, None)
        useful = by_default.choose(outcome.path, outcome.baseline, lambda *_: 0.0).subset
        reason[list(useful)] = "adds too little"
    if size == goal.max_size:
        reason[:] = "ranked low"
    if outcome.stop_reason == "max_time":
        reason[:] = "ranked low when time ran out"
    is_padded = (
        search.final.is_decided and size <= goal.min_size and not search.screening.finds_signal()
    )
    reason[list(chosen.subset)] = "fills the size" if is_padded else "needed"
    reason[list(features.fixed)] = "always kept"
    for feature, first in useless.items():
        if first is None:
            reason[feature] = "constant"
        elif first in chosen.subset:
            reason[feature], stand_in[feature] = "replaced", features.names[first]
        else:
            reason[feature] = reason[first]
    return {"reason": reason, "stand_in": stand_in}


def curve(search: AutoSearch, outcome: SearchOutcome) -> pd.DataFrame:
    """Score against size. Screening scores each fold's own subset, so it is not optimistic."""
    stages = {"screening": search.final.screened, "final": outcome.path}
    on_path = {id(each) for each in search.final.screened}
    rows = [
        (stage, len(each.subset), each.score, standard_error(each.by_fold))
        for stage, candidates in stages.items()
        for each in candidates
        if stage == "screening" or id(each) not in on_path
    ]
    return pd.DataFrame(rows, columns=["stage", "n_features", "mean_score", "std_error"])


def facts_of(search: AutoSearch, outcome: SearchOutcome, n_rows: int) -> pd.DataFrame:
    scores = [each.score for each in outcome.path] or [np.nan]
    cuts = search.screening.cuts
    facts = {
        "max_loss": search.goal.tolerance(float(np.fmax.reduce(scores)), outcome.baseline),
        "rows": n_rows,
        "screening rows": cuts[0].round.n_rows if cuts else np.nan,
        "final rows": search.final.n_rows,
        "folds left out": len(search.left_out),
    }
    return pd.Series(facts, dtype=float, name="value").to_frame()
