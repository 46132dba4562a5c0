"""The printed overview of a set of trials."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from bayesrace.data.suspicions import suspicions
from bayesrace.errors import listing

if TYPE_CHECKING:
    from bayesrace.data.trials import Trials

MOST_PRINTED_CONDITIONS = 40


def describe(trials: Trials) -> str:
    """What was read, then counts, accuracy and RT range per condition, then what looks odd."""
    if trials.frame.empty:
        return "Trials: none"
    table = _condition_table(trials, _condition_columns(trials))
    cells = table.to_string(index=False, na_rep="-", max_rows=MOST_PRINTED_CONDITIONS)
    return "\n".join([*_overview(trials), cells, *_doubts(trials)])


def describe_in_html(trials: Trials) -> str:
    """The same for a notebook, where labels must be taken for neither markup nor TeX."""
    if trials.frame.empty:
        return "<p>Trials: none</p>"
    table = _condition_table(trials, _condition_columns(trials))
    cells = table.to_html(index=False, na_rep="-", max_rows=MOST_PRINTED_CONDITIONS, border=0)
    above, below = ("<br>".join(map(escape, part(trials))) for part in (_overview, _doubts))
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{above}</p>{cells}<p>{below}</p></div>'


def _overview(trials: Trials) -> list[str]:
    frame = trials.frame
    counts = frame["participant"].value_counts()
    each = f"{counts.min()}" + (f" to {counts.max()}" if counts.max() > counts.min() else "")
    lines = [
        f"Trials: {len(frame):,}",
        f"Participants: {len(counts)} ({listing(trials.participants, 12)}), {each} trials each",
        f"Responses: {listing(trials.responses)}",
        *_settings(trials),
    ]
    shown = ("participant", "rt", "response", *_condition_columns(trials))
    if others := [name for name in frame if name not in shown]:
        lines.append(f"Other columns: {listing(others, 12)}")
    return lines


def _doubts(trials: Trials) -> list[str]:
    empty = _empty_cells(trials.frame, _condition_columns(trials))
    lines = [f"No trials for: {listing(empty)}"] if empty else []
    return [*lines, *(f"Note: {sentence}" for sentence in suspicions(trials))]


def _settings(trials: Trials) -> list[str]:
    lines = []
    if trials.withheld is not None:
        lines.append(f"Withheld: {trials.withheld} is given by not responding")
    if trials.window is not None:
        lines.append(f"Window: {trials.window[0]:g} to {trials.window[1]:g} s")
    if isinstance(trials.deadline, str):
        lines.append(f"Deadline: column {trials.deadline}")
    elif trials.deadline is not None:
        lines.append(f"Deadline: {trials.deadline:g} s")
    if trials.onsets:
        lines.append(f"Onsets: {listing(f'{a} is late by {b}' for a, b in trials.onsets)}")
    for title, counts in (("Left out", trials.exclusions), ("Read as no response", trials.recoded)):
        if counts:
            lines.append(f"{title}: " + "; ".join(f"{n:,} {reason}" for reason, n in counts))
    return lines


def _condition_columns(trials: Trials) -> list[str]:
    if trials.channels:
        return ["rule", *trials.channels]
    return ["stimulus"] if "stimulus" in trials.frame else []


def _condition_table(trials: Trials, conditions: list[str]) -> pd.DataFrame:
    frame, correct = trials.frame, trials.correct
    keys = [frame[name] for name in conditions] or [pd.Series("all", frame.index, name="condition")]
    rt = frame["rt"].groupby(keys, observed=True)
    columns = {"trials": rt.size()}
    if frame["rt"].notna().any():
        columns["no response"] = rt.size() - rt.count()
        if correct is not None:
            columns["accuracy"] = correct.astype(float).groupby(keys, observed=True).mean()
        columns |= {"min rt": rt.min(), "median rt": rt.median(), "max rt": rt.max()}
    return pd.DataFrame(columns).round(3).reset_index(allow_duplicates=True)


def _empty_cells(frame: pd.DataFrame, conditions: list[str]) -> list[str]:
    """Conditions that some participants met and others did not."""
    if not conditions:
        return []
    counts = frame.groupby([*conditions, "participant"], observed=True).size()
    if len(counts.index.droplevel("participant").unique()) > MOST_PRINTED_CONDITIONS:
        return []  # continuous signals: nearly every cell is empty by design
    counts = counts.unstack("participant", fill_value=0)
    cells = counts.index.to_frame(index=False).astype(str)
    names = [" ".join(f"{k}={v}" for k, v in cell.items()) for cell in cells.to_dict("records")]
    return [
        f"{participant} ({name})"
        for participant, column in counts.items()
        for name, count in zip(names, column, strict=True)
        if count == 0
    ]
