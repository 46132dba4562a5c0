"""Telling detection data from yes/no data whose response column was not found."""

import re
from difflib import SequenceMatcher

import pandas as pd

from bayesrace.data.cells import as_labels
from bayesrace.data.history import PREFIX
from bayesrace.data.layout import Layout
from bayesrace.data.table import Table, fold
from bayesrace.data.trials import Trials
from bayesrace.errors import InputError

_NAMES_A_RESPONSE = re.compile(r"resp|answer|choice|key|button|decision|antwort|r[eé]ponse|^r$")
_MOST_KEYS = 4
_ENOUGH_CATCH_TRIALS = 10
_ADVICE = "or response=None if people only pressed a key or did not."


def refuse_unnamed_responses(table: Table, layout: Layout, trials: Trials) -> None:
    """Raise if data that were taken for detection show signs of a second response."""
    responded = trials.frame["rt"].notna()
    to_withhold = pd.Series(trials.correct_response) == trials.withheld
    blank = (trials.frame[list(trials.channels)] == 0).all(axis="columns")
    answered = [
        rows
        for rows in (to_withhold, to_withhold & blank)
        if 2 * responded[rows].sum() > rows.sum()
    ]
    if not answered and to_withhold.sum() >= _ENOUGH_CATCH_TRIALS:
        return
    used = {table.find(name) for name in layout.expected() if name not in layout.factors}
    for name, column in table.frame.items():
        if name not in used and _holds_responses(str(name), column, responded):
            raise InputError(
                f"There is no column 'response', but {name!r} may hold the responses. Pass "
                f"response={name!r} to use it, {_ADVICE}"
            )
    if answered:
        raise InputError(
            f"There is no column 'response', yet {responded[answered[0]].mean():.0%} of "
            f"{answered[0].sum()} trials that call for 'no' have an RT, unlike in detection. Name "
            f"the column of responses with response=, or that of accuracy with correct=, {_ADVICE}"
        )


def _holds_responses(name: str, column: pd.Series, responded: pd.Series) -> bool:
    if fold(name).startswith(PREFIX) or column.nunique() > 3 * _MOST_KEYS:
        return False
    given = {fold(label) for label in as_labels(column[responded]).dropna().unique()}
    if not 1 < len(given) <= _MOST_KEYS:
        return False
    misspelt = SequenceMatcher(None, fold(name), "response").ratio() >= 0.75
    return misspelt or bool(_NAMES_A_RESPONSE.search(fold(name))) or given >= {"yes", "no"}
