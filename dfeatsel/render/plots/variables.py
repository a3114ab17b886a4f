"""One column of values, as numbers or as a few labelled classes."""

from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
import pandas as pd

from dfeatsel.render.plots import canvas

MOST_CLASSES = 20


@dataclass(frozen=True)
class Classes:
    codes: Any
    names: list[str]

    @classmethod
    def of(cls, values: pd.Series, most: int = MOST_CLASSES) -> "Classes":
        """Missing values are a class of their own. Beyond `most`, the rarest classes are merged."""
        codes, levels = pd.factorize(values, sort=True, use_na_sentinel=False)
        names = [_level_name(level) for level in levels]
        if len(names) <= most:
            return cls(codes, names)
        common = np.sort(np.argsort(-np.bincount(codes), kind="stable")[: most - 1])
        places = np.full(len(names), most - 1)
        places[common] = range(most - 1)
        others = f"({len(names) - len(common):,} others)"
        return cls(places[codes], [*(names[at] for at in common), others])

    @property
    def colours(self) -> list[Any]:
        if len(self.names) <= len(canvas.PALETTE):
            return [*canvas.PALETTE[: len(self.names)]]
        pairs = matplotlib.colormaps["tab20"]
        return [pairs(at) for at in (*range(0, 20, 2), *range(1, 20, 2))][: len(self.names)]

    def split(self, values: Any) -> list[Any]:
        return [values[self.codes == code] for code in range(len(self.names))]


def _level_name(level: object) -> str:
    if pd.isna(level) is True:
        return "(missing)"
    return f"{level:.6g}" if isinstance(level, float) else str(level)


def dot_style(n_rows: int) -> dict[str, Any]:
    """Smaller and fainter dots for more rows."""
    return {
        "s": float(np.clip(8000 / max(n_rows, 1), 2, 16)),
        "alpha": float(np.clip(3000 / max(n_rows, 1), 0.2, 0.7)),
        "linewidths": 0,
        "rasterized": n_rows > 2000,
    }
