"""Gives each column of text its type, or finds the cells that prevent that."""

import re
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from dfeatsel.core.arrays import Mask
from dfeatsel.core.errors import listed
from dfeatsel.data.reading import dates, missing, numbers
from dfeatsel.data.reading.column import SAMPLE, TextColumn
from dfeatsel.data.reading.grid import Grid, all_match, as_mask
from dfeatsel.data.reading.options import ReadOptions

AMOUNT = re.compile(r"\W{0,2}\d[\d.,]* ?(?P<unit>\D{0,6})")
FEW_VALUES = 10  # So few distinct numbers may be labels, as in 1, 2, 3, "4 or more".
KEPT_AS_CODES = "Kept as text, because numbers would lose zeros or other digits"


@dataclass
class BadCells:
    """The cells that keep a column from being numbers or dates."""

    rows: Mask
    expected: str


class TypeInference:
    """Types the columns of one table, which share a decimal mark."""

    def __init__(self, names: list[str], body: Grid, options: ReadOptions) -> None:
        self.options, self.body = options, body
        self.stated = {"", *(str(marker).strip() for marker in options.missing)}
        markers = pa.array(sorted(missing.MARKERS | self.stated), pa.large_string())
        self.columns = [
            TextColumn(name, cells, markers, name in options.text_columns)
            for name, cells in zip(names, body.columns, strict=True)
        ]
        self.notes: dict[str, list[str]] = {}
        self.warnings: dict[str, list[str]] = {}

    @cached_property
    def marks_in_use(self) -> set[str]:
        written = [column for column in self.columns if not self._is_stored_number(column)]
        return {mark for column in written if len(column.marks) == 1 for mark in column.marks}

    def _is_stored_number(self, column: TextColumn) -> bool:
        """Whether the file's format, and not its spelling, says what the numbers are."""
        if self.body.separator or column.plain is None:
            return False
        texts = self.body.typed_as_text
        return not texts or texts.isdisjoint(column.distinct.to_pylist())

    def values(self, column: TextColumn) -> pa.Array | BadCells:
        if column.is_typed:
            return column.cells
        if column.as_text:
            return missing.blanked(column.cells, self.stated)
        if column.known.null_count == len(column.known):
            labels = self._labels(column)
            return labels if len(labels.drop_null()) else pa.nulls(len(labels), pa.float64())
        values = self._parsed(column)
        if values is None:
            return self._labels(column)
        self._note_markers(column, column.markers_found - self.stated)
        return values

    def _parsed(self, column: TextColumn) -> pa.Array | BadCells | None:
        """Numbers, booleans or dates, or None for a column of labels."""
        if column.plain is not None and (
            pa.types.is_integer(column.plain.type) or self._has_decimal_point(column)
        ):
            if (days := dates.numbered_dates(column.name, column.plain)) is not None:
                self._warn(column, "Numbers read as dates, because of the column's name")
                return days
            if not numbers.are_codes(column.known, column.plain):
                return column.plain
            self._warn(column, KEPT_AS_CODES)
            return column.known
        if all_match(column.distinct, "(?i:true|false)"):
            return column.by_row(pc.equal(pc.utf8_lower(column.distinct), "true"))
        if column.has_digits:
            for read in (self._times, self._dates, self._numbers):
                if (values := read(column)) is not None:
                    return values
        return None

    def _has_decimal_point(self, column: TextColumn) -> bool:
        if self._is_stored_number(column):
            return True
        if self.options.decimal:
            return self.options.decimal == "."
        if self.body.separator == "," and not self._has_commas_in_numbers:
            return True
        return self._decimal(column) == "."

    @cached_property
    def _has_commas_in_numbers(self) -> bool:
        return any(column.plain is None and "," in column.marks for column in self.columns)

    def _decimal(self, column: TextColumn) -> str:
        if self.options.decimal:
            return self.options.decimal
        if len(column.marks) == 1:
            return next(iter(column.marks))
        cells = column.without_unit[0]
        has_mark = pc.match_substring_regex(cells, "[.,]")
        marked = cells.filter(pc.and_(numbers.fitting(cells, "."), has_mark))
        if not len(marked) or not column.marks:
            return "."
        if len(self.marks_in_use) == 1:
            return next(iter(self.marks_in_use))
        if self.body.separator == "," and column.plain is not None:
            return "."
        example = marked[0].as_py()
        raise ValueError(
            f"in the column {column.name!r}, the mark in {example!r} may separate decimals or "
            "thousands. Name the decimal mark with --decimal . or --decimal ,"
        )

    def _numbers(self, column: TextColumn) -> pa.Array | BadCells | None:
        if not column.has_numbers:
            return None
        cells, unit = column.without_unit
        decimal = self._decimal(column)
        fits = numbers.fitting(cells, decimal)
        if fits.false_count:
            either = pc.or_(numbers.fitting(cells, "."), numbers.fitting(cells, ","))
            if not either.false_count:
                wrong = as_mask(column.by_row(pc.invert(fits)))
                return BadCells(wrong, f"a number with --decimal {decimal!r}")
            return self._bad_cells(column, fits, "a number")
        values = numbers.parsed(cells, decimal)
        if numbers.are_codes(cells, values):
            self._warn(column, KEPT_AS_CODES)
            return column.by_row(cells)
        if unit == "%":
            values = numbers.fractions(values)
            self._note(column, "Percentages read as fractions")
        elif unit:
            self._note(column, f"Read as numbers in {unit!r}")
        if decimal == ",":
            self._note(column, "Read with a decimal comma")
        return column.by_row(values)

    def _times(self, column: TextColumn) -> pa.Array | None:
        hours = dates.hours_of_day(column.distinct)
        if hours is None:
            return None
        self._note(column, "Times of day read as hours")
        return column.by_row(hours)

    def _dates(self, column: TextColumn) -> pa.Array | BadCells | None:
        resembles = dates.look_like_dates(column.distinct)
        if 2 * resembles.true_count < len(column.distinct):
            return None
        values = dates.parsed_dates(column.name, column.distinct, self.options.day_first)
        if not values.null_count:
            return column.by_row(values)
        if self.options.day_first is not None and not resembles.false_count:
            option = "--day-first" if self.options.day_first else "--month-first"
            return BadCells(as_mask(column.by_row(values.is_null())), f"a date with {option}")
        return self._bad_cells(column, values.is_valid(), "a date")

    def _bad_cells(self, column: TextColumn, fits: pa.Array, expected: str) -> BadCells | None:
        """The odd cells of a column of numbers or dates, or None for a column of labels."""
        odd = as_mask(column.by_row(pc.invert(fits)))
        n_known = len(column.known) - column.known.null_count
        share = odd.sum() / n_known
        are_typos = odd.sum() <= max(1, n_known / 100) and share < 0.5
        are_markers = fits.true_count > FEW_VALUES and (share <= 0.1 or fits.false_count <= 3)
        if are_typos or are_markers:
            return BadCells(odd, expected)
        if share <= 0.5 or fits.true_count > FEW_VALUES:
            example = column.known[int(odd.argmax())].as_py()
            cause = f"{example!r} is not {expected}"
            self._warn(column, f"Kept as text, because {cause} (see --missing)")
        return None

    def _labels(self, column: TextColumn) -> pa.Array:
        labels = {*column.distinct[:SAMPLE].to_pylist(), *column.markers_found} - self.stated
        markers = missing.markers_among_labels(labels)
        self._note_markers(column, markers)
        labels -= markers
        if len({label.casefold() for label in labels}) < len(labels) <= 100:
            self._warn(column, "Labels that differ only in case are kept apart")
        units = [found["unit"] for found in map(AMOUNT.fullmatch, labels) if found]
        # Amounts share a few units, unlike identifiers such as 7590-VHVEG.
        if len(units) > 0.9 * len(labels) and len(set(units)) <= FEW_VALUES < len(labels):
            self._warn(column, "Kept as text, although most values look like amounts")
        return missing.blanked(column.cells, markers | self.stated)

    def _note_markers(self, column: TextColumn, markers: set[str]) -> None:
        if markers:
            # Among counts, these may mean zero.
            tell = self._warn if {"none", "nil"} & set(map(str.lower, markers)) else self._note
            tell(column, f"{listed(sorted(markers))} read as missing (see --text-column)")

    def _note(self, column: TextColumn, what: str) -> None:
        self.notes.setdefault(what, []).append(column.name)

    def _warn(self, column: TextColumn, what: str) -> None:
        self.warnings.setdefault(what, []).append(column.name)
