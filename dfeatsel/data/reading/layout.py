"""Finds the table among a file's cells: its names, its rows, and what surrounds them."""

import re
from dataclasses import replace
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dfeatsel.core.arrays import Indices
from dfeatsel.core.errors import listed
from dfeatsel.data.reading.grid import Grid, as_mask, logger
from dfeatsel.data.reading.header import SAMPLE_SIZE, VALUE, find_start, mostly_values
from dfeatsel.data.reading.missing import DASHES, MARKERS
from dfeatsel.data.reading.options import ReadOptions

TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|average|mean|summe|gesamt|totale|totaal)\s*:?", re.IGNORECASE
)
# Such as $, €/h, °C, % or anything in brackets.
UNIT = re.compile(r"\D*[$€£¥%°]\D*|\[.+\]|\(\D+\)")
# Units that look like an amount: $1000, $'000, (1000 €).
THOUSANDS = re.compile(r"\(?([$€£¥] ?['\u2019]?1?(,?000)+|['\u2019]?1?(,?000)+ ?[$€£¥])\)?")


def find_table(grid: Grid, options: ReadOptions) -> tuple[list[str], Grid]:
    """The column names, and the rows that hold data."""
    grid = grid.without(grid.rows_equal_to([""] * len(grid.columns)))
    if not len(grid):
        raise ValueError("it has no rows.")
    start, has_header = find_start(grid, options)
    if start:
        logger.info("Skipped the text above %s. --skip-rows overrides this.", grid.place(start))
    header = grid.row(start) if has_header else [""] * len(grid.columns)
    width = int(grid.widths[start])
    body = grid.without(np.arange(start + has_header))
    if has_header and len(body) > 1 and _starts_with_units(body):
        logger.warning("Skipped %s, which holds units or more names.", body.place(0))
        body = body.without(np.array([0]))
    body = _without_notes(body, header)
    if not len(body):
        raise ValueError("it has column names but no rows. If that line is data, give --no-header.")
    if has_header and (body.widths == width + 1).all() and _has_row_names(body, width):
        header, width = ["", *header[:width]], width + 1
    if not has_header:
        width = int(np.bincount(body.widths).argmax())
    body = _without_uneven_rows(body, width, header, options)
    used = [i for i, name in enumerate(header) if name or _filled(body, i).size]
    _refuse_unsplit(body, header, used)
    names = unique_names([header[i] for i in used])
    return names, replace(body, columns=[body.columns[i] for i in used])


def unique_names(header: list[str]) -> list[str]:
    wanted = [re.sub(r"\s*\n\s*", " ", name) or f"column_{i}" for i, name in enumerate(header, 1)]
    reserved, repeated = set(wanted), []
    names: dict[str, None] = {}
    for name in wanted:
        if name in names:
            name = next(f"{name}_{n}" for n in count(2) if f"{name}_{n}" not in reserved)
            reserved.add(name)
            repeated.append(name)
        names[name] = None
    if repeated:
        logger.warning("Repeated column names became %s.", listed(repeated))
    return list(names)


def _starts_with_units(body: Grid) -> bool:
    cells = body.row(0)
    filled = [i for i, cell in enumerate(cells) if cell and cell not in MARKERS]
    if not filled:
        return bool(DASHES.intersection(cells))
    if any(VALUE.fullmatch(cells[i]) and not _is_thousands(body.columns[i]) for i in filled):
        return False
    above_values = [
        cells[i]
        for i in filled[:SAMPLE_SIZE]
        if mostly_values(body.columns[i][1:SAMPLE_SIZE].to_pylist(), MARKERS | {""})
    ]
    if len(above_values) != 1:
        return bool(above_values)
    # One word above numbers may be a flaw in a row of data, unless it is all that the row holds.
    return len(filled) == 1 < len(cells) or bool(UNIT.fullmatch(above_values[0]))


def _is_thousands(column: pa.Array) -> bool:
    """Whether a first cell such as $1000 is a unit, since no amount below it has a currency."""
    first, *below = column[:SAMPLE_SIZE].to_pylist()
    return bool(THOUSANDS.fullmatch(first)) and not re.search("[$€£¥]", "".join(below))


def _without_notes(body: Grid, header: list[str]) -> Grid:
    """Drop repeated headers with their titles, comments, footnotes and rows of totals."""
    repeats = body.rows_equal_to(header) if any(header) else np.array([], dtype=np.intp)
    notes = set(repeats.tolist())
    first = next((i for i, name in enumerate(header) if name), 0)
    if len(body.columns) - first > 1:
        cells = body.columns[first]
        lone = body.rows_equal_to([None if i == first else "" for i in range(len(header))])
        among_values = mostly_values(cells[:SAMPLE_SIZE].to_pylist(), MARKERS | {""})
        for position in reversed(lone.tolist()):
            text = cells[position].as_py()
            if text in MARKERS or VALUE.fullmatch(text):
                continue
            ends_block = position + 1 in notes or position + 1 == len(body)
            ends_block &= len(header) > 2 or " " in text  # Not a name whose one value is missing.
            is_comment = among_values or text.startswith("#")
            if is_comment or (ends_block and _occurs_once(body, first, text)):
                notes.add(position)
    if notes:
        dropped = np.array(sorted(notes))
        logger.info("Skipped repeated names, titles or notes on %s.", body.places(dropped))
        body = body.without(dropped)
    while len(body) > 2 and _is_total(body, len(body) - 1):
        logger.warning("Skipped %s, which holds totals.", body.place(len(body) - 1))
        body = body.without(np.array([len(body) - 1]))
    return body


def _occurs_once(body: Grid, column: int, text: str) -> bool:
    return pc.sum(pc.equal(body.columns[column], text)).as_py() == 1


def _is_total(body: Grid, position: int) -> bool:
    column, label = next((i, cell) for i, cell in enumerate(body.row(position)) if cell)
    return bool(TOTAL.fullmatch(label)) and _occurs_once(body, column, label)


def _filled(body: Grid, column: int) -> Indices:
    return np.flatnonzero(as_mask(pc.not_equal(body.columns[column], "")))


def _has_row_names(body: Grid, width: int) -> bool:
    """R's write.table gives its column of row names no header cell."""
    return bool(_filled(body, width).size) and len(body.columns[0].unique()) == len(body)


def _without_uneven_rows(body: Grid, width: int, header: list[str], options: ReadOptions) -> Grid:
    bad = np.zeros(len(body), dtype=bool)
    for column in range(width, len(body.columns)):
        bad[_filled(body, column)] = True
    needed = max((i + 1 for i, name in enumerate(header) if name), default=width)
    short = body.widths < needed
    if short.any():
        # Some programs leave off a row's last empty cells. Then no row ends in an empty one.
        ends_filled = len(_filled(body, needed - 1)) == (~short).sum()
        if ends_filled and not options.skip_bad_rows:
            logger.warning(
                "Too few cells on %s: the last columns are taken as missing there. "
                "--skip-bad-rows leaves such rows out.",
                body.places(np.flatnonzero(short)),
            )
        else:
            bad |= short
    rows = np.flatnonzero(bad)
    if len(rows) == len(body) or (len(rows) and not options.skip_bad_rows):
        raise ValueError(
            f"{body.place(rows[0])} has {body.widths[rows[0]]} cells where {width} are expected "
            f"({len(rows)} of {len(body)} rows do not fit). Quote values that contain "
            f"{body.separator!r}, check --separator and --skip-rows, or give --skip-bad-rows."
        )
    if len(rows):
        logger.warning("Skipped %s: too many or too few cells.", body.places(rows))
    return body.without(rows)


def _refuse_unsplit(body: Grid, header: list[str], used: list[int]) -> None:
    if len(used) > 1:
        return
    cell = body.columns[used[0]][0].as_py()
    if any(mark in cell and mark in (header[used[0]] or cell) for mark in ",;\t|:~^ "):
        remedy = (
            "Name the separator with --separator" if body.separator else "Split it into columns"
        )
        raise ValueError(f"each row is a single cell, such as {cell[:60]!r}. {remedy}.")
