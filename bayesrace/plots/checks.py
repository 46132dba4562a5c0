"""Draw observed statistics over their predicted intervals."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bayesrace.data import Trials
from bayesrace.numerics.arrays import Floats
from bayesrace.plots import curves
from bayesrace.plots.curves import COLOURS, draw_points, marker_key, prediction_keys
from bayesrace.plots.grouping import Columns, Grouping, Participants, name_people
from bayesrace.plots.layout import TEXT, Keys, Layout, categorical_layout, layout_by_condition
from bayesrace.plots.statistics import LEAST_RESPONSES, QUANTILES, Check
from bayesrace.results.estimates import Estimates
from bayesrace.results.predictions import Predictions

_QUANTILE_MARKERS = ("v", "o", "^")
_SILENT, _FALSE_ALARM = "0.35", COLOURS[3]

# What to draw in each condition: a name, a colour, and estimates by participant and condition.
type _Series = list[tuple[str, str, Estimates]]


def plot_quantiles(
    predictions: Predictions,
    *,
    participant: Participants = None,
    by: Columns = None,
    interval: float = 0.95,
) -> Figure:
    """Each response's probability, above the 10%, 50% and 90% quantiles of its RT.

    In the observed data and in each simulated data set alike, a participant has quantiles for a
    response that they gave at least five times in the condition. In a detection or go/no-go task
    the proportions are those of misses and false alarms.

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
    timed, quantiles = check.timed_outcomes, check.quantiles()
    shares = _error_series(check) if check.is_detection else _outcome_series(check)
    n_places = len(timed) if check.is_detection else len(shares)
    layout = categorical_layout(check.grouping, max(0.6, 0.36 * n_places), (1.6, 2.4))
    for panel, (above, below) in zip(layout.panels, layout.axes, strict=True):
        _draw_series(above, (panel.who, panel.conditions), shares, "s", width=18)
        for place, outcome in enumerate(timed):
            places = _places(
                len(panel.conditions), place if check.is_detection else outcome, n_places
            )
            for point, marker in enumerate(_QUANTILE_MARKERS):
                # Side by side, so that overlapping intervals stay apart.
                shifted = places + (point - 1) * 0.27 / n_places
                estimates = quantiles[panel.who, panel.conditions, outcome, point]
                draw_points(below, shifted, estimates, COLOURS[outcome], marker)
        if check.is_detection:
            above.update_datalim([(0, 0), (0, 0.01)])
            above.margins(y=0.1)
        else:
            above.set(ylim=(-0.06, 1.06), yticks=(0, 0.5, 1))
        _scale_time_axis(below, quantiles[panel.who])
    y_label = "Error rate" if check.is_detection else "Proportion\nof trials"
    layout.label_axes(check.grouping.axis_label, y_label, "Response time (s, log scale)")
    keys: Keys = {
        f"Observed {level:.0%} quantile": marker_key(marker)
        for level, marker in zip(QUANTILES, _QUANTILE_MARKERS, strict=True)
        if check.has_observations
    }
    note = f"10%, 50% and 90% quantiles, where there are {LEAST_RESPONSES} or more responses"
    colours = _outcome_keys(check) | _series_keys(shares)
    return _finish(layout, check, keys, prediction_keys(interval), colours, note=note)


def plot_accuracy(
    predictions: Predictions,
    *,
    participant: Participants = None,
    by: Columns = None,
    interval: float = 0.95,
) -> Figure:
    """The proportion of trials answered correctly, or with each response if none is correct.

    A trial without a response is not correct, unless it called for none. The arguments are those
    of `plot_quantiles`.
    """
    check = Check(predictions, Grouping.of(predictions, participant, by), interval, scored=True)
    scored = check.by_correctness
    shares = _outcome_series(check)[: 1 if scored else None]
    layout = categorical_layout(check.grouping, 0.2 + 0.15 * len(shares), (2.0,))
    for panel, (ax,) in zip(layout.panels, layout.axes, strict=True):
        _draw_series(ax, (panel.who, panel.conditions), shares, "o", width=12)
    y_label = "Proportion correct" if scored else "Proportion of trials"
    layout.label_axes(check.grouping.axis_label, y_label)
    keys: Keys = {"Observed": marker_key("o")} if check.has_observations else {}
    if scored:
        return _finish(layout, check, keys, prediction_keys(interval, COLOURS[0]))
    return _finish(layout, check, keys, prediction_keys(interval), _series_keys(shares))


def plot_cdf(
    predictions: Predictions,
    *,
    participant: Participants = None,
    by: Columns = None,
    interval: float = 0.95,
    reciprobit: bool = False,
    vincent: bool = False,
) -> Figure:
    """Defective CDFs: the proportion of all trials that had each response by each time.

    Parameters
    ----------
    reciprobit
        Use axes on which a LATER unit's CDF is a straight line.
    vincent
        Average participants' quantiles, not their CDFs, and scale each response's curve to its
        mean proportion. That keeps the typical shape, but a fit to it would be biased.

    The other arguments are those of `plot_quantiles`.
    """
    check = Check(predictions, Grouping.of(predictions, participant, by), interval)
    layout = layout_by_condition(check.grouping, 1.9, 1.4)
    times, levels = check.times(reciprobit), curves.VINCENT_LEVELS
    estimates = check.quantiles(levels) if vincent else check.cdfs(times)
    shares = check.proportions(timed=True) if vincent else None
    for panel, (ax,) in zip(layout.panels, layout.axes, strict=True):
        for outcome in check.timed_outcomes:
            index, colour = (panel.who, panel.conditions[0], outcome), COLOURS[outcome]
            if shares is None:
                curves.draw_curve(ax, times, estimates[index], colour)
            else:
                heights = levels * shares[index].median, levels * shares[index].central
                curves.draw_quantile_curve(ax, estimates[index], *heights, colour)
        curves.scale_cdf_axes(ax, times[0], times[-1], reciprobit)
    layout.label_axes(*curves.cdf_labels(reciprobit))
    observed = Line2D([], [], color="0.2", linewidth=1.1)
    keys: Keys = {"Observed": observed} if check.has_observations else {}
    predicted, note = prediction_keys(interval, curve=True), curves.VINCENT_NOTE * vincent
    return _finish(layout, check, keys, predicted, _outcome_keys(check), note=note)


def _outcome_series(check: Check) -> _Series:
    """Each outcome's share, and that of no response if that happens and is not an outcome."""
    proportions = check.proportions()
    series = [
        (_outcome_name(check, outcome), COLOURS[outcome], proportions[:, :, outcome, 0])
        for outcome in range(len(check.outcomes))
    ]
    if check.predictions.trials.withheld is None:
        silences = check.silences()[:, :, 0, 0]
        if (silences.central > 0).any() or (silences.upper > 0).any():
            series.append(("No response", _SILENT, silences))
    return series


def _error_series(check: Check) -> _Series:
    errors = check.detection_errors()
    series = [
        ("Miss", _SILENT, errors[:, :, 0, 0]),
        ("False alarm", _FALSE_ALARM, errors[:, :, 1, 0]),
    ]
    return [(name, colour, rates) for name, colour, rates in series if (rates.median >= 0).any()]


def _draw_series(
    ax: Axes, index: tuple[int, np.ndarray], series: _Series, marker: str, width: float
) -> None:
    """A proportion's bar is often shorter than its marker, so it must show on either side."""
    shown = [(colour, estimates[index]) for _, colour, estimates in series]
    # Misses and false alarms need no places of their own unless a condition can have both.
    apart = (np.isfinite([estimates.median for _, estimates in shown]).sum(axis=0) > 1).any()
    for place, (colour, estimates) in enumerate(shown):
        places = _places(len(index[1]), *((place, len(shown)) if apart else (0, 1)))
        draw_points(ax, places, estimates, colour, marker, width)


def _places(n_conditions: int, outcome: int, n_outcomes: int) -> Floats:
    return np.arange(n_conditions, dtype=np.float64) + 0.9 * ((outcome + 0.5) / n_outcomes - 0.5)


def _scale_time_axis(ax: Axes, estimates: Estimates) -> None:
    """A log axis that holds every point, and every interval that is not far beyond the others.

    Those of rare responses can reach tens of seconds, and would flatten the rest.
    """
    points = [x[np.isfinite(x)] for x in (estimates.observed, estimates.median) if x is not None]
    lower, upper = (x[np.isfinite(x)] for x in (estimates.lower, estimates.upper))
    if len(upper):
        reach = 1.4 * np.concatenate(points).max() * np.median(upper / lower)
        points += [lower, upper[upper <= reach]]
    if len(shown := np.concatenate(points)):
        curves.scale_log_axis(ax, shown)


def _outcome_name(check: Check, outcome: int) -> str:
    # The prefix also keeps Matplotlib from hiding a label that starts with an underscore.
    withheld = "" if outcome in check.timed_outcomes else " (withheld)"
    return f"Response: {check.outcomes[outcome]}{withheld}"


def _outcome_keys(check: Check) -> Keys:
    return {_outcome_name(check, own): Patch(color=COLOURS[own]) for own in check.timed_outcomes}


def _series_keys(series: _Series) -> Keys:
    return {name: Patch(color=colour) for name, colour, _ in series}


def _limits(trials: Trials) -> str:
    """What cuts the observed and the predicted RTs short."""
    limits = []
    if trials.window is not None:
        limits.append("RTs from {:g} to {:g} s".format(*trials.window).replace("to inf s", "s on"))
    if isinstance(trials.deadline, str):
        limits.append(f"deadlines in {trials.deadline}")
    elif trials.deadline is not None:
        limits.append(f"deadline at {trials.deadline:g} s")
    return "".join(f"; {limit}" for limit in limits)


def _finish(layout: Layout, check: Check, *keys: Keys, note: str = "") -> Figure:
    whose = name_people(check.grouping.participants, check.grouping.averaged)
    layout.figure.suptitle(f"{whose}{_limits(check.predictions.trials)}\n{note}".strip(), **TEXT)
    layout.add_legend(*keys)
    return layout.figure
