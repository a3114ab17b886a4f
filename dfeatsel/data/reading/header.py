"""Finds where a table starts, and whether it starts with names."""

import re
from itertools import pairwise
from statistics import median_low

from dfeatsel.data.reading.grid import Grid, logger
from dfeatsel.data.reading.missing import MARKERS
from dfeatsel.data.reading.options import ReadOptions

SAMPLE_SIZE = 100  # So many rows and columns are enough to find the names.
# A number or a date, however it is spelled.
VALUE = re.compile(r"[-+\u2212($€£¥ ]*[.,]?\d[-+\d.,:/'\u2019\s]*([eET][-+]?[\d:.+]+Z?)?[%)$€£]*")


def find_start(grid: Grid, options: ReadOptions) -> tuple[int, bool]:
    """The table's first row, and whether it holds names."""
    if options.skip_rows is not None:
        return 0, options.header is not False
    columns = grid.columns[: SAMPLE_SIZE - 1] + grid.columns[SAMPLE_SIZE - 1 :][-1:]
    rows = list(zip(*(column[:SAMPLE_SIZE].to_pylist() for column in columns), strict=True))
    filled = [sum(map(bool, row)) for row in rows]
    usual = median_low([n for n in filled if n > 1] or [1])
    wide = [i for i, n in enumerate(filled) if n >= min(usual, max(2, usual * 0.6))]
    wide = [i for i in wide if not rows[i][0].startswith("# ") or filled[i] == usual] or wide
    if options.header is False:
        return wide[0], False
    markers = MARKERS | set(options.missing) | {""}
    later = [rows[i] for i in wide[max(1, len(wide) // 3) :]]
    numeric = [j for j in range(len(columns)) if mostly_values([r[j] for r in later], markers)]

    def words(i: int) -> int:
        return sum(rows[i][j] not in markers and not VALUE.fullmatch(rows[i][j]) for j in numeric)

    if not numeric:
        start = max(wide[:10], key=lambda i: min(filled[i], usual - 1))
        if options.header or not _labels_recur(rows[start], rows[start + 1 :]):
            return start, True
        return _without_header(grid, start)
    first_data = next((i for i in wide if not words(i) and filled[i] >= usual), len(rows))
    named = [i for i in wide if i < first_data and words(i)]
    # One odd word among many numbers is a flaw in the data, unless the names start above it.
    named = [i for i in named if i == wide[0] or words(i) > len(numeric) / 2]
    if named:
        start = max(named, key=lambda i: (filled[i], words(i)))
        if words(start) < len(numeric) / 2 and not _numbers_are_names(rows[start:], numeric):
            message = "Most names on %s are numbers. If it holds data, give --no-header."
            logger.warning(message, grid.place(start))
        return start, True
    if options.header or _numbers_are_names([rows[i] for i in wide], numeric):
        return wide[0], True
    if wide[0] and filled[wide[0] - 1] > 1:
        return wide[0] - 1, True  # Too few names, as when decimal commas split the values.
    return _without_header(grid, wide[0])


def _without_header(grid: Grid, start: int) -> tuple[int, bool]:
    logger.warning(
        "The first row looks like data, so the columns are named column_1, column_2 and so on. "
        "If it holds the names, give --skip-rows %d.",
        grid.lines[start] - 1,
    )
    return start, False


def _labels_recur(first: tuple[str, ...], later: list[tuple[str, ...]]) -> bool:
    others = [row for row in later if row != first]  # An equal row may be a repeated header.
    recurring = sum(any(row[j] == cell for row in others) for j, cell in enumerate(first) if cell)
    return recurring > len(first) / 2


def mostly_values(cells: list[str], markers: set[str]) -> bool:
    known = [cell for cell in cells if cell not in markers]
    return sum(bool(VALUE.fullmatch(cell)) for cell in known) > 0.7 * len(known)


def _numbers_are_names(rows: list[tuple[str, ...]], numeric: list[int]) -> bool:
    """Years, wavelengths and positions run in order, and labels beside them do not recur."""

    def is_series(row: tuple[str, ...]) -> bool:
        numbers = [float(row[j]) for j in numeric if re.fullmatch(r"\d+(\.\d+)?", row[j])]
        is_rising = all(a < b for a, b in pairwise(numbers))
        return is_rising and len(numbers) >= max(3, 0.7 * len(numeric))

    first, *others = rows
    labels = [j for j, cell in enumerate(first) if cell and j not in numeric]
    if any(row[j] == first[j] for row in others for j in labels):
        return False
    return is_series(first) and sum(map(is_series, others)) <= len(others) / 20
