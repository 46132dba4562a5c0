"""For each accumulator: where to test it, and its distribution in arbitrary precision."""

from collections.abc import Callable
from dataclasses import dataclass, field

import mpmath as mp


@dataclass(frozen=True)
class Regime:
    """Decision times, and the parameter ranges that differ from the typical ones."""

    times: tuple[float, ...]
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Example:
    typical: dict[str, tuple[float, float]]
    # Positive ranges are sampled on a log scale.
    wide: dict[str, tuple[float, float]]
    # Must include "typical", and "underflow", whose likelihoods are below the smallest double.
    regimes: dict[str, Regime]
    # The power of time in each parameter's unit.
    time_powers: dict[str, float]
    # (t, truncated, *parameters) -> (f, F), from textbook formulas; t may be infinite.
    exact: Callable


def exact_lba(t, truncated, v, sv, B, A):
    """Brown and Heathcote's (2008) equations 1 and 2, and their limit at A = 0."""
    finishing = mp.ncdf(v / sv)
    if t == mp.inf:
        f, F = mp.mpf(0), finishing
    elif A == 0:
        f, F = mp.npdf(B / t, v, sv) * B / t**2, mp.ncdf((v - B / t) / sv)
    else:
        near, far = (B / t - v) / sv, ((B + A) / t - v) / sv
        above_near, above_far = mp.ncdf(-near), mp.ncdf(-far)
        heights = mp.npdf(near) - mp.npdf(far)
        f = (v * (above_near - above_far) + sv * heights) / A
        F = t * sv * (far * above_far - near * above_near + heights) / A
    return (f / finishing, F / finishing) if truncated else (f, F)


def exact_later(t, truncated, mu, sigma):
    return mp.npdf(1 / t, mu, sigma) / t**2, mp.ncdf((mu - 1 / t) / sigma)


EXAMPLES = {
    "later": Example(
        typical={"mu": (1.0, 3.5), "sigma": (0.5, 1.0)},
        wide={"mu": (-10, 12), "sigma": (0.4, 4)},
        regimes={
            "typical": Regime((0.25, 0.6, 2.0)),
            "underflow": Regime((0.008,)),
            "late": Regime((40.0, 1e5), {"mu": (4, 9)}),
            "negative rates": Regime((0.1, 30.0), {"mu": (-6, -2)}),
        },
        time_powers={"mu": -1, "sigma": -1, "eta": -1},
        exact=exact_later,
    ),
    "lba": Example(
        typical={"v": (0.2, 2.5), "sv": (0.6, 1.3), "B": (0.5, 1.2), "A": (0.3, 0.9)},
        wide={"v": (-12, 12), "sv": (0.4, 4), "B": (0.02, 5), "A": (1e-10, 5)},
        regimes={
            "typical": Regime((0.25, 0.6, 2.0)),
            "underflow": Regime((0.008,), {"B": (0.9, 1.0)}),
            "late": Regime((40.0, 1e5), {"v": (2, 9)}),
            "negative rates": Regime((0.1, 30.0), {"v": (-12, -4)}),
            "tiny A": Regime((0.05, 0.6), {"A": (1e-9, 1e-6)}),
            "small A": Regime((0.3, 1.0), {"A": (1e-3, 1e-2)}),
            "no A": Regime((0.4,), {"A": (0, 0)}),
        },
        time_powers={"v": -1, "sv": -1, "B": 0, "A": 0},
        exact=exact_lba,
    ),
}
