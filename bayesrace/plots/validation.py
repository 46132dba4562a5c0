"""Figures of recovery and calibration studies."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bayesrace.errors import InputError, count
from bayesrace.numerics.arrays import Floats
from bayesrace.plots.curves import COLOURS
from bayesrace.plots.layout import MOST_PANELS, TEXT, Keys, Layout, Panel

_SIZE = ["participants", "trials"]
_PASSED, _FAILED, _BAND = COLOURS[0], COLOURS[1], "0.88"
_LEVELS = {
    "group": "group",
    "group_mean": "group mean",
    "group_sd": "group SD",
    "participant": "participant",
    "correlation": "",
    "data": "",
}


def plot_recovery(estimates: pd.DataFrame, interval: float) -> Figure:
    """From rows of `ParameterRecovery.estimates` at one level."""
    cells = estimates.groupby(["parameter", "cell"], sort=False)
    if cells.ngroups > MOST_PANELS:
        raise InputError(f"A figure holds at most {MOST_PANELS} cells. Name fewer parameters.")
    layout = _grid([_cell_name(*key) for key, _ in cells], 2.0, 1.7)
    sizes = [size for size, _ in estimates.groupby(_SIZE)]
    colours = colormaps["viridis"](np.linspace(0.75, 0, len(sizes)) if sizes[1:] else [0.3])
    for (_, rows), (ax,) in zip(cells, layout.axes, strict=True):
        # One true value would put every size on the same line, so they stand side by side.
        constant = np.ptp(rows["truth"]) < 1e-9
        for size, own in rows.groupby(_SIZE):
            place, truth = sizes.index(size), own["truth"]
            x = place + np.linspace(-0.35, 0.35, len(own)) if constant else truth
            ax.vlines(x, own["lower"], own["upper"], color=colours[place], alpha=0.25, lw=0.7)
            ax.plot(x, own["estimate"], "o", color=colours[place], markersize=2.5, alpha=0.8)
        if constant:
            ax.axhline(truth.iloc[0], color="0.2", lw=0.8)
            ax.set_xticks([(len(sizes) - 1) / 2], [f"all {round(truth.iloc[0], 9):.3g}"])
        else:
            ax.axline((truth.iloc[0],) * 2, slope=1, color="0.2", lw=0.8)
    layout.label_axes("True value", "Estimate")
    keys: Keys = {
        _size_name(*size): Line2D([], [], color=colour, marker="o", markersize=4, ls="")
        for size, colour in zip(sizes, colours, strict=True)
    }
    lines: Keys = {"estimate = truth": Line2D([], [], color="0.2", lw=0.8)}
    if estimates["lower"].notna().any():
        lines[f"{interval:.0%} interval"] = Line2D([], [], color="0.6", marker="|", ls="", ms=10)
    layout.add_legend(keys, lines)
    level = estimates["level"].iloc[0]
    return _titled(layout, f"Recovery of {_LEVELS[level] or level} values")


def plot_ranks(table: pd.DataFrame, grid: Floats, curves: Floats, band: Floats, n: int) -> Figure:
    """A panel for each row of `Calibration.table` or, if they are too many, for the worst."""
    shown = np.sort(np.argsort(table["p_value"].to_numpy(), kind="stable")[:MOST_PANELS])
    rows = table.iloc[shown]
    titles = [
        ", ".join(filter(None, (_LEVELS[level], _cell_name(parameter, cell))))
        for level, parameter, cell in zip(
            rows["level"], rows["parameter"], rows["cell"], strict=True
        )
    ]
    layout = _grid(titles, 2.2, 0.9)
    reach = 1.1 * max(np.abs(curves).max(), np.abs(band).max())
    for curve, passed, (ax,) in zip(curves[shown], rows["passed"], layout.axes, strict=True):
        ax.fill_between(grid, *band, color=_BAND, linewidth=0)
        ax.plot(grid, curve, color=_PASSED if passed else _FAILED, lw=1 if passed else 2)
        ax.set(xlim=(0, 1), ylim=(-reach, reach), xticks=[0, 0.5, 1])
    layout.label_axes("Rank of the true value", "ECDF - uniform")
    layout.add_legend(
        {"passes": Line2D([], [], color=_PASSED, lw=1)},
        {"fails": Line2D([], [], color=_FAILED, lw=2)},
        {"95% band, for all quantities at once": Patch(color=_BAND)},
    )
    part = f": the worst {len(rows)} of {len(table)} quantities" * (len(rows) < len(table))
    return _titled(layout, f"Calibration over {n} simulated data sets{part}")


def plot_confusion(confusion: pd.DataFrame, criterion: str, datasets: int) -> Figure:
    """A panel for each size in `ModelRecovery.confusion`."""
    sizes, side = confusion.groupby(level=_SIZE), 2.2 + 0.45 * confusion.shape[1]
    layout = _grid([_size_name(*size) for size, _ in sizes], side, side - 0.8)
    for index, ((_, shares), (ax,)) in enumerate(zip(sizes, layout.axes, strict=True)):
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (row, column), share in np.ndenumerate(shares.to_numpy()):
            colour = "white" if share > 0.6 else "black"
            ax.text(column, row, f"{share:.0%}", ha="center", va="center", color=colour, **TEXT)
        ax.set_xticks(range(shares.shape[1]), shares.columns, rotation=30, ha="right", **TEXT)
        ax.set_yticks(range(len(shares)), shares.index.get_level_values("generating"), **TEXT)
        ax.tick_params(labelleft=index % layout.n_columns == 0)
    layout.label_axes(f"Chosen by {criterion.upper()}", "Generating model")
    return _titled(layout, f"Model recovery, over {datasets} simulated data sets from each")


def _grid(titles: Sequence[str], width: float, height: float) -> Layout:
    # Each panel counts as someone else's, so that it has a scale of its own.
    panels = [Panel(index, np.arange(0), title) for index, title in enumerate(titles)]
    layout = Layout.of(panels, width, (height,), 1)
    for (ax,) in layout.axes:
        ax.title.set_fontsize(8)
    return layout


def _cell_name(parameter: str, cell: str) -> str:
    # A space lets a long interaction wrap between its factors.
    return parameter if cell in ("all", "average") else f"{parameter}: {cell.replace(']:', '] : ')}"


def _size_name(participants: int, trials: int) -> str:
    return f"{count(participants, 'participant')}, {trials} trials each"


def _titled(layout: Layout, title: str) -> Figure:
    layout.figure.suptitle(title, **TEXT | {"fontsize": 11})
    return layout.figure
