"""The two ways in: trials with outcomes, and a design without them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesrace.data import coding, plausibility
from bayesrace.data.participants import read_participants
from bayesrace.data.predictors import read_predictor
from bayesrace.data.sources import Source, load_table
from bayesrace.data.table import Table, fold, quoted
from bayesrace.data.times import read_seconds
from bayesrace.data.trials import RULES, YES_NO, Trials
from bayesrace.errors import InputError


def read_trials(
    source: Source,
    *,
    channels: Sequence[str] = (),
    stimulus: str | None = None,
    participant: str | None = "participant",
    rt: str = "rt",
    response: str = "response",
    rule: str = "rule",
    rt_unit: str | None = None,
    factors: Sequence[str] = (),
    responses: Sequence[object] | None = None,
) -> Trials:
    """Read and check a row per trial. No trial is dropped, and their order is kept.

    Parameters
    ----------
    source
        A DataFrame, a CSV or TSV file (which may be compressed), or a folder or glob of files.
    channels
        The columns that hold each channel's signal: 0 for absent, or a level of salience.
        Responses are then yes or no. Leave it out for a plain race.
    stimulus
        In a plain race, the column with the correct response. By default "stimulus", if it exists.
    participant
        The column of ids. With None, or no such column under the default name, each file or
        DataFrame is one participant.
    rt, response
        The outcome columns. Both are empty on a trial with no response.
    rule
        With channels, the column that holds AND or OR, or one of those two for every trial.
    rt_unit
        "s" or "ms". By default seconds, with an error if the RTs do not look like seconds.
    factors
        Numeric columns that formulas should treat as categories.
    responses
        In a plain race, every possible response, in order. By default the labels that occur.

    Raises
    ------
    InputError
        If the data cannot be read safely. Data that are only suspicious give a `DataWarning`.
    """
    columns = _Columns(
        _names(channels), stimulus, participant, rt, response, rule, _names(factors), responses
    )
    table = load_table(source, columns.expected())
    participants = read_participants(table, participant)
    times = table.column(rt, "Name the column of response times with rt=.")
    answers = table.column(response, "Name the column of responses with response=.")
    seconds = read_seconds(table, times, rt_unit, participants)
    labels = coding.response_labels(table, answers, seconds)
    trials = _assemble(table, columns, participants, seconds, labels)
    plausibility.check_signals(trials)
    if responses is None:
        plausibility.check_choices(trials)
    plausibility.check_accuracy(trials)
    return trials


def read_design(
    source: Source | Trials,
    *,
    channels: Sequence[str] = (),
    responses: Sequence[object] | None = None,
    stimulus: str | None = None,
    participant: str | None = "participant",
    rt: str = "rt",
    response: str = "response",
    rule: str = "rule",
    factors: Sequence[str] = (),
) -> Trials:
    """Read trials to simulate: as `read_trials`, but every RT and response is left missing.

    `responses` names a plain race's responses, and defaults to the levels of the stimulus. If the
    source has outcomes, they are discarded.
    """
    if isinstance(source, Trials):
        channels = channels or source.channels
        responses = source.responses if responses is None else responses
        source = source.frame
    columns = _Columns(
        _names(channels), stimulus, participant, rt, response, rule, _names(factors), responses
    )
    table = load_table(source, columns.expected())
    participants = read_participants(table, participant)
    nothing = pd.Series(np.nan, index=table.frame.index)
    trials = _assemble(table, columns, participants, nothing, nothing.astype(object))
    if not trials.responses:
        raise InputError(
            "The design does not say what the responses are. Pass channels=, stimulus= or "
            "responses=."
        )
    plausibility.check_signals(trials)
    return trials


@dataclass(frozen=True)
class _Columns:
    """What the caller said about the source's columns."""

    channels: tuple[str, ...]
    stimulus: str | None
    participant: str | None
    rt: str
    response: str
    rule: str
    factors: tuple[str, ...]
    responses: Sequence[object] | None

    def __post_init__(self) -> None:
        if isinstance(self.responses, str):
            raise InputError(f"responses= is a list of labels, not the text {self.responses!r}.")
        if not self.channels:
            if self.rule != "rule":
                raise InputError("A rule combines channels. Name their columns with channels=.")
            return
        if self.stimulus is not None:
            raise InputError("Pass channels= or stimulus=, not both: the signals are the stimulus.")
        if self.responses is not None and tuple(self.responses) != YES_NO:
            raise InputError("With channels the responses are yes and no. Leave responses= out.")
        if reserved := {"participant", "rt", "response", "rule"}.intersection(self.channels):
            raise InputError(f"A channel cannot be called {quoted(sorted(reserved))}.")

    def by_role(self) -> dict[str, str]:
        """The source's name for each canonical column that it may hold."""
        names = {} if self.participant is None else {"participant": self.participant}
        if not self.channels:
            names["stimulus"] = self.stimulus or "stimulus"
        elif fold(self.rule).upper() not in RULES:
            names["rule"] = self.rule
        names |= {channel: channel for channel in self.channels}
        return names | {"response": self.response, "rt": self.rt}

    def expected(self) -> list[str]:
        """The names by which to know a file's header."""
        return [*self.by_role().values(), *self.factors]


def _names(names: Sequence[str]) -> tuple[str, ...]:
    listed = (names,) if isinstance(names, str) else tuple(names)
    if len(set(listed)) < len(listed):
        raise InputError(f"A column is named twice in {quoted(listed)}.")
    return listed


def _assemble(
    table: Table,
    columns: _Columns,
    participants: pd.Categorical,
    seconds: pd.Series,
    labels: pd.Series,
) -> Trials:
    used = [table.find(name) for name in columns.by_role().values()]
    if repeated := {name for name in used if name is not None and used.count(name) > 1}:
        raise InputError(f"Column {quoted(sorted(repeated))} was given more than one role.")
    frame: dict[str, Any] = {"participant": participants}
    if columns.channels:
        frame["rule"] = coding.read_rule(table, columns.rule)
        for channel in columns.channels:
            signal = table.column(channel, "channels= names the column of each channel's signal.")
            frame[channel] = coding.read_signal(table, signal)
        frame["response"] = coding.code_yes_no(table, labels)
    else:
        stimulus = None
        if columns.stimulus is not None or table.find("stimulus") is not None:
            stimulus = table.column(columns.by_role()["stimulus"], "Check stimulus=.")
        frame |= coding.code_choices(table, labels, stimulus, columns.responses)
    frame["rt"] = seconds
    frame |= _predictors(table, columns, used, frame)
    return Trials(pd.DataFrame(frame), columns.channels)


def _predictors(
    table: Table, columns: _Columns, used: list[str | None], canonical: dict[str, Any]
) -> dict[str, pd.Series]:
    factors = {table.column(name, "Check factors=.").name for name in columns.factors}
    if numeric := factors.intersection(map(table.find, (*columns.channels, columns.rt))):
        raise InputError(f"Signals and RTs stay numbers: take {quoted(numeric)} out of factors=.")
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
