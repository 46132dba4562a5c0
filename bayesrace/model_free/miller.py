"""Tests of Miller's (1982) race-model inequality.

The group's is Gondan's (2010) permutation test. Responses on catch trials correct for fast
guesses, as in Eriksen's (1988) "kill the twin".
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesrace.errors import InputError, check_probability, check_seed, check_whole
from bayesrace.model_free.analysis import Analysis, Measured, Values, standard_error
from bayesrace.model_free.comparisons import Columns, Comparison, compare_signals
from bayesrace.model_free.result import Result, refuse_window
from bayesrace.model_free.samples import Samples, Source, cdf
from bayesrace.results.estimates import ratio

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayesrace.numerics.arrays import Floats
    from bayesrace.plots.grouping import Participants

QUANTILES = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3)
LEAST_TRIALS = 20
# With fewer, no pattern of signs has a probability below 5%.
LEAST_PARTICIPANTS = 5
MOST_PERMUTATIONS = 10**7
_CHUNK = 4096
_ROUNDING = 1e-9


class MillerTest(Result):
    """From `miller_test`.

    Attributes
    ----------
    points
        The group's result at each time point, with p-values that allow for testing them all.
    """

    title = "Miller's test"
    legend = (
        "excess is the most by which the CDF for several signals exceeds Miller's bound. A small p "
        "says that no race of unchanged channels is that fast; a large one is no evidence of a "
        "race. The group's p is from a permutation test, and a participant's is a large-sample one."
    )

    def __init__(self, *parts: Any, points: pd.DataFrame) -> None:
        super().__init__(*parts)
        self.points = self._valid(points)
        self._quantiles = np.unique(points["quantile"])

    def plot(self, *, participant: Participants = None) -> Figure:
        """The excess over the bound at each time point, with its standard error over people."""
        samples = self._analysis.samples
        panels = self._analysis.curves(
            participant,
            lambda _: self._quantiles,
            lambda one, levels: {"Excess": _excess(samples, one, levels)},
        )
        y_label = "CDF minus Miller's bound\n(above 0 violates it)"
        ticks = [f"{level:g}" for level in self._quantiles]
        return self._draw(panels, "Quantile of the pooled RTs", y_label, baseline=0, ticks=ticks)


def miller_test(
    source: Source,
    *,
    by: Columns = None,
    quantiles: Sequence[float] = QUANTILES,
    permutations: int = 9999,
    draws: int = 200,
    seed: int | None = None,
    interval: float = 0.95,
) -> MillerTest:
    """Test whether responses to several signals under OR are faster than any race allows.

    The group's statistic is the largest t over the time points, and its null distribution comes
    from flipping participants' signs. One participant has no signs to flip: their own p refers
    their largest z to its normal approximation, given 20 trials in each condition.

    Parameters
    ----------
    quantiles
        Each participant's time points, as quantiles of their pooled yes responses. Choose them
        before looking at the data.
    permutations
        How many random patterns of signs to try. If there are no more in all, each is used once.
    seed
        For those patterns and for a fit's predictions. By default, results repeat.

    The other arguments are those of `race_bounds`.
    """
    levels = _checked_levels(quantiles, permutations, seed)
    samples = Samples.of(source, draws, seed, interval)
    comparisons, notes = compare_signals(samples.trials, by, {"OR": "OR"})
    refuse_window(samples)
    only_or = "Miller's bound holds only under OR."
    analysis = Analysis(
        samples, [one if one.rule == "OR" else replace(one, fault=only_or) for one in comparisons]
    )
    # Everyone meets the same random numbers, so that no p depends on who else was tested.
    normals = np.random.default_rng(seed or 0).standard_normal((len(levels), 20_000))
    measured = analysis.measure(lambda samples, one: _measure(samples, one, levels, normals))
    group, points = _test_groups(analysis, measured, levels, permutations, seed or 0)
    table = analysis.table(measured, ["excess"])
    return MillerTest(analysis, table, group, [*notes, *_notes(analysis)], points=points)


def _test_groups(
    analysis: Analysis, measured: Measured, levels: Floats, permutations: int, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each group, and one for each of its time points."""
    tests = []

    def test(members: list[Values]) -> Values:
        excess = np.mean([values["_excess"] for values in members], axis=0)
        tested = np.array([values["_tested"] for values in members])
        points = sign_flip_test(tested, permutations, np.random.default_rng(seed))
        tests.append(points.assign(quantile=levels, excess=excess[0]))
        return {"excess": excess.max(axis=1), "t": points["t"].max(), "p": points["p"].min()}

    group = analysis.group_table(measured, (), ["excess"], more=test)
    shown = ["quantile", *(["excess", "t", "p"] if analysis.samples.observed else [])]
    labels = [labels for labels, _ in analysis.groups for _ in levels]
    return group, analysis.labelled(labels, pd.concat(tests)[shown].to_dict("records"))


def sign_flip_test(excess: Floats, permutations: int, rng: np.random.Generator) -> pd.DataFrame:
    """Each time point's t and one-sided adjusted p, from values by participant and point."""
    n, mean = len(excess), excess.mean(axis=0)
    # Flips leave the sum of squares alone, so these sums rank as t does, even with no variance.
    scaled = np.nan_to_num(ratio(excess, np.sqrt((excess**2).sum(axis=0))))
    observed, reached, tried = scaled.sum(axis=0), 0, 0
    for signs in _sign_patterns(n, permutations, rng):
        largest = np.einsum("pt,sp->ts", scaled, signs).max(axis=0)
        reached += (largest >= observed[:, None] - _ROUNDING).sum(axis=1)
        tried += len(signs)
    p = reached / tried if n > 1 else np.nan
    return pd.DataFrame({"t": ratio(mean, standard_error(excess)), "p": p})


def _sign_patterns(n: int, permutations: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Every pattern, or the observed one and some random ones."""
    if 2**n <= permutations + 1:
        for start in range(0, 2**n, _CHUNK):
            codes = np.arange(start, min(start + _CHUNK, 2**n))
            yield 1.0 - 2 * (codes[:, None] >> np.arange(n) & 1)
        return
    yield np.ones((1, n))
    for start in range(0, permutations, _CHUNK):
        yield rng.choice([-1.0, 1.0], (min(_CHUNK, permutations - start), n))


def _at_time_points(samples: Samples, one: Comparison, levels: Floats) -> tuple[Floats, ...]:
    """CDFs by condition, data set and time point; and each condition's weight and size."""
    cells = [cell for cell in one.cells if len(cell)]
    times = [samples.times(cell) for cell in cells]
    pooled = np.sort(np.concatenate(times, axis=1))
    given = np.isfinite(pooled).sum(axis=1, keepdims=True)
    rank = np.ceil(levels * given - _ROUNDING).astype(int).clip(1) - 1
    at = np.nan_to_num(np.take_along_axis(pooled, rank, axis=1))
    weights = [1, *[-1] * len(one.channels), len(one.channels) - 1][: len(cells)]
    cdfs = np.array([cdf(ordered, at) for ordered in times])
    return cdfs, np.array(weights), np.array([len(cell) for cell in cells])


def _excess(samples: Samples, one: Comparison, levels: Floats) -> Floats:
    cdfs, weights, _ = _at_time_points(samples, one, levels)
    return np.einsum("c,c...", weights, cdfs)


def _measure(samples: Samples, one: Comparison, levels: Floats, normals: Floats) -> Values:
    cdfs, weights, sizes = _at_time_points(samples, one, levels)
    excess, observed = np.einsum("c,c...", weights, cdfs).round(12), cdfs[:, 0]
    # Time points that are taken from these same RTs raise the excess by about this much at the
    # bound. It is a fraction of a trial, but of one sign, so it would add up over participants.
    bias = weights @ observed**2 / np.maximum(sizes @ observed, 1)
    unbiased = excess[0] - bias.clip(0)
    # A success and a failure more with each signal keep small counts from looking exact.
    more = (np.arange(len(sizes)) < len(one.signalled))[:, None]
    padded = (observed * sizes[:, None] + more) / (sizes[:, None] + 2 * more)
    covariance = sum(
        weight**2 / size * (np.minimum.outer(share, share) - np.outer(share, share))
        for weight, size, share in zip(weights, sizes, padded, strict=True)
    )
    z, p = _largest_z(unbiased, covariance, normals)
    values = {"n": sizes[0], "excess": excess.max(axis=1), "z": z}
    return values | {"p": p if _has_enough(one) else np.nan, "_excess": excess, "_tested": unbiased}


def _largest_z(values: Floats, covariance: Any, normals: Floats) -> tuple[float, float]:
    """And its p-value, if the values are normal around 0."""
    error = np.sqrt(covariance.diagonal())
    z = (values / error).max()
    variances, axes = np.linalg.eigh(covariance / np.outer(error, error))
    # Not a matrix product: for one so thin, starting BLAS's threads costs more than the sums.
    null = np.einsum("ij,jk->ik", axes * np.sqrt(variances.clip(0)), normals).max(axis=0)
    return z, (1 + np.count_nonzero(null >= z)) / (1 + len(null))


def _has_enough(one: Comparison) -> bool:
    return min(map(len, one.signalled)) >= LEAST_TRIALS


def _notes(analysis: Analysis) -> Iterator[str]:
    if any(len(one.cells[-1]) for one in analysis.usable):
        yield "Responses on trials with no signal correct for fast guesses."
    if min(len(members) for _, members in analysis.groups) < LEAST_PARTICIPANTS:
        yield (
            f"The group's test cannot reach 5% with fewer than {LEAST_PARTICIPANTS} participants. "
            "Read each participant's own p."
        )
    if not all(map(_has_enough, analysis.usable)):
        yield f"A participant has no p without {LEAST_TRIALS} trials in each condition."


def _checked_levels(quantiles: Sequence[float], permutations: int, seed: int | None) -> Floats:
    check_whole("permutations", permutations, 1)
    if permutations > MOST_PERMUTATIONS:
        raise InputError(f"permutations is at most {MOST_PERMUTATIONS:,}, not {permutations:,}.")
    check_seed(seed)
    levels = np.ravel(quantiles).tolist()
    if not 0 < len(levels) < 100:
        raise InputError(f"Give from 1 to 99 quantiles, not {len(levels)}.")
    for level in levels:
        check_probability("A quantile", level, 0.1)
    return np.unique(levels)
