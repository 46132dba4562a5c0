"""The integrals that settled channels need, carried on from one row of a block to the next.

A channel has settled on d by time t with probability `F_d S_other + J_d`, where `J_d`, the integral
of `F_d f_other`, is the chance that both have finished and d was first. Each lane takes steps of
its own, sized by their error. Integrals are plain numbers, so below 1e-300 they count as 0.
"""

import numpy as np

from bayesrace.numerics.compilation import inline, routine
from bayesrace.numerics.kronrod import compressed, expanded, kronrod_rule
from bayesrace.numerics.lanes import (
    ROW_BYTES,
    Lanes,
    align_stack,
    any_lane,
    full,
    load,
    load_many,
    sqrt,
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
from bayesrace.numerics.special import add_to, maximum, minimum

_NODES, _WEIGHTS, _SHORTFALL = kronrod_rule(3)
# Of the three-point rule, relative to the chance of that decision. The seven-point one is kept.
_TOLERANCE = 2e-5
_SHORTEST_STEP = 1e-9
# A channel's rows: how far it has come, its next step, and a lower bound on each decision's chance.
# Then come its sums: both integrals, and for each the derivatives by both racers' parameters.
_POSITION, _STEP, _BOUNDS, _SUMS = 0, 1, 2, 4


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
    for j in range(n):
        add_to(machine.joint, 2 + 2 * d * n + j, f_other * load(by_F, j))
        add_to(machine.joint, 2 + (2 * d + 1) * n + j, F * load(by_f, j))


@inline
def _try_step(
    machine: Machine, channel: int, origin: Lanes, width: Lanes, differentiate: bool
) -> Lanes:
    """Put one step's sums in the first rows, and return its error as a multiple of the allowed."""
    rows, at = _rows_of(machine, channel), machine.first_racer + 6 * channel
    yes = no = yes_error = no_error = F_yes = F_no = S_yes = S_no = full(0.0)
    for row in range(_n_sums(machine.n_parameters) * differentiate):
        store(machine.joint, row, 0.0)
    for k in range(len(_NODES)):
        t, slope = expanded(load(rows, _POSITION) + _NODES[k] * width)
        advance(machine, 2 * channel, 2, origin + t, False)
        slope *= width
        f_yes, F_yes, S_yes, f_no, F_no, S_no = load_many(machine.registers, at, 6)
        yes_term, no_term = slope * F_yes * f_no, slope * F_no * f_yes
        yes, yes_error = yes + _WEIGHTS[k] * yes_term, yes_error + _SHORTFALL[k] * yes_term
        no, no_error = no + _WEIGHTS[k] * no_term, no_error + _SHORTFALL[k] * no_term
        if differentiate:
            weight = _WEIGHTS[k] * slope
            _add_derivatives(machine, channel, 0, weight * F_yes, weight * f_no)
            _add_derivatives(machine, channel, 1, weight * F_no, weight * f_yes)
    store(machine.joint, 0, (yes, no))
    end = load(rows, _POSITION) + width
    if any_lane(width > 10.0 * (1.0 - end)):
        # The step ends long after its last node, so judge it at its end.
        advance(machine, 2 * channel, 2, origin + expanded(end)[0], False)
        _, F_yes, S_yes, _, F_no, S_no = load_many(machine.registers, at, 6)
    yes, no = yes + load(rows, _SUMS), no + load(rows, _SUMS + 1)
    yes_bound = maximum(load(rows, _BOUNDS), yes + F_yes * S_no + 1e-300)
    no_bound = maximum(load(rows, _BOUNDS + 1), no + F_no * S_yes + 1e-300)
    store(rows, _BOUNDS, (yes_bound, no_bound))
    # The two add up to the product of the F's, which shows a peak that fell between the nodes.
    missed = (F_yes * F_no - yes - no) / (yes_bound + no_bound)
    error = maximum(abs(yes_error) / yes_bound, abs(no_error) / no_bound)
    return maximum(error, missed) * (1 / _TOLERANCE)


@routine
def integrate(machine: Machine, n_channels: int, rt: Lanes, differentiate: bool) -> None:
    """Bring the integrals up to this time, and put them in the joint registers."""
    align_stack()
    n_sums = _n_sums(machine.n_parameters) if differentiate else 2
    for channel in range(n_channels):
        rows = _rows_of(machine, channel)
        origin = maximum(start_time(machine, 2 * channel), start_time(machine, 2 * channel + 1))
        end = compressed(maximum(rt - origin, full(0.0)))
        earlier = end < load(rows, _POSITION)
        if any_lane(earlier):
            for row in range(_SUMS + n_sums):
                store(rows, row, where(earlier, 1.0 if row == _STEP else 0.0, load(rows, row)))
        while any_lane(load(rows, _POSITION) < end):
            position, step = load(rows, _POSITION), load(rows, _STEP)
            width = minimum(step, end - position)
            error = _try_step(machine, channel, origin, width, differentiate)
            taken = ~((error > 1.0) & (width > _SHORTEST_STEP)) & (width > 0.0)
            for row in range(n_sums):
                add_to(rows, _SUMS + row, where(taken, load(machine.joint, row), 0.0))
            reached = where(width < end - position, position + width, end)
            store(rows, _POSITION, where(taken, reached, position))
            # The error goes with about the eighth power of the step.
            fitting = width * where(error < 1e3, 0.8 / sqrt(sqrt(sqrt(error + 1e-6))), 0.3)
            fitting = where(taken & (width < step) & (error < 0.1), maximum(fitting, step), fitting)
            store(rows, _STEP, maximum(fitting, full(_SHORTEST_STEP)))
        store(machine.registers, machine.first_joint + 2 * channel, load_many(rows, _SUMS, 2))


@routine
def pull_back(machine: Machine, racer: int, seed: Lanes) -> None:
    """From the integral for the decision that this racer stands for."""
    n = machine.n_parameters
    derivatives = _rows_of(machine, racer // 2) + (_SUMS + 2 + 2 * (racer % 2) * n) * ROW_BYTES
    for j in range(n):
        add_to(part_of(machine, racer, GRADIENT), j, seed * load(derivatives, j))
        add_to(part_of(machine, racer ^ 1, GRADIENT), j, seed * load(derivatives, n + j))
