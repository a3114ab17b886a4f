"""Permutation of a fitted tree, forest or booster.

A compiled kernel sums the trees once the process has had enough work to repay loading it. Until
then the model's own library does. The sums are equal to the last bit and are scored by the same
code, so a result does not depend on what the process ran before.
"""

from typing import Any

import numpy as np
from scipy import sparse

from dfeatsel.core.arrays import Floats, Indices
from dfeatsel.data.matrices import with_shuffled
from dfeatsel.engines.kernels import Kernel
from dfeatsel.engines.permutation.tree_readers import FlatTrees, reader_for, sums_by_library

# Work is counted in walks of one row through one tree.
_kernel = Kernel(worth=5e7)
# A call of `predict` has an overhead of about this many rows.
_ROWS_PER_CALL = 2000
_MOST_LEAF_BYTES = 512 << 20


def tree_engine(model: Any, X: Any, n_shuffles: int) -> "TreeWalk | LibrarySums | None":
    read, n_trees = reader_for(model) or (None, 0)
    if read is None or sparse.issparse(X) or 4 * n_trees * len(X) > _MOST_LEAF_BYTES:
        return None
    work = n_shuffles * n_trees * (len(X) + _ROWS_PER_CALL)
    trees = None if _kernel.is_small(work) else read(model, X)
    if trees is None or not _can_be_walked(trees):
        return None
    return TreeWalk(trees) if _kernel.repays(work) else LibrarySums(trees, model, X)


def _can_be_walked(trees: FlatTrees) -> bool:
    """The kernel checks no index, so trees that were misread must not reach it."""
    sizes = np.array([len(each) for each in trees.nodes])
    nodes, ends = np.concatenate(trees.nodes), sizes.repeat(sizes)
    places = np.arange(len(nodes)) - (sizes.cumsum() - sizes).repeat(sizes)
    is_sound = nodes["column"] < trees.X.shape[1]
    for side in ("left", "right"):
        is_sound &= (places < nodes[side]) & (nodes[side] < ends)
    n_outputs = trees.first_outputs.max() + trees.values[0].shape[1]
    return (
        bool((is_sound | (nodes["left"] < 0)).all())
        and sizes.tolist() == [len(each) for each in trees.values]
        and n_outputs <= len(trees.start)
    )


class LibrarySums:
    """Has the library sum the trees for each shuffle."""

    name = "trees"

    def __init__(self, trees: FlatTrees, model: Any, X: Any) -> None:
        self._model, self._X, self._start = model, X, trees.start
        self.to_predictions, self.nbytes = trees.to_predictions, trees.start.nbytes

    def outputs(self, columns: Indices, sources: Indices) -> Floats:
        shuffles = (with_shuffled(self._X, columns, each) for each in sources)
        return np.array([sums_by_library(self._model, X, self._start) for X in shuffles], order="C")


class TreeWalk:
    """Has the kernel walk only the parts of the trees that a shuffle can change."""

    name = "trees"

    def __init__(self, trees: FlatTrees) -> None:
        from dfeatsel.engines.permutation import tree_kernel

        self._kernel = tree_kernel
        self._X = np.ascontiguousarray(trees.X, np.float32)
        self._start = np.ascontiguousarray(trees.start.T)
        self._first_outputs = trees.first_outputs.astype(np.int32)
        self._roots = np.cumsum([0, *map(len, trees.nodes)], dtype=np.int32)
        self._nodes = np.concatenate(trees.nodes)
        offsets = np.repeat(self._roots[:-1], np.diff(self._roots)) * (self._nodes["left"] >= 0)
        for child in ("left", "right", "missing"):
            self._nodes[child] += offsets
        self._values = np.ascontiguousarray(np.concatenate(trees.values), self._start.dtype)
        self._goes_right = np.zeros((0, 0), bool) if trees.goes_right is None else trees.goes_right
        self._leaves = tree_kernel.find_leaves(self._nodes, self._goes_right, self._roots, self._X)
        self.to_predictions = trees.to_predictions
        self.nbytes = sum(a.nbytes for a in (self._X, self._nodes, self._values, self._leaves))

    def outputs(self, columns: Indices, sources: Indices) -> Floats:
        # By column: its position among the shuffled columns, or -1.
        slots = np.full(self._X.shape[1], -1, np.int32)
        slots[columns] = np.arange(len(columns))
        # Rows x columns x repeats.
        shuffled = np.ascontiguousarray(self._X[:, columns][sources].transpose(1, 2, 0))
        sums = np.repeat(self._start[:, :, None], len(sources), axis=2)
        forest = self._nodes, self._goes_right, self._roots, self._values, self._first_outputs
        self._kernel.add_trees(*forest, self._X, self._leaves, slots, shuffled, sums)
        return np.ascontiguousarray(sums.T)
