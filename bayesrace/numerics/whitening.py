"""Place each participant's coefficients, given the group, so that the sampler sees a unit normal.

Approximate a participant's log-likelihood by `h·θ - θ'Hθ/2`. With group mean m and precision Λ,
factor `H + Λ = L L'` and set `θ = L⁻ᵀ (L⁻¹ (h + Λ m) + z)`. This change of variables is exact for
any h and H. It is non-centred where the data are weak, and centred where they are strong.

Lanes are participants. Triangular matrices are packed by rows.
"""

from typing import Any

from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.compilation import inline, routine
from bayesrace.numerics.lanes import Lanes, full, load, sqrt, store, total, where
from bayesrace.numerics.special import add_to, log


@inline
def triangle(row: int) -> int:
    return row * (row + 1) >> 1


@inline
def _dot(left: Floats, left_at: int, right: Floats, right_at: int, count: int) -> Lanes:
    even, odd = full(0.0), full(0.0)
    for k in range(0, count - 1, 2):
        even += load(left, left_at + k) * load(right, right_at + k)
        odd += load(left, left_at + k + 1) * load(right, right_at + k + 1)
    if count & 1:
        even += load(left, left_at + count - 1) * load(right, right_at + count - 1)
    return even + odd


@inline
def _solve(factor: Floats, vector: Floats, size: int) -> None:
    for i in range(size):
        rest = load(vector, i) - _dot(factor, triangle(i), vector, 0, i)
        store(vector, i, rest * load(factor, triangle(i) + i))


@inline
def _solve_transposed(factor: Floats, vector: Floats, size: int) -> None:
    for i in range(size - 1, -1, -1):
        solved = load(vector, i) * load(factor, triangle(i) + i)
        store(vector, i, solved)
        for k in range(i):
            add_to(vector, k, -solved * load(factor, triangle(i) + k))


@inline
def _times_precision(precision: Floats, dense: bool, vector: Floats, i: int) -> Lanes:
    product = full(0.0)
    for j in range(0 if dense else i, len(precision) if dense else i + 1):
        product += precision[i, j] * load(vector, j)
    return product


@routine
def place(precision: Floats, dense: bool, mean: Floats, state: Any) -> Lanes:
    """Turn H, h and z, in place, into L, `L⁻¹ (h + Λ m)` and θ. Returns the log Jacobian.

    L's diagonal is kept as reciprocals.
    """
    factor, centre, theta = state
    size = len(precision)
    log_jacobian, jacobian = full(0.0), full(1.0)
    for i in range(size):
        row = triangle(i)
        for j in range(i + 1):
            other = triangle(j)
            rest = load(factor, row + j) + precision[i, j] - _dot(factor, row, factor, other, j)
            store(factor, row + j, 1.0 / sqrt(rest) if j == i else rest * load(factor, other + j))
        add_to(centre, i, _times_precision(precision, dense, mean, i))
        jacobian *= load(factor, row + i)
        if i % 8 == 7 or i == size - 1:
            log_jacobian, jacobian = log_jacobian + log(jacobian), full(1.0)
    _solve(factor, centre, size)
    for i in range(size):
        add_to(theta, i, load(centre, i))
    _solve_transposed(factor, theta, size)
    return log_jacobian


@routine
def add_group_density(
    precision: Floats, dense: bool, deviation: Floats, by_theta: Floats, by_mean: Floats
) -> Lanes:
    """The exponent of the group's density. Adds its gradient by θ, and sets that by the mean."""
    exponent = full(0.0)
    for i in range(len(precision)):
        pull = _times_precision(precision, dense, deviation, i)
        exponent -= 0.5 * pull * load(deviation, i)
        store(by_mean, i, pull)
        add_to(by_theta, i, -pull)
    return exponent


@routine
def pull_back_place(precision: Floats, dense: bool, state: Any, adjoints: Any) -> None:
    """Turn the gradient by θ into that by z, add to that by m, and set those by h and H."""
    factor, centre, theta = state
    by_z, by_mean, by_slope, by_factor = adjoints
    size = len(precision)
    _solve(factor, by_z, size)
    for i in range(size):
        store(by_slope, i, load(by_z, i))
    _solve_transposed(factor, by_slope, size)
    for i in range(size):
        add_to(by_mean, i, _times_precision(precision, dense, by_slope, i))
        theta_i, slope_i = load(theta, i), load(by_slope, i)
        for j in range(i + 1):
            store(by_factor, triangle(i) + j, -theta_i * load(by_z, j) - slope_i * load(centre, j))
        add_to(by_factor, triangle(i) + i, -load(factor, triangle(i) + i))
    _pull_back_cholesky(factor, by_factor, size)


@routine
def add_by_precision(real: Lanes, dense: bool, lanes: Any, by_precision: Floats) -> None:
    """Sum the gradient by Λ over the lanes in which `real` is not 0."""
    mean, deviation, by_slope, by_curvature = lanes
    for i in range(len(by_precision)):
        for j in range(0 if dense else i, i + 1):
            through_mean = load(by_slope, i) * load(mean, j) + load(by_slope, j) * load(mean, i)
            direct = 0.5 * (through_mean - load(deviation, i) * load(deviation, j))
            shared = load(by_curvature, triangle(i) + j) * (1.0 if i == j else 0.5)
            by_precision[i, j] += total(where(real != 0.0, direct + shared, 0.0))
            by_precision[j, i] = by_precision[i, j]


@inline
def _pull_back_cholesky(factor: Floats, adjoint: Floats, size: int) -> None:
    """Turn the gradient by L into that by the lower triangle of `L L'`, in place."""
    for i in range(size - 1, -1, -1):
        row = triangle(i)
        for j in range(i, -1, -1):
            other = triangle(j)
            by_rest = load(adjoint, row + j) * load(factor, other + j)
            store(adjoint, row + j, 0.5 * by_rest if j == i else by_rest)
            if j == i:
                for k in range(j):
                    add_to(adjoint, row + k, -by_rest * load(factor, row + k))
                continue
            add_to(adjoint, other + j, -by_rest * load(factor, row + j))
            for k in range(j):
                add_to(adjoint, row + k, -by_rest * load(factor, other + k))
                add_to(adjoint, other + k, -by_rest * load(factor, row + k))
