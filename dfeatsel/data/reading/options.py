"""What a user can say about a file."""

from dataclasses import dataclass

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is left out is worked out from the file.

    Parameters
    ----------
    separator : str, optional
        One character, or "tab", "space", "comma" or "semicolon".
    decimal : {".", ","}, optional
        The decimal mark. The other one is then a thousands mark.
    encoding : str, optional
        A Python codec name.
    skip_rows : int, optional
        Lines above the table. The next one holds the names, unless `header` is False.
    header : bool, optional
        Whether the table starts with column names.
    missing : tuple of str, default=()
        Further values that mean missing, such as "-200".
    sheet : str, optional
        The name of a workbook's sheet, or its position counted from 1.
    day_first : bool, optional
        Whether 01/02/2024 is in February.
    text_columns : tuple of str, default=()
        Columns to keep as written.
    skip_bad_rows : bool, optional
        Leave out rows that do not fit the table, instead of stopping.

    Examples
    --------
    >>> ReadOptions(separator="semicolon", decimal=",", missing=("-200",)).separator_character
    ';'
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    header: bool | None = None
    missing: tuple[str, ...] = ()
    sheet: str | None = None
    day_first: bool | None = None
    text_columns: tuple[str, ...] = ()
    skip_bad_rows: bool | None = None

    def __post_init__(self) -> None:
        mark = self.separator_character
        if mark is not None and (len(mark) != 1 or mark in '"\r\n'):
            raise ValueError(f"--separator must be one character, tab or space, not {mark!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise ValueError(f"--skip-rows must be 0 or more, not {self.skip_rows}.")

    @property
    def separator_character(self) -> str | None:
        """The separator as one character, if it was given."""
        return self.separator and SEPARATOR_NAMES.get(self.separator, self.separator)
