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
    # Parameters that a change of time unit shifts by its logarithm.
    log_times: tuple[str, ...] = ()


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


def exact_lognormal(t, truncated, m, s):
    if t == mp.inf:
        return mp.mpf(0), mp.mpf(1)
    return mp.npdf(mp.log(t), m, s) / t, mp.ncdf(mp.log(t), m, s)


def exact_wald(t, truncated, v, s, B):
    """The first passage of a Wiener process with drift."""
    if t == mp.inf:
        return mp.mpf(0), mp.mpf(1)
    spread = s * mp.sqrt(t)
    reflected = mp.exp(2 * v * B / s**2) * mp.ncdf(-B, v * t, spread)
    return B / t * mp.npdf(B, v * t, spread), mp.ncdf(v * t, B, spread) + reflected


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
    "lognormal": Example(
        typical={"m": (-1.2, 0.2), "s": (0.4, 1.0)},
        wide={"m": (-3, 3), "s": (0.35, 5)},
        regimes={
            "typical": Regime((0.25, 0.6, 2.0)),
            "underflow": Regime((0.008,), {"m": (0.0, 0.2), "s": (0.1, 0.11)}),
            "late": Regime((40.0, 1e5)),
            "narrow": Regime((0.3, 0.6), {"m": (-1.0, -0.7), "s": (0.03, 0.05)}),
        },
        time_powers={},
        exact=exact_lognormal,
        log_times=("m",),
    ),
    "wald": Example(
        typical={"v": (0.8, 3.5), "s": (0.7, 1.3), "B": (0.7, 1.5)},
        # Faster drifts would need more digits than 1 - F has at the latest times.
        wide={"v": (1e-8, 0.15), "s": (0.4, 4), "B": (1e-6, 5)},
        regimes={
            "typical": Regime((0.25, 0.6, 2.0)),
            "underflow": Regime((0.008,), {"s": (0.7, 0.8), "B": (4.5, 5.0)}),
            "late": Regime((15.0, 50.0)),
            "no drift": Regime((0.4, 1e7), {"v": (0, 0)}),
            "low threshold": Regime((0.05, 5.0), {"B": (0.002, 0.02)}),
            "little noise": Regime((0.3, 0.6), {"v": (2, 3), "s": (0.1, 0.15)}),
        },
        time_powers={"v": -1, "s": -0.5, "B": 0},
        exact=exact_wald,
    ),
}
