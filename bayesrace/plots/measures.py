"""Draw the curves of model-free measures."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bayesrace.design.levels import label
from bayesrace.numerics.arrays import Floats
from bayesrace.plots import curves
from bayesrace.plots.curves import COLOURS
from bayesrace.plots.grouping import name_people
from bayesrace.plots.layout import TEXT, Keys, Layout, Panel, refuse_many_panels, set_ticks
from bayesrace.results.estimates import Estimates

_WIDTH, _HEIGHT = 3.4, 2.6
_SMALL_WIDTH, _SMALL_HEIGHT = 2.3, 1.7
# For the fastest that a race can be, the independent race, and the slowest.
_BOUND_STYLES: tuple[dict[str, Any], ...] = (
    {"color": "black", "linewidth": 1.1},
    {"color": "0.35", "linewidth": 1.1, "linestyle": ":"},
    {"color": "0.35", "linewidth": 0.9, "linestyle": "-."},
)
_MOST_RATIO = 20


@dataclass(frozen=True, eq=False)
class Curves:
    """One panel's named curves at some `points`, averaged over `participants`.

    `errors` holds the standard errors of the observed means.
    """

    labels: dict[str, Any]
    participants: tuple[str, ...]
    points: Floats
    estimates: dict[str, Estimates]
    errors: dict[str, Floats]


def plot_measure(
    panels: list[Curves],
    heading: str,
    labels: tuple[str, str],
    interval: float | None,
    *,
    baseline: float,
    ticks: Sequence[str] | None = None,
) -> Figure:
    """One curve per panel, around a baseline of 0, or of 1 on a log scale.

    With `ticks` it is drawn as points. `interval` is None if there are no predictions.
    """
    layout = _layout(panels, share=baseline != 1 or len(panels) <= 3)
    for panel, (ax,) in zip(panels, layout.axes, strict=True):
        ((name, estimates),) = panel.estimates.items()
        ax.axhline(baseline, color="0.5", linewidth=0.8)
        if ticks is None:
            curves.draw_curve(ax, panel.points, estimates, COLOURS[0])
        else:
            _draw_means(ax, np.arange(len(ticks)), estimates, panel.errors[name], COLOURS[0])
            set_ticks(ax, ticks)
        if baseline == 1:
            sharing = panels if len(panels) <= 3 else [panel]
            found = [own.estimates[name] for own in sharing]
            shown = np.concatenate(
                [[0.8, 1.25], *(x for e in found for x in (e.central, e.median))]
            )
            curves.scale_log_axis(ax, shown[shown > 0].clip(1 / _MOST_RATIO, _MOST_RATIO))
    layout.label_axes(*labels)
    return _finish(layout, panels, heading, _data_keys(panels, interval, ticks is None, COLOURS[0]))


def plot_bounds(
    panels: list[Curves], heading: str, interval: float | None, reciprobit: bool, vincent: bool
) -> Figure:
    """CDFs or, if `vincent`, quantiles. Each panel's last three curves are its bounds."""
    layout = _layout(panels)
    names = dict.fromkeys(name for panel in panels for name in list(panel.estimates)[:-3])
    colours = dict(zip(names, cycle(COLOURS)))
    bounds: Keys = {}
    for panel, (ax,) in zip(panels, layout.axes, strict=True):
        *shown, fast, independent, slow = panel.estimates.items()
        times = [panel.points] * (not vincent)
        for name, estimates in shown:
            if vincent:
                curves.draw_quantile_curve(ax, estimates, panel.points, panel.points, colours[name])
                times.append(estimates.central)
            else:
                curves.draw_curve(ax, panel.points, estimates, colours[name])
        for (name, estimates), style in zip((fast, independent, slow), _BOUND_STYLES, strict=True):
            line = (panel.points, estimates.central)[:: -1 if vincent else 1]
            ax.plot(*line, label="bound", zorder=1.5, **style)
            bounds[name] = Line2D([], [], **style)
        span = np.concatenate(times)
        span = span[span > 0] if (span > 0).any() else np.array([0.1, 1.0])
        curves.scale_cdf_axes(ax, 0.95 * span.min(), 1.02 * span.max(), reciprobit)
    layout.label_axes(*curves.cdf_labels(reciprobit))
    signals: Keys = {f"Signal: {name}": Patch(color=colour) for name, colour in colours.items()}
    heading += f". {curves.VINCENT_NOTE}" * vincent
    return _finish(layout, panels, heading, signals, bounds, _data_keys(panels, interval, True))


def plot_history(
    means: list[Curves],
    shares: list[Curves],
    ticks: list[str],
    heading: str,
    interval: float | None,
) -> Figure:
    """A row of three panels for each pair of mean RTs and shares of the previous signal."""
    refuse_many_panels(3 * len(means))
    titles = [part for title in _titles(means) for part in ("", title, "")]
    panels = [Panel(index, np.arange(0), title) for index, title in enumerate(titles)]
    layout = Layout.of(panels, 3.0 if len(means) == 1 else 2.3, (2.3,), 3)
    first, second = means[0].estimates
    for index, (mean, share) in enumerate(zip(means, shares, strict=True)):
        (left,), (middle,), (right,) = layout.axes[3 * index : 3 * index + 3]
        for name, colour, offset in (first, COLOURS[0], -0.1), (second, COLOURS[1], 0.1):
            _draw_means(left, mean.points + offset, mean.estimates[name], mean.errors[name], colour)
            curves.draw_curve(middle, share.points, share.estimates[name], colour)
        set_ticks(left, ticks)
        across, up = share.estimates[first], share.estimates[second]
        right.plot(across.median, up.median, "--", color="0.2", linewidth=0.8)
        if across.observed is not None and up.observed is not None:
            right.plot(across.observed, up.observed, "o", color="0.5", mec="k", ms=4, mew=0.6)
        of_first = f"Share of {first} in\nprevious signals"
        for ax, x_label, y_label in (
            (left, "Previous signal", "Mean RT (s)"),
            (middle, "Cumulative proportion of RTs", of_first),
            (right, f"That share, before {first}", f"That share, before {second}"),
        ):
            ax.set_xlabel(x_label, **TEXT)
            ax.set_ylabel(y_label, **TEXT)
    signals: Keys = {
        f"Signal: {name} alone": Patch(color=colour)
        for name, colour in zip((first, second), COLOURS, strict=False)
    }
    return _finish(layout, means, heading, signals, _data_keys(means, interval, False))


def _draw_means(ax: Axes, places: Any, estimates: Estimates, errors: Floats, colour: str) -> None:
    curves.draw_points(ax, places, estimates, colour, "o")
    if estimates.observed is not None:
        ax.vlines(places, estimates.observed - errors, estimates.observed + errors, "k", lw=0.8)


def _layout(panels: list[Curves], share: bool = True) -> Layout:
    """Panels share their y-axis within a participant."""
    people = list(dict.fromkeys(panel.labels.get("participant") for panel in panels))
    places = [
        Panel(
            people.index(panel.labels.get("participant")) if share else index, np.arange(0), title
        )
        for index, (panel, title) in enumerate(zip(panels, _titles(panels), strict=True))
    ]
    width, height = (_WIDTH, _HEIGHT) if len(panels) <= 4 else (_SMALL_WIDTH, _SMALL_HEIGHT)
    return Layout.of(places, width, (height,), max(1, len(panels) // len(people)))


def _titles(panels: list[Curves]) -> list[str]:
    titles, several = [], len({panel.participants for panel in panels}) > 1
    for panel in panels:
        labels = dict(panel.labels)
        person, rule = labels.pop("participant", ""), labels.pop("rule")
        person *= several
        parts = [f"{rule} rule", *(f"{name} = {label(level)}" for name, level in labels.items())]
        titles.append(": ".join(filter(None, [person, ", ".join(parts)])))
    return titles


def _data_keys(
    panels: list[Curves], interval: float | None, curve: bool, colour: str = "0.2"
) -> Keys:
    keys: Keys = {}
    if next(iter(panels[0].estimates.values())).observed is not None:
        averaged = not curve and len(panels[0].participants) > 1
        line = Line2D([], [], color=colour, linewidth=1.1)
        keys["Observed" + " (with standard error)" * averaged] = (
            line if curve else curves.marker_key("o")
        )
    return keys | ({} if interval is None else curves.prediction_keys(interval, colour, curve))


def _finish(layout: Layout, panels: list[Curves], heading: str, *keys: Keys) -> Figure:
    people = list(dict.fromkeys(name for panel in panels for name in panel.participants))
    whose = name_people(people, "participant" not in panels[0].labels)
    layout.figure.suptitle(f"{whose}\n{heading}", **TEXT)
    layout.add_legend(*keys)
    return layout.figure
