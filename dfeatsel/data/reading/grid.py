"""A file's cells as text, before they are given names and types."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dfeatsel.core.arrays import Indices, Mask

logger = logging.getLogger("dfeatsel")


@dataclass(frozen=True)
class Grid:
    columns: list[pa.Array]  # Stripped text, "" where a cell is empty.
    lines: Indices  # Where each row starts in the file, counted from 1.
    widths: Indices  # How many cells the file gave each row.
    separator: str | None = None  # None if the format has types of its own.
    # Values such as 2.850 that a workbook stores as text, whose point may mark thousands.
    typed_as_text: frozenset[str] = frozenset()

    @classmethod
    def of_rows(
        cls, rows: Sequence[Sequence[str]], lines: Sequence[int], separator: str | None = None
    ) -> Self:
        columns = [stripped(pa.array(cells)) for cells in zip_longest(*rows, fillvalue="")]
        widths = np.array([len(row) for row in rows], dtype=np.intp)
        return cls(columns, np.array(lines, dtype=np.intp), widths, separator)

    def __len__(self) -> int:
        return len(self.lines)

    def row(self, position: int) -> list[str]:
        return [column[int(position)].as_py() for column in self.columns]

    def place(self, position: int) -> str:
        return f"{'line' if self.separator else 'row'} {self.lines[position]}"

    def places(self, positions: Indices) -> str:
        shown = ", ".join(self.place(position) for position in positions[:5])
        return shown if len(positions) <= 5 else f"{shown} and {len(positions) - 5} more"

    def without(self, positions: Indices) -> Self:
        if not len(positions):
            return self
        kept = np.delete(np.arange(len(self)), positions)
        if positions.max() < len(positions):  # Rows at the top go without a copy.
            columns = [column[len(positions) :] for column in self.columns]
        else:
            indices = pa.array(kept, pa.int64())
            columns = [column.take(indices) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines[kept], widths=self.widths[kept])

    def rows_equal_to(self, cells: Sequence[str | None]) -> Indices:
        """The rows that hold these cells, where None stands for any."""
        same = np.ones(len(self), dtype=bool)
        for column, cell in zip(self.columns, cells, strict=True):
            if cell is not None:
                same &= as_mask(pc.equal(column, cell))
            if not same.any():
                break
        return np.flatnonzero(same)


def stripped(cells: pa.Array) -> pa.Array:
    # Files joined end to end keep their byte-order marks.
    return pc.utf8_trim(cells, " \t\r\n\u00a0\u202f\u3000\u200b\ufeff\x1a")


def as_mask(flags: pa.Array) -> Mask:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def matching(cells: pa.Array, pattern: str) -> Any:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def all_match(cells: pa.Array, pattern: str) -> bool:
    """Whether every cell that is not missing matches."""
    return bool(pc.all(matching(cells, pattern)).as_py())
