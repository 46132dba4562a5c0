"""Evaluate one circuit at rows of times, and add its gradient to the racers' and the slots'.

Each row of lanes is tried on plain numbers. If any lane underflows, the row is done again on
logarithms, by the same steps. There is no floor.
"""

import numpy as np

from bayesrace.numerics import correlated, settled
from bayesrace.numerics.arrays import Indices
from bayesrace.numerics.circuits import (
    FIRST_PROBABILITY,
    JOINT,
    N_FORWARD,
    N_INPUTS,
    N_RACERS,
    N_STEPS,
    NO_GUESS_YET,
    ONE,
    SAID_YES,
    SETTLED,
    ZERO,
)
from bayesrace.numerics.compilation import inline, routine
from bayesrace.numerics.lanes import ROW_BYTES, Lanes, align_stack, any_lane, load, store, where
from bayesrace.numerics.packing import DETAIL, FOREVER, N_FIELDS, TIME, WEIGHT
from bayesrace.numerics.racers import LOG_SCALE, advance, part_of, pull_back
from bayesrace.numerics.settings import Machine
from bayesrace.numerics.special import add_to, exp, log
from bayesrace.numerics.tape import derivative, run, take_logs

# What to differentiate: nothing; the weighted sum of log-likelihoods; or the weighted sum of
# likelihoods, each divided by the exponential of its point's DETAIL field.
# As plain integers, Numba would compile a routine once for each.
NOTHING, LOGARITHMS, SHARES = np.arange(3)
# Above this, terms lost to underflow are negligible in the likelihood.
SAFELY_POSITIVE = 1e-200


@inline
def _set_constants(machine: Machine) -> None:
    store(machine.registers, ZERO, 0.0)
    store(machine.registers, ONE, 1.0)
    for i in range(machine.n_probabilities):
        probability = load(machine.slots, machine.first_probability + i)
        store(machine.registers, FIRST_PROBABILITY + 2 * i, (probability, 1.0 - probability))


@inline
def _forward(machine: Machine, circuit: Indices, point: int, wanted: int, in_logs: bool) -> Lanes:
    n_racers, joint, rt = circuit[0, N_RACERS], circuit[0, JOINT], load(point, TIME)
    # A guess picks any overt response, at a time with density 1/(1 + rt)².
    later = where((rt >= 0.0) & (rt < FOREVER), 1.0 / (1.0 + rt), 0.0)
    store(machine.registers, NO_GUESS_YET, (later, later * later * (1.0 / machine.n_overt)))
    if joint == SETTLED:
        store(machine.registers, SAID_YES, (1.0 - load(point, DETAIL), load(point, DETAIL)))
        settled.integrate(machine, n_racers // 2, rt, wanted != NOTHING)
    elif joint > SETTLED:
        correlated.evaluate(machine, joint, rt, in_logs)
    advance(machine, 0, n_racers, rt, in_logs)
    if in_logs:
        take_logs(machine.registers, machine.scales, machine.first_racer + 3 * n_racers)
    run(
        circuit, circuit[0, N_FORWARD if wanted == NOTHING else N_STEPS], machine.registers, in_logs
    )
    return load(machine.registers, circuit[0, N_INPUTS] + circuit[0, N_FORWARD] - 1)


@inline
def _backward(machine: Machine, circuit: Indices, seed: Lanes, shift: Lanes, in_logs: bool) -> None:
    """In logs, the division by the likelihood arrives as `shift`; otherwise it is in `seed`."""
    registers, n_racers, joint = machine.registers, circuit[0, N_RACERS], circuit[0, JOINT]
    for i in range(n_racers):
        at, scale = machine.first_racer + 3 * i, load(part_of(machine, i, LOG_SCALE), 0) + shift
        of_f = derivative(circuit, registers, at, scale, in_logs)
        of_F = derivative(circuit, registers, at + 1, scale, in_logs)
        of_S = derivative(circuit, registers, at + 2, scale, in_logs)
        pull_back(machine, i, seed * of_f, seed * (of_F - of_S))
    for i in range(machine.n_probabilities):
        at = FIRST_PROBABILITY + 2 * i
        chosen = derivative(circuit, registers, at, shift, in_logs)
        otherwise = derivative(circuit, registers, at + 1, shift, in_logs)
        add_to(machine.by_slot, machine.first_probability + i, seed * (chosen - otherwise))
    for i in range(n_racers if joint == SETTLED else int(joint > SETTLED)):
        at = machine.first_joint + i
        of_joint = derivative(circuit, registers, at, load(machine.scales, at) + shift, in_logs)
        if joint == SETTLED:
            settled.pull_back(machine, i, seed * of_joint)
        else:
            correlated.pull_back(machine, seed * of_joint)


@inline
def _try_row(
    machine: Machine,
    circuit: Indices,
    point: int,
    wanted: int,
    out: int,
    least: float,
    in_logs: bool,
) -> bool:
    """Whether the row could be done this way."""
    weight = load(point, WEIGHT)
    result = _forward(machine, circuit, point, wanted, in_logs)
    if not in_logs and any_lane((result < least) & (weight != 0.0)):
        return False
    if wanted != NOTHING:
        counts = (weight != 0.0) & (result > (-np.inf if in_logs else 0.0))
        if wanted == SHARES:
            weight *= exp((result if in_logs else log(result)) - load(point, DETAIL))
        seed = where(counts, weight if in_logs else weight / result, 0.0)
        _backward(machine, circuit, seed, -result, in_logs)
    store(out, 0, result if in_logs else log(result))
    return True


@routine
def _row_in_logs(machine: Machine, circuit: Indices, point: int, wanted: int, out: int) -> None:
    _try_row(machine, circuit, point, wanted, out, 0.0, np.bool_(True))
    _set_constants(machine)


@routine
def evaluate_rows(
    machine: Machine,
    circuit: Indices,
    points: int,
    count: int,
    wanted: int,
    results: int,
    least: float,
) -> None:
    """From the points at one address, write log-likelihoods at another.

    Rows with a likelihood below `least` are done again on logarithms.
    """
    align_stack()
    _set_constants(machine)
    if circuit[0, JOINT] == SETTLED:
        settled.restart(machine, circuit[0, N_RACERS] // 2)
    for row in range(count):
        point, out = points + row * N_FIELDS * ROW_BYTES, results + row * ROW_BYTES
        if not _try_row(machine, circuit, point, wanted, out, least, np.bool_(False)):
            _row_in_logs(machine, circuit, point, wanted, out)
