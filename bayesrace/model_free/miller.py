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

from bayesrace.errors import InputError, check_whole
from bayesrace.model_free.analysis import Analysis, Measured, Values, standard_error
from bayesrace.model_free.comparisons import Columns, Comparison, compare_signals
from bayesrace.model_free.result import Result, refuse_window
from bayesrace.model_free.samples import Samples, Source, cdf
from bayesrace.results.estimates import check_share, ratio

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayesrace.numerics.packing import Floats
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
            lambda one, levels: {"Excess": _excess(samples, one, levels)[0]},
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
    normals = np.random.default_rng(seed or 0).standard_normal((20_000, len(levels)))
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
        excess = np.array([values["_excess"] for values in members])
        points = sign_flip_test(excess[:, 0], permutations, np.random.default_rng(seed))
        tests.append(points.assign(quantile=levels))
        most = excess.mean(axis=0).max(axis=1)
        return {"excess": most, "t": points["t"].max(), "p": points["p"].min()}

    group = analysis.group_table(measured, (), ["excess"], more=test)
    shown = ["quantile", *(["excess", "t", "p"] if analysis.samples.observed else [])]
    labels = [labels for labels, _ in analysis.groups for _ in levels]
    return group, analysis.labelled(labels, pd.concat(tests)[shown].to_dict("records"))


def sign_flip_test(excess: Floats, permutations: int, rng: np.random.Generator) -> pd.DataFrame:
    """Each time point's mean, t and one-sided adjusted p, from values by participant and point."""
    n, mean = len(excess), excess.mean(axis=0)
    # Flips leave the sum of squares alone, so these sums rank as t does, even with no variance.
    scaled = np.nan_to_num(ratio(excess, np.sqrt((excess**2).sum(axis=0))))
    observed, reached, tried = scaled.sum(axis=0), 0, 0
    for signs in _sign_patterns(n, permutations, rng):
        reached += ((signs @ scaled).max(axis=1)[:, None] >= observed - _ROUNDING).sum(axis=0)
        tried += len(signs)
    p = reached / tried if n > 1 else np.nan
    return pd.DataFrame({"excess": mean, "t": ratio(mean, standard_error(excess)), "p": p})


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


def _excess(samples: Samples, one: Comparison, levels: Floats) -> tuple[Floats, Floats]:
    """By data set and time point; and the covariance of the observed values."""
    times = [samples.times(cell) for cell in one.signalled]
    pooled = np.sort(np.concatenate(times, axis=1))
    given = np.isfinite(pooled).sum(axis=1, keepdims=True)
    rank = np.ceil(levels * given - _ROUNDING).astype(int).clip(1) - 1
    at = np.nan_to_num(np.take_along_axis(pooled, rank, axis=1))
    weights = [1] + [-1] * len(one.channels)
    # A success and a failure more in each condition keep small counts from looking exact.
    padding = [1] * len(times)
    if len(one.cells[-1]):
        times.append(samples.times(one.cells[-1]))
        weights.append(len(one.channels) - 1)
        padding.append(0)
    excess, covariance = np.zeros(at.shape), np.zeros((len(levels), len(levels)))
    for ordered, weight, more in zip(times, weights, padding, strict=True):
        share, n = cdf(ordered, at), ordered.shape[1]
        excess += weight * share
        padded = (share[0] * n + more) / (n + 2 * more)
        covariance += weight**2 * (np.minimum.outer(padded, padded) - np.outer(padded, padded)) / n
    return excess.round(12), covariance


def _measure(samples: Samples, one: Comparison, levels: Floats, normals: Floats) -> Values:
    excess, covariance = _excess(samples, one, levels)
    error = np.sqrt(covariance.diagonal())
    z, p = (excess[0] / error).max(), np.nan
    if _has_enough(one):
        variances, axes = np.linalg.eigh(covariance / np.outer(error, error))
        null = (axes * np.sqrt(variances.clip(0)) @ normals.T).max(axis=0)
        p = (1 + (null >= z).sum()) / (1 + len(null))
    return {"n": len(one.cells[0]), "excess": excess.max(axis=1), "z": z, "p": p, "_excess": excess}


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
    if seed is not None:
        check_whole("seed", seed, 0)
    levels = np.ravel(quantiles).tolist()
    if not 0 < len(levels) < 100:
        raise InputError(f"Give from 1 to 99 quantiles, not {len(levels)}.")
    for level in levels:
        check_share("A quantile", level, 0.1)
    return np.unique(levels)
