"""Rules, stimuli and responses in their canonical coding."""

import re
from collections.abc import Sequence

import pandas as pd

from bayesrace.data.cells import (
    as_label,
    as_labels,
    case_twins,
    folded,
    is_declared,
    natural_key,
    usual_spellings,
)
from bayesrace.data.table import NOT_TRIALS, Table, fold, quoted
from bayesrace.data.times import HOW_TO_MARK_A_MISS, MISS_LABELS
from bayesrace.data.trials import YES_NO
from bayesrace.errors import InputError
from bayesrace.numerics.architectures import RULES

YES_OR_NO = {
    **dict.fromkeys(("yes", "y", "true", "1"), "yes"),
    **dict.fromkeys(("no", "n", "false", "0"), "no"),
}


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
        labels = _capitals(column)
        table.refuse(column, ~labels.isin(RULES), "The rule is AND, OR or XOR.")
        declared = (
            [fold(level).upper() for level in column.cat.categories]
            if is_declared(column)
            else RULES
        )
        used = set(labels.unique())
        return pd.Categorical(labels, [level for level in dict.fromkeys(declared) if level in used])
    if (name := table.find("rule")) is not None:
        stated = _capitals(table.frame[name])
        table.refuse(
            table.frame[name],
            stated.isin(RULES) & (stated != constant),
            f"That contradicts rule={rule!r}. Leave the argument out to use the column.",
        )
    return pd.Categorical([constant] * len(table.frame))


def _capitals(column: pd.Series) -> pd.Series:
    labels = as_labels(column)
    return labels.map({label: fold(label).upper() for label in labels.unique()})


def _refuse_unnamed_rule(table: Table) -> None:
    for name, column in table.frame.items():
        if column.nunique() > 2 * len(RULES):
            continue
        if {fold(cell).upper() for cell in column.unique()} & {"AND", "XOR"}:
            raise InputError(
                f"There is no column 'rule', but {name!r} may hold the rule. Pass rule={name!r} "
                "to use it, or rule='OR'."
            )


def code_yes_no(table: Table, labels: pd.Series) -> pd.Categorical:
    """Responses to channel data."""
    answers = labels.map({label: YES_OR_NO.get(fold(label)) for label in labels.unique()})
    table.refuse(
        labels,
        answers.isna() & labels.notna(),
        "With channels, a response is yes or no (or y/n, true/false, 1/0). Say what other labels "
        f"mean with keys=. {HOW_TO_MARK_A_MISS}",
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
        columns["stimulus"] = choice_labels(stimulus)
        table.refuse(
            stimulus, columns["stimulus"].isna(), f"Every trial needs a stimulus. {NOT_TRIALS}"
        )
    if responses is None:
        columns = _in_one_case(columns)
        levels = _observed_choices(table, list(columns.values()))
        if withheld is not None and fold(choice_label(withheld)) not in map(fold, levels):
            if stimulus is not None and set(levels) - set(response.unique()):
                raise InputError(f"withheld={withheld!r} is none of {quoted(levels)}.")
            levels.append(choice_label(withheld))
    else:
        levels = [choice_label(level) for level in responses]
        if len(set(levels)) < len(levels):
            raise InputError(f"responses= names a response twice: {quoted(levels)}.")
    twins = case_twins(levels)
    spelling = {fold(level): level for level in levels if level not in twins}
    coded = {}
    for role, labels in columns.items():
        matched = labels.where(labels.isin(levels) | labels.isna(), folded(labels).map(spelling))
        table.refuse(
            labels, matched.isna() & labels.notna(), f"The responses are {quoted(levels)}."
        )
        coded[role] = pd.Categorical(matched, categories=levels)
    return {role: coded[role] for role in ("stimulus", "response") if role in coded}


def _in_one_case(columns: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """Undo Caps Lock, unless the stimuli are short codes that letter case may tell apart."""
    respelt = {}
    if "stimulus" in columns:
        stimulus = columns["stimulus"]
        respelt["stimulus"] = stimulus.replace(usual_spellings(stimulus, only_words=True))
    response = columns["response"]
    return {"response": response.replace(usual_spellings(response, only_words=False)), **respelt}


def withheld_level(withheld: str | None, levels: Sequence[str]) -> str | None:
    """The withheld response, spelt as the responses are."""
    if withheld is None:
        return None
    for level in levels:
        if fold(level) == fold(choice_label(withheld)):
            return level
    raise InputError(f"withheld={withheld!r} is none of the responses, {quoted(levels)}.")


def _observed_choices(table: Table, columns: list[pd.Series]) -> list[str]:
    """The union of the columns' labels: declared ones first, and spelt as the stimulus is."""
    spelling: dict[str, str] = {}
    declared: list[str] = []
    for labels in columns:
        source = table.frame.get(labels.name)
        if source is not None and is_declared(source):
            declared += choice_labels(source.cat.categories.to_series()).dropna().tolist()
        used = list(labels.dropna().unique())
        if twins := case_twins(used):
            raise InputError(
                f"In column {labels.name!r}, {quoted(twins)} differ only in letter case. List the "
                "real responses with responses=, or spell each one way."
            )
        spelling |= {fold(label): label for label in used}
    # A declared level that never occurs still races, unless it only marks a miss.
    first = [spelling.get(fold(label), label) for label in declared]
    first = [label for label in first if fold(label) in spelling or fold(label) not in MISS_LABELS]
    return list(dict.fromkeys([*first, *sorted(spelling.values(), key=natural_key)]))


def choice_labels(column: pd.Series) -> pd.Series:
    """A column of stimuli or responses as text."""
    labels = as_labels(column)
    return labels.map({one: choice_label(one) for one in labels.dropna().unique()}).astype(object)


def choice_label(cell: object) -> str:
    """A column with misses is often written as 1.0 where the stimulus is written as 1."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", as_label(cell))
