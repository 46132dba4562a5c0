"""From a table of cells to the canonical columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesrace.data import coding, outcomes
from bayesrace.data.cells import as_labels, case_twins, folded
from bayesrace.data.detection import refuse_unnamed_responses
from bayesrace.data.layout import Layout
from bayesrace.data.outcomes import unlisted
from bayesrace.data.participants import read_participants
from bayesrace.data.predictors import read_predictor
from bayesrace.data.signals import read_signals
from bayesrace.data.table import Table, fold, quoted
from bayesrace.data.times import read_seconds
from bayesrace.data.timing import read_deadlines
from bayesrace.data.trials import Trials
from bayesrace.errors import InputError


def assemble_trials(table: Table, layout: Layout) -> Trials:
    """Trials with their outcomes, a row for each of the table's."""
    participants = read_participants(table, layout.participant)
    times = unlisted(table.column(layout.rt, "Name the column of response times with rt=."))
    answers = _answers(table, layout)
    coded = outcomes.coded_misses(times, answers, layout.misses)
    seconds = read_seconds(table, times.mask(coded), layout.rt_unit, participants)
    late = seconds >= read_deadlines(table, layout)
    seconds = seconds.mask(late)
    if seconds.isna().all():
        raise InputError("Every RT is at or beyond the deadline. Check deadline=.")
    if layout.correct is not None:
        column = table.column(layout.correct, "Check correct=.")
        design = _without_outcomes(table, layout, participants)
        codes = outcomes.codes_from_correctness(table, column, design, seconds, coded | late)
        trials = design.with_outcomes(seconds, codes)
    elif answers is None:
        trials = _one_key_trials(table, layout, participants, seconds)
    else:
        labels = outcomes.response_labels(table, answers, seconds, coded | late, layout)
        trials = _assemble(table, layout, participants, seconds, labels)
    counts = {"with a miss code": coded.sum(), "at or beyond the deadline": late.sum()}
    recoded = tuple((reason, int(count)) for reason, count in counts.items() if count)
    return replace(trials, exclusions=table.exclusions, recoded=recoded)


def _answers(table: Table, layout: Layout) -> pd.Series | None:
    """The column of responses, unless the data do without one."""
    if layout.response is None or layout.correct is not None:
        return None
    unnamed = layout.response == "response" and table.find("response") is None
    if unnamed and layout.keys is None and (layout.channels or layout.withheld):
        return None
    advice = "Name the column of responses with response=, or that of accuracy with correct=."
    return unlisted(table.column(layout.response, advice))


def assemble_design(table: Table, layout: Layout) -> Trials:
    """Trials whose RTs and responses are all missing."""
    trials = _without_outcomes(table, layout, read_participants(table, layout.participant))
    if not trials.responses:
        raise InputError(
            "The design does not say what the responses are. Pass channels=, stimulus= or "
            "responses=."
        )
    return replace(trials, exclusions=table.exclusions)


def _one_key_trials(
    table: Table, layout: Layout, participants: pd.Categorical, seconds: pd.Series
) -> Trials:
    """With no response column, an RT means the one response that is not withheld."""
    assumed = layout.response is not None and layout.withheld is None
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
    trials = design.with_outcomes(seconds, np.where(seconds.notna(), overt[0], -1))
    if assumed:
        refuse_unnamed_responses(table, layout, trials)
    return trials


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
        frame |= _choice_columns(table, layout, labels)
    frame["rt"] = seconds
    frame |= _predictors(table, layout, used, frame)
    withheld = coding.withheld_level(layout.withheld, frame["response"].categories)
    return Trials(pd.DataFrame(frame), layout.channels, withheld)


def _choice_columns(table: Table, layout: Layout, labels: pd.Series) -> dict[str, pd.Categorical]:
    stimulus, responses = None, layout.responses
    if layout.stimulus is not None or table.find("stimulus") is not None:
        stimulus = table.column(layout.by_role()["stimulus"], "Check stimulus=.")
    elif layout.correct is not None:
        stimulus, responses = pd.Series("correct", index=labels.index), ("correct", "error")
    if layout.keys is not None:
        meanings = [*layout.keys.values(), *([layout.withheld] if layout.withheld else [])]
        meanings = list(dict.fromkeys(map(coding.choice_label, meanings)))
        responses = meanings if responses is None else responses
        if stimulus is not None:
            shown = coding.choice_labels(stimulus)
            # jsPsych and E-Prime record the correct key, rather than what it means.
            if not folded(shown).isin(map(fold, meanings)).any():
                stimulus = outcomes.by_keys(shown, layout.keys).fillna(shown)
    return coding.code_choices(table, labels, stimulus, responses, layout.withheld)


def _channel_columns(table: Table, layout: Layout) -> dict[str, Any]:
    rule = coding.read_rule(table, layout.rule, go_no_go=layout.withheld is not None)
    if "XOR" in rule.categories and len(layout.channels) != 2:
        raise InputError(f"XOR is a rule for two channels, not for {quoted(layout.channels)}.")
    return {"rule": rule, **read_signals(table, layout)}


def _predictors(
    table: Table, layout: Layout, used: list[str | None], canonical: dict[str, Any]
) -> dict[str, pd.Series]:
    factors = {table.column(name, "Check factors=.").name for name in layout.factors}
    if layout.condition is not None:
        factors.add(table.find(layout.condition))
    numbers = (*(() if layout.condition else layout.channels), layout.rt, *layout.timing_columns())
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
        # signals= has already said what each label means, whatever its letter case.
        settled = name == layout.condition and case_twins(as_labels(column).dropna().unique())
        cells = column.astype("category") if settled else column
        predictors[kept_as] = read_predictor(table, cells, as_factor=name in factors)
    return predictors
