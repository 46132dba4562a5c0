"""Arithmetic that carries derivatives, and keeps exponentials apart so that nothing underflows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from bayesrace.custom.functions import FRACTION_FROM, SERIES_REACH
from bayesrace.custom.program import Value, emit, if_below
from bayesrace.numerics.special import SQRT_2PI

# An argument of exp or ndtr stops growing at exp of this, so that its square is still finite.
_LARGEST_LOG = 200.0


@dataclass(frozen=True)
class Scaled:
    """A number and its derivatives by each input, all to be multiplied by `exp(log_scale)`."""

    value: Value
    slopes: tuple[Value, ...]
    log_scale: Value = 0.0

    def then(self, value: Value, slope: Value, log_scale: Value = 0.0) -> "Scaled":
        """The chain rule."""
        return Scaled(value, tuple(slope * own for own in self.slopes), log_scale)

    def times(self, factor: Value, log_scale: Value | None = None) -> "Scaled":
        log_scale = self.log_scale if log_scale is None else log_scale
        return self.then(self.value * factor, factor, log_scale)

    def plain(self) -> "Scaled":
        if self.log_scale == 0:
            return self
        return self.times(emit("exp(minimum({}, {}))", self.log_scale, _LARGEST_LOG), 0.0)


def choose(x: Value, limit: Value, below: Scaled, otherwise: Scaled) -> Scaled:
    pairs = zip(below.slopes, otherwise.slopes, strict=True)
    return Scaled(
        if_below(x, limit, below.value, otherwise.value),
        tuple(if_below(x, limit, *pair) for pair in pairs),
        if_below(x, limit, below.log_scale, otherwise.log_scale),
    )


def add(a: Scaled, b: Scaled) -> Scaled:
    if a.log_scale != b.log_scale:
        gap = a.log_scale - b.log_scale
        ratio, larger = emit("exp(-abs({}))", gap), if_below(gap, 0, b.log_scale, a.log_scale)
        a = a.times(if_below(gap, 0, ratio, 1), larger)
        b = b.times(if_below(gap, 0, 1, ratio), larger)
    slopes = tuple(x + y for x, y in zip(a.slopes, b.slopes, strict=True))
    return Scaled(a.value + b.value, slopes, a.log_scale)


def _multiply(a: Scaled, b: Scaled) -> Scaled:
    slopes = tuple(x * b.value + y * a.value for x, y in zip(a.slopes, b.slopes, strict=True))
    return Scaled(a.value * b.value, slopes, a.log_scale + b.log_scale)


def _divide(a: Scaled, b: Scaled) -> Scaled:
    inverse = 1.0 / b.value
    ratio = a.value * inverse
    slopes = tuple((x - y * ratio) * inverse for x, y in zip(a.slopes, b.slopes, strict=True))
    return Scaled(ratio, slopes, a.log_scale - b.log_scale)


def _sqrt(x: Scaled) -> Scaled:
    root = math.sqrt(x.value) if isinstance(x.value, float) else emit("sqrt({})", x.value)
    return x.then(root, 0.5 / root, 0.5 * x.log_scale)


def _exp(x: Scaled) -> Scaled:
    x = x.plain()
    return x.then(1.0, 1.0, x.value)


def _log(x: Scaled) -> Scaled:
    own = math.log(x.value) if isinstance(x.value, float) else emit("strict_log({})", x.value)
    return x.then(own + x.log_scale, 1.0 / x.value)


def _expm1(x: Scaled) -> Scaled:
    size = x.plain().value
    ratio = emit("expm1_ratio({})", size)
    near = x.then(x.value * ratio, 1.0 + size * ratio, x.log_scale)
    return choose(emit("abs({})", size), SERIES_REACH, near, add(_exp(x), x.then(-1.0, 0.0)))


def log_near_one(x: Scaled, excess: Scaled) -> Scaled:
    """The log of x, given also `x - 1` to full relative accuracy."""
    size = excess.plain().value
    value = excess.value * emit("log1p_ratio({})", size)
    near = excess.then(value, 1.0 / (1.0 + size), excess.log_scale)
    return choose(emit("abs({})", size), SERIES_REACH, near, _log(x))


def _one_minus(x: Scaled) -> Scaled:
    x = x.plain()
    return x.then(1.0 - x.value, -1.0)


def _ndtr(z: Scaled) -> Scaled:
    z = z.plain()
    mills, log_scale = emit("tail_ratios(abs({}))[0]", z.value), -0.5 * z.value * z.value
    lower, upper = (z.then(mills * (1 / SQRT_2PI), side / SQRT_2PI, log_scale) for side in (1, -1))
    return choose(z.value, 0, lower, _one_minus(upper))


def _gammaln(a: Scaled) -> Scaled:
    a = a.plain()
    both = emit("log_gamma({})", a.value)
    return a.then(both[0], both[1])


def _gamma_tail(a: Scaled, x: Scaled, lower: bool) -> Scaled:
    a, log_x, x = a.plain(), _log(x), x.plain()
    gamma, ratio = (
        emit("log_gamma({})", a.value),
        emit("gamma_tail_ratio({}, {})", a.value, x.value),
    )
    turn, log_scale = a.value + FRACTION_FROM, a.value * log_x.value - x.value - gamma[0]
    tail = add(
        a.then(ratio[0], ratio[0] * (ratio[1] + log_x.value - gamma[1]), log_scale),
        log_x.then(0.0, if_below(x.value, turn, 1, -1), log_scale),
    )
    rest = _one_minus(tail)
    return choose(x.value, turn, *((tail, rest) if lower else (rest, tail)))


OPERATIONS: dict[str, Callable[..., Scaled]] = {
    "multiply": _multiply,
    "divide": _divide,
    "sqrt": _sqrt,
    "exp": _exp,
    "expm1": _expm1,
    "log": _log,
    "ndtr": _ndtr,
    "gammaln": _gammaln,
    "gammainc": lambda a, x: _gamma_tail(a, x, lower=True),
    "gammaincc": lambda a, x: _gamma_tail(a, x, lower=False),
}
