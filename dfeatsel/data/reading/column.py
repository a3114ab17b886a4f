"""One column of text, and what its spelling shows."""

from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from dfeatsel.data.reading import missing, numbers
from dfeatsel.data.reading.grid import all_match

SAMPLE = 1000  # So many distinct values are enough to rule a type out.


class TextColumn:
    """One column's cells. Whatever is slow is done on its distinct values only."""

    def __init__(self, name: str, cells: pa.Array, markers: pa.Array, as_text: bool) -> None:
        self.name, self.cells, self.as_text = name, cells, as_text
        self.is_typed = cells.type not in (pa.string(), pa.large_string())
        # The cells with missing values as nulls, and as numbers if Arrow can parse them all.
        self.known = cells if self.is_typed else missing.blanked(cells, markers)
        self.plain = None if self.is_typed or as_text else numbers.plain_numbers(self.known)

    @cached_property
    def distinct(self) -> pa.Array:
        return self.known.unique().drop_null()

    @property
    def markers_found(self) -> set[str]:
        """The spellings of a missing value that occur in it."""
        if not self.known.null_count:
            return set()
        return {*self.cells.filter(self.known.is_null()).unique().to_pylist()}

    @cached_property
    def without_unit(self) -> tuple[pa.Array, str]:
        return numbers.without_unit(self.distinct)

    @cached_property
    def has_digits(self) -> bool:
        return bool(pc.match_substring_regex(self.distinct[:SAMPLE], r"\p{Nd}").true_count)

    @cached_property
    def has_numbers(self) -> bool:
        if not self.has_digits:
            return False
        sample, _ = numbers.without_unit(self.distinct[:SAMPLE])
        return any(numbers.fitting(sample, mark).true_count for mark in ".,")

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
        if not self.has_numbers:
            return set()
        fits = {mark: numbers.fitting(self.without_unit[0], mark).true_count for mark in ".,"}
        most = max(fits.values())
        return {mark for mark in fits if fits[mark] == most and 2 * most >= len(self.distinct)}

    def by_row(self, values: pa.Array) -> pa.Array:
        """From one value for each distinct cell to one for each row."""
        return values.take(pc.index_in(self.known, self.distinct))
