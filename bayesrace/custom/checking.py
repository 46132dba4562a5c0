"""Refuse a definition whose density, distribution function and simulator are not one distribution.

The checks run the code that a fit would, at parameter values spread over the priors.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayesrace.custom.tabulating import tabulate
from bayesrace.errors import InputError
from bayesrace.numerics.accumulators import Accumulator
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.links import LINKS

_N_SETS = 12
_PRIOR_SDS = 1.5
_TIMES = np.geomspace(1e-3, 100, 201)
_ALL_TIMES = np.geomspace(1e-60, 1e60, 121)
_TOLERANCE = 1e-6
# Rounding in a log density below this is itself near the tolerance.
_DEEPEST_LOG = -1e4
_N_DRAWS = 50_000
# The chance of refusing a correct simulator.
_FALSE_ALARM = 1e-6


def check(accumulator: Accumulator, total: Callable[..., Any] | None) -> None:
    """`total(t, *parameters)` is the cdf plus the survivor function, if both were given."""
    checks = _Checks(accumulator)
    with np.errstate(all="ignore"):
        checks.check_ends()
        if total is not None:
            summed = total(_TIMES, *checks.values)
            wrong = np.abs(summed - 1) > _TOLERANCE
            checks.refuse(wrong, _TIMES, "cdf and survival add up to {:.7g}, not to 1", summed)
        checks.check_density()
        checks.check_tails()
    checks.check_simulator()


class _Checks:
    def __init__(self, accumulator: Accumulator) -> None:
        self.accumulator, self.finishes = accumulator, "truncated" in accumulator.drifts
        rng, values = np.random.default_rng(0), []
        for parameter in accumulator.parameters:
            link, prior = LINKS[parameter.link], parameter.prior
            spread = rng.permutation(np.linspace(-_PRIOR_SDS, _PRIOR_SDS, _N_SETS - 1))
            values.append(link.inverse(link.forward(prior.centre) + prior.sd * np.r_[0, spread]))
        # By parameter, set of values, and an axis for time.
        self.values = np.array(values)[..., None]

    def refuse(self, wrong: Any, t: Any, fault: str, *numbers: Any, mend: str = "") -> None:
        """Describe the first place that is wrong, if there is one."""
        if not wrong.any():
            return
        place = tuple(np.argwhere(wrong)[0])
        time, *found = (np.broadcast_to(x, wrong.shape)[place] for x in (t, *numbers))
        pairs = zip(self.accumulator.parameters, self.values[:, place[0], 0], strict=True)
        values = ", ".join(f"{parameter.name} = {value:.4g}" for parameter, value in pairs)
        raise InputError(
            f"{self.accumulator.name} is not defined: at t = {time:.4g} with {values}, "
            f"{fault.format(*found)}. {mend}".strip()
        )

    def check_ends(self) -> None:
        for times in (_TIMES, _ALL_TIMES):
            table = tabulate(self.accumulator, times, self.values)
            self.refuse(
                np.isnan([*table[:3], *table.by_f, *table.by_F]).any(axis=0),
                times,
                "a formula or its derivative is not a number",
                mend="Look for the log, root or power of a negative number, or a division by 0. "
                "A parameter that must be positive needs the log link.",
            )
        first, last = table.F[:, :1], table.F[:, -1:]
        self.refuse(
            first > _TOLERANCE,
            0,
            "the cdf is {:.4g}, not 0",
            first,
            mend="A decision time is positive, so truncate the distribution at 0.",
        )
        self.refuse(
            self.finishes & (last < 1 - _TOLERANCE),
            np.inf,
            "the cdf is {:.7g}, not 1",
            last,
            mend="If the accumulator may never finish, pass always_finishes=False.",
        )

    def check_density(self) -> None:
        table = tabulate(self.accumulator, _TIMES, self.values, rescale=False)
        slope = table.by_F[-1]
        error = np.abs(table.f - slope) * _TIMES
        # Where the gap is widest, the numbers mean most to the reader.
        worst = error == error.max(axis=1, keepdims=True)
        fault = "the density is {:.7g}, but the slope of the cdf is {:.7g}"
        mend = "One of the formulas is wrong."
        self.refuse(worst & (error > _TOLERANCE), _TIMES, fault, table.f, slope, mend=mend)

    def check_tails(self) -> None:
        """Over a short step, the log of a tail must change by the integral of f over that tail."""
        step = 1e-3 * _TIMES
        table = tabulate(self.accumulator, _TIMES + step * [[[-1]], [[0]], [[1]]], self.values)
        log_tail, rate = np.log(table.tail) + table.log_scale, table.f / table.tail
        simpson = step / 3 * (rate[0] + 4 * rate[1] + rate[2])
        error = log_tail[2] - log_tail[0] - np.where(table.early[1], simpson, -simpson)
        accurate = np.abs(error) < 0.1 * _TOLERANCE * np.maximum(1, np.abs(log_tail[1]))
        judged = (table.early[0] == table.early[2]) & (
            np.log(np.maximum(table.f[1], table.tail[1])) + table.log_scale[1] > _DEEPEST_LOG
        )
        wrong = judged & ~accurate
        cause = "does not follow the density. Either a formula is wrong, or this tail is lost to "
        cause += "rounding in a difference of nearly equal terms"
        mend = "Write the cdf without that difference."
        self.refuse(wrong & table.early[1], _TIMES, f"the cdf {cause}", mend=mend)
        mend = "Give survival=, a formula for 1 - cdf without that difference."
        self.refuse(wrong, _TIMES, f"1 - cdf {cause}", mend=mend)

    def check_simulator(self) -> None:
        draws = np.sort(self._draw(_N_DRAWS))
        if not np.array_equal(self._draw(100), self._draw(100), equal_nan=True):
            raise InputError("simulate must draw from its rng alone, so that a seed repeats it.")
        valid = (draws >= 0) & (np.isfinite(draws) | (not self.finishes))
        mend = "Times are positive, and infinite only with always_finishes=False."
        self.refuse(~valid, draws, "simulate gave that time", mend=mend)
        times = draws[:, :: _N_DRAWS // 200].clip(_ALL_TIMES[0], _ALL_TIMES[-1])
        counts = [np.searchsorted(*pair, side="right") for pair in zip(draws, times, strict=True)]
        share, F = np.divide(counts, _N_DRAWS), tabulate(self.accumulator, times, self.values).F
        # The Dvoretzky-Kiefer-Wolfowitz bound.
        limit, gap = np.sqrt(np.log(2 * _N_SETS / _FALSE_ALARM) / (2 * _N_DRAWS)), np.abs(share - F)
        self.refuse(
            (gap > limit) & (gap == gap.max(axis=1, keepdims=True)),
            times,
            "{:.3f} of the simulated times are over, but the cdf is {:.3f}",
            *(share, F),
            mend="The simulator or the formulas are wrong.",
        )

    def _draw(self, count: int) -> Floats:
        # A race passes arrays with several axes, whose neighbouring values differ.
        values = np.tile(self.values[:, None, None, :, 0], (1, 2, count // 2, 1))
        draws = self.accumulator.simulate(np.random.default_rng(1), self.finishes, *values)
        return draws.reshape(count, _N_SETS).T
