"""The integrals that settled channels need, carried on from one row of a block to the next.

A channel has settled on d by time t with probability `F_d S_other + J_d`, where `J_d`, the integral
of `F_d f_other`, is the chance that both have finished and d was first. Each lane takes steps of
its own, sized by their error, and a row takes the smallest rule that reaches across its steps.
Integrals are plain numbers, so below 1e-300 they count as 0.
"""

import numpy as np

from bayesrace.numerics.compilation import inline, routine
from bayesrace.numerics.integration import compressed, expanded, radau_rule
from bayesrace.numerics.lanes import (
    ROW_BYTES,
    Lanes,
    align_stack,
    any_lane,
    full,
    load,
    load_many,
    store,
    where,
)
from bayesrace.numerics.racers import (
    BY_DENSITY,
    BY_DISTRIBUTION,
    GRADIENT,
    advance,
    part_of,
    start_time,
)
from bayesrace.numerics.settings import Machine
from bayesrace.numerics.special import add_to, exp, log, maximum, minimum

# A rule's last node is the step's end, where a steeply rising density has all its mass.
_COUNTS = np.array([3, 4, 5, 6, 7, 8, 10, 12, 15, 19, 24, 32])
_RULE_ENDS = np.append(0, np.cumsum(_COUNTS))
_NODES, _WEIGHTS, _ROUGH = map(np.hstack, zip(*map(radau_rule, _COUNTS), strict=True))
# How far each rule reaches, as a share of what the largest does at the same error. Like the
# constants that size steps, it was fitted for the fewest nodes, and has no say in accuracy.
_REACH = (_COUNTS / _COUNTS[-1]) ** 0.85 * 5e-6 ** (1 / _COUNTS - 1 / _COUNTS[-1])
_FIRST_STEP, _CAUTION = 0.9, 0.77
# Of each step, relative to the chance of that decision. Derivatives are some 30 times worse.
_TOLERANCE = 3e-8
# The derivative by t0 has no exact sum to check it, so its estimated error gets a margin. It
# matters only as far as it changes a decision's chance within a moment (seconds).
_MARGIN, _MOMENT = 50.0, 5e-5
# Absurd parameters leave only rounding to chase, so after this many tries the shortest step grows.
_SHORTEST_STEP, _PATIENCE = 1e-9, 200
# Some years, in compressed time. Later, a rule's last node would magnify rounding in derivatives.
_LATEST = 1 - 1e-9
# A channel's rows: how far it has come, its next step, the product of its F's and both integrands
# there, and a lower bound on each decision's chance. Then its sums: both integrals, and for each
# the derivatives by both racers' parameters.
_POSITION, _STEP, _PRODUCT, _HEIGHTS, _BOUNDS, _SUMS = 0, 1, 2, 3, 5, 7


@inline
def _n_sums(n_parameters: int) -> int:
    return 2 + 4 * n_parameters


@inline
def rows_needed(n_channels: int, n_parameters: int) -> int:
    """One step's sums come first, and then each channel's rows."""
    return (n_channels + 1) * (_SUMS + _n_sums(n_parameters))


@inline
def _rows_of(machine: Machine, channel: int) -> int:
    return machine.joint + rows_needed(channel, machine.n_parameters) * ROW_BYTES


@inline
def restart(machine: Machine, n_channels: int) -> None:
    for channel in range(n_channels):
        store(_rows_of(machine, channel), _POSITION, np.inf)


@inline
def _add_derivatives(machine: Machine, channel: int, d: int, F: Lanes, f_other: Lanes) -> None:
    n, own, other = machine.n_parameters, 2 * channel + d, 2 * channel + 1 - d
    by_F, by_f = part_of(machine, own, BY_DISTRIBUTION), part_of(machine, other, BY_DENSITY)
    sums = machine.joint + (2 + 2 * d * n) * ROW_BYTES
    for j in range(n - 1):
        add_to(sums, j, f_other * load(by_F, j))
        add_to(sums, n + j, F * load(by_f, j))


@inline
def _add_node(sums: tuple[Lanes, ...], k: int, term: Lanes) -> tuple[Lanes, ...]:
    """To an integral and its two roughest Legendre terms."""
    return (
        sums[0] + _WEIGHTS[k] * term,
        sums[1] + _ROUGH[0, k] * term,
        sums[2] + _ROUGH[1, k] * term,
    )


@inline
def _error(sums: tuple[Lanes, ...]) -> Lanes:
    """Once the terms are falling, those that the rule misses go with the square of these."""
    rough = maximum(abs(sums[2]), 0.3 * abs(sums[1]))
    return 0.02 * rough * minimum(rough / (sums[0] + 1e-300), full(1.0))


@inline
def _try_step(
    machine: Machine, channel: int, origin: Lanes, width: Lanes, rule: int, differentiate: bool
) -> Lanes:
    """Put one step's sums in the first rows, and return its error as a multiple of the allowed."""
    rows, at = _rows_of(machine, channel), machine.first_racer + 6 * channel
    f_yes = f_no = F_yes = F_no = S_yes = S_no = full(0.0)
    yes_sums: tuple[Lanes, ...] = (f_yes, f_yes, f_yes)
    no_sums = ties = yes_sums
    for row in range(_n_sums(machine.n_parameters) * differentiate):
        store(machine.joint, row, 0.0)
    for k in range(_RULE_ENDS[rule], _RULE_ENDS[rule + 1]):
        t, slope = expanded(load(rows, _POSITION) + _NODES[k] * width)
        advance(machine, 2 * channel, 2, origin + t, False)
        f_yes, F_yes, S_yes, f_no, F_no, S_no = load_many(machine.registers, at, 6)
        yes_sums = _add_node(yes_sums, k, slope * width * F_yes * f_no)
        no_sums = _add_node(no_sums, k, slope * width * F_no * f_yes)
        ties = _add_node(ties, k, slope * width * f_yes * f_no)
        if differentiate:
            weight = _WEIGHTS[k] * slope * width
            _add_derivatives(machine, channel, 0, weight * F_yes, weight * f_no)
            _add_derivatives(machine, channel, 1, weight * F_no, weight * f_yes)
    yes, no = yes_sums[0], no_sums[0]
    store(machine.joint, 0, (yes, no))
    # Each integral's derivative by its own racer's time.
    store(machine.joint, 1 + machine.n_parameters, ties[0])
    store(machine.joint, 1 + 3 * machine.n_parameters, ties[0])
    store(machine.joint, _n_sums(machine.n_parameters), (F_yes * F_no, F_yes * f_no, F_no * f_yes))
    # The two add up to the rise in the product of the F's, which shows what the nodes missed.
    missed = abs(F_yes * F_no - load(rows, _PRODUCT) - yes - no)
    yes_bound = maximum(load(rows, _BOUNDS), load(rows, _SUMS) + yes + F_yes * S_no + 1e-300)
    no_bound = maximum(load(rows, _BOUNDS + 1), load(rows, _SUMS + 1) + no + F_no * S_yes + 1e-300)
    store(rows, _BOUNDS, (yes_bound, no_bound))
    error = maximum(_error(yes_sums) / yes_bound, _error(no_sums) / no_bound)
    least_change = minimum(yes_bound, no_bound) * (1 / _MOMENT)
    error = maximum(error, _MARGIN * _error(ties) / (ties[0] + least_change))
    return maximum(error, missed / (yes_bound + no_bound)) * (1 / _TOLERANCE)


@routine
def integrate(machine: Machine, n_channels: int, rt: Lanes, differentiate: bool) -> None:
    """Bring the integrals up to this time, and put them in the joint registers."""
    align_stack()
    n_sums = _n_sums(machine.n_parameters) if differentiate else 2
    for channel in range(n_channels):
        rows = _rows_of(machine, channel)
        origin = maximum(start_time(machine, 2 * channel), start_time(machine, 2 * channel + 1))
        end = minimum(compressed(maximum(rt - origin, full(0.0))), full(_LATEST))
        earlier = end < load(rows, _POSITION)
        if any_lane(earlier):
            for row in range(_SUMS + n_sums):
                store(
                    rows, row, where(earlier, _FIRST_STEP if row == _STEP else 0.0, load(rows, row))
                )
        tries, shortest = 0, _SHORTEST_STEP
        while any_lane(load(rows, _POSITION) < end):
            tries, shortest = tries + 1, shortest * (2.0 if tries > _PATIENCE else 1.0)
            position, step = load(rows, _POSITION), load(rows, _STEP)
            width = minimum(step, end - position)
            rule = 0
            while any_lane(width > _REACH[rule] * step):
                rule += 1
            error = _try_step(machine, channel, origin, width, rule, differentiate)
            taken = ~((error > 1.0) & (width > shortest)) & (width > 0.0)
            for row in range(n_sums):
                add_to(rows, _SUMS + row, where(taken, load(machine.joint, row), 0.0))
            for row in range(_BOUNDS - _PRODUCT):
                at_end = load(machine.joint, _n_sums(machine.n_parameters) + row)
                store(rows, _PRODUCT + row, where(taken, at_end, load(rows, _PRODUCT + row)))
            reached = where(width < end - position, position + width, end)
            store(rows, _POSITION, where(taken, reached, position))
            room = exp(log(error + 1e-12) * (-0.7 / _COUNTS[rule]))
            fitting = (_CAUTION / _REACH[rule]) * width * room
            fitting = where((width < step) & (error < 0.03), maximum(fitting, step), fitting)
            store(rows, _STEP, where(fitting > shortest, fitting, shortest))
        store(machine.registers, machine.first_joint + 2 * channel, load_many(rows, _SUMS, 2))


@routine
def pull_back(machine: Machine, racer: int, seed: Lanes) -> None:
    """From the integral for the decision that this racer stands for."""
    n, rows = machine.n_parameters, _rows_of(machine, racer // 2)
    derivatives = rows + (_SUMS + 2 + 2 * (racer % 2) * n) * ROW_BYTES
    # Moving both racers in time moves the end, which gives the roughest derivative with no error.
    store(derivatives, 2 * n - 1, load(rows, _HEIGHTS + racer % 2) - load(derivatives, n - 1))
    for j in range(n):
        add_to(part_of(machine, racer, GRADIENT), j, seed * load(derivatives, j))
        add_to(part_of(machine, racer ^ 1, GRADIENT), j, seed * load(derivatives, n + j))
