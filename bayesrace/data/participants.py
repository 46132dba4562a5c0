"""Whose trial each row is."""

import re

import pandas as pd

from bayesrace.data.cells import MISSING, as_labels, case_twins, is_declared, ordered_levels
from bayesrace.data.folders import file_label
from bayesrace.data.table import NOT_TRIALS, Table, quoted, warn_of_data
from bayesrace.errors import InputError, listing

ONLY_PARTICIPANT = "1"

_NAMES_A_PERSON = re.compile(
    r"(participants?|subjects?|subjs?|subs?|sbj|ss?|pp[nt]?|ptp|vpn?|person|observer|worker|user"
    r"|patient|animal|prolificp?|proband|sujet|sujeto)(id|idx|index|n|nr|no|num|number|code|name)?"
    r"|[psu]?id|part(id|nr|no|num)|initials|name"
)


def read_participants(table: Table, name: str | None) -> pd.Categorical:
    """Participants from the named column, or else from file names, or else a single one."""
    if name is None:
        return _without_column(table)
    if name == "participant" and table.find(name) is None:
        _refuse_to_pool(table)
        return _without_column(table)
    column = table.column(name, "Name the column of participant ids with participant=.")
    labels = as_labels(column, missing=[""])
    table.refuse(column, labels.isna(), f"Every trial needs a participant. {NOT_TRIALS}")
    levels = ordered_levels(column, labels)
    if not is_declared(column):
        if twins := case_twins(levels):
            raise InputError(
                f"The participants {quoted(twins)} differ only in letter case. Spell each person "
                "one way, or give different people different ids."
            )
        # NA is kept, as it may be someone's initials.
        if (doubtful := labels.isin(MISSING)).any():
            warn_of_data(f"{table.point_at(column, doubtful)} This was read as a participant's id.")
    return pd.Categorical(labels, categories=levels)


def may_name_people(column: object) -> bool:
    return bool(_NAMES_A_PERSON.fullmatch(re.sub(r"[\W_]", "", str(column)).lower()))


def _refuse_to_pool(table: Table) -> None:
    if candidates := list(filter(may_name_people, table.frame)):
        raise InputError(
            f"There is no column 'participant', but {quoted(candidates)} may say who did each "
            f"trial. Pass participant={candidates[0]!r} to use it, or participant=None if each "
            "file or DataFrame is one person."
        )


def _without_column(table: Table) -> pd.Categorical:
    if table.files is None or not table.from_collection:
        return pd.Categorical([ONLY_PARTICIPANT] * len(table.frame))
    files = pd.Series(table.files)
    label_of = pd.Series({file: file_label(file) for file in files.unique()})
    if (shared := label_of.duplicated(keep=False)).any():
        raise InputError(
            f"Participants are named after their files, but {listing(label_of.index[shared])} "
            "share a name. Rename the files, or add a participant column."
        )
    labels = files.map(label_of)
    return pd.Categorical(labels, categories=ordered_levels(labels, labels))
