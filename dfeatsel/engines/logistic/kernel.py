"""The logistic engine's heaviest sums for two classes. Importing this module starts numba.

Rows are taken in tiles that stay in the CPU cache for the whole computation. Matrix products work
on blocks of four by four vectors, so that their sums stay in registers.
"""

import math
from typing import Any

import numpy as np

from dfeatsel.engines.kernels import compiler

_TILE = 512
# Adding this rounds a float to an integer, and leaves that integer in the sum's lowest bits.
_ROUNDER = 1.5 * 2.0**52
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))

compiled = compiler(error_model="numpy", fastmath={"contract"})
reordered = compiler(error_model="numpy", fastmath={"contract", "reassoc"})


@compiled
def expected(X: Any, extra: Any, active: Any, coefs: Any, weights: Any) -> Any:
    """For each candidate, the sum of weighted probabilities times each column. `extra` is empty,
    or holds the column that each candidate adds, whose coefficient comes last."""
    (n_candidates, n_coefs), k = coefs.shape, len(X)
    tile, logits = _scratch(k), _scratch(n_candidates)
    of_base = np.zeros((len(logits), len(tile)))
    of_base[:n_candidates, :k] = coefs[:, :k]
    sums, own_sums = np.zeros_like(of_base), np.zeros(len(logits))
    for start in range(0, X.shape[1], _TILE):
        end = min(start + _TILE, X.shape[1])
        _load(tile, X, start, end)
        for first in range(0, n_candidates, 4):
            four = logits[:4]
            for at in range(first, min(first + 4, n_candidates)):
                if len(extra):
                    _scale(four[at - first], extra[active[at], start:end], coefs[at, k])
                else:
                    four[at - first] = 0
            _add_combinations(four, of_base[first : first + 4], tile, end - start)
            for at in range(first, min(first + 4, n_candidates)):
                _expect(four[at - first], weights[start:end])
                if len(extra):
                    own_sums[at] += _dot(four[at - first], extra[active[at], start:end])
            _add_products(sums[first : first + 4], four, tile, 0, end - start)
    found = np.empty((n_candidates, n_coefs))
    found[:, :k] = sums[:n_candidates, :k]
    if len(extra):
        found[:, k] = own_sums[:n_candidates]
    return found


@compiled
def products(A: Any, B: Any, weights: Any, is_symmetric: bool) -> tuple[Any, Any]:
    """Weighted sums of each row of A times each of B, and of A's squares. Of symmetric products,
    only the upper triangle is complete."""
    tile, four = _scratch(len(B)), _scratch(4)
    sums, squares = np.zeros((len(A) + 3, len(tile))), np.zeros(len(A))
    for start in range(0, len(weights), _TILE):
        end = min(start + _TILE, len(weights))
        _load(tile, B, start, end)
        for first in range(0, len(A), 4):
            for at in range(first, min(first + 4, len(A))):
                squares[at] += _weigh(four[at - first], A[at, start:end], weights[start:end])
            _add_products(sums[first : first + 4], four, tile, first * is_symmetric, end - start)
    return sums[: len(A), : len(B)], squares


@compiled
def _scratch(n_vectors: int) -> Any:
    """Zeroed vectors, a multiple of four of them, aligned to cache lines. Eight spare cells stop
    the stride from being a power of two, at which vectors would evict one another."""
    shape = -(-n_vectors // 4) * 4, _TILE + 8
    cells = np.zeros(shape[0] * shape[1] + 8)
    skip = (64 - np.int64(cells.ctypes.data) % 64) // 8
    return cells[skip : skip + shape[0] * shape[1]].reshape(shape)


@compiled
def _load(tile: Any, X: Any, start: int, end: int) -> None:
    for at in range(len(X)):
        _scale(tile[at], X[at, start:end], 1.0)


@compiled
def _scale(to: Any, values: Any, factor: float) -> None:
    for row in range(len(values)):
        to[row] = factor * values[row]


@reordered
def _weigh(to: Any, values: Any, weights: Any) -> float:
    squares = 0.0
    for row in range(len(values)):
        to[row] = values[row] * weights[row]
        squares += to[row] * values[row]
    return squares


@reordered
def _dot(one: Any, other: Any) -> float:
    total = 0.0
    for row in range(len(other)):
        total += one[row] * other[row]
    return total


@compiled
def _expect(logits: Any, weights: Any) -> None:
    """Turn log-odds into weighted probabilities, in place. The C library's exp is not vectorised,
    so exp(x) is computed as a power of two times the Taylor series of the remainder."""
    for row in range(len(weights)):
        x = min(max(-logits[row], -700.0), 700.0)
        rounded = x * (1 / math.log(2)) + _ROUNDER
        rest, series = x - (rounded - _ROUNDER) * math.log(2), 0.0
        for coefficient in _TAYLOR:
            series = series * rest + coefficient
        power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
        logits[row] = weights[row] / (1 + series * power)


@reordered
def _add_combinations(four: Any, coefs: Any, tile: Any, n_rows: int) -> None:
    a, b, c, d = four[0], four[1], four[2], four[3]
    for at in range(0, len(tile), 4):
        p, q, r, s = tile[at], tile[at + 1], tile[at + 2], tile[at + 3]
        of_a, of_b = _four(coefs[0], at), _four(coefs[1], at)
        of_c, of_d = _four(coefs[2], at), _four(coefs[3], at)
        for row in range(n_rows):
            x = p[row], q[row], r[row], s[row]
            a[row], b[row] = _plus_dot(a[row], of_a, x), _plus_dot(b[row], of_b, x)
            c[row], d[row] = _plus_dot(c[row], of_c, x), _plus_dot(d[row], of_d, x)


@reordered
def _add_products(sums: Any, four: Any, tile: Any, first: int, n_rows: int) -> None:
    for at in range(first, len(tile), 4):
        a = b = c = d = (0.0, 0.0, 0.0, 0.0)
        for row in range(n_rows):
            x = tile[at, row], tile[at + 1, row], tile[at + 2, row], tile[at + 3, row]
            a, b = _plus_times(a, four[0, row], x), _plus_times(b, four[1, row], x)
            c, d = _plus_times(c, four[2, row], x), _plus_times(d, four[3, row], x)
        for place, found in enumerate((a, b, c, d)):
            for offset in range(4):
                sums[place, at + offset] += found[offset]


@compiled
def _four(values: Any, at: int) -> tuple[float, ...]:
    return values[at], values[at + 1], values[at + 2], values[at + 3]


@compiled
def _plus_dot(total: float, one: Any, other: Any) -> float:
    return total + one[0] * other[0] + one[1] * other[1] + one[2] * other[2] + one[3] * other[3]


@reordered
def _plus_times(sums: Any, factor: float, x: Any) -> Any:
    return (
        sums[0] + factor * x[0],
        sums[1] + factor * x[1],
        sums[2] + factor * x[2],
        sums[3] + factor * x[3],
    )
