"""One step of a search: a score per candidate and fold. Engines fill it in, results keep it."""

import numpy as np

from dfeatsel.core.arrays import Floats, Indices, Subset

# The move that leaves the base subset as it is.
STAY = -1


def moved(base: Subset, move: int) -> Subset:
    """Drop the feature if the base has it, otherwise add it."""
    return base if move == STAY else tuple(sorted({*base} ^ {move}))


class Sheet:
    """The candidates are one base subset, each changed by one move."""

    def __init__(self, base: Subset, moves: Indices, n_folds: int) -> None:
        self.base = base
        self.moves = moves
        self.scores: Floats = np.full((len(moves), n_folds), np.nan)
        self.is_open = np.ones((len(moves), n_folds), bool)
        self.causes: dict[tuple[int, int], str] = {}

    def subset(self, row: int) -> Subset:
        return moved(self.base, int(self.moves[row]))

    def cause(self, row: int) -> str:
        """Why a candidate has no score, in the first fold where it has none."""
        fold = int(np.isnan(self.scores[row]).argmax())
        return f"In fold {fold}: {self.causes.get((row, fold), 'it has no score.')}"

    def open_rows(self, fold: int) -> Indices:
        return np.flatnonzero(self.is_open[:, fold])

    def enter(self, fold: int, rows: Indices, scores: Floats) -> None:
        """Enter a fast engine's scores. Where it gave none, the place stays open for a refit."""
        known = np.isfinite(scores)
        self.scores[rows[known], fold] = scores[known]
        self.is_open[rows[known], fold] = False

    def enter_outcome(self, fold: int, row: int, outcome: float | str) -> None:
        """Enter a score, or the cause of a failure."""
        self.is_open[row, fold] = False
        if isinstance(outcome, str):
            self.causes[row, fold] = outcome
        else:
            self.scores[row, fold] = outcome
