"""Draw observed statistics over their predicted intervals."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from bayesrace.numerics.packing import Floats
from bayesrace.plots.grouping import Columns, Grouping, Participants
from bayesrace.plots.layout import TEXT, Keys, Layout, categorical_layout, layout_by_condition
from bayesrace.plots.statistics import LEAST_RESPONSES, QUANTILES, Check, Estimates
from bayesrace.results.predictions import Predictions

# Okabe and Ito's palette, which readers with any common colour deficiency can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_QUANTILE_MARKERS = ("v", "o", "^")
_BAND_OPACITY = 0.35
_BAR_POINTS = 6


def plot_quantiles(
    predictions: Predictions,
    *,
    participant: Participants = None,
    by: Columns = None,
    interval: float = 0.95,
) -> Figure:
    """Each response's probability, above the 10%, 50% and 90% quantiles of its RT.

    In the observed data and in each simulated data set alike, a participant has quantiles for a
    response that they gave at least five times in the condition.

    Parameters
    ----------
    predictions
        From `fit.predict` or `model.prior_predictive`.
    participant
        By default, the mean of the participants' statistics. A label shows that person; a list,
        or ``"all"``, gives each their own panels.
    by
        The columns that make the conditions. By default the stimulus, the rule and the model's
        other factors. A continuous column is cut into thirds.
    interval
        The share of simulated data sets that each interval holds.
    """
    check = Check(predictions, Grouping.of(predictions, participant, by), interval)
    n_outcomes = len(check.outcomes)
    layout = categorical_layout(check.grouping, 0.36 * n_outcomes, (1.2, 2.4))
    proportions, quantiles = check.proportions(), check.quantiles()
    for panel, (above, below) in zip(layout.panels, layout.axes, strict=True):
        for outcome in range(n_outcomes):
            index = panel.who, panel.conditions, outcome
            places = _places(len(panel.conditions), outcome, n_outcomes)
            _draw_points(above, places, proportions[*index, 0], COLOURS[outcome], "s")
            for point, marker in enumerate(_QUANTILE_MARKERS):
                # Side by side, so that overlapping intervals stay apart.
                shifted = places + (point - 1) * 0.27 / n_outcomes
                _draw_points(below, shifted, quantiles[*index, point], COLOURS[outcome], marker)
        above.set(ylim=(-0.06, 1.06), yticks=(0, 0.5, 1))
        _scale_time_axis(below, quantiles[panel.who])
    layout.label_axes(
        check.grouping.axis_label, "Proportion\nof trials", "Response time (s, log scale)"
    )
    keys = {
        f"Observed {level:.0%} quantile": _marker_key(marker)
        for level, marker in zip(QUANTILES, _QUANTILE_MARKERS, strict=True)
        if check.has_observations
    }
    note = f"10%, 50% and 90% quantiles, where there are {LEAST_RESPONSES} or more responses"
    return _finish(layout, check, keys, _prediction_keys(check), _outcome_keys(check), note=note)


def plot_accuracy(
    predictions: Predictions,
    *,
    participant: Participants = None,
    by: Columns = None,
    interval: float = 0.95,
) -> Figure:
    """The proportion of trials answered correctly, or with each response if none is correct.

    A trial without a response is not correct. The arguments are those of `plot_quantiles`.
    """
    check = Check(predictions, Grouping.of(predictions, participant, by), interval, scored=True)
    n_shown = 1 if check.by_correctness else len(check.outcomes)
    layout = categorical_layout(check.grouping, 0.2 + 0.15 * n_shown, (2.0,))
    proportions = check.proportions()
    for panel, (ax,) in zip(layout.panels, layout.axes, strict=True):
        for outcome in range(n_shown):
            places = _places(len(panel.conditions), outcome, n_shown)
            estimates = proportions[panel.who, panel.conditions, outcome, 0]
            _draw_points(ax, places, estimates, COLOURS[outcome], "o")
    y_label = "Proportion correct" if check.by_correctness else "Proportion of trials"
    layout.label_axes(check.grouping.axis_label, y_label)
    keys = {"Observed": _marker_key("o")} if check.has_observations else {}
    if check.by_correctness:
        return _finish(layout, check, keys, _prediction_keys(check, COLOURS[0]))
    return _finish(layout, check, keys, _prediction_keys(check), _outcome_keys(check))


def plot_cdf(
    predictions: Predictions,
    *,
    participant: Participants = None,
    by: Columns = None,
    interval: float = 0.95,
) -> Figure:
    """Defective CDFs: the proportion of all trials that had each response by each time.

    The arguments are those of `plot_quantiles`.
    """
    check = Check(predictions, Grouping.of(predictions, participant, by), interval)
    layout = layout_by_condition(check.grouping, 1.9, 1.4)
    times = check.times()
    cdfs = check.cdfs(times)
    for panel, (ax,) in zip(layout.panels, layout.axes, strict=True):
        for outcome in range(len(check.outcomes)):
            _draw_curve(ax, times, cdfs[panel.who, panel.conditions[0], outcome], COLOURS[outcome])
        ax.set(xlim=(0, times[-1]), ylim=(-0.03, 1.03))
    layout.label_axes("Response time (s)", "Cumulative proportion")
    observed = Line2D([], [], color="0.2", linewidth=1.1)
    keys: Keys = {"Observed": observed} if check.has_observations else {}
    return _finish(layout, check, keys, _prediction_keys(check, curve=True), _outcome_keys(check))


def _places(n_conditions: int, outcome: int, n_outcomes: int) -> Floats:
    return np.arange(n_conditions, dtype=np.float64) + 0.9 * ((outcome + 0.5) / n_outcomes - 0.5)


def _draw_points(ax: Axes, places: Floats, estimates: Estimates, colour: str, marker: str) -> None:
    ends = estimates.lower, estimates.upper
    ax.vlines(places, *ends, color=colour, alpha=_BAND_OPACITY, linewidth=_BAR_POINTS)
    ax.plot(places, estimates.median, "_", color=colour, markersize=_BAR_POINTS, mew=1.2)
    if estimates.observed is not None:
        observed = estimates.observed
        ax.plot(places, observed, marker, color=colour, ms=4, mec="k", mew=0.6, label="observed")


def _draw_curve(ax: Axes, times: Floats, estimates: Estimates, colour: str) -> None:
    ends = estimates.lower, estimates.upper
    ax.fill_between(times, *ends, color=colour, alpha=_BAND_OPACITY, linewidth=0)
    ax.plot(times, estimates.median, "--", color=colour, linewidth=0.8)
    if estimates.observed is not None:
        ax.plot(times, estimates.observed, color=colour, linewidth=1.1, label="observed")


def _scale_time_axis(ax: Axes, estimates: Estimates) -> None:
    """A log axis that holds every point, and every interval that is not far beyond the others.

    Those of rare responses can reach tens of seconds, and would flatten the rest.
    """
    points = [x[np.isfinite(x)] for x in (estimates.observed, estimates.median) if x is not None]
    lower, upper = (x[np.isfinite(x)] for x in (estimates.lower, estimates.upper))
    if len(upper):
        reach = 1.4 * np.concatenate(points).max() * np.median(upper / lower)
        points += [lower, upper[upper <= reach]]
    shown = np.concatenate(points)
    if not len(shown):
        return
    span = shown.max() / shown.min()
    margin = 1.03 * span**0.04
    ax.set(yscale="log", ylim=(shown.min() / margin, shown.max() * margin))
    steps = (1, 2, 3, 5, 7) if span < 30 else (1, 3) if span < 3000 else (1,)
    ax.yaxis.set_major_locator(
        MaxNLocator(8, steps=[1, 2, 5]) if span < 4 else LogLocator(subs=steps, numticks=12)
    )
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_locator(NullLocator())


def _marker_key(marker: str) -> Artist:
    return Line2D([], [], linestyle="", marker=marker, markersize=4, color="0.5", mec="black")


def _prediction_keys(check: Check, colour: str = "0.2", curve: bool = False) -> Keys:
    median = Line2D([], [], color=colour, linewidth=1, linestyle="--" if curve else "-")
    band = Patch(color=colour, alpha=_BAND_OPACITY, linewidth=0)
    return {"Predicted (median)": median, f"Predicted ({100 * check.interval:g}% interval)": band}


def _outcome_keys(check: Check) -> Keys:
    # The prefix also keeps Matplotlib from hiding a label that starts with an underscore.
    return {
        f"Response: {outcome}": Patch(color=colour)
        for outcome, colour in zip(check.outcomes, COLOURS, strict=False)
    }


def _finish(layout: Layout, check: Check, *keys: Keys, note: str = "") -> Figure:
    people = check.grouping.participants
    whose = f"Participant {people[0]}" if len(people) == 1 else "Each participant"
    if check.grouping.averaged and len(people) > 1:
        whose = f"Mean of {len(people)} participants"
    layout.figure.suptitle(f"{whose}\n{note}".strip(), **TEXT)
    layout.add_legend(*keys)
    return layout.figure
