"""Miss codes, response keys and correctness, turned into RTs and response labels."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayesrace.data.cells import as_label, as_labels, as_numbers, case_twins, folded
from bayesrace.data.coding import YES_OR_NO, choice_label, choice_labels
from bayesrace.data.layout import Layout
from bayesrace.data.table import Table, fold, quoted
from bayesrace.data.times import HOW_TO_MARK_A_MISS, MISS_LABELS
from bayesrace.data.trials import Trials
from bayesrace.errors import InputError

_RIGHT_OR_WRONG = {
    **{spelling: meaning == "yes" for spelling, meaning in YES_OR_NO.items()},
    "correct": True,
    **dict.fromkeys(("incorrect", "error", "wrong"), False),
}
_HIGHEST_RESPONSE_CODE = 98


def unlisted(column: pd.Series) -> pd.Series:
    """PsychoPy writes ['f'] and [0.45] when it is set to store every key press."""
    if column.dtype.kind in "biuf":
        return column
    lists = [cell for cell in column.unique() if isinstance(cell, str) and cell.startswith("[")]
    single = {c: c[1:-1].strip("'\"") for c in lists if c.endswith("]") and "," not in c}
    return column.astype(object).map(lambda cell: single.get(cell, cell)) if single else column


def coded_misses(times: pd.Series, answers: pd.Series | None, codes: Sequence[object]) -> pd.Series:
    """The trials whose RT or response is one of the user's codes for a miss."""
    if not codes:
        return pd.Series(False, index=times.index)
    labels = pd.Series([as_label(code) for code in codes])
    numbers = as_numbers(labels)[0]
    missed = as_numbers(times)[0].isin(numbers.dropna()) | _among(times, labels)
    if answers is not None:
        # An RT of 0 can mark a miss while a response of 0 is an answer.
        may_be_answers = numbers.between(0, _HIGHEST_RESPONSE_CODE)
        missed |= _among(answers, labels[~may_be_answers])
        missed |= _among(answers, labels) & as_labels(times).isna()
    return missed


def _among(column: pd.Series, codes: pd.Series) -> pd.Series:
    labels = choice_labels(column)
    return labels.notna() & folded(labels).isin([fold(choice_label(code)) for code in codes])


def response_labels(
    table: Table, column: pd.Series, seconds: pd.Series, missed: pd.Series, layout: Layout
) -> pd.Series:
    """The responses as text, missing exactly where the RT is."""
    labels = choice_labels(column).mask(missed)
    labels = labels.mask(seconds.isna() & folded(labels).isin(MISS_LABELS))
    if layout.keys is not None:
        meant = by_keys(labels, layout.keys)
        table.refuse(
            column,
            meant.isna() & labels.notna(),
            f"keys= has only {quoted(layout.keys)}. Add to it, or list the code in misses=.",
        )
        labels = meant
    if layout.withheld is not None:
        withheld = fold(choice_label(layout.withheld))
        spellings = [key for key, meaning in YES_OR_NO.items() if meaning == withheld]
        held_back = folded(labels).isin([withheld, *spellings])
        _refuse_timed_withholding(table, column, held_back & seconds.notna())
        labels = labels.mask(held_back)
    table.refuse(
        column,
        labels.notna() & seconds.isna(),
        f"There is no RT there. {HOW_TO_MARK_A_MISS} In a go/no-go task, pass withheld=.",
    )
    table.refuse(
        column, labels.isna() & seconds.notna(), f"But there is an RT there. {HOW_TO_MARK_A_MISS}"
    )
    return labels


def by_keys(labels: pd.Series, keys: Mapping[object, object]) -> pd.Series:
    """What each key means, or NaN. A label that is already a meaning stays."""
    exact = {choice_label(key): choice_label(meaning) for key, meaning in keys.items()}
    twins = case_twins(exact)
    loose = {fold(meaning): meaning for meaning in exact.values()}
    loose |= {fold(key): meaning for key, meaning in exact.items() if key not in twins}
    meanings = {key: exact.get(key, loose.get(fold(key))) for key in labels.dropna().unique()}
    return labels.map(meanings).astype(object)


def codes_from_correctness(
    table: Table, column: pd.Series, design: Trials, seconds: pd.Series, missed: pd.Series
) -> np.ndarray:
    """With two responses, the one called for if the trial was right, and the other if not."""
    expected = design.correct_response
    if expected is None or len(design.responses) != 2:
        raise InputError(
            f"correct= tells the response only if there are two, but the stimuli are "
            f"{quoted(design.responses)}. Name the column of responses with response=, or, if "
            "a stimulus never occurs, list both with responses=."
        )
    responded = seconds.notna()
    right = folded(choice_labels(column)).map(_RIGHT_OR_WRONG)
    table.refuse(
        column, right.isna() & responded, "Correctness is 1 or 0 (or true/false, correct/error)."
    )
    is_right = right.isin([True])
    codes = np.where(is_right, expected.cat.codes, 1 - expected.cat.codes)
    table.refuse(
        column,
        is_right & ~responded & ~missed & (expected != design.withheld),
        "But there is no RT there. In a go/no-go task, pass withheld=.",
    )
    if design.withheld is not None:
        held_back = codes == design.responses.index(design.withheld)
        _refuse_timed_withholding(table, column, responded & held_back)
        table.refuse(
            column,
            right.isin([False]) & ~responded & ~missed & ~held_back,
            "That trial called for no response, so an error there is a false alarm, yet it has no "
            "RT. If an RT marks every response, leave correct= out.",
        )
    return np.where(responded, codes, -1)


def _refuse_timed_withholding(table: Table, column: pd.Series, mask: pd.Series) -> None:
    table.refuse(
        column,
        mask,
        "That means the withheld response, yet it has an RT. If that is when the trial timed out, "
        "pass deadline=.",
    )
