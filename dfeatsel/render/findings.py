"""A selection as the plots and the report need it."""

from collections.abc import Hashable
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Findings:
    method: str
    columns: list[Hashable]
    selected: list[Hashable]
    # Features, of which each may be a group of columns.
    n_features: int
    n_selected: int
    score: float
    baseline_score: float
    scoring: str
    stop_reason: str
    path: pd.DataFrame
    failures: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    summary: dict[str, str]

    @property
    def scored_path(self) -> pd.DataFrame:
        return self.path[self.path["mean_score"].notna()]

    def kept_among(self, features: pd.Index) -> set[Hashable] | None:
        """None if some are groups, whose names do not say which columns they hold."""
        return set(self.selected) if set(features) <= set(self.columns) else None
