"""The no-response probability contrast, which tells architectures apart by accuracy alone."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtr, ndtri

from bayesrace.model_free.analysis import Analysis, Values
from bayesrace.model_free.comparisons import Columns, Comparison, compare_signals
from bayesrace.model_free.result import Result, refuse_window
from bayesrace.model_free.samples import NO, YES, Samples, Source
from bayesrace.results.estimates import ratio

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayesrace.numerics.arrays import Floats
    from bayesrace.plots.grouping import Participants

# Each link, its slope, and the model under which the contrast is 0.
_LINKS: dict[str, tuple[Callable[..., Floats], Callable[..., Floats], str]] = {
    "log": (np.log, lambda p: 1 / p, "independent decisions"),
    "probit": (ndtri, lambda p: np.sqrt(2 * np.pi) * np.exp(ndtri(p) ** 2 / 2), "pooled evidence"),
    "identity": (np.asarray, np.ones_like, "one channel at a time"),
}
# Both signals, each alone, and neither.
_SIGNS = np.array([1, -1, -1, 1])


class AccuracyContrast(Result):
    """From `nrpc`."""

    title = "No-response probability contrast"
    legend = (
        "The contrast is 0 on the log scale for independent decisions, on the probit scale for "
        "pooled evidence, and on the identity scale for attending to one channel at a time. A "
        "small p counts against that model."
    )

    def plot(self, *, participant: Participants = None) -> Figure:
        """The three contrasts, with their standard errors over people."""
        samples = self._analysis.samples

        def contrasts(one: Comparison, _: Floats) -> Values:
            values = _measure(samples, one)
            return {"Contrast": np.stack([values[link] for link in _LINKS], axis=1)}

        panels = self._analysis.curves(participant, lambda _: np.arange(3.0), contrasts)
        ticks = [f"{link}: {model}" for link, (*_, model) in _LINKS.items()]
        return self._draw(
            panels, "Scale, and the model that gives 0", "Contrast", baseline=0, ticks=ticks
        )


def nrpc(
    source: Source,
    *,
    by: Columns = None,
    draws: int = 200,
    seed: int | None = None,
    interval: float = 0.95,
) -> AccuracyContrast:
    """``g(P00) - g(P10) - g(P01) + g(P11)``, for g the log, the probit and the identity.

    P is the chance of no under OR, and of yes under AND. Trials without a response are left out,
    unless that is how no is said. The arguments are those of `race_bounds`.
    """
    samples = Samples.of(source, draws, seed, interval)
    comparisons, notes = compare_signals(samples.trials, by, {"OR": "OR", "AND": "AND"})
    analysis = Analysis(samples, [_checked(one) for one in comparisons])
    refuse_window(samples)
    measured = analysis.measure(_measure)
    links = list(_LINKS)

    def withhold(members: list[Values]) -> Values:
        # Those who lack a value are the most accurate, so the rest are no random sample.
        partial = [name for name in links if any(np.isnan(own[name][0]) for own in members)]
        return {f"{name}_p": np.nan for name in partial}

    if withhold(list(measured.values())):
        notes.append(
            "A contrast is blank where a proportion of 0 or 1 has no log or probit, and the "
            "probit's is where levels of salience are pooled. The group's mean is then of the "
            "other participants, and is not tested."
        )
    group = analysis.group_table(measured, links, links, tested=links, more=withhold)
    return AccuracyContrast(analysis, analysis.table(measured, links), group, notes)


def _checked(one: Comparison) -> Comparison:
    if len(one.channels) != 2:
        return replace(one, fault="The contrast is defined for two signals at a time.")
    if not one.fault and not len(one.cells[-1]):
        return replace(one, fault="It needs trials with no signal.")
    return one


def _measure(samples: Samples, one: Comparison) -> Values:
    counts = []
    for cell in one.cells:
        response = samples.outcomes(cell)[1]
        if samples.trials.withheld is not None:
            response = np.where(
                response < 0, samples.trials.responses.index(samples.trials.withheld), response
            )
        counted = NO if one.rule == "OR" else YES
        counts.append([(response == counted).sum(axis=1), (response >= 0).sum(axis=1)])
    hits, totals = np.array(counts).transpose(1, 0, 2)
    # Half a trial each way keeps a proportion of 0 or 1 from looking exact.
    padded = (hits[:, 0] + 0.5) / (totals[:, 0] + 1)
    variances = ratio(padded * (1 - padded), totals[:, 0])
    values: Values = {"n": len(one.cells[0])}
    for name, (link, slope, _) in _LINKS.items():
        with np.errstate(divide="ignore", invalid="ignore"):
            contrast = _SIGNS @ link(ratio(hits, totals))
        # A mixture of levels keeps products and sums of probabilities, but not sums of probits.
        defined = np.isfinite(contrast) & (name != "probit" or not one.pools_levels)
        values[name] = np.where(defined, contrast, np.nan)
        error = np.sqrt((slope(padded) ** 2 * variances).sum())
        values[f"{name}_p"] = 2 * ndtr(-abs(values[name][0] / error))
    return values
