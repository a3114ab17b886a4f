"""Grows the trees that scikit-learn would, without sorting. Importing this module starts numba.

Values are ranked once per fold. A node adds its rows into one bin per rank, and a bitmap lists the
bins in order. Sums of whole numbers do not depend on that order, so each choice is scikit-learn's
to the last bit, provided that the formulas and the random draws here stay as they are.

A unit is a group of equal rows. A split's merit is scikit-learn's proxy impurity improvement.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from dfeatsel.engines.kernels import compiler

# Columns of a total: rows, weight, weighted squares, then the target's sum or each class's weight.
ROWS, WEIGHT, SQUARES, SUMS = range(4)
GINI, ENTROPY, SQUARED_ERROR = range(3)
NODE = np.dtype(
    [
        ("left_child", "i8"),
        ("right_child", "i8"),
        ("feature", "i8"),
        ("threshold", "f8"),
        ("missing_go_to_left", "u1"),
        ("impurity", "f8"),
        ("n_node_samples", "i8"),
        ("weighted_n_node_samples", "f8"),
        ("depth", "i4"),
    ],
    align=True,
)
_EPS = float(np.finfo(float).eps)
# scikit-learn never splits between values closer than this.
_CLOSE = np.float32(1e-7)
_ONE = np.uint64(1)

compiled = compiler(error_model="numpy")


@compiled
def add_forest(ranked: Any, params: Any, draws: Any, seeds: Any, test: Any, sums: Any) -> int:
    """Add each tree's predictions to `sums`, until `grow` gives up. Returns how many were added."""
    for tree in range(len(seeds)):
        nodes, values = grow(ranked, params, draws[tree], seeds[tree])
        if not len(nodes):
            return tree
        for row in range(len(test)):
            at = 0
            while nodes[at].left_child >= 0:
                node = nodes[at]
                value = test[row, node.feature]
                is_left = (value <= node.threshold) | ((value != value) & node.missing_go_to_left)
                at = node.left_child if is_left else node.right_child
            for output in range(values.shape[1]):
                sums[row, output] += values[at, output]
    return len(seeds)


@compiled
def grow(ranked: Any, params: Any, draws: Any, seed: int) -> tuple[Any, Any]:
    """One tree's nodes and their values, given how often each row is drawn. Both are empty if
    rounding decides a split, because that depends on the order in which scikit-learn adds."""
    units = np.zeros((len(ranked.targets), SUMS))
    for row, unit in enumerate(ranked.unit_of_row):
        units[unit, ROWS] += draws[row] > 0
        units[unit, WEIGHT] += draws[row]
    order = np.flatnonzero(units[:, ROWS]).astype(np.uint32)
    n_columns, width = len(ranked.ranks), SUMS + params.n_outputs
    nodes, values = np.empty(2 * len(order), NODE), np.empty((2 * len(order), params.n_outputs))
    bins = np.zeros((ranked.values.shape[1], width))
    bitmap = np.zeros((2, 1 + len(bins) // 64), np.uint64)
    filled, sides = np.empty(len(bins) + 1, np.uint32), np.empty((2, width))
    scratch = bins, bitmap, filled, sides
    columns, constants = np.arange(n_columns), np.arange(n_columns)
    spare = np.empty_like(order)

    # A stack of nodes to grow: the start and end of their units in `order`, their depth, how many
    # columns are known to be constant and, for a right child, the parent.
    waiting = [(0, len(order), 0, 0, -1)]
    totals = np.empty((len(order) + 1, width))
    _add_up(ranked, units, order, 0, len(order), totals, 0)
    all_weight, n_nodes = totals[0, WEIGHT], 0
    while waiting:
        start, end, depth, n_constant, parent = waiting.pop()
        top, at = len(waiting), n_nodes
        n_nodes += 1
        if parent >= 0:
            nodes[parent].right_child = at
        node, impurity = nodes[at], _impurity(totals, top, params.criterion)
        n_rows, weight = totals[top, ROWS], totals[top, WEIGHT]
        node.left_child, node.right_child, node.depth = -1, -1, depth
        node.feature, node.threshold, node.missing_go_to_left = -2, -2.0, 0
        node.impurity, node.n_node_samples, node.weighted_n_node_samples = impurity, n_rows, weight
        for output in range(params.n_outputs):
            values[at, output] = totals[top, SUMS + output] / weight
        if depth >= params.max_depth or n_rows < params.min_split or impurity <= _EPS:
            continue

        best, second, cut = -np.inf, -np.inf, (0, 0.0, False)
        chosen = n_tried = n_skipped = 0
        n_known, n_left_to_try = n_constant, n_columns
        # Draw columns without replacement as scikit-learn does, moving constant ones to the front.
        while n_left_to_try > n_constant and (
            n_tried < params.max_features or n_left_to_try == n_columns
        ):
            n_tried += 1
            n_found, seed = n_constant - n_known, _next_seed(seed)
            place = n_skipped + (seed & 0x7FFFFFFF) % (n_left_to_try - n_found - n_skipped)
            if place < n_known:
                _swap(columns, place, n_skipped)
                n_skipped += 1
                continue
            column = columns[place + n_found]
            merit, runner_up, offer, varies = _best_cut(
                ranked, params, units, order, start, end, column, totals, top, scratch
            )
            n_left_to_try -= varies
            _swap(columns, place + n_found, n_left_to_try if varies else n_constant)
            n_constant += not varies
            second = max(second, runner_up, min(best, merit))
            if merit > best:
                best, cut, chosen = merit, offer, column
        for place in range(n_constant):
            if place < n_known:
                columns[place] = constants[place]
            constants[place] = columns[place]
        if best == -np.inf:
            continue

        middle = _partition(ranked, order, spare, start, end, chosen, cut[0], cut[2])
        noise = _rounding_error(totals, top, params)
        _add_up(ranked, units, order, middle, end, totals, top)
        _add_up(ranked, units, order, start, middle, totals, top + 1)
        gain, is_unsure = impurity, best - second <= noise
        for side in (top, top + 1):
            of_side = _impurity(totals, side, params.criterion)
            gain -= totals[side, WEIGHT] / weight * of_side
            may_split = totals[side, ROWS] >= params.min_split and depth + 1 < params.max_depth
            is_unsure |= may_split and of_side * totals[side, WEIGHT] <= noise
        if noise and (is_unsure or gain * weight <= noise):
            return nodes[:0], values[:0]
        if weight / all_weight * gain + _EPS >= 0:
            node.left_child, node.feature, node.threshold = at + 1, chosen, cut[1]
            node.missing_go_to_left = cut[2]
            waiting.append((middle, end, depth + 1, n_constant, at))
            waiting.append((start, middle, depth + 1, n_constant, -1))
    return nodes[:n_nodes], values[:n_nodes]


@compiled
def _best_cut(
    ranked: Any,
    params: Any,
    units: Any,
    order: Any,
    start: int,
    end: int,
    column: int,
    totals: Any,
    top: int,
    scratch: Any,
) -> tuple[float, float, tuple[int, float, bool], bool]:
    """The column's two highest merits, its best cut, and whether it varies at all. A cut is the
    last rank on the left, the threshold, and whether missing values go left."""
    bins, bitmap, filled, sides = scratch
    ranks, values, labels, targets = ranked.ranks, ranked.values, ranked.labels, ranked.targets
    for place in range(start, end):
        unit = order[place]
        rank, weight = ranks[column, unit], units[unit, WEIGHT]
        bins[rank, ROWS] += units[unit, ROWS]
        bins[rank, WEIGHT] += weight
        bins[rank, SUMS + labels[unit]] += weight * targets[unit]
        bitmap[0, rank >> 6] |= _ONE << np.uint64(rank & 63)
        bitmap[1, rank >> 12] |= _ONE << np.uint64(rank >> 6 & 63)
    n_filled = _drain(bitmap, filled)
    last = filled[n_filled - 1]
    has_missing = last == ranked.missing_ranks[column]
    varies = n_filled > 1 and not values[column, last] <= values[column, filled[0]] + _CLOSE

    best, second, cut = -np.inf, -np.inf, (0, 0.0, False)
    for missing_left in range(varies * (1 + has_missing)):
        for stat in range(bins.shape[1]):
            sides[0, stat] = missing_left * bins[last, stat]
        n_left, left = sides[0, ROWS], sides[0, WEIGHT]
        for place in range(n_filled - 1 - missing_left):
            rank, left_squares, right_squares = filled[place], 0.0, 0.0
            n_left, left = n_left + bins[rank, ROWS], left + bins[rank, WEIGHT]
            n_right, right = totals[top, ROWS] - n_left, totals[top, WEIGHT] - left
            for stat in range(SUMS, bins.shape[1]):
                on_left = sides[0, stat] = sides[0, stat] + bins[rank, stat]
                on_right = sides[1, stat] = totals[top, stat] - on_left
                left_squares += on_left**2
                right_squares += on_right**2
            if params.criterion == SQUARED_ERROR:
                merit = left_squares / left + right_squares / right
            elif params.criterion == GINI:
                merit = -right * _gini(right_squares, right) - left * _gini(left_squares, left)
            else:
                merit = -right * _entropy(sides, 1, right) - left * _entropy(sides, 0, left)
            if merit <= second or min(n_left, n_right) < params.min_leaf:
                continue
            below, above = values[column, rank], values[column, filled[place + 1]]
            if not above <= below + _CLOSE:
                second = min(best, merit)
                if merit > best:
                    threshold = np.inf if above != above else below / 2.0 + above / 2.0
                    is_left = missing_left > 0 if has_missing else n_left > n_right
                    best, cut = merit, (rank + 0, threshold, is_left)
    for stat in range(bins.shape[1]):
        for place in range(n_filled):
            bins[filled[place], stat] = 0
    return best, second, cut, varies


@compiled
def _drain(bitmap: Any, filled: Any) -> int:
    """List the set bits of row 0 in `filled`, and clear them. Row 1 marks its non-zero words."""
    n_filled = 0
    for block in range(1 + (bitmap.shape[1] - 1) // 64):
        words, bitmap[1, block] = bitmap[1, block], 0
        while words:
            word = 64 * block + _lowest_bit(words)
            words &= words - _ONE
            bits, bitmap[0, word] = bitmap[0, word], 0
            while bits:
                filled[n_filled] = 64 * word + _lowest_bit(bits)
                bits &= bits - _ONE
                n_filled += 1
    return n_filled


@compiled
def _lowest_bit(word: Any) -> Any:
    return np.int64(trailing_zeros(word))  # type: ignore[call-arg]


@compiled
def _partition(
    ranked: Any,
    order: Any,
    spare: Any,
    start: int,
    end: int,
    column: int,
    last: int,
    missing_left: bool,
) -> int:
    """Move the units that go left to the front, and return where the others start."""
    ranks, missing_rank, middle, n_right = ranked.ranks, ranked.missing_ranks[column], start, 0
    for place in range(start, end):
        unit = order[middle] = spare[n_right] = order[place]
        is_left = (ranks[column, unit] <= last) | (
            missing_left & (ranks[column, unit] == missing_rank)
        )
        middle += is_left
        n_right += not is_left
    for place in range(n_right):
        order[middle + place] = spare[place]
    return middle


@compiled
def _add_up(ranked: Any, units: Any, order: Any, start: int, end: int, to: Any, at: int) -> None:
    labels, targets = ranked.labels, ranked.targets
    for stat in range(SUMS, to.shape[1]):
        to[at, stat] = 0
    n_rows = weight = squares = 0.0
    for place in range(start, end):
        unit = order[place]
        amount = units[unit, WEIGHT] * targets[unit]
        n_rows += units[unit, ROWS]
        weight += units[unit, WEIGHT]
        squares += amount * targets[unit]
        to[at, SUMS + labels[unit]] += amount
    to[at, ROWS], to[at, WEIGHT], to[at, SQUARES] = n_rows, weight, squares


@compiled
def _impurity(totals: Any, at: int, criterion: int) -> float:
    weight, squares = totals[at, WEIGHT], 0.0
    if criterion == SQUARED_ERROR:
        return totals[at, SQUARES] / weight - (totals[at, SUMS] / weight) ** 2
    for stat in range(SUMS, totals.shape[1]):
        squares += totals[at, stat] ** 2
    return _gini(squares, weight) if criterion == GINI else _entropy(totals, at, weight)


@compiled
def _gini(squares: float, weight: float) -> float:
    return 1 - squares / weight**2


@compiled
def _entropy(totals: Any, at: int, weight: float) -> float:
    entropy = 0.0
    for stat in range(SUMS, totals.shape[1]):
        share = totals[at, stat] / weight
        if share > 0:
            entropy -= share * (np.log(share) / np.log(2.0))
    return entropy


@compiled
def _rounding_error(totals: Any, at: int, params: Any) -> float:
    """How much a merit could change if the node's rows were added in another order."""
    if params.is_whole and totals[at, SQUARES] < 2.0**53:
        return 0.0
    return 1e-14 * np.sqrt(totals[at, ROWS]) * totals[at, SQUARES]


@compiled
def _next_seed(seed: int) -> int:
    """Marsaglia's 32-bit xorshift."""
    seed ^= seed << 13 & 0xFFFFFFFF
    seed ^= seed >> 17
    return seed ^ (seed << 5 & 0xFFFFFFFF)


@compiled
def _swap(values: Any, one: int, other: int) -> None:
    values[one], values[other] = values[other], values[one]
