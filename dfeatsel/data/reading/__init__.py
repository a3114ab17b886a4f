"""Reads a table from a file as people save it."""

from dfeatsel.data.reading.files import read_table
from dfeatsel.data.reading.options import ReadOptions

__all__ = ["ReadOptions", "read_table"]
