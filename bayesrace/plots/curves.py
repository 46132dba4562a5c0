"""Draw an observed curve over its predicted band, on plain or on reciprobit axes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator, NullLocator
from scipy.special import ndtr, ndtri

from bayesrace.numerics.arrays import Floats
from bayesrace.plots.layout import Keys
from bayesrace.results.estimates import Estimates

# Okabe and Ito's palette, which readers with any common colour deficiency can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
VINCENT_LEVELS = (np.arange(50) + 0.5) / 50
VINCENT_NOTE = "Vincent averages: to show, never to fit"
BAND_OPACITY = 0.35
_BAR_POINTS = 6
_PROBIT_TICKS = (0.01, 0.1, 0.5, 0.9, 0.99)
# By the ratio of an axis's ends, the ticks within each decade.
_LOG_TICKS = {12: (1, 1.5, 2, 3, 4, 5, 7), 30: (1, 2, 3, 5, 7), 1000: (1, 2, 5), 30_000: (1, 3)}
_TINY = 1e-9


def draw_points(
    ax: Axes,
    places: Floats,
    estimates: Estimates,
    colour: str,
    marker: str,
    width: float = _BAR_POINTS,
) -> None:
    """Observed markers over predicted bars, which are `width` points wide."""
    ends = estimates.lower, estimates.upper
    ax.vlines(places, *ends, color=colour, alpha=BAND_OPACITY, linewidth=width)
    ax.plot(places, estimates.median, "_", color=colour, markersize=width, mew=1.2)
    if estimates.observed is not None:
        observed = estimates.observed
        ax.plot(places, observed, marker, color=colour, ms=4, mec="k", mew=0.6, label="observed")


def draw_curve(ax: Axes, times: Floats, estimates: Estimates, colour: str) -> None:
    ends = estimates.lower, estimates.upper
    ax.fill_between(times, *ends, color=colour, alpha=BAND_OPACITY, linewidth=0)
    ax.plot(times, estimates.median, "--", color=colour, linewidth=0.8)
    if estimates.observed is not None:
        ax.plot(times, estimates.observed, color=colour, linewidth=1.1, label="observed")


def draw_quantile_curve(
    ax: Axes, times: Estimates, predicted_at: Floats, observed_at: Floats, colour: str
) -> None:
    """The same on its side: the estimates are times, which stand at these heights."""
    ends = times.lower, times.upper
    ax.fill_betweenx(predicted_at, *ends, color=colour, alpha=BAND_OPACITY, linewidth=0)
    ax.plot(times.median, predicted_at, "--", color=colour, linewidth=0.8)
    if times.observed is not None:
        ax.plot(times.observed, observed_at, color=colour, linewidth=1.1, label="observed")


def scale_cdf_axes(ax: Axes, first: float, last: float, reciprobit: bool) -> None:
    if not reciprobit:
        ax.set(xlim=(first, last), ylim=(-0.03, 1.03))
        return
    ax.set(xlim=(first, last), ylim=(0.004, 0.996))
    ax.set_xscale("function", functions=(_reciprocal, lambda x: -1 / np.minimum(x, -_TINY)))
    ax.set_yscale("function", functions=(lambda p: ndtri(np.clip(p, _TINY, 1 - _TINY)), ndtr))
    ax.xaxis.set_major_locator(FixedLocator(_reciprocal_ticks(first, last)))
    ax.yaxis.set_major_locator(FixedLocator(_PROBIT_TICKS))
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter("{x:g}")


def cdf_labels(reciprobit: bool) -> tuple[str, str]:
    if reciprobit:
        return "RT (s, reciprocal scale)", "Cumulative proportion\n(probit scale)"
    return "Response time (s)", "Cumulative proportion"


def scale_log_axis(ax: Axes, shown: Floats) -> None:
    """A y-axis that holds these positive values, with plain numbers at its ticks."""
    span = shown.max() / shown.min()
    margin = 1.03 * span**0.04
    ax.set(yscale="log", ylim=(shown.min() / margin, shown.max() * margin))
    steps = next((steps for most, steps in _LOG_TICKS.items() if span < most), (1,))
    ax.yaxis.set_major_locator(
        MaxNLocator(8, steps=[1, 2, 5]) if span < 4 else LogLocator(subs=steps, numticks=12)
    )
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_locator(NullLocator())


def marker_key(marker: str) -> Line2D:
    return Line2D([], [], linestyle="", marker=marker, markersize=4, color="0.5", mec="black")


def prediction_keys(interval: float, colour: str = "0.2", curve: bool = False) -> Keys:
    median = Line2D([], [], color=colour, linewidth=1, linestyle="--" if curve else "-")
    band = Patch(color=colour, alpha=BAND_OPACITY, linewidth=0)
    return {"Predicted (median)": median, f"Predicted ({100 * interval:g}% interval)": band}


def _reciprocal(times: Floats) -> Floats:
    return -1 / np.maximum(times, _TINY)


def _reciprocal_ticks(first: float, last: float) -> list[float]:
    """Round times that are about evenly spaced on the reciprocal scale."""
    even = 1 / np.linspace(1 / first, 1 / last, 9)[1::2]
    for digits in 1, 2, 3:
        ticks = np.array([float(f"{time:.{digits}g}") for time in even])
        if np.abs(1 / ticks - 1 / even).max() < 0.06 * (1 / first - 1 / last):
            break
    return ticks.tolist()
