"""One step of a search: a score per candidate and fold. Engines fill it in, results keep it."""

from collections.abc import Callable, Sequence

import numpy as np

from dfeatsel.core.arrays import Floats, Indices, Subset

# The move that leaves the base subset as it is.
STAY = -1


def moved(base: Subset, move: int) -> Subset:
    """Drop the feature if the base has it, otherwise add it."""
    return base if move == STAY else tuple(sorted({*base} ^ {move}))


class CandidateScores:
    """The candidates are one base subset, each changed by one move."""

    def __init__(self, base: Subset, moves: Indices, folds: Sequence[int]) -> None:
        self.base = base
        self.moves = moves
        # The fold that each column is for.
        self.folds = list(folds)
        self.scores: Floats = np.full((len(moves), len(folds)), np.nan)
        # Whether a score has still to be computed.
        self.is_open = np.ones(self.scores.shape, bool)
        self.causes: dict[tuple[int, int], str] = {}
        # Called with the fold and the rows whenever scores are entered.
        self.on_entry: Callable[[int, Indices], None] | None = None

    @classmethod
    def gathered(
        cls,
        base: Subset,
        moves: Sequence[int],
        places: Sequence[tuple["CandidateScores", int]],
        folds: Sequence[int],
    ) -> "CandidateScores":
        """A finished step. `places` gives, for each move, the step and row that hold its scores."""
        step = cls(base, np.array(moves, np.intp), folds)
        step.is_open[:] = False
        first = places[0][0]
        if all(found is first for found, _ in places):
            step.scores = first.scores[[row for _, row in places]][:, folds]
        else:
            step.scores = np.array([found.scores[row] for found, row in places])[:, folds]
        for row, column in np.argwhere(np.isnan(step.scores)).tolist():
            found, at = places[row]
            if cause := found.causes.get((at, folds[column])):
                step.causes[row, column] = cause
        return step

    def only(self, rows: list[int]) -> "CandidateScores":
        places, folds = [(self, row) for row in rows], range(self.scores.shape[1])
        part = CandidateScores.gathered(self.base, self.moves[rows].tolist(), places, folds)
        part.folds = self.folds
        return part

    def subset(self, row: int) -> Subset:
        return moved(self.base, int(self.moves[row]))

    def cause(self, row: int) -> str:
        """Why a candidate has no score, in the first fold where it has none."""
        fold = int(np.isnan(self.scores[row]).argmax())
        return f"In fold {self.folds[fold]}: {self.causes.get((row, fold), 'it has no score.')}"

    def open_folds(self) -> list[int]:
        """The order alternates, so that a step begins with the folds that are still cached."""
        return np.flatnonzero(self.is_open.any(axis=0)).tolist()[:: -1 if len(self.base) % 2 else 1]

    def open_places(self) -> list[tuple[int, int]]:
        """Fold and row, fold by fold, so that a worker needs one fold at a time."""
        return [(fold, row) for fold in self.open_folds() for row in self.open_rows(fold).tolist()]

    def open_rows(self, fold: int) -> Indices:
        return np.flatnonzero(self.is_open[:, fold])

    def enter(self, fold: int, rows: Indices, scores: Floats) -> None:
        """Enter a fast engine's scores. Where it gave NaN, the candidate is left for a refit."""
        known = np.isfinite(scores)
        self.scores[rows[known], fold] = scores[known]
        self.is_open[rows[known], fold] = False
        if self.on_entry and known.any():
            self.on_entry(fold, rows[known])

    def enter_outcome(self, fold: int, row: int, outcome: float | str) -> None:
        """Enter a score, or the cause of a failure."""
        self.is_open[row, fold] = False
        if isinstance(outcome, str):
            self.causes[row, fold] = outcome
        else:
            self.scores[row, fold] = outcome
        if self.on_entry:
            self.on_entry(fold, np.array([row]))
