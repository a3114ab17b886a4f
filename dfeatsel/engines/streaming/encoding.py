"""Fits a pipeline's column-wise steps on each fold, and reads off the linear map that they make.

The user's own steps are fitted. To impute and standardise a column with no missing values, two
rows with the fold's mean and standard deviation are enough. Any other column is loaded alone.
"""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.data.matrices import Matrix, as_floats, take_rows
from dfeatsel.engines.base import EngineUnsuitable, results_or_raise
from dfeatsel.engines.folds import NOT_NUMBERS
from dfeatsel.engines.linear.moments import Moments
from dfeatsel.engines.streaming.basis import Basis, Encoding
from dfeatsel.engines.streaming.passes import Passes
from dfeatsel.problem.cloning import clone
from dfeatsel.problem.columnwise import flat_steps
from dfeatsel.problem.fold_data import Layout
from dfeatsel.problem.narrowing.column_flow import ColumnMap
from dfeatsel.problem.narrowing.column_params import NothingLeft
from dfeatsel.problem.narrowing.narrow import Narrowing, drops_everything
from dfeatsel.problem.problem import Problem
from dfeatsel.problem.tracing import trace, used_branches

# For one column of the table: design columns x its basis columns, and their offsets.
Map = tuple[Floats, Floats]


def encode(passes: Passes, unweighted: list[Moments]) -> Plan[list[Encoding]]:
    problem, basis = passes.problem, passes.basis
    is_plain = np.array([column.is_numeric and not column.has_missing for column in basis.columns])
    if not (problem.model.steps or is_plain.all()):
        raise EngineUnsuitable(NOT_NUMBERS)
    plain = np.flatnonzero(is_plain)
    maps = [_from_moments(problem, basis, plain, moments) for moments in unweighted]
    others = [column for column in range(len(is_plain)) if column not in maps[0]]
    kind = JobKind("encode", "threads", problem.timing_key)
    found = yield [Job(kind, partial(_from_rows, problem, basis, column)) for column in others]
    for column, by_fold in zip(others, results_or_raise(found), strict=True):
        for fold_maps, own in zip(maps, by_fold, strict=True):
            fold_maps[column] = own
    return [assemble(problem, [fold_maps[at] for at in range(len(is_plain))]) for fold_maps in maps]


def assemble(problem: Problem, maps: list[Map]) -> Encoding:
    sources = np.repeat(np.arange(len(maps)), [len(offsets) for _, offsets in maps])
    matrix = sparse.block_diag([sparse.coo_array(slopes) for slopes, _ in maps], "csr")
    layout = Layout(problem.features.of_column[sources], len(problem.features))
    return Encoding(matrix, np.concatenate([offsets for _, offsets in maps]), layout, sources)


def _steps_for(problem: Problem, columns: Indices) -> Pipeline | None:
    """The first steps, adapted to these columns without looking at any rows. None if they
    leave no column."""
    steps, names = clone(problem.model.first_steps()), problem.data.table.names
    if problem.model.has_column_params:
        # Narrowing works in place, so `drops_everything` sees whether any column is left.
        with suppress(NothingLeft):
            columns_map = ColumnMap.of_table(names, True, columns.tolist())
            steps = Narrowing({}, len(columns) == len(names)).apply(steps, columns_map)
    return None if drops_everything(steps) else steps


def _from_moments(
    problem: Problem, basis: Basis, columns: Indices, moments: Moments
) -> dict[int, Map]:
    """Empty if the steps need more than these columns' means and spreads."""
    centres = np.array([basis.columns[column].centre for column in columns])
    if not problem.model.steps:
        return {c: (np.ones((1, 1)), centres[[at]]) for at, c in enumerate(columns.tolist())}
    places = basis.starts[columns]
    means = moments.mean[places]
    spreads = np.sqrt(np.maximum(moments.products.diagonal()[places], 0) / moments.weight)
    steps = _steps_for(problem, columns) if len(columns) else None
    strides = np.where(spreads > 0, spreads, 1)
    # The steps are fitted on the first two rows. The last two then show the offset and the slope.
    rows: Any = centres + np.array([means - spreads, means + spreads, means, means + strides])
    if problem.data.table.is_frame:
        rows = pd.DataFrame(rows, columns=[problem.data.table.names[at] for at in columns])
        rows = rows.astype(dict.fromkeys(rows.columns, float))
    try:
        with problem.model.configured():
            output = as_floats(steps.fit(rows[:2]).transform(rows[2:]))  # type: ignore[union-attr]
    except Exception:
        return {}
    fitted = flat_steps(steps)
    if not _only_standardise(fitted) or any(basis.columns[c].is_boolean for c in columns):
        return {}
    origins = trace(fitted, rows).column
    slopes = (output[1] - output[0]) / strides[origins]
    offsets = output[0] - slopes * means[origins]
    mine = zip(columns.tolist(), origins == np.arange(len(columns))[:, None], strict=True)
    return {column: (slopes[own, None], offsets[own]) for column, own in mine}


def _only_standardise(steps: list[Any]) -> bool:
    for step in steps:
        if type(step) is ColumnTransformer:
            if not all(_only_standardise(inner) for inner, _ in used_branches(step)):
                return False
        elif type(step) is SimpleImputer:
            if not pd.isna(step.missing_values):
                return False
        elif type(step) is not StandardScaler and getattr(step, "func", True) is not None:
            return False
    return True


def _from_rows(problem: Problem, basis: Basis, column: int) -> list[Map] | str:
    table = problem.data.table.lazy
    columns = np.array([column])
    values = table.load(columns)
    examples = _examples(values)
    inputs = basis.expand(examples, columns).T
    inputs = np.column_stack([inputs, np.ones(len(inputs))])
    lengths = np.maximum(np.linalg.norm(inputs, axis=0), 1e-300)
    maps = []
    for fold in problem.folds:
        steps = _steps_for(problem, columns)
        try:
            with problem.model.configured():
                fitted = steps and steps.fit(take_rows(values, fold.train))
                output = as_floats(fitted.transform(examples)) if fitted else inputs[:, :0]
        except Exception as error:
            return f"the column {table.names[column]!r} does not pass the pipeline: {error}"
        if not np.isfinite(output).all():
            return NOT_NUMBERS
        # Indicators sum to one, so they need no offset, and without one their map is unique.
        used = inputs
        if not basis.columns[column].is_numeric:
            used = inputs * (np.arange(inputs.shape[1]) < inputs.shape[1] - 1)
        solution = np.linalg.lstsq(used / lengths, output)[0] / lengths[:, None]
        allowed = 1e-9 * np.abs(output).max(initial=0)
        if not np.allclose(used @ solution, output, rtol=1e-9, atol=allowed):
            return f"the pipeline is not linear in the column {table.names[column]!r}"
        solution[np.abs(solution * lengths[:, None]) < 1e-12 * np.linalg.norm(output, axis=0)] = 0
        maps.append((solution[:-1].T, solution[-1]))
    return maps


def _examples(values: Matrix) -> Matrix:
    """Rows with each category, or with a missing value, the extremes and a sample of the rest."""
    column = pd.DataFrame(values).iloc[:, 0].reset_index(drop=True)
    if column.dtype.kind not in "biuf":
        return take_rows(values, column.drop_duplicates().index.to_numpy())
    numbers = column.to_numpy(np.float64, na_value=np.nan)
    largest, smallest = np.fmax(numbers, -np.inf).argmax(), np.fmin(numbers, np.inf).argmin()
    ends = np.isnan(numbers).argmax(), largest, smallest
    return take_rows(values, np.append(ends, np.arange(0, len(column), 1 + len(column) // 1000)))
