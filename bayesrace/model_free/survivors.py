"""The survivor interaction contrast (Townsend & Nozawa, 1995; Houpt & Townsend, 2010)."""

from __future__ import annotations

from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from bayesrace.data import Trials
from bayesrace.errors import check_probability
from bayesrace.model_free.analysis import Analysis, Values, welch_test
from bayesrace.model_free.comparisons import Columns, Comparison, compare_signals
from bayesrace.model_free.result import CurveResult, refuse_window
from bayesrace.model_free.samples import NO, YES, Cell, Samples, Source, count_by
from bayesrace.results.estimates import mean_of_existing, ratio

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayesrace.numerics.arrays import Floats
    from bayesrace.plots.grouping import Participants
    from bayesrace.plots.measures import Curves

# The cells are low-low, low-high, high-low and high-high.
_SIGNS = np.array([1, -1, -1, 1])
_FASTER_AND_SLOWER = ((3, 1), (3, 2), (1, 0), (2, 0))
_STATISTICS = ("sic_positive", "sic_negative", "mic")
UNDETERMINED = "undetermined"
ARCHITECTURES = ("serial OR", "parallel OR", "parallel AND", "serial AND", "coactive", UNDETERMINED)
LEAST_TRIALS = 10
MOST_TIMED_OUT = 0.05


class SurvivorContrast(CurveResult):
    """From `sic`."""

    title = "Survivor interaction contrast"
    legend = (
        "sic_positive and sic_negative are the contrast's largest excursions, and mic is the same "
        "contrast of mean RTs, in seconds. An architecture is named only if stronger signals speed "
        "responses (dominance). Serial OR is what remains when no excursion is significant, so "
        "too few trials point to it as well."
    )

    def plot(self, *, participant: Participants = None) -> Figure:
        """SIC(t). The group's mean can blend architectures, so look at participants too."""
        return self._draw(self._curves(participant, None), "Time (s)", "SIC(t)", baseline=0)

    def _curves(self, participant: Participants, times: Floats | None) -> list[Curves]:
        analysis = self._analysis

        def contrast(one: Comparison, at: Floats) -> Values:
            return {"SIC": _contrast(_cdfs(*_correct(analysis.samples, one), at))}

        points = analysis.span if times is None else lambda _: times
        return analysis.curves(participant, points, contrast)


def sic(
    source: Source,
    *,
    by: Columns = None,
    alpha: float = 0.05,
    draws: int = 200,
    seed: int | None = None,
    interval: float = 0.95,
) -> SurvivorContrast:
    """Whether two signals are processed in series, in parallel or pooled, and when that stops.

    It uses correct responses to two signals, each at its lowest and highest level (by magnitude).
    `alpha` is the level of the tests that name the architecture. The other arguments are those of
    `race_bounds`.
    """
    check_probability("alpha", alpha, 0.05)
    samples = Samples.of(source, draws, seed, interval)
    comparisons, notes = compare_signals(samples.trials, by, {}, match_levels=False)
    analysis = Analysis(samples, [_factorial(samples.trials, one) for one in comparisons])
    refuse_window(samples)
    measured = analysis.measure(lambda samples, one: _measure(samples, one, alpha))
    if any(values["_cut_short"] for values in measured.values()):
        notes.append(
            f"Where over {MOST_TIMED_OUT:.0%} of a condition timed out, the late part of the "
            "contrast is unseen, so there is no mic or architecture."
        )

    def count(members: list[Values]) -> Values:
        found = [values["architecture"] for values in members]
        named = [f"{found.count(name)} {name}" for name in ARCHITECTURES if name in found]
        return {"architecture": ", ".join(named)}

    group = analysis.group_table(measured, _STATISTICS, _STATISTICS, ["mic"], count)
    return SurvivorContrast(analysis, analysis.table(measured, _STATISTICS), group, notes)


def _factorial(trials: Trials, one: Comparison) -> Comparison:
    """The four cells of the double factorial, in place of the comparison's own."""
    together = one.cells[0]
    levels = np.abs([trials.frame[name].to_numpy()[together.rows] for name in one.channels])
    if len(levels) != 2:
        return replace(one, fault="The contrast is defined for two signals at a time.")
    if one.rule == "XOR" and trials.withheld is not None:
        return replace(one, fault="Under XOR the response to two signals is withheld.")
    if not np.ptp(levels, axis=1).all():
        fault = "It needs two signals at once, each at a low and a high level such as 1 and 2."
        return replace(one, fault=fault)
    ends = [(level == level.min(), level == level.max()) for level in levels]
    cells = tuple(
        Cell(together.rows[first & second], horizon=together.horizon)
        for first, second in product(*ends)
    )
    fault = f"It needs {LEAST_TRIALS} trials with each pairing of the lowest and highest levels."
    return replace(one, cells=cells, fault=fault if min(map(len, cells)) < LEAST_TRIALS else "")


def _right(one: Comparison) -> int:
    """The correct response to two signals."""
    return NO if one.rule == "XOR" else YES


def _correct(samples: Samples, one: Comparison) -> tuple[list[Floats], Floats]:
    """Each cell's correct RTs, and how many trials they are out of, by cell and data set.

    A trial that met a deadline is known to be slow, and leaving it out would truncate its cell.
    """
    times, counts = [], []
    right = _right(one)
    for cell in one.cells:
        rt, response = samples.outcomes(cell)
        times.append(np.sort(np.where(response == right, rt, np.inf)))
        timed_out = (response < 0) & np.isfinite(cell.horizon)
        counts.append(((response == right) | timed_out).sum(axis=1))
    return times, np.array(counts, dtype=float)


def _cdfs(times: list[Floats], counts: Floats, at: Floats) -> Floats:
    return ratio(np.array([count_by(ordered, at) for ordered in times]), counts[..., None])


def _contrast(cdfs: Floats) -> Floats:
    """Of the survivor functions."""
    return np.einsum("c,c...", -_SIGNS, cdfs)


def _measure(samples: Samples, one: Comparison, alpha: float) -> Values:
    times, counts = _correct(samples, one)
    # The largest float comes after every response, yet before the trials that had none.
    cdfs = _cdfs(times, counts, np.nan_to_num(np.sort(np.concatenate(times, axis=1))))
    contrast = _contrast(cdfs)
    positive, negative = contrast.max(axis=1).clip(0), (-contrast).max(axis=1).clip(0) + 0.0
    cut_short = (cdfs[..., -1] < 1 - MOST_TIMED_OUT).any(axis=0)
    bounded = (samples.times(cell, _right(one), for_means=True) for cell in one.cells)
    means = np.array([mean_of_existing(ordered, axis=1) for ordered in bounded])
    mic = np.where(cut_short, np.nan, _SIGNS @ means)
    correct = [ordered[0, np.isfinite(ordered[0])] for ordered in times]
    values = {
        "n": sum(map(len, correct)),
        "sic_positive": positive,
        "positive_p": _excursion_p(positive[0], counts[:, 0]),
        "sic_negative": negative,
        "negative_p": _excursion_p(negative[0], counts[:, 0]),
        "mic": mic,
        "mic_p": welch_test(mic[0], correct),
        "dominance": _dominance(cdfs[:, 0], counts[:, 0], alpha),
        "_cut_short": cut_short[0],
    }
    seen = not cut_short[0] and min(map(len, correct)) >= LEAST_TRIALS
    return values | {"architecture": _architecture(values, alpha) if seen else UNDETERMINED}


def _excursion_p(excursion: float, counts: Floats) -> float:
    """The one-sided Kolmogorov-Smirnov test, for a contrast of any number of samples."""
    return float(np.exp(-2 * excursion**2 / ratio(1, counts).sum()))


def _dominance(cdfs: Floats, counts: Floats, alpha: float) -> str:
    """Whether raising either signal speeds responses, whatever the other's level."""
    ordered, reversed_ = [], []
    for faster, slower in _FASTER_AND_SLOWER:
        lead, sizes = cdfs[faster] - cdfs[slower], counts[[faster, slower]]
        ordered.append(_excursion_p(max(lead.max(), 0), sizes) < alpha)
        reversed_.append(_excursion_p(max(-lead.min(), 0), sizes) < alpha)
    return "violated" if any(reversed_) else "holds" if all(ordered) else "weak"


def _architecture(values: Values, alpha: float) -> str:
    positive, negative = values["positive_p"] < alpha, values["negative_p"] < alpha
    if values["dominance"] == "violated":
        return UNDETERMINED
    if positive and negative:
        if not values["mic_p"] < alpha:
            return "serial AND"
        return "coactive" if values["mic"][0] > 0 else UNDETERMINED
    if positive or negative:
        return "parallel OR" if positive else "parallel AND"
    # Levels that do nothing give a flat contrast under every architecture.
    return "serial OR" if values["dominance"] == "holds" else UNDETERMINED
