"""Takes the cells of one sheet of a workbook."""

import io
import re
import unicodedata
from dataclasses import replace
from datetime import timedelta

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from dfeatsel.core.errors import listed
from dfeatsel.data.reading.grid import Grid, logger
from dfeatsel.data.reading.options import ReadOptions

POINTED = re.compile(r"[-+]?\d*\.\d+")


def read_sheet(content: bytes, options: ReadOptions) -> Grid:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        name = _only_table(book) if options.sheet is None else _named(book, str(options.sheet))
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        cells = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(f"the workbook is damaged or has a password ({error}).") from None
    if len(book.sheet_names) > 1:
        logger.info("Read the sheet %r.", name)
    skipped = options.skip_rows or 0
    rows = [[_as_text(cell) for cell in row] for row in cells[skipped:]]
    texts = {cell.strip() for row in cells for cell in row if isinstance(cell, str)}
    grid = Grid.of_rows(rows, range(skipped + 1, len(cells) + 1))
    return replace(grid, typed_as_text=frozenset(filter(POINTED.fullmatch, texts)))


def _named(book: CalamineWorkbook, sheet: str) -> str:
    names = book.sheet_names
    if sheet in names:
        return sheet
    if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise ValueError(f"--sheet {sheet!r} is not among its sheets: {listed(names)}.")


def _only_table(book: CalamineWorkbook) -> str:
    sheets = (
        book.get_sheet_by_name(about.name, load_merged_cells=False)
        for about in book.sheets_metadata
        if about.visible == SheetVisibleEnum.Visible
    )
    tables = [sheet.name for sheet in sheets if sheet.height > 1 and sheet.width > 1]
    if len(tables) > 1:
        raise ValueError(f"several sheets hold tables: {listed(tables)}. Choose one with --sheet.")
    return (tables or book.sheet_names)[0]


def _as_text(cell: object) -> str:
    if isinstance(cell, timedelta):
        cell = cell / timedelta(hours=1)
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")  # A workbook stores whole numbers as floats.
    return unicodedata.normalize("NFC", str(cell))
