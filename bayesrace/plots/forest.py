"""A forest plot: each participant's interval above the group's, with a panel per cell."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bayesrace.design.design import Design
from bayesrace.design.levels import describe_cells
from bayesrace.design.parameter import ParameterDesign
from bayesrace.errors import InputError, listing
from bayesrace.inference.labelling import group_cells
from bayesrace.numerics.parameters import FIRST_CHANNEL, RULE_FOLLOWING
from bayesrace.plots.curves import COLOURS
from bayesrace.plots.layout import MOST_PANELS, TEXT, Keys, Layout, Panel
from bayesrace.results.tables import STAND_INS, Tables

# Sizes are in inches.
_PANEL_WIDTH, _ROW_HEIGHT = 1.9, 0.19
_LABEL_CHARACTERS = 24
_LABEL_TEXT: dict[str, Any] = TEXT | {"fontsize": 8}
_PARTICIPANT = {"color": COLOURS[0], "marker": "o", "markersize": 4}
_UNSEEN = _PARTICIPANT | {"markerfacecolor": "white"}
_GROUP = {"color": COLOURS[1], "marker": "D", "markersize": 5}


@dataclass(frozen=True)
class _Cell:
    """One panel's rows of the two tables. `groups` is indexed by each row's label."""

    parameter: ParameterDesign
    title: str
    people: pd.DataFrame
    groups: pd.DataFrame


def plot_forest(tables: Tables, parameters: str | Sequence[str] | None) -> Figure:
    design = tables.hierarchy.design
    chosen = _choose(design, parameters)
    cells = _cells(tables, chosen)
    if len(cells) > MOST_PANELS:
        raise InputError(
            f"That would take {len(cells):,} panels, and a figure holds at most {MOST_PANELS}. "
            "Name fewer parameters."
        )
    people = design.trials.participants
    groups = dict.fromkeys(name for cell in cells for name in cell.groups.index)
    places = {name: len(people) + 0.5 + row for row, name in enumerate(groups)}
    height = _ROW_HEIGHT * (len(people) + len(groups) + 1)
    panels = [Panel(0, np.array([index]), cell.title) for index, cell in enumerate(cells)]
    layout = Layout.of(panels, _PANEL_WIDTH, (height,), len(chosen[0].cells))
    leaders: dict[str, Axes] = {}
    for index, (cell, (ax,)) in enumerate(zip(cells, layout.axes, strict=True)):
        if leaders.setdefault(cell.parameter.name, ax) is not ax:
            ax.sharex(leaders[cell.parameter.name])
        _draw_cell(ax, cell, places)
        ax.set_xlabel(_axis_label(design, cell.parameter), **_LABEL_TEXT)
        ax.set_yticks([*range(len(people)), *places.values()], [*people, *groups], **TEXT)
        ax.tick_params(axis="y", length=0, labelleft=index % layout.n_columns == 0)
        ax.set_ylim(max(places.values()) + 0.8, -0.6)
    layout.figure.suptitle(f"Posterior means and {100 * tables.interval:g}% intervals", **TEXT)
    layout.add_legend(*_keys(tables, cells))
    return layout.figure


def _choose(design: Design, parameters: str | Sequence[str] | None) -> list[ParameterDesign]:
    if parameters is None:
        breaking = [p.name for p in (RULE_FOLLOWING, FIRST_CHANNEL) if p.name in design.free]
        parameters = breaking or list(design.free)
    names = list(parameters) if pd.api.types.is_list_like(parameters) else [str(parameters)]
    if not names or any(name not in design.free for name in names):
        raise InputError(
            f"Choose from this fit's free parameters, {listing(design.free, 12)}, "
            f"not {parameters!r}."
        )
    return [design.free[name] for name in dict.fromkeys(names)]


def _cells(tables: Tables, parameters: list[ParameterDesign]) -> list[_Cell]:
    """In both tables, a parameter's cells repeat in order for each participant or group."""
    all_people, all_groups = tables.participants(), tables.group("median")
    cells = []
    for parameter in parameters:
        people, groups = (t[t["parameter"] == parameter.name] for t in (all_people, all_groups))
        between = group_cells(parameter, tables.hierarchy.pooling)
        between = between.drop(columns=parameter.within_columns)
        names = describe_cells(between) if between.size else ["Group"] * len(between)
        groups, step = groups.set_axis(names), len(parameter.cells)
        for index, label in enumerate(describe_cells(parameter.cells)):
            title = f"{parameter.name}: {label}" if parameter.within_columns else parameter.name
            cells.append(_Cell(parameter, title, people[index::step], groups[index::step]))
    return cells


def _draw_cell(ax: Axes, cell: _Cell, places: dict[str, float]) -> None:
    rows, seen = np.arange(len(cell.people)), cell.people["trials"].to_numpy() > 0
    for row in rows[1::2]:
        ax.axhspan(row - 0.5, row + 0.5, color="0.96", linewidth=0, zorder=0)
    ax.axhline(len(rows) - 0.3, color="0.6", linewidth=0.6)
    if len(cell.groups) == 1:
        ax.axvline(cell.groups["mean"].item(), color=COLOURS[1], linewidth=0.6, linestyle=":")
    _draw_intervals(ax, rows[seen], cell.people[seen], _PARTICIPANT, "participants")
    _draw_intervals(ax, rows[~seen], cell.people[~seen], _UNSEEN, "unseen")
    group_rows = np.array([places[name] for name in cell.groups.index])
    _draw_intervals(ax, group_rows, cell.groups, _GROUP, "group")
    ax.spines["left"].set_visible(False)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.locator_params(axis="x", nbins=4)


def _draw_intervals(
    ax: Axes, rows: np.ndarray, table: pd.DataFrame, style: dict, name: str
) -> None:
    ax.hlines(rows, table["lower"], table["upper"], color=style["color"], linewidth=1.3, label=name)
    ax.plot(table["mean"].to_numpy(), rows, linestyle="", label=name, **style)


def _axis_label(design: Design, parameter: ParameterDesign) -> str:
    meaning = parameter.parameter.meaning
    if parameter.parameter == FIRST_CHANNEL:
        meaning += f" ({design.trials.channels[0]})"
    return textwrap.fill(meaning[0].upper() + meaning[1:], _LABEL_CHARACTERS)


def _keys(tables: Tables, cells: list[_Cell]) -> list[Keys]:
    statistic = STAND_INS.get(tables.hierarchy.pooling, "population median")
    styles: dict[str, dict] = {"Participant": _PARTICIPANT, f"Group ({statistic})": _GROUP}
    if any((cell.people["trials"] == 0).any() for cell in cells):
        styles["No trials in this cell"] = _UNSEEN
    return [{name: Line2D([], [], linewidth=1.3, **style)} for name, style in styles.items()]
