"""Arrange a check's conditions in panels, and the panels in a figure."""

import io
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bayesrace.errors import InputError
from bayesrace.numerics.arrays import Indices
from bayesrace.plots.grouping import Grouping

MOST_PANELS = 120
MOST_TICKS = 32
# Labels come from users' data, so a dollar sign in them is not mathematics.
TEXT: dict[str, Any] = {"parse_math": False, "usetex": False, "fontsize": 9}
_SMALL_TEXT: dict[str, Any] = TEXT | {"fontsize": 8}

# Sizes are in inches.
_CHARACTER_WIDTH = 0.075
_LEAST_WIDTH, _PAGE_WIDTH, _SCREEN_WIDTH = 6.0, 8.0, 14.0
_TICK_CHARACTERS = 12

type Keys = dict[str, Artist]


class CheckFigure(Figure):
    """A figure that pyplot does not hold on to, and that a notebook shows all the same."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


@dataclass(frozen=True, eq=False)
class Panel:
    """Some conditions of one participant, or of the mean; `who` indexes `Estimates`."""

    who: int
    conditions: Indices
    title: str


@dataclass(frozen=True, eq=False)
class Layout:
    """A figure whose `axes` are indexed by panel, and then from the top within the panel."""

    figure: Figure
    panels: list[Panel]
    axes: list[list[Axes]]
    n_columns: int

    @classmethod
    def of(
        cls, panels: list[Panel], width: float, heights: tuple[float, ...], run: int
    ) -> "Layout":
        """Panels of this size, in rows that keep each run of that many together where they can."""
        several = panels[0].who != panels[-1].who
        room = max(1, int((_SCREEN_WIDTH if several else _PAGE_WIDTH) / width))
        n_columns = min(len(panels), _count_columns(room, run))
        if not several and 1 < run < n_columns and len(panels) % n_columns:
            n_columns = run
        n_rows = math.ceil(len(panels) / n_columns)
        size = max(_LEAST_WIDTH, n_columns * width + 0.4), n_rows * (sum(heights) + 0.6) + 1
        figure = CheckFigure(figsize=size, layout="constrained")
        grid = figure.add_gridspec(n_rows * len(heights), n_columns, height_ratios=heights * n_rows)
        axes: list[list[Axes]] = []
        leaders: dict[tuple[int, int], Axes] = {}
        for index, panel in enumerate(panels):
            row, column = divmod(index, n_columns)
            axes.append([])
            for part in range(len(heights)):
                place = grid[row * len(heights) + part, column]
                ax = figure.add_subplot(place, sharey=leaders.get((panel.who, part)))
                leaders.setdefault((panel.who, part), ax)
                ax.spines[["top", "right"]].set_visible(False)
                ax.tick_params(labelsize=_SMALL_TEXT["fontsize"])
                axes[-1].append(ax)
            title = _wrap(panel.title, int(size[0] / n_columns / _CHARACTER_WIDTH))
            axes[-1][0].set_title(title, y=1, **TEXT)
        return cls(figure, panels, axes, n_columns)

    def label_axes(self, x_label: str, *y_labels: str) -> None:
        """Label the lowest panel of each column, and the first of each row."""
        for stack in self.axes[-self.n_columns :]:
            stack[-1].set_xlabel(x_label, **TEXT)
        for stack in self.axes[:: self.n_columns]:
            for ax, y_label in zip(stack, y_labels, strict=True):
                ax.set_ylabel(y_label, **TEXT)
        self.figure.align_ylabels()

    def add_legend(self, *kinds: Keys) -> None:
        """A column for each kind of key."""
        columns = [list(keys.items()) for keys in kinds if keys]
        n_rows, blank = max(map(len, columns)), ("", Patch(visible=False))
        entries = [key for keys in columns for key in keys + [blank] * (n_rows - len(keys))]
        legend = self.figure.legend(
            [handle for _, handle in entries],
            [name for name, _ in entries],
            loc="outside lower center",
            ncols=len(columns),
            frameon=False,
            fontsize=_SMALL_TEXT["fontsize"],
        )
        for text in legend.get_texts():
            text.set(**_SMALL_TEXT)


def categorical_layout(grouping: Grouping, slot_width: float, heights: tuple[float, ...]) -> Layout:
    """Panels with a tick for each condition, at 0, 1, 2 and so on."""
    panels = _panels(grouping, grouping.conditions["panel"].to_numpy())
    n_ticks = max(len(panel.conditions) for panel in panels)
    if n_ticks > MOST_TICKS:
        raise InputError(
            f"A panel holds at most {MOST_TICKS} conditions, not {n_ticks}. Name other columns "
            "with by=."
        )
    ticks = [_wrap(tick, _TICK_CHARACTERS) for tick in grouping.conditions["tick"]]
    longest = max(len(line) for tick in ticks for line in tick.splitlines())
    width = max(2.2, n_ticks * max(slot_width, longest * _CHARACTER_WIDTH) + 0.4)
    layout = Layout.of(panels, width, heights, sum(panel.who == 0 for panel in panels))
    for panel, stack in zip(panels, layout.axes, strict=True):
        places = np.arange(len(panel.conditions))
        for ax in stack:
            ax.set_xlim(-0.5, len(places) - 0.5)
            ax.set_xticks([])
            for place in places[1::2]:
                ax.axvspan(place - 0.5, place + 0.5, color="0.96", linewidth=0, zorder=0)
        names = [ticks[condition] for condition in panel.conditions]
        stack[-1].set_xticks(places, names, **_SMALL_TEXT)
    return layout


def set_ticks(ax: Axes, names: Sequence[str]) -> None:
    """Name the places 0, 1, 2 and so on along the x-axis."""
    ticks = [_wrap(name, _TICK_CHARACTERS) for name in names]
    ax.set_xticks(np.arange(len(ticks)), ticks, **_SMALL_TEXT)
    ax.set_xlim(-0.5, len(ticks) - 0.5)


def layout_by_condition(grouping: Grouping, width: float, height: float) -> Layout:
    """A panel for each condition."""
    panels = _panels(grouping, grouping.conditions["name"].to_numpy())
    return Layout.of(panels, width, (height,), grouping.conditions["tick"].nunique())


def _panels(grouping: Grouping, titles: np.ndarray) -> list[Panel]:
    """For each participant, or their mean, a panel per title with the conditions that they met."""
    met = grouping.trial_counts > 0
    people: tuple[str, ...] = grouping.participants
    if grouping.averaged:
        met = met.any(axis=0, keepdims=True)
    if len(met) == 1:
        people = ("",)
    panels = [
        Panel(
            who,
            np.flatnonzero(met[who] & (titles == title)),
            ": ".join(filter(None, (name, title))),
        )
        for who, name in enumerate(people)
        for title in dict.fromkeys(titles[met[who]])
    ]
    refuse_many_panels(len(panels))
    return panels


def refuse_many_panels(count: int) -> None:
    if count > MOST_PANELS:
        raise InputError(
            f"That would take {count:,} panels, and a figure holds at most {MOST_PANELS}. "
            "List fewer people in participant=, or fewer columns in by=."
        )


def _count_columns(room: int, run: int) -> int:
    if run <= room:
        return room - room % run
    return next((n for n in range(room, room // 2, -1) if run % n == 0), room)


def _wrap(text: str, characters: int) -> str:
    """Break between a label's comma-separated parts before breaking within one."""
    if len(text) <= characters:
        return text
    parts = text.replace(", ", ",\n").splitlines()
    lines = [line for part in parts for line in textwrap.wrap(part, characters)]
    packed = lines[:1]
    for line in lines[1:]:
        if packed[-1].endswith(",") and len(packed[-1]) + len(line) < characters:
            packed[-1] += f" {line}"
        else:
            packed.append(line)
    return "\n".join(packed)
