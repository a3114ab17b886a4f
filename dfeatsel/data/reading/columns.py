"""Gives each column of text its type, or says which cell prevents that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dfeatsel.core.errors import listed
from dfeatsel.data.reading import dates, missing, numbers
from dfeatsel.data.reading.grid import Grid, Mask, all_match, as_mask, logger
from dfeatsel.data.reading.options import ReadOptions

FEW_VALUES = 10  # So few distinct numbers may be labels, as in 1, 2, 3, "4 or more".


@dataclass
class Misfits:
    """The cells that keep a column from being numbers or dates."""

    rows: Mask
    expected: str


class Column:
    """One column's cells. Whatever is slow is done on its distinct values only."""

    def __init__(self, name: str, cells: pa.Array, markers: pa.Array, as_text: bool) -> None:
        self.name, self.cells, self.as_text = name, cells, as_text
        self.is_typed = cells.type not in (pa.string(), pa.large_string())
        self.known = cells if self.is_typed else missing.blanked(cells, markers)
        self.plain = None if self.is_typed or as_text else numbers.plain_numbers(self.known)

    @cached_property
    def distinct(self) -> pa.Array:
        return self.known.unique().drop_null()

    @cached_property
    def undecorated(self) -> tuple[pa.Array, str]:
        return numbers.undecorated(self.distinct)

    @cached_property
    def has_digits(self) -> bool:
        return bool(pc.any(pc.match_substring_regex(self.distinct, r"\d")).as_py())

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks under which the most cells are numbers."""
        if self.is_typed or self.as_text:
            return set()
        if self.plain is not None:
            if pa.types.is_integer(self.plain.type):
                return set()
            # Only a column such as 1.234, 56, 7.890 reads both ways.
            either = numbers.PATTERNS[","]
            both = all_match(self.known.drop_null()[:5], either) and all_match(self.known, either)
            return {".", ","} if both else {"."}
        if not self.has_digits:
            return set()
        fits = {mark: numbers.fitting(self.undecorated[0], mark).true_count for mark in ".,"}
        most = max(fits.values())
        return {mark for mark in fits if fits[mark] == most and 2 * most >= len(self.distinct)}

    def spread(self, values: pa.Array) -> pa.Array:
        """From one value for each distinct cell to one for each row."""
        return values.take(pc.index_in(self.known, self.distinct))


class Reader:
    """Types the columns of one table, which share a decimal mark."""

    def __init__(self, names: list[str], body: Grid, options: ReadOptions) -> None:
        self.options, self.body = options, body
        self.stated = {"", *(str(marker).strip() for marker in options.missing)}
        markers = pa.array(sorted(missing.MARKERS | self.stated), pa.large_string())
        self.columns = [
            Column(name, cells, markers, name in options.text_columns)
            for name, cells in zip(names, body.columns, strict=True)
        ]
        self.notes: dict[str, list[str]] = {}
        self.doubts: dict[str, list[str]] = {}

    @cached_property
    def marks_in_use(self) -> set[str]:
        return {mark for c in self.columns if len(c.marks) == 1 for mark in c.marks}

    def values(self, column: Column) -> pa.Array | Misfits:
        if column.is_typed:
            return column.cells
        if column.as_text:
            return missing.blanked(column.cells, self.stated)
        if column.known.null_count == len(column.known):
            is_text = (set(column.cells.unique().to_pylist()) - self.stated) & {"None", "none"}
            return self._labels(column) if is_text else pa.nulls(len(column.known), pa.float64())
        if column.plain is not None and (
            pa.types.is_integer(column.plain.type) or self._has_decimal_point(column)
        ):
            if not numbers.are_codes(column.known, column.plain):
                return column.plain
            self._doubt(column, "Kept as text, because numbers would lose zeros or other digits")
            return column.known
        if all_match(column.distinct, "(?i:true|false)"):
            return column.spread(pc.equal(pc.utf8_lower(column.distinct), "true"))
        if column.has_digits:
            for read in (self._times, self._dates, self._numbers):
                if (values := read(column)) is not None:
                    return values
        return self._labels(column)

    def _has_decimal_point(self, column: Column) -> bool:
        if self.body.separator is None:
            return True
        if self.options.decimal:
            return self.options.decimal == "."
        if self.body.separator == "," and not self._has_commas_in_numbers:
            return True
        return self._decimal(column) == "."

    @cached_property
    def _has_commas_in_numbers(self) -> bool:
        return any(column.plain is None and "," in column.marks for column in self.columns)

    def _decimal(self, column: Column) -> str:
        if self.options.decimal:
            return self.options.decimal
        if len(column.marks) == 1:
            return next(iter(column.marks))
        cells = column.undecorated[0]
        marked = cells.filter(
            pc.and_(numbers.fitting(cells, "."), pc.match_substring_regex(cells, "[.,]"))
        )
        if not len(marked) or not column.marks:
            return "."
        if len(self.marks_in_use) == 1:
            return next(iter(self.marks_in_use))
        if self.body.separator in (",", None) and column.plain is not None:
            return "."
        example = marked[0].as_py()
        raise ValueError(
            f"in the column {column.name!r}, the mark in {example!r} may set off decimals or "
            "thousands. Name the decimal mark with --decimal . or --decimal ,"
        )

    def _numbers(self, column: Column) -> pa.Array | Misfits | None:
        cells, unit = column.undecorated
        decimal = self._decimal(column)
        fits = numbers.fitting(cells, decimal)
        if fits.false_count:
            either = pc.or_(numbers.fitting(cells, "."), numbers.fitting(cells, ","))
            if not either.false_count:
                wrong = as_mask(column.spread(pc.invert(fits)))
                return Misfits(wrong, f"a number with --decimal {decimal!r}")
            return self._misfits(column, fits, "a number")
        values = numbers.parsed(cells, decimal)
        if numbers.are_codes(cells, values):
            self._doubt(column, "Kept as text, because numbers would lose zeros or other digits")
            return column.spread(cells)
        if unit == "%":
            values = numbers.fractions(values)
            self._note(column, "Percentages read as fractions")
        elif unit:
            self._note(column, f"Read as numbers in {unit!r}")
        if decimal == ",":
            self._note(column, "Read with a decimal comma")
        return column.spread(values)

    def _times(self, column: Column) -> pa.Array | None:
        hours = dates.hours_of_day(column.distinct)
        if hours is None:
            return None
        self._note(column, "Times of day read as hours")
        return column.spread(hours)

    def _dates(self, column: Column) -> pa.Array | Misfits | None:
        if 2 * dates.look_like_dates(column.distinct).true_count < len(column.distinct):
            return None
        values = dates.parsed_dates(column.name, column.distinct, self.options.day_first)
        if not values.null_count:
            return column.spread(values)
        wrong = as_mask(column.spread(values.is_null()))
        if (
            self.options.day_first is not None
            and dates.look_like_dates(column.distinct).false_count == 0
        ):
            return Misfits(
                wrong, f"a date with --{'day' if self.options.day_first else 'month'}-first"
            )
        return self._misfits(column, values.is_valid(), "a date")

    def _misfits(self, column: Column, fits: pa.Array, expected: str) -> Misfits | None:
        """The odd cells of a column of numbers or dates, or None for a column of labels."""
        odd = as_mask(column.spread(pc.invert(fits)))
        n_known = len(column.known) - column.known.null_count
        share = odd.sum() / n_known
        are_slips = odd.sum() <= max(1, n_known / 100) and share < 0.5
        are_markers = fits.true_count > FEW_VALUES and (share <= 0.1 or fits.false_count <= 3)
        if are_slips or are_markers:
            return Misfits(odd, expected)
        if share <= 0.5:
            example = column.known[int(odd.argmax())].as_py()
            self._doubt(
                column, f"Kept as text, because {example!r} is not {expected} (see --missing)"
            )
        return None

    def _labels(self, column: Column) -> pa.Array:
        labels = set(column.cells.unique().to_pylist()) - self.stated
        markers = missing.markers_among_labels(labels)
        if markers:
            self._note(column, f"{listed(sorted(markers))} read as missing (see --text-column)")
        labels -= markers
        if len(labels) <= 100:
            if len({label.casefold() for label in labels}) < len(labels):
                self._doubt(column, "Labels that differ only in case are kept apart")
        elif (
            pc.mean(
                pc.match_substring_regex(column.distinct, r"^\W{0,2}\d[\d.,]* ?\D{0,6}$")
            ).as_py()
            > 0.9
        ):
            self._doubt(column, "Kept as text, although most values look like amounts")
        return missing.blanked(column.cells, markers | self.stated)

    def _note(self, column: Column, what: str) -> None:
        self.notes.setdefault(what, []).append(column.name)

    def _doubt(self, column: Column, what: str) -> None:
        self.doubts.setdefault(what, []).append(column.name)


def typed_frame(names: list[str], body: Grid, options: ReadOptions) -> pd.DataFrame:
    if unknown := [name for name in options.text_columns if name not in names]:
        raise ValueError(f"--text-column names {listed(unknown)}, but it has {listed(names)}.")
    reader = Reader(names, body, options)
    columns = {column.name: reader.values(column) for column in reader.columns}
    bad = np.zeros(len(body), dtype=bool)
    for (name, values), cells in zip(columns.items(), body.columns, strict=True):
        if isinstance(values, Misfits):
            _report(name, cells, values, body, options)
            bad |= values.rows
    if bad.all():
        raise ValueError("--skip-bad-rows leaves no rows.")
    if bad.any():
        return typed_frame(names, body.without(np.flatnonzero(bad)), options)
    for log, entries in ((logger.info, reader.notes), (logger.warning, reader.doubts)):
        for what, where in entries.items():
            log("%s: %s.", what, listed(where))
    return _frame(columns, options)


def _report(name: str, cells: pa.Array, misfits: Misfits, body: Grid, options: ReadOptions) -> None:
    rows = np.flatnonzero(misfits.rows)
    value = cells[int(rows[0])].as_py()
    cause = f"{value!r} in the column {name!r} is not {misfits.expected} ({body.places(rows)})"
    if not options.skip_bad_rows:
        raise ValueError(
            f"{cause}. Mend it, or give --missing {value!r} if it means missing, --skip-bad-rows "
            f"to leave such rows out, or --text-column {name!r} if the column holds labels."
        )
    logger.warning("Skipped %d of %d rows: %s.", len(rows), len(body), cause)


def _frame(columns: dict[str, pa.Array], options: ReadOptions) -> pd.DataFrame:
    frame = pa.table(columns).to_pandas()
    for name, values in columns.items():
        if pa.types.is_boolean(values.type) and values.null_count:
            frame[name] = frame[name].astype("boolean")
    numeric = [name for name, dtype in frame.dtypes.items() if dtype.kind in "iuf"]
    if options.missing:
        frame[numeric] = missing.without_sentinels(frame[numeric], options.missing)
    missing.report_sentinels(frame[numeric])
    return frame
