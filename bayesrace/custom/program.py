"""Straight-line lane code, written by doing arithmetic on its steps.

No text of the user's enters it: only these templates, numbered variables and numbers.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

type Value = Step | float


@dataclass(frozen=True, eq=False)
class Step:
    """One assignment. It is `timed` if it must be done for each trial, and not once per cell."""

    program: "Program"
    name: str
    code: str
    reads: tuple["Step", ...]
    timed: bool

    def __add__(self, other: Value) -> Value:
        return self if other == 0 else emit("{} + {}", self, other)

    def __sub__(self, other: Value) -> Value:
        return self if other == 0 else emit("{} - {}", self, other)

    def __rsub__(self, other: Value) -> Value:
        return emit("{} - {}", other, self)

    def __neg__(self) -> Value:
        return emit("-{}", self)

    def __mul__(self, other: Value) -> Value:
        return 0.0 if other == 0 else self if other == 1 else emit("{} * {}", self, other)

    def __rtruediv__(self, other: Value) -> Value:
        return emit("{} / {}", other, self)

    def __getitem__(self, index: int) -> "Step":
        return emit(f"{{}}[{index}]", self)

    __radd__, __rmul__ = __add__, __mul__


class Program:
    """The steps so far, each distinct one once."""

    def __init__(self) -> None:
        self._steps: dict[str, Step] = {}

    def step(self, code: str, reads: tuple[Step, ...] = (), timed: bool = False) -> Step:
        timed = timed or any(step.timed for step in reads)
        return self._steps.setdefault(code, Step(self, f"x{len(self._steps)}", code, reads, timed))

    def source(self, template: str, results: Sequence[Value]) -> tuple[str, int]:
        """`prepare` and an `evaluate` that returns the filled template; and `n_constants`."""
        needed = set(_steps_in(results))
        for step in reversed(self._steps.values()):
            needed.update(step.reads if step in needed else ())
        before, during = (
            [step for step in self._steps.values() if step in needed and step.timed == timed]
            for timed in (False, True)
        )
        read = {*_steps_in(results), *(source for step in during for source in step.reads)}
        constants = [step.name for step in before if step in read]
        lines = [
            "def prepare(parameters, truncated):",
            *(f"    {step.name} = {step.code}" for step in before),
            f"    return {', '.join(constants)},",
            "def evaluate(t, constants, rescale):",
            f"    {', '.join(constants)}, = constants",
            *(f"    {step.name} = {step.code}" for step in during),
            f"    return {template.format(*map(_text, results))}",
        ]
        return "\n".join(lines), len(constants)


def emit(template: str, *values: Value) -> Step:
    """The step that fills the template with these values, of which at least one is a step."""
    reads = tuple(_steps_in(values))
    return reads[0].program.step(template.format(*map(_text, values)), reads)


def if_below(x: Value, limit: Value, chosen: Value, otherwise: Value) -> Value:
    if chosen == otherwise:
        return chosen
    return emit("where({} < {}, {}, {})", x, limit, chosen, otherwise)


def _steps_in(values: Iterable[Any]) -> list[Step]:
    return [value for value in values if isinstance(value, Step)]


def _text(value: Value) -> str:
    return value.name if isinstance(value, Step) else f"full({float(value)!r})"
