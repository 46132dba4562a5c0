"""Signals, rules, stimuli and responses in their canonical coding."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesrace.data.cells import (
    as_label,
    as_labels,
    as_numbers,
    case_twins,
    is_declared,
    natural_key,
)
from bayesrace.data.table import Table, fold, quoted
from bayesrace.data.times import HOW_TO_MARK_A_MISS, NO_RESPONSE
from bayesrace.data.trials import RULES, YES_NO
from bayesrace.errors import InputError

_YES_OR_NO = {
    **dict.fromkeys(("yes", "y", "true", "1"), "yes"),
    **dict.fromkeys(("no", "n", "false", "0"), "no"),
}
_BOOLEAN_SIGNALS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "present": 1.0, "absent": 0.0}


def read_signal(table: Table, column: pd.Series) -> pd.Series:
    """A channel's signal, as integers unless some level is fractional."""
    signal, unreadable = as_numbers(column)
    if unreadable.any():
        signal = signal.fillna(as_labels(column).map(fold).map(_BOOLEAN_SIGNALS).astype(float))
    table.refuse(
        column,
        ~np.isfinite(signal),
        "A signal is a number: 0 for absent, and any other value for a level of salience.",
    )
    return signal.astype("int64") if (signal == signal.round()).all() else signal


def read_rule(table: Table, rule: str, go_no_go: bool) -> pd.Categorical:
    """Each trial's rule, from a column or a constant. Detection is OR unless the data say more."""
    if go_no_go and rule == "rule" and table.find(rule) is None:
        _refuse_unnamed_rule(table)
        rule = "OR"
    constant = fold(rule).upper()
    if constant not in RULES or rule in table.frame:
        column = table.column(
            rule, "Pass rule='AND' or rule='OR', or the name of the column that holds the rule."
        )
        labels = as_labels(column).map(fold).str.upper()
        table.refuse(column, ~labels.isin(RULES), "The rule is AND, OR or XOR.")
        declared = (
            [fold(level).upper() for level in column.cat.categories]
            if is_declared(column)
            else RULES
        )
        used = set(labels)
        return pd.Categorical(labels, [level for level in dict.fromkeys(declared) if level in used])
    if (name := table.find("rule")) is not None:
        stated = as_labels(table.frame[name]).map(fold).str.upper()
        table.refuse(
            table.frame[name],
            stated.isin(RULES) & (stated != constant),
            f"That contradicts rule={rule!r}. Leave the argument out to use the column.",
        )
    return pd.Categorical([constant] * len(table.frame))


def _refuse_unnamed_rule(table: Table) -> None:
    for name, column in table.frame.items():
        if column.nunique() > 2 * len(RULES):
            continue
        if {fold(cell).upper() for cell in column.unique()} & {"AND", "XOR"}:
            raise InputError(
                f"There is no column 'rule', but {name!r} may hold the rule. Pass rule={name!r} "
                "to use it, or rule='OR'."
            )


def response_labels(
    table: Table, column: pd.Series, seconds: pd.Series, late: pd.Series, withheld: str | None
) -> pd.Series:
    """The responses as text, missing exactly where the RT is."""
    labels = _choice_labels(column).mask(late)
    if withheld is not None:
        spellings = [key for key, meaning in _YES_OR_NO.items() if meaning == withheld]
        held_back = labels.map(fold).isin([fold(_choice_label(withheld)), *spellings])
        table.refuse(
            column,
            held_back & seconds.notna(),
            "That response is withheld, yet it has an RT. If that is when the trial timed out, "
            "pass deadline=.",
        )
        labels = labels.mask(held_back)
    labels = labels.mask(seconds.isna() & labels.map(fold).isin(NO_RESPONSE))
    table.refuse(
        column, labels.notna() & seconds.isna(), f"There is no RT there. {HOW_TO_MARK_A_MISS}"
    )
    table.refuse(
        column, labels.isna() & seconds.notna(), f"But there is an RT there. {HOW_TO_MARK_A_MISS}"
    )
    return labels


def code_yes_no(table: Table, labels: pd.Series) -> pd.Categorical:
    """Responses to channel data."""
    answers = labels.map(fold).map(_YES_OR_NO)
    table.refuse(
        labels,
        answers.isna() & labels.notna(),
        f"With channels, a response is yes or no (or y/n, true/false, 1/0). {HOW_TO_MARK_A_MISS}",
    )
    return pd.Categorical(answers, categories=YES_NO)


def code_choices(
    table: Table,
    response: pd.Series,
    stimulus: pd.Series | None,
    responses: Sequence[object] | None,
    withheld: str | None,
) -> dict[str, pd.Categorical]:
    """A plain race's `response` and `stimulus`, over one set of levels."""
    columns = {"response": response}
    if stimulus is not None:
        columns["stimulus"] = _choice_labels(stimulus)
        table.refuse(stimulus, columns["stimulus"].isna(), "Every trial needs a stimulus.")
    if responses is None:
        levels = _observed_choices(table, list(columns.values()))
        if withheld is not None and fold(_choice_label(withheld)) not in map(fold, levels):
            if stimulus is not None and set(levels) - set(response):
                raise InputError(f"withheld={withheld!r} is none of {quoted(levels)}.")
            levels.append(_choice_label(withheld))
    else:
        levels = [_choice_label(level) for level in responses]
        if len(set(levels)) < len(levels):
            raise InputError(f"responses= names a response twice: {quoted(levels)}.")
    twins = case_twins(levels)
    spelling = {fold(level): level for level in levels if level not in twins}
    coded = {}
    for role, labels in columns.items():
        matched = labels.where(labels.isin(levels) | labels.isna(), labels.map(fold).map(spelling))
        table.refuse(
            labels, matched.isna() & labels.notna(), f"The responses are {quoted(levels)}."
        )
        coded[role] = pd.Categorical(matched, categories=levels)
    return {role: coded[role] for role in ("stimulus", "response") if role in coded}


def withheld_level(withheld: str | None, levels: Sequence[str]) -> str | None:
    """The withheld response, spelt as the responses are."""
    if withheld is None:
        return None
    for level in levels:
        if fold(level) == fold(_choice_label(withheld)):
            return level
    raise InputError(f"withheld={withheld!r} is none of the responses, {quoted(levels)}.")


def _observed_choices(table: Table, columns: list[pd.Series]) -> list[str]:
    """The union of the columns' labels: declared ones first, and spelt as the stimulus is."""
    spelling: dict[str, str] = {}
    declared: list[str] = []
    for labels in columns:
        source = table.frame.get(labels.name)
        if source is not None and is_declared(source):
            declared += _choice_labels(source.cat.categories.to_series()).dropna().tolist()
        used = list(labels.dropna().unique())
        if twins := case_twins(used):
            raise InputError(
                f"In column {labels.name!r}, {quoted(twins)} differ only in letter case. List the "
                "real responses with responses=, or spell each one way."
            )
        spelling |= {fold(label): label for label in used}
    # A declared level that never occurs still races, unless it only marks a miss.
    first = [spelling.get(fold(label), label) for label in declared]
    first = [label for label in first if fold(label) in spelling or fold(label) not in NO_RESPONSE]
    return list(dict.fromkeys([*first, *sorted(spelling.values(), key=natural_key)]))


def _choice_labels(column: pd.Series) -> pd.Series:
    return as_labels(column).map(_choice_label, na_action="ignore").astype(object)


def _choice_label(cell: object) -> str:
    # A column with misses is often written as 1.0 where the stimulus is written as 1.
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", as_label(cell))
