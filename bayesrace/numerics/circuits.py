"""Likelihoods as sums of products, recorded as steps that the kernel can run and differentiate.

Nothing is ever subtracted, so the same steps are accurate on plain numbers and on logarithms.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# The first registers. Then come (x, 1 - x) for each probability, (f, F, S) for each racer, and
# the result of each step.
ZERO, ONE, GUESS, FIRST_PROBABILITY = range(4)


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


def record(results: Sequence[Term], n_inputs: int) -> NDArray[np.int64]:
    """Lay out each result as a row with its number of steps, and then the steps' (a, b, c)."""
    programs = [_steps(result, n_inputs) for result in results]
    table = np.zeros((len(programs), 1 + max(map(len, programs)), 3), dtype=np.int64)
    for rows, steps in zip(table, programs, strict=True):
        rows[0, 0] = len(steps)
        rows[1 : 1 + len(steps)] = steps
    return table


def _steps(result: Term, n_inputs: int) -> list[tuple[int, ...]]:
    registers: dict[tuple[int, ...], int] = {}
    visited: dict[int, int] = {}

    def register(term: Term) -> int:
        if isinstance(term.source, int):
            return term.source
        if id(term) not in visited:
            step = tuple(register(operand) for operand in term.source)
            visited[id(term)] = registers.setdefault(step, n_inputs + len(registers))
        return visited[id(term)]

    register(result * Term(ONE) if isinstance(result.source, int) else result)
    return list(registers)
