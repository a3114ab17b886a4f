"""Starting points for the logistic solver, from the solutions of a search's latest steps.

They travel with the jobs, through the coordinator, so they never depend on timing.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from dfeatsel.core.arrays import Floats, Indices, Subset
from dfeatsel.engines.blocks import Block
from dfeatsel.engines.logistic.solver import Correction
from dfeatsel.problem.fold_data import PADDING
from dfeatsel.results.candidate_scores import STAY, CandidateScores


@dataclass(frozen=True)
class Solved:
    block: Block
    # Candidates x (classes - 1) x (intercept, base and extra columns).
    coefs: Floats
    correction: Correction


@dataclass(frozen=True)
class WarmStart:
    # The base subset's design columns, and its coefficients with the intercept first.
    base: tuple[Indices, Floats] | None = None
    # Earlier blocks that tried some of the same moves.
    similar: tuple[tuple[Block, Correction], ...] = ()

    def lay_out(self, block: Block, n_outputs: int, first: int) -> tuple[Floats, Correction]:
        """The base's start and the candidates' corrections, arranged by this block's columns.
        `first` is 1 if there is an intercept, and otherwise 0."""
        n_base = first + len(block.base)
        start = np.zeros((n_outputs, n_base))
        if self.base is not None:
            start = _rearranged(self.base[1], self.base[0], block.base, first)
        coefs = np.zeros((len(block), n_outputs, n_base + block.extra.shape[1]))
        reach = np.ones(len(block))
        for other, correction in self.similar:
            here, there = np.nonzero(block.changed[:, :1] == other.changed[:, 0])
            carried, n_other = correction.coefs[there], first + len(other.base)
            coefs[here, :, :n_base] = _rearranged(carried, other.base, block.base, first)
            coefs[here, :, n_base:] = carried[..., n_other:]
            reach[here] = correction.reach[there]
        return start, Correction(coefs, reach)


def _rearranged(coefs: Floats, old: Indices, new: Indices, first: int) -> Floats:
    """Coefficients for the `new` columns, which are sorted; zero for those not among the old."""
    places = new.searchsorted(old)
    stays = np.flatnonzero(np.append(new, PADDING - 1)[places] == old)
    arranged = np.zeros((*coefs.shape[:-1], first + len(new)))
    arranged[..., :first] = coefs[..., :first]
    arranged[..., first + places[stays]] = coefs[..., first + stays]
    return arranged


class RecentSolutions:
    """One fold's solutions from the last two steps of a search. A floating search tries a step
    in the other direction in between, so the useful step may be the one before last."""

    def __init__(self) -> None:
        self._recent: deque[tuple[CandidateScores, list[Solved]]] = deque(maxlen=2)

    def remember(self, step: CandidateScores, solutions: list[Solved]) -> None:
        if solutions:
            self._recent.appendleft((step, solutions))

    def warm_start(self, base: Subset, block: Block) -> WarmStart:
        return WarmStart(self._solution_of(base), self._similar(block))

    def _solution_of(self, subset: Subset) -> tuple[Indices, Floats] | None:
        for step, solutions in self._recent:
            move, *others = {*subset} ^ {*step.base} or {STAY}
            for solved in () if others else solutions:
                for at in np.flatnonzero(step.moves[solved.block.rows] == move):
                    if not np.isnan(solved.coefs[at, 0, 0]):
                        columns = np.append(solved.block.base, solved.block.extra[at])
                        return columns, solved.coefs[at]
        return None

    def _similar(self, block: Block) -> tuple[tuple[Block, Correction], ...]:
        changed = {*block.changed[:, 0].tolist()}
        for _, solutions in self._recent:
            similar = tuple(
                (solved.block, solved.correction)
                for solved in solutions
                if solved.block.adds == block.adds
                and solved.block.changed.shape[1] == block.changed.shape[1]
                and not changed.isdisjoint(solved.block.changed[:, 0].tolist())
            )
            if similar:
                return similar
        return ()
