"""Run a recorded circuit, on plain numbers or on their logarithms."""

from bayesrace.numerics.arrays import Indices
from bayesrace.numerics.circuits import DERIVATIVE, N_INPUTS
from bayesrace.numerics.compilation import inline, routine
from bayesrace.numerics.lanes import Lanes, full, load, store, where
from bayesrace.numerics.special import exp, log, log_add, minimum

# A derivative this large belongs to a term whose weight is 0, or as good as; keep it finite.
_LARGEST_LOG = 400.0


@routine
def _log_multiply_add(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    return log_add(a + b, c)


@inline
def run(circuit: Indices, count: int, registers: int, in_logs: bool) -> None:
    first = circuit[0, N_INPUTS] - 1
    for i in range(1, count + 1):
        a, b = load(registers, circuit[i, 0]), load(registers, circuit[i, 1])
        c = load(registers, circuit[i, 2])
        store(registers, first + i, _log_multiply_add(a, b, c) if in_logs else a * b + c)


@routine
def take_logs(registers: int, log_scales: int, count: int) -> None:
    for i in range(count):
        store(registers, i, log(load(registers, i)) + load(log_scales, i))


@routine
def _leave_logs(log_derivative: Lanes) -> Lanes:
    return where(log_derivative > -1e308, exp(minimum(log_derivative, full(_LARGEST_LOG))), 0.0)


@inline
def derivative(circuit: Indices, registers: int, of: int, log_scale: Lanes, in_logs: bool) -> Lanes:
    """The result's derivative by one input; in logs, times `exp(log_scale)`."""
    found = load(registers, circuit[1 + of, DERIVATIVE])
    return _leave_logs(found + log_scale) if in_logs else found
