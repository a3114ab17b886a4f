"""A selection with its proof. All of it is held in the tables of its `SelectionResult`."""

import json
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fsspec
import pandas as pd

from dfeatsel.core.errors import listed
from dfeatsel.data.matrices import is_lazy
from dfeatsel.data.table import check_unique_names
from dfeatsel.render.view import SelectionView
from dfeatsel.results.selection import SelectionResult, load_result
from dfeatsel.workflow.output import files, summaries
from dfeatsel.workflow.output.overwriting import refuse_overwriting
from dfeatsel.workflow.preparation.loading import column_names, is_polars_lazy, matching_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """What `select` found: the columns, the reason for each, and what they score on unseen rows.

    `summary()` has the scores, and printing it gives the verdict on them.

    Parameters
    ----------
    result : SelectionResult
        The outcome and the history of the search.

    Attributes
    ----------
    selected : list
        The names of the selected columns, in input order.
    reasons : DataFrame
        For every column but the target: whether it is `selected`, the `reason`, and the
        `stand_in`, which is the kept column that covers a dropped one.

    Examples
    --------
    >>> import dfeatsel
    >>> from sklearn.datasets import load_iris
    >>> flowers = load_iris(as_frame=True).frame
    >>> study = dfeatsel.select(flowers, "target", model="logistic", method="f_test", n_features=1)
    >>> study.reasons.loc["petal width (cm)", ["reason", "stand_in"]].tolist()
    ['replaced', 'petal length (cm)']
    >>> study.transform(flowers).shape
    (150, 1)
    """

    result: SelectionResult

    @property
    def selected(self) -> list[Hashable]:
        return [*self.result.selected]

    @property
    def reasons(self) -> pd.DataFrame:
        if "reasons" in self.result.tables:
            return self.result.tables["reasons"].copy()
        names = pd.Index(self.result.columns, name="feature", tupleize_cols=False)
        is_selected = [name in self.result.selected for name in names]
        reason = ["needed" if each else "not selected" for each in is_selected]
        return pd.DataFrame({"selected": is_selected, "reason": reason, "stand_in": None}, names)

    def summary(self) -> dict[str, Any]:
        """Give the main facts as plain values.

        Returns
        -------
        dict
            What `dfeatsel select --json` prints.
        """
        return summaries.selection_summary(self.result)

    def transform(self, data: Any) -> Any:
        """Take the selected columns from a table, by name.

        Parameters
        ----------
        data : pandas, polars, Arrow or Dask table
            It may have other columns too, in any order.

        Returns
        -------
        table
            Of the same kind, with the values untouched. A lazy frame stays lazy.
        """
        if isinstance(data, str | PathLike):
            raise TypeError(
                "transform takes a table, not a path. Read the file first, or save the study and "
                "run `dfeatsel apply`."
            )
        # By their text, because a saved study has kept only that of a name such as a date.
        names, inputs = pd.Index([*map(str, column_names(data))]), [*map(str, self.reasons.index)]
        wanted = matching_names([*map(str, self.selected)], inputs, [*names])
        if missing := [name for name in wanted if name not in names]:
            raise ValueError(f"The table lacks the selected column(s) {listed(missing)}.")
        check_unique_names(names[names.isin(wanted)].tolist())
        positions: list[Any] = [names.get_loc(name) for name in wanted]
        if isinstance(data, pd.DataFrame) or is_lazy(data):
            return data.iloc[:, positions]
        # By position, because polars takes names such as "*" for patterns.
        if is_polars_lazy(data):
            return data.select(import_module("polars").nth(positions))
        return data.select(positions) if hasattr(data, "column_names") else data[:, positions]

    def plot(
        self, kind: str | None = None, *, top: int | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the plot that suits the method: for auto, the score against the number of columns.

        Parameters
        ----------
        kind : str, optional
            Another of `result.plot_kinds`.
        top : int, optional
            How many columns are named.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return self.result.plot(kind, top=top, ax=ax)

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write the report as one file, which needs no network and no script.

        Parameters
        ----------
        path : path
            The file to write.
        """
        refuse_overwriting(Path(path), self._source)
        self.result.to_html(path)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the files that `dfeatsel select --out` writes. `load_study` reads them.

        Parameters
        ----------
        folder : path
            It is created if need be. No file that dfeatsel did not write is replaced.
        """
        files.open_folder(Path(folder), files.SELECTION_FILES, self._source)
        files.save_selection(self.result, self.reasons, Path(folder))

    @property
    def _source(self) -> str:
        """The local file or folder that was read, which no output may replace."""
        run = self.result.tables.get("run", {"value": {}})["value"]
        source = str(run.get("Data", "")).removeprefix("file://")
        return "" if "://" in source else source

    def __repr__(self) -> str:
        return summaries.selection_text(self.result)

    def _repr_html_(self) -> str:
        # Imported here, because it loads Matplotlib.
        from dfeatsel.render.report import summary_html

        return summary_html(SelectionView.of(self.result))


def load_study(folder: str | PathLike[str]) -> Study:
    """Read what `Study.save`, `dfeatsel select --out` or a job wrote, in any release.

    Reading runs no code from the files.

    Parameters
    ----------
    folder : path or fsspec URL
        The output folder.

    Returns
    -------
    Study
        The study as it was saved.

    Examples
    --------
    >>> import dfeatsel, tempfile
    >>> from sklearn.datasets import load_iris
    >>> flowers = load_iris(as_frame=True).frame
    >>> study = dfeatsel.select(flowers, "target", model="logistic", method="f_test", n_features=1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     study.save(folder)
    ...     dfeatsel.load_study(folder).selected
    ['petal length (cm)']
    """
    result = load_result(folder)
    if "run" not in result.tables or "reasons" in result.tables:
        return Study(result)
    # Version 0.1.0 kept these facts only in the summary, which may since have been removed.
    system, location = fsspec.url_to_fs(fspath(folder))
    with suppress(OSError, ValueError, KeyError):
        old = json.loads(system.cat_file(f"{location.removesuffix(files.RESULT)}/{files.SUMMARY}"))
        changes = None if old["gained"] is None else (old["gained"], old["lost"])
        degraded = old["notes"][:1] if old["degraded"] else []
        tables = record_tables(old["likely_leaks"], degraded, changes)
        result = replace(result, tables=result.tables | tables)
    return Study(result)


def record_tables(
    leaks: list[list[Any]], degraded: list[str], changes: tuple[list[Any], list[Any]] | None
) -> dict[str, pd.DataFrame]:
    """The tables from which `summary` takes the leaks, the shortcomings and what has changed."""
    tables = {}
    if leaks:
        tables["leaks"] = pd.DataFrame({"columns": [*map(tuple, leaks)]})
    if degraded:
        tables["degraded"] = pd.DataFrame({"reason": degraded})
    if changes is not None:
        tables["changes"] = pd.DataFrame({"columns": [*map(tuple, changes)]}, ["gained", "lost"])
    return tables
