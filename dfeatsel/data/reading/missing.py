"""Decides which cells stand for a missing value."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dfeatsel.core.errors import listed
from dfeatsel.data.reading.grid import logger


def _spellings(words: str) -> set[str]:
    return {form for w in words.split() for form in (w, w.lower(), w.upper(), w.capitalize())}


SPREADSHEET_ERRORS = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#NV"}
NEVER_LABELS = {"N/A", "n/a", "NULL", "null", "NaN", "nan", "NaT", "<NA>", "\\N", "?", "(null)"}
NEVER_LABELS |= SPREADSHEET_ERRORS
DASHES = {"-", "--", "---", "\u2013", "\u2014", ".", "..", "..."}
# Among numbers or dates, all of these mean missing. Among text, some are real labels.
MARKERS = _spellings("NA N/A N.A. n.d. n/d NaN null None nil missing unknown")
MARKERS |= NEVER_LABELS | DASHES
SENTINEL = re.compile(r"-9+|9{3,}|-[1-9]00+")


def blanked(cells: pa.Array, markers: set[str] | pa.Array) -> pa.Array:
    if isinstance(markers, set):
        markers = pa.array(sorted(markers), cells.type)
    found = pc.is_in(cells, markers)
    return pc.if_else(found, None, cells) if found.true_count else cells


def markers_among_labels(labels: set[str]) -> set[str]:
    """The markers that cannot be one of this text column's own categories."""
    others = labels - MARKERS
    found = labels & NEVER_LABELS
    # Beside EU and APAC, or US and DE, NA is a place.
    if not others or not all(re.fullmatch(r"[A-Z]{2,5}", label) for label in others):
        found |= labels & {"NA"}
    # Beside +, a dash is a sign.
    if all(any(map(str.isalnum, label)) for label in others):
        found |= labels & DASHES
    return found


def without_sentinels(frame: pd.DataFrame, markers: tuple[str, ...]) -> pd.DataFrame:
    """Compare as numbers, so that --missing -200 also covers -200.0."""
    numbers = pd.to_numeric(pd.Series([str(m).replace(",", ".") for m in markers]), errors="coerce")
    return frame.mask(frame.isin(numbers.dropna().tolist()))


def report_sentinels(frame: pd.DataFrame) -> None:
    """Point out a round, repeated extreme that stands apart from a column's other values."""
    suspects: dict[str, list[str]] = {}
    for name, column in frame.items():
        values = column.to_numpy()
        for extreme in (np.fmin.reduce(values), np.fmax.reduce(values)):
            spelled = f"{extreme:.10g}"
            if not SENTINEL.fullmatch(spelled):
                continue
            others = values[np.isfinite(values) & (values != extreme)]
            if (values == extreme).sum() < 2 or not others.size:
                continue
            changes_sign = extreme < 0 <= others.min()
            if changes_sign or np.abs(others - float(extreme)).min() > np.ptp(others.astype(float)):
                suspects.setdefault(spelled, []).append(name)
    for spelled, names in suspects.items():
        message = "%s stands apart from the other values of %s. If it means missing, give %s."
        logger.warning(message, spelled, listed(names), f"--missing={spelled}")
