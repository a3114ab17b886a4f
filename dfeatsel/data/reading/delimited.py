"""Splits CSV and its relatives into cells."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from dfeatsel.data.reading.grid import Grid, logger, stripped
from dfeatsel.data.reading.options import ReadOptions

# Legacy code pages cannot be told apart from a few letters, so only Western ones are tried.
GUESSED_ENCODINGS = ["utf-8", "cp1252", "latin-1"]
SEPARATORS = "\t;|,"  # The least likely to occur inside a value wins a tie.
SAMPLE_CHARACTERS = 2**17
PLAIN_NUMBER = re.compile(r"\s*[-+]?\d+([.,]\d+)?\s*")
ALIGNED_NUMBERS = re.compile(r"\d\.? {2,}[-+.]?\d")
QUOTED_OR_TAB = re.compile(r'("[^"]*")|\t')


def split_text(content: bytes, options: ReadOptions) -> Grid:
    text = unicodedata.normalize("NFC", _decoded(content, options.encoding)).removeprefix("\ufeff")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(
            f"line {line} holds a NUL character, so the file is damaged or is not a table. "
            "If it is UTF-16 text, give --encoding utf-16-le. If it is compressed, its name must "
            "end in .gz, .bz2, .xz or .zst."
        )
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    skipped = options.skip_rows or 0
    *above, text = text.split("\n", skipped)
    if len(above) < skipped:
        raise ValueError(f"--skip-rows {skipped} leaves no rows.")
    separator = options.separator_character
    if declared := re.match(r'"?sep=(.)"?[,;\t]*\n', text):  # Excel's hint.
        separator, text, skipped = separator or declared[1], text[declared.end() :], skipped + 1
    if re.match(r'\s*(\[\s*)?\{\s*"|\s*<(\?xml|!doctype|html|table)', text, re.IGNORECASE):
        raise ValueError("it holds JSON, XML or HTML. Save it as CSV, Parquet or Excel.")
    separator = separator or _guess_separator(text)
    if separator != ",":
        logger.info("Columns are separated by %r.", separator)
    return _split_even(text, separator, skipped) or _split_uneven(text, separator, skipped)


def _decoded(content: bytes, encoding: str | None) -> str:
    if encoding:
        try:
            return content.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise ValueError(f"--encoding {encoding} does not fit: {error}.") from None
    guess = UnicodeDammit(content, user_encodings=GUESSED_ENCODINGS)
    found = guess.original_encoding or "utf"
    if not found.startswith("utf"):
        logger.warning("The file was read as %s. If letters look wrong, give --encoding.", found)
    return guess.unicode_markup or ""


def _guess_separator(text: str) -> str:
    lines = [line for line in text[: SAMPLE_CHARACTERS - 1].split("\n")[:200] if line.strip()]

    def fit(separator: str) -> tuple[int, float]:
        """How many rows share one width, and what share of the cells are numbers."""
        rows = [row for row in _records(lines, separator) if len(row) > 1]
        cells = [cell for row in rows[-3:] for cell in row[:50]]
        numbers = sum(bool(PLAIN_NUMBER.fullmatch(cell)) for cell in cells)
        return max(Counter(map(len, rows)).values(), default=0), numbers / max(len(cells), 1)

    fits = {separator: fit(separator) for separator in SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    # Numbers that are lined up with spaces may have a tab somewhere among them.
    n_aligned = sum(bool(ALIGNED_NUMBERS.search(line)) for line in lines) if best == "\t" else 0
    if n_aligned > len(lines) / 2 and fit(" ")[0] >= fits[best][0]:
        return " "
    if fits[best][0] < len(lines) / 2:
        even_rows, numbers = fit(" ")
        if numbers and even_rows > max(fits[best][0], 0.8 * len(lines)):
            return " "
    return best if fits[best][0] else ","


def _records(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    if separator == " ":
        lines = (_spaced(line).strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _spaced(line: str) -> str:
    return QUOTED_OR_TAB.sub(lambda found: found[1] or " ", line) if "\t" in line else line


def _split_even(text: str, separator: str, skipped: int) -> Grid | None:
    """Arrow's fast reader, for files in which each line is one row and all are equally wide."""
    if separator == " " or not separator.isascii() or ('"' in text and f'{separator} "' in text):
        return None
    try:
        width = len(next(_records([text[: text.find("\n") + 1]], separator)))
        names = [str(position) for position in range(width)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**24),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except (pa.ArrowInvalid, csv.Error):
        return None
    if len(table) != text.count("\n") + (not text.endswith("\n")):
        return None
    columns = [stripped(column.combine_chunks()) for column in table.columns]
    return Grid(columns, np.arange(len(table)) + skipped + 1, np.full(len(table), width), separator)


def _split_uneven(text: str, separator: str, skipped: int) -> Grid:
    lines = io.StringIO(text).readlines()
    reader = _records(lines, separator)
    rows, starts, start = [], [], 0
    try:
        for row in reader:
            end = reader.line_num
            if end - start > 1:
                # A stray quote swallows the lines after it, and only strict parsing objects.
                list(_records(lines[start:end], separator, strict=True))
            rows.append(row)
            starts.append(start + skipped + 1)
            start = end
    except csv.Error as error:
        raise ValueError(
            f"a quote on line {start + skipped + 1} is not closed properly ({error}). Mend that "
            "line, or give --skip-rows if it is above the table."
        ) from None
    return Grid.of_rows(rows, starts, separator)
