"""The same experiment with other numbers of participants and trials."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from bayesrace.data import Trials
from bayesrace.design.design import Design
from bayesrace.design.levels import distinct
from bayesrace.errors import InputError, check_whole
from bayesrace.numerics.arrays import Indices
from bayesrace.results.draws import evenly_spaced
from bayesrace.results.tables import group_level_predictors

type Counts = int | Sequence[int] | None

MOST_TRIALS = 2_000_000


@dataclass(frozen=True, eq=False)
class Plan:
    """Trials to simulate, and for each participant the original one whose trials they repeat."""

    trials: Trials
    originals: tuple[str, ...]

    @property
    def size(self) -> tuple[int, int]:
        """The number of participants, and their mean number of trials."""
        return len(self.originals), round(len(self.trials) / len(self.originals))


def plans(designs: Sequence[Design], participants: Counts, trials: Counts) -> list[Plan]:
    """Every combination of the counts. `designs` are each model's, for the same trials."""
    counts = product(_listed("participants", participants), _listed("trials", trials))
    return [_resize(designs, *pair) for pair in counts]


def _listed(name: str, counts: Counts) -> Sequence[int | None]:
    if counts is None:
        return [None]
    listed = list(counts) if isinstance(counts, Iterable) else [counts]
    for count in listed or [0]:
        check_whole(name, count, 1)
    return sorted(set(listed))


def _resize(designs: Sequence[Design], participants: int | None, trials: int | None) -> Plan:
    """Sorting first keeps groups, and each person's conditions, in their proportions."""
    original = designs[0].trials
    frame, names = original.frame, original.participants
    total = (participants or len(names)) * (trials or len(frame) // len(names))
    if total > MOST_TRIALS:
        raise InputError(f"A simulated data set has at most {MOST_TRIALS:,} trials, not {total:,}.")
    people, labels = np.arange(len(names)), names
    if participants not in (None, len(names)):
        groups = [_group_of_participant(design) for design in designs]
        people = np.lexsort(groups)[evenly_spaced(participants, len(names))]
        labels = tuple(f"S{number}" for number in range(1, participants + 1))
    order = np.lexsort([design.binding.conditions.of_trial for design in designs])
    owner = frame["participant"].cat.codes.to_numpy()[order]
    rows = [order[owner == person] for person in people]
    rows = [np.sort(own[evenly_spaced(trials or len(own), len(own))]) for own in rows]
    codes = np.repeat(np.arange(len(rows)), [len(own) for own in rows])
    resized = frame.iloc[np.concatenate(rows)].reset_index(drop=True)
    resized["participant"] = pd.Categorical.from_codes(codes, labels)
    return Plan(replace(original, frame=resized), tuple(names[person] for person in people))


def _group_of_participant(design: Design) -> Indices:
    people = group_level_predictors(design)
    return distinct(people, sorted(people.columns[1:], key=lambda name: people[name].nunique()))[1]
