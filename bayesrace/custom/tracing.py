"""Record what a NumPy formula does, by calling it on symbols.

Sums are kept flat, so that constants cancel exactly: `1 - (1 - x)` is `x`.
"""

import hashlib
import math
import operator
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NoReturn

from bayesrace.errors import InputError

# Higher powers of a time could overflow, and go through logarithms.
_HIGHEST_PLAIN_POWER = 4


class Expression:  # noqa: PLW1641
    """An operation on others. A "sum" has a constant, and then a weight for each argument."""

    def __init__(
        self, operation: str, *arguments: "Expression", numbers: Sequence[float] = ()
    ) -> None:
        self.operation, self.arguments, self.numbers = operation, arguments, tuple(numbers)
        text = repr((operation, [argument.digest for argument in arguments], self.numbers))
        self.digest: str = hashlib.sha256(text.encode()).hexdigest()
        self.inputs: frozenset[int] = frozenset(
            [int(numbers[0])] if operation == "input" else ()
        ).union(*(argument.inputs for argument in arguments))

    @property
    def constant(self) -> float | None:
        return self.numbers[0] if self.operation == "sum" and not self.arguments else None

    def __add__(self, other: Any) -> "Expression":
        return _sum((1.0, self), (1.0, other))

    def __sub__(self, other: Any) -> "Expression":
        return _sum((1.0, self), (-1.0, other))

    def __rsub__(self, other: Any) -> "Expression":
        return _sum((1.0, other), (-1.0, self))

    def __neg__(self) -> "Expression":
        return _sum((-1.0, self))

    def __pos__(self) -> "Expression":
        return self

    def __mul__(self, other: Any) -> "Expression":
        other = _expression(other)
        for factor, rest in ((self, other), (other, self)):
            if factor.constant is not None:
                return _sum((factor.constant, rest))
        if self.operation == other.operation == "exp":
            return _exp(self.arguments[0] + other.arguments[0])
        return Expression("multiply", self, other)

    def __truediv__(self, other: Any) -> "Expression":
        other = _expression(other)
        if other.constant is not None:
            return self * (1 / other.constant)
        if other.operation == "exp":
            return self * _exp(-other.arguments[0])
        return Expression("divide", self, other)

    def __rtruediv__(self, other: Any) -> "Expression":
        return _expression(other) / self

    def __pow__(self, other: Any) -> "Expression":
        power = _expression(other).constant
        if power is None or power % 1:
            return Expression("sqrt", self) if power == 0.5 else _exp(other * _log(self))
        if power <= 0:
            return 1 / self**-power if power else _expression(1)
        # A whole power's base may be negative.
        if power <= _HIGHEST_PLAIN_POWER or power % 2:
            return self * self ** (power - 1)
        return _exp(power / 2 * _log(self * self))

    def __rpow__(self, other: Any) -> "Expression":
        return _expression(other) ** self

    def __array_ufunc__(self, function: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if function.__name__ not in _FUNCTIONS or method != "__call__" or options:
            _refuse(function.__name__)
        return _FUNCTIONS[function.__name__](*map(_expression, inputs))

    def __array_function__(self, function: Any, *_: Any) -> NoReturn:
        _refuse(function.__name__)

    def __array__(self, *_: Any, **options: Any) -> NoReturn:
        _refuse("scipy.stats, or another function of whole arrays")

    def __float__(self) -> NoReturn:
        _refuse("the math module, or another function of single numbers")

    def _compare(self, *_: Any) -> NoReturn:
        _refuse("comparisons, abs or if, since it must be smooth (t is always above 0)")

    __radd__, __rmul__ = __add__, __mul__
    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __bool__ = __abs__ = _compare


def trace(function: Callable[..., Any], names: Sequence[str]) -> Expression:
    """What `function(t, **parameters)` computes. Inputs count the parameters, and then t."""
    *parameters, t = (Expression("input", numbers=[i]) for i in range(len(names) + 1))
    return _expression(function(t, **dict(zip(names, parameters, strict=True))))


def _refuse(what: str) -> NoReturn:
    raise InputError(
        f"A formula cannot use {what}. It can use + - * / **; NumPy's exp, expm1, log, log1p, sqrt "
        "and square; and scipy.special's ndtr (the normal CDF), log_ndtr, erf, erfc, expit, gamma, "
        "gammaln, gammainc and gammaincc."
    )


def _expression(value: Any) -> Expression:
    if isinstance(value, Expression):
        return value
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"A formula holds t, parameters and finite numbers, but met {value!r}.")
    return Expression("sum", numbers=[float(value)])


def _sum(*parts: tuple[float, Any]) -> Expression:
    constant, terms, weights = 0.0, {}, dict[str, float]()
    for factor, value in parts:
        part = _expression(value)
        is_sum = part.operation == "sum"
        offset, *own_weights = part.numbers if is_sum else (0.0, 1.0)
        constant += factor * offset
        for weight, term in zip(own_weights, part.arguments if is_sum else [part], strict=True):
            terms[term.digest] = term
            weights[term.digest] = weights.get(term.digest, 0.0) + factor * weight
    weights = {digest: weight for digest, weight in weights.items() if weight}
    if not constant and list(weights.values()) == [1.0]:
        return terms[next(iter(weights))]
    return Expression(
        "sum", *map(terms.__getitem__, weights), numbers=[constant, *weights.values()]
    )


def _exp(x: Expression) -> Expression:
    return Expression("exp", x) if x.constant is None else _expression(math.exp(x.constant))


def _log(x: Expression) -> Expression:
    return Expression("log", x) if x.constant is None else _expression(math.log(x.constant))


_FUNCTIONS: dict[str, Callable[..., Expression]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "negative": operator.neg,
    "square": lambda x: x * x,
    "sqrt": lambda x: x**0.5,
    "exp": _exp,
    "expm1": lambda x: _exp(x) - 1,
    "log": _log,
    "log1p": lambda x: _log(1 + x),
    "expit": lambda x: 1 / (1 + _exp(-x)),
    "ndtr": lambda x: Expression("ndtr", x),
    "log_ndtr": lambda x: _log(Expression("ndtr", x)),
    "erf": lambda x: 2 * Expression("ndtr", math.sqrt(2) * x) - 1,
    "erfc": lambda x: 2 * Expression("ndtr", -math.sqrt(2) * x),
    "gamma": lambda x: _exp(Expression("gammaln", x)),
    "gammaln": lambda x: Expression("gammaln", x),
    "gammainc": lambda a, x: Expression("gammainc", a, x),
    "gammaincc": lambda a, x: Expression("gammaincc", a, x),
}

# For each operation, 1 minus its result, in a form that does not cancel.
COMPLEMENTS: dict[str, Callable[..., Expression]] = {
    "exp": lambda x: -Expression("expm1", x),
    "ndtr": lambda x: Expression("ndtr", -x),
    "gammainc": _FUNCTIONS["gammaincc"],
    "gammaincc": _FUNCTIONS["gammainc"],
    "divide": lambda above, below: (below - above) / below,
}
