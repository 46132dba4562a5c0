"""Likelihoods as sums of products, recorded as steps that the kernel can run and differentiate.

Nothing is ever subtracted, so the same steps are accurate on plain numbers and on logarithms.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesrace.numerics.arrays import Indices

# The first registers. A guess has a survivor function and a density; if one circuit serves both
# responses, each has a flag. Then come (x, 1 - x) for each probability, what racers give jointly,
# (f, F, S) for each racer, and the result of each step.
ZERO, ONE, NO_GUESS_YET, GUESS, SAID_YES, SAID_NO, FIRST_PROBABILITY = range(7)

# What fills the joint registers: nothing; the integrals of settled channels; or, for the first or
# the last of a correlated pair, its density or its survivor function.
APART, SETTLED, FIRST_DENSITY, FIRST_SURVIVOR, LAST_DENSITY, LAST_SURVIVOR = range(6)
# How a circuit C, and the one D that it names as its partner, give the likelihood of times a to b:
#   AT: C(b)                      UNTIL: C(b) + the integral of D up to b
#   DROP: C(a) - C(b), or else D  BETWEEN: C(a) - C(b) + the integral of D from a to b
AT, UNTIL, DROP, BETWEEN = range(4)


@dataclass(frozen=True)
class Term:
    """An input register, or `a * b + c` of three other terms."""

    source: "int | tuple[Term, Term, Term]"

    def __mul__(self, other: "Term") -> "Term":
        return Term((self, other, Term(ZERO)))

    def __add__(self, other: "Term") -> "Term":
        for product, addend in ((self, other), (other, self)):
            if isinstance(product.source, tuple) and product.source[2] == Term(ZERO):
                return Term((product.source[0], product.source[1], addend))
        return Term((self, Term(ONE), other))


class Circuit(NamedTuple):
    result: Term
    joint: int = APART
    kind: int = AT
    partner: int = 0


# The columns of a recorded circuit's first row. Its further rows are steps (a, b, c) and then the
# register in which each input's derivative ends up.
N_FORWARD, N_STEPS, N_INPUTS, N_RACERS, JOINT, KIND, PARTNER, _N_COLUMNS = range(8)
DERIVATIVE = 3


def record(circuits: Sequence[Circuit], first_racer: int, n_racers: int) -> Indices:
    """For each circuit, steps that compute its result, and then steps for its derivatives."""
    n_inputs = first_racer + 3 * n_racers
    tapes = [_Tape(circuit.result, n_inputs) for circuit in circuits]
    length = max(n_inputs, *(len(tape.steps) for tape in tapes))
    table = np.zeros((len(tapes), 1 + length, _N_COLUMNS), dtype=np.int64)
    for rows, tape, circuit in zip(table, tapes, circuits, strict=True):
        last_read = max(i for step in tape.steps for i in step if i < n_inputs)
        n_read = max((last_read - first_racer) // 3 + 1, 0)
        rows[0] = tape.n_forward, len(tape.steps), n_inputs, n_read, *circuit[1:]
        rows[1 : 1 + len(tape.steps), :DERIVATIVE] = list(tape.steps)
        rows[1 : 1 + n_inputs, DERIVATIVE] = [tape.derivatives[i] for i in range(n_inputs)]
    return table


class _Tape:
    def __init__(self, result: Term, n_inputs: int) -> None:
        self._n_inputs = n_inputs
        self._visited: dict[int, int] = {}
        self.steps: dict[tuple[int, ...], int] = {}
        last = self._visit(result * Term(ONE) if isinstance(result.source, int) else result)
        self.n_forward = len(self.steps)
        self.derivatives = defaultdict(lambda: ZERO, {last: ONE})
        for (a, b, c), register in reversed(list(self.steps.items())):
            for operand, factor in ((a, b), (b, a), (c, ONE)):
                if operand >= FIRST_PROBABILITY:
                    self._add_derivative(operand, self.derivatives[register], factor)

    def _step(self, *operands: int) -> int:
        return self.steps.setdefault(operands, self._n_inputs + len(self.steps))

    def _visit(self, term: Term) -> int:
        if isinstance(term.source, int):
            return term.source
        if id(term) not in self._visited:
            self._visited[id(term)] = self._step(*map(self._visit, term.source))
        return self._visited[id(term)]

    def _add_derivative(self, register: int, a: int, b: int) -> None:
        so_far = self.derivatives[register]
        if so_far == ZERO and ONE in (a, b):
            self.derivatives[register] = a if b == ONE else b
        else:
            self.derivatives[register] = self._step(a, b, so_far)
