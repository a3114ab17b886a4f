"""Rewrites an estimator for Boruta's table: the user's columns beside shuffled copies of them."""

from collections.abc import Hashable
from typing import Any

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from dfeatsel.core.arrays import Indices
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.fit_params import VALIDATION_X, leaf_name
from dfeatsel.data.matrices import Matrix, take_columns
from dfeatsel.problem.cloning import clone, estimators_in
from dfeatsel.problem.narrowing.column_flow import ColumnMap, Flow, Header, default_names
from dfeatsel.problem.narrowing.column_params import NothingLeft
from dfeatsel.problem.narrowing.narrow import Narrowing, column_fit_params, refers_to_columns


def widened(estimator: Any, data: Dataset, blocks: list[Indices]) -> tuple[Any, dict[str, Any]]:
    """The estimator and the arguments of its `fit`, for the blocks side by side as x0, x1, ...

    A pipeline's first steps are repeated for each block. Validation sets are left as they are.
    """
    params = {k: v for k, v in data.params.items() if leaf_name(k) not in VALIDATION_X}
    has_branches = any(isinstance(each, ColumnTransformer) for each in estimators_in(estimator))
    if not (has_branches or refers_to_columns(estimator) or column_fit_params(params)):
        return estimator, data.params
    estimator, narrowing = clone(estimator), Narrowing(params)
    steps = estimator.steps if isinstance(estimator, Pipeline) else []
    # A sampler changes the rows, so from there on all blocks must go together.
    n_first = next(
        (at for at, (_, step) in enumerate(steps) if hasattr(step, "fit_resample")), len(steps) - 1
    )
    maps = [_block_map(data, columns) for columns in blocks]
    if n_first > 0:
        sides, columns = _side_by_side(steps[:n_first], maps)
        estimator.steps = steps[n_first:]
        estimator = narrowing.apply(estimator, columns)
        estimator.steps = [("sides", sides), *estimator.steps]
    else:
        estimator = narrowing.apply(estimator, _joined(maps, data.table.is_frame))
    return estimator, data.params | narrowing.fit_params


def _block_map(data: Dataset, columns: Indices) -> ColumnMap:
    table = data.table
    return ColumnMap.of_table(
        table.names,
        table.is_frame,
        columns.tolist(),
        lambda: (table.values, data.y),
        lambda: (take_columns(table.values, columns), data.y),
    )


def _side_by_side(steps: list[Any], maps: list[ColumnMap]) -> tuple[Any, ColumnMap]:
    """A transformer that gives each block its own copy of the steps, and what comes out of it."""
    branches, outputs, start = [], [], 0
    for at, columns in enumerate(maps):
        header = columns.received.header
        positions, start = list(range(start, start + len(header.names))), start + len(header.names)
        try:
            branch = Narrowing({}).apply(clone(Pipeline(steps)), columns)
        except NothingLeft:
            continue
        written, received = columns.written, columns.received
        for (name, step), (_, narrowed) in zip(steps, branch.steps, strict=True):
            written, received = written.after(name, step), received.after(name, narrowed)
        outputs.append(ColumnMap(written, received))
        if header.is_frame:
            rename = FunctionTransformer(_renamed, kw_args={"names": list(header.names)})
            branch.steps.insert(0, ("own names", rename))
        branches.append((str(at), branch, positions))
    sides = ColumnTransformer(branches, sparse_threshold=0)
    first = outputs[0].received.rows
    is_frame = first is not None and isinstance(first[0], pd.DataFrame)

    if is_frame:
        numbered = FunctionTransformer(_renamed)
        sides = Pipeline([("blocks", sides.set_output(transform="pandas")), ("names", numbered)])
    return sides, _joined(outputs, is_frame)


def _joined(maps: list[ColumnMap], is_frame: bool) -> ColumnMap:
    def header() -> Header:
        parts = [columns.received.header for columns in maps]
        has_ids = all(part.ids is not None for part in parts)
        ids = [each for part in parts for each in part.ids or ()] if has_ids else None
        names = default_names(sum(len(part.names) for part in parts))
        return Header(names, ids, is_frame, all(part.is_known for part in parts))

    return ColumnMap(maps[0].written, Flow(header, lambda: None))


def _renamed(X: Matrix, names: list[Hashable] | None = None) -> Matrix:
    return X.set_axis(names or default_names(X.shape[1]), axis=1)
