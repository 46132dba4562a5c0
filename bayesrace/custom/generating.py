"""From traced formulas to an accumulator's `prepare` and `evaluate`."""

import hashlib
from functools import cache, reduce
from pathlib import Path
from typing import Any, NamedTuple

from bayesrace.custom import functions
from bayesrace.custom.program import Program, Value, emit
from bayesrace.custom.scaled import OPERATIONS, Scaled, add, choose, log_near_one
from bayesrace.custom.tracing import COMPLEMENTS, Expression
from bayesrace.numerics import lanes, special
from bayesrace.numerics.compilation import inline, renamed, source_key

_FOLDER = Path(__file__).parent
# Derivatives are kept within this, since one that is infinite would spoil a term of weight 0.
_STEEPEST = 1e300


class LaneCode(NamedTuple):
    """The fields of an `Accumulator` that are generated."""

    n_constants: int
    prepare: Any
    evaluate: Any
    key: str


class _Translator:
    """Writes each expression's steps once."""

    def __init__(self, n_parameters: int) -> None:
        self.program = Program()
        self.inputs = [self.program.step(f"parameters[{i}]") for i in range(n_parameters)]
        self.inputs.append(self.program.step("t", timed=True))
        self._done: dict[str, Scaled] = {}

    def __call__(self, expression: Expression) -> Scaled:
        if expression.digest not in self._done:
            self._done[expression.digest] = self._translate(expression)
        return self._done[expression.digest]

    def _translate(self, expression: Expression) -> Scaled:
        operation, arguments = expression.operation, expression.arguments
        if operation == "input":
            own = self.inputs[int(expression.numbers[0])]
            return Scaled(own, tuple(float(step is own) for step in self.inputs))
        if operation == "sum":
            return self._sum(expression)
        if operation == "log" and _comes_close_to_one(arguments[0]):
            return log_near_one(self(arguments[0]), self(arguments[0] - 1))
        return OPERATIONS[operation](*map(self, arguments))

    def _sum(self, expression: Expression) -> Scaled:
        constant, *weights = expression.numbers
        if not weights:
            value = self.program.step(f"full({constant!r})")
            return Scaled(value, (0.0,) * len(self.inputs))
        terms = []
        for weight, term in zip(weights, expression.arguments, strict=True):
            if weight == -constant and term.operation in COMPLEMENTS:
                terms.append(self(COMPLEMENTS[term.operation](*term.arguments)).times(constant))
                constant = 0.0
            else:
                terms.append(self(term).times(weight))
        if constant:
            terms.append(terms[0].then(constant, 0.0))
        # Terms with no scale add up more cheaply among themselves.
        return reduce(add, sorted(terms, key=lambda term: term.log_scale != 0))


def _comes_close_to_one(x: Expression) -> bool:
    one_plus = x.operation == "sum" and x.numbers[0] == 1
    return one_plus or x.operation in ("ndtr", "gammainc", "gammaincc")


def generate(n_parameters: int, f: Expression, F: Expression, S: Expression) -> LaneCode:
    translate = _Translator(n_parameters)
    density, lower, upper = map(translate, (f, F, S))
    so_far = lower.plain().value
    # Whichever tail is given, the derivatives are those of F.
    tail = choose(so_far, 0.5, lower, upper.then(upper.value, -1.0, upper.log_scale))
    rescaling = translate.program.step("full(1.0 if rescale else 0.0)", timed=True)
    log_scale = emit(
        "where({0} > 0.0, minimum(maximum({1}, {2}), full(0.0)), 0.0)",
        *(rescaling, density.log_scale, tail.log_scale),
    )
    (f_value, *by_f), (tail_value, *by_F) = (_on_scale(x, log_scale) for x in (density, tail))
    slopes = "(" + "{}, " * len(by_f) + ")"
    source, n_constants = translate.program.source(
        f"{{}}, {{}}, {{}}, {{}} < 0.5, {slopes}, {slopes}",
        [log_scale, f_value, tail_value, so_far, *by_f, *by_F],
    )
    return LaneCode(n_constants, *_functions(source))


def _on_scale(x: Scaled, log_scale: Value) -> list[Value]:
    factor = emit("exp(minimum({} - {}, full(709.0)))", x.log_scale, log_scale)
    # Rounding can leave a difference just below 0.
    value = emit("maximum({}, {})", x.value * factor, 0.0)
    bounded = "minimum(maximum({}, {}), {}) * {}"
    return [value, *(emit(bounded, slope, -_STEEPEST, _STEEPEST, factor) for slope in x.slopes)]


@cache
def _functions(source: str) -> tuple[Any, Any, str]:
    key = hashlib.sha256(f"{source_key(_FOLDER)} {source}".encode()).hexdigest()[:16]
    scope = {**vars(lanes), **vars(special), **vars(functions), "__name__": __name__}
    exec(source, scope)
    prepare, evaluate = (inline(renamed(scope[x], f"{x}_{key}")) for x in ("prepare", "evaluate"))
    return prepare, evaluate, key
