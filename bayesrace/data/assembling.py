"""From a table of cells to the canonical columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesrace.data import coding
from bayesrace.data.detection import refuse_unnamed_responses
from bayesrace.data.layout import Layout
from bayesrace.data.participants import read_participants
from bayesrace.data.predictors import read_predictor
from bayesrace.data.table import Table, quoted
from bayesrace.data.times import read_seconds
from bayesrace.data.timing import read_deadlines
from bayesrace.data.trials import Trials
from bayesrace.errors import InputError


def assemble_trials(table: Table, layout: Layout) -> Trials:
    """Trials with their outcomes, a row for each of the table's."""
    participants = read_participants(table, layout.participant)
    times = table.column(layout.rt, "Name the column of response times with rt=.")
    seconds = read_seconds(table, times, layout.rt_unit, participants)
    late = seconds >= read_deadlines(table, layout)
    seconds = seconds.mask(late)
    if seconds.isna().all():
        raise InputError("Every RT is at or beyond the deadline. Check deadline=.")
    unnamed = layout.response == "response" and table.find("response") is None
    if layout.response is None or (unnamed and (layout.channels or layout.withheld)):
        trials = _one_key_trials(table, layout, participants, seconds)
        if unnamed and layout.withheld is None:
            refuse_unnamed_responses(table, layout, trials)
    else:
        answers = table.column(layout.response, "Name the column of responses with response=.")
        labels = coding.response_labels(table, answers, seconds, late, layout.withheld)
        trials = _assemble(table, layout, participants, seconds, labels)
    counts = {"at or beyond the deadline": late.sum()}
    return replace(trials, recoded=tuple((why, int(n)) for why, n in counts.items() if n))


def assemble_design(table: Table, layout: Layout) -> Trials:
    """Trials whose RTs and responses are all missing."""
    trials = _without_outcomes(table, layout, read_participants(table, layout.participant))
    if not trials.responses:
        raise InputError(
            "The design does not say what the responses are. Pass channels=, stimulus= or "
            "responses=."
        )
    return trials


def _one_key_trials(
    table: Table, layout: Layout, participants: pd.Categorical, seconds: pd.Series
) -> Trials:
    """With no response column, an RT means the one response that is not withheld."""
    if layout.channels and layout.withheld is None:
        layout = replace(layout, withheld="no")
    design = _without_outcomes(table, layout, participants)
    overt = [code for code, label in enumerate(design.responses) if label != design.withheld]
    if design.withheld is None or len(overt) != 1:
        raise InputError(
            "Without a response column, an RT must mean one response and its absence the other. "
            "Pass channels=, or responses=['go', 'nogo'] and withheld='nogo', or name the column "
            "with response=."
        )
    return design.with_outcomes(seconds, np.where(seconds.notna(), overt[0], -1))


def _without_outcomes(table: Table, layout: Layout, participants: pd.Categorical) -> Trials:
    nothing = pd.Series(np.nan, index=table.frame.index)
    return _assemble(table, layout, participants, nothing, nothing.astype(object))


def _assemble(
    table: Table,
    layout: Layout,
    participants: pd.Categorical,
    seconds: pd.Series,
    labels: pd.Series,
) -> Trials:
    used = [table.find(name) for name in layout.by_role().values()]
    claimed = [*used, *map(table.find, layout.timing_columns())]
    if repeated := {name for name in claimed if name is not None and claimed.count(name) > 1}:
        raise InputError(f"Column {quoted(sorted(repeated))} was given more than one role.")
    frame: dict[str, Any] = {"participant": participants}
    if layout.channels:
        frame |= _channel_columns(table, layout)
        frame["response"] = coding.code_yes_no(table, labels)
    else:
        stimulus = None
        if layout.stimulus is not None or table.find("stimulus") is not None:
            stimulus = table.column(layout.by_role()["stimulus"], "Check stimulus=.")
        frame |= coding.code_choices(table, labels, stimulus, layout.responses, layout.withheld)
    frame["rt"] = seconds
    frame |= _predictors(table, layout, used, frame)
    withheld = coding.withheld_level(layout.withheld, frame["response"].categories)
    return Trials(pd.DataFrame(frame), layout.channels, withheld)


def _channel_columns(table: Table, layout: Layout) -> dict[str, Any]:
    rule = coding.read_rule(table, layout.rule, go_no_go=layout.withheld is not None)
    if "XOR" in rule.categories and len(layout.channels) != 2:
        raise InputError(f"XOR is a rule for two channels, not for {quoted(layout.channels)}.")
    advice = "channels= names the column of each channel's signal."
    signals = {c: coding.read_signal(table, table.column(c, advice)) for c in layout.channels}
    return {"rule": rule, **signals}


def _predictors(
    table: Table, layout: Layout, used: list[str | None], canonical: dict[str, Any]
) -> dict[str, pd.Series]:
    factors = {table.column(name, "Check factors=.").name for name in layout.factors}
    numbers = (*layout.channels, layout.rt, *layout.timing_columns())
    if numeric := factors.intersection(map(table.find, numbers)):
        raise InputError(f"Signals and times stay numbers: take {quoted(numeric)} out of factors=.")
    predictors = {}
    for name, column in table.frame.items():
        if name in used:
            continue
        kept_as = name
        # A column displaced by a canonical one, as "rt" is when rt="latency", is still kept.
        while kept_as in canonical or (kept_as != name and kept_as in table.frame):
            kept_as += "_original"
        predictors[kept_as] = read_predictor(table, column, as_factor=name in factors)
    return predictors
