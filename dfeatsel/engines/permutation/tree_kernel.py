"""The tree engine's compiled loops. Importing this module starts numba."""

from typing import Any

import numpy as np

from dfeatsel.engines.kernels import compiler

# Rows whose sums stay in the CPU cache while every tree passes over them.
_TILE = 2048


@compiler(inline="always")
def _child(node: Any, goes_right: Any, value: float) -> int:
    if value != value:
        return node.missing
    if node.categories >= 0:
        is_known = 0 <= value < goes_right.shape[1]
        return node.right if is_known and goes_right[node.categories, int(value)] else node.left
    return node.left if value <= node.threshold else node.right


@compiler()
def find_leaves(nodes: Any, goes_right: Any, roots: Any, X: Any) -> Any:
    """Trees x rows."""
    leaves = np.empty((len(roots) - 1, len(X)), np.int32)
    for tree in range(len(roots) - 1):
        for row in range(len(X)):
            at = roots[tree]
            while nodes[at].left >= 0:
                at = _child(nodes[at], goes_right, X[row, nodes[at].column])
            leaves[tree, row] = at
    return leaves


@compiler()
def _first_tests(nodes: Any, slots: Any) -> Any:
    """For each node, the first node on the way to it that tests a shuffled column, or -1."""
    first = np.full(len(nodes), -1, np.int32)
    # Children come after their parents.
    for at in range(len(nodes)):
        node = nodes[at]
        if node.left >= 0:
            inherited = at if first[at] < 0 and slots[node.column] >= 0 else first[at]
            first[node.left] = inherited
            first[node.right] = inherited
    return first


@compiler()
def add_trees(
    nodes: Any,
    goes_right: Any,
    roots: Any,
    values: Any,
    first_outputs: Any,
    X: Any,
    leaves: Any,
    slots: Any,
    shuffled: Any,
    sums: Any,
) -> None:
    """Add each tree's leaf values to `sums`, which is rows x outputs x repeats.

    A row walks a tree again only from the first node that tests a shuffled column, and all its
    repeats walk together until such a node parts them. Trees are added in the library's order,
    so sums round as they do there.
    """
    first = _first_tests(nodes, slots)
    n_repeats, width = sums.shape[2], values.shape[1]
    # The node that each repeat is at.
    places = np.empty(n_repeats, np.int32)
    waiting = np.empty(n_repeats + 1, np.int32)
    for tile in range(0, len(X), _TILE):
        for tree in range(len(roots) - 1):
            output = first_outputs[tree]
            for row in range(tile, min(tile + _TILE, len(X))):
                leaf = leaves[tree, row]
                if first[leaf] < 0:
                    for k in range(width):
                        value = values[leaf, k]
                        for repeat in range(n_repeats):
                            sums[row, output + k, repeat] += value
                    continue
                places[:] = first[leaf]
                waiting[0], n_waiting = first[leaf], 1
                while n_waiting:
                    n_waiting -= 1
                    entry = at = waiting[n_waiting]
                    while nodes[at].left >= 0 and slots[nodes[at].column] < 0:
                        at = _child(nodes[at], goes_right, X[row, nodes[at].column])
                    node = nodes[at]
                    if node.left < 0:
                        for k in range(width):
                            value = values[at, k]
                            zero = value - value
                            for repeat in range(n_repeats):
                                is_here = places[repeat] == entry
                                sums[row, output + k, repeat] += value if is_here else zero
                        continue
                    slot, left, right = slots[node.column], node.left, node.right
                    n_left = n_here = 0
                    if node.categories >= 0:
                        for repeat in range(n_repeats):
                            if places[repeat] == entry:
                                child = _child(node, goes_right, shuffled[row, slot, repeat])
                                places[repeat] = child
                                n_here += 1
                                n_left += child == left
                    else:
                        # Free of branches, so that the compiler can use vector instructions.
                        threshold, missing_is_left = node.threshold, node.missing == left
                        for repeat in range(n_repeats):
                            x, place = shuffled[row, slot, repeat], places[repeat]
                            is_left = (x <= threshold) | (missing_is_left & (x != x))
                            is_here = place == entry
                            places[repeat] = (left if is_left else right) if is_here else place
                            n_here += is_here
                            n_left += is_here & is_left
                    waiting[n_waiting] = left
                    n_waiting += n_left > 0
                    waiting[n_waiting] = right
                    n_waiting += n_left < n_here
