"""Groups a step's candidates into blocks, which are solved and scored as one array."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dfeatsel.core.arrays import Floats, Indices, Mask, Subset
from dfeatsel.problem.fold_data import PADDING, Layout, column_vectors
from dfeatsel.problem.problem import Problem
from dfeatsel.results.candidate_scores import STAY, CandidateScores


@dataclass(frozen=True)
class Block:
    """Candidates that each add, or each drop, a similar number of design columns.

    A feature may have several design columns, as when it is one-hot encoded. Arrays are as wide as
    the widest feature, and filled up with `PADDING`.
    """

    # The candidates' rows in their `CandidateScores`.
    rows: Indices
    # The design columns of the base subset.
    base: Indices
    # Candidates x width: the design columns that each adds or drops.
    changed: Indices
    adds: bool

    @classmethod
    def of(cls, subset: Subset, layout: Layout) -> "Block | None":
        """The block of one candidate, the subset itself. None if it has no columns."""
        columns = layout.columns(subset)
        return cls(np.array([0]), columns, np.array([[PADDING]]), False) if len(columns) else None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def extra(self) -> Indices:
        """The columns that each candidate has beyond the base."""
        return self.changed if self.adds else self.changed[:, :0]

    @property
    def n_columns(self) -> int:
        """The base's columns and one candidate's extra ones, with padding."""
        return len(self.base) + self.extra.shape[1]

    @property
    def dropped(self) -> Indices:
        """Positions in the base of the columns that each candidate lacks, padded."""
        return np.where(self.changed == PADDING, PADDING, self.base.searchsorted(self.changed))

    @cached_property
    def is_used(self) -> Mask:
        """Candidates x (base columns, then extra columns): whether the candidate has it."""
        lacks = (self.base[:, None] == self.changed[:, None]).any(axis=2)
        return np.hstack([~lacks, self.extra != PADDING])

    def involves(self, columns: Mask) -> Mask:
        """By candidate: whether one of these columns is in the base subset, or is added."""
        adds_one = (columns[self.extra] & (self.extra != PADDING)).any(axis=1)
        return adds_one | columns[self.base].any()

    def only(self, candidates: Mask | slice) -> "Block":
        return Block(self.rows[candidates], self.base, self.changed[candidates], self.adds)

    def split(self, n_parts: int) -> list["Block"]:
        step = -(-len(self) // n_parts)
        return [self.only(slice(start, start + step)) for start in range(0, len(self), step)]


def cut_blocks(
    step: CandidateScores, fold: int, layout: Layout, most_columns: int
) -> Iterator[Block]:
    """Group a fold's open candidates. The shapes depend on the data alone, never on timing."""
    rows = step.open_rows(fold)
    moves = step.moves[rows]
    base = layout.columns(step.base)
    widths = np.where(moves == STAY, 0, layout.widths[moves])
    in_base = np.zeros(len(layout.widths), bool)
    in_base[list(step.base)] = True
    adds = ~in_base[moves] & (widths > 0)
    # Features of 1, up to 4, up to 16, ... columns go together, so that padding wastes little.
    size_class = np.ceil(np.log2(np.maximum(widths, 1)) / 2).astype(int)
    # Group -1 is the candidate with no columns at all, which is left to refit.
    groups = np.where(adds | (widths < len(base)), 2 * size_class + adds, -1)
    for group in sorted(set(groups.tolist()) - {-1}):
        members = np.flatnonzero(groups == group)
        changed = layout.grid(moves[members])
        changed[moves[members] == STAY] = PADDING
        whole = Block(rows[members], base, changed, bool(group % 2))
        yield from whole.split(-(-changed.size // most_columns))


def block_columns(n_rows: int) -> int:
    """How many candidates' columns one block may hold densely: about 32 MB, and at least 8."""
    return int(np.clip((4 << 20) // n_rows, 8, 1024))


def linear_outputs(values: Any, block: Block, offsets: Floats, coefs: Floats) -> Floats:
    """Candidates x outputs x rows, from coefficients of the base and then the extra columns."""
    n_base = len(block.base)
    n_candidates, n_outputs = offsets.shape
    of_base = coefs[..., :n_base].reshape(n_candidates * n_outputs, n_base)
    outputs = (of_base @ column_vectors(values, block.base)).reshape(n_candidates, n_outputs, -1)
    if block.adds:
        outputs += times_own_columns(coefs[..., n_base:], column_vectors(values, block.extra))
    outputs += offsets[..., None]
    return outputs


def times_own_columns(coefs: Floats, columns: Floats) -> Floats:
    # Broadcasting is several times faster than a stack of one-column matrix products.
    return coefs * columns if columns.shape[1] == 1 else coefs @ columns


def score_block(problem: Problem, fold: int, predictions: Any) -> Floats:
    """Each candidate's score. NaN if scoring fails, so that a refit finds and reports the cause."""
    try:
        with problem.model.configured():
            return problem.scorer.of_block(predictions, problem.holdout(fold))
    except Exception:
        return np.full(len(predictions), np.nan)


def scoring_runs_on(problem: Problem, otherwise: str) -> Any:
    """Processes if the scorer is not vectorised: it then takes most of the time, under the GIL."""
    return "processes" if problem.scorer.metric is None else otherwise


def left_to_refit(cause: str = "") -> Floats:
    """The score to enter for one candidate that is left to refit. Also serves as `on_crash`."""
    return np.array([np.nan])
