"""A selection as the plots and the report need it."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

# The default `max_loss` of `auto`, as a share of what the best set gains over no features.
DEFAULT_LIMIT_SHARE = 0.005


@dataclass(frozen=True, kw_only=True)
class SelectionView:
    method: str
    columns: list[Hashable]
    selected: list[Hashable]
    # These count features, and a feature may be a group of columns.
    n_features: int
    n_selected: int
    score: float
    baseline_score: float
    scoring: str
    stop_reason: str
    # The folds that the path's scores come from, or 0 if there is no path.
    n_folds: int
    path: pd.DataFrame
    failures: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    summary: dict[str, str]

    @classmethod
    def of(cls, result: Any) -> "SelectionView":
        """The view of a `SelectionResult`, whose layer lies above this one."""
        tables = dict(result.tables)
        if "reasons" in tables and "selected" not in tables["reasons"]:
            # A selector gives reasons by feature, where a study gives them by column.
            by_column = {name: result.by_column(part) for name, part in tables["reasons"].items()}
            index = pd.Index(result.columns, tupleize_cols=False)
            tables["reasons"] = pd.DataFrame(by_column, index)
        return cls(
            method=result.method,
            columns=result.columns,
            selected=result.selected,
            n_features=len(result.feature_columns),
            n_selected=len(result.subset),
            score=result.score,
            baseline_score=result.baseline_score,
            scoring=result.scoring,
            stop_reason=result.stop_reason,
            n_folds=len(result.steps[0][1]) if result.steps else 0,
            path=result.path,
            failures=result.failures,
            tables=tables,
            summary=result.summary(),
        )

    @property
    def input_columns(self) -> list[Hashable]:
        """The candidates, and the columns that a study set aside before the search."""
        return [*self.tables["reasons"].index] if "reasons" in self.tables else self.columns

    @property
    def unit(self) -> str:
        """What a size counts."""
        return "column" if self.n_features == len(self.columns) else "feature"

    @property
    def scored_path(self) -> pd.DataFrame:
        return self.path[self.path["mean_score"].notna()]

    @property
    def curve(self) -> pd.DataFrame:
        """Score by size and stage. A method that does not screen has only the final stage."""
        curve = self.tables.get("curve", self.path.assign(stage="final"))
        return curve[curve["mean_score"].notna()].sort_values("n_features")

    @property
    def max_loss(self) -> float:
        """NaN if there is no limit. A study's verdict has none where the size was imposed."""
        return self.number("verdict" if "verdict" in self.tables else "auto", "max_loss")

    @property
    def best_score(self) -> float:
        return float(self.scored_path["mean_score"].max())

    @property
    def has_default_limit(self) -> bool:
        by_default = DEFAULT_LIMIT_SHARE * (self.best_score - self.baseline_score)
        return "auto" in self.tables and math.isclose(self.max_loss, by_default)

    @property
    def band(self) -> tuple[float, float] | None:
        """The scores within `max_loss` of the best, if the search had such a limit."""
        lowest = self.best_score - self.max_loss
        return (lowest, self.best_score) if math.isfinite(lowest) and self.selected else None

    @property
    def measure(self) -> str:
        """The measure that chose the columns, or "" if importances were only measured later."""
        return self.method.partition("top by ")[2]

    def fact(self, table: str, label: str) -> Any:
        """An entry of a table of labelled values, or None."""
        return self.tables[table]["value"].get(label) if table in self.tables else None

    def number(self, table: str, label: str) -> float:
        value = self.fact(table, label)
        return math.nan if value is None else float(value)

    def kept_among(self, features: pd.Index) -> set[Hashable] | None:
        """None if some are groups, whose names do not say which columns they hold."""
        return set(self.selected) if set(features) <= set(self.columns) else None
