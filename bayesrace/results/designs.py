"""Bind a fit's participants to a design that they were not fitted to."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesrace.data import Trials, read_design
from bayesrace.data.history import PREFIX
from bayesrace.data.table import fold
from bayesrace.design.binding import Binding
from bayesrace.design.design import Design
from bayesrace.design.levels import is_factor, labels
from bayesrace.errors import InputError, listing
from bayesrace.results.tables import group_level_predictors


def bind_design(fitted: Design, design: Trials | pd.DataFrame) -> Binding:
    """Group-level predictors come from the fit: each participant has one value of them."""
    if not isinstance(design, Trials | pd.DataFrame):
        raise InputError(f"design is Trials or a DataFrame, not a {type(design).__name__}.")
    if not len(design):
        raise InputError("The design has no rows.")
    people = group_level_predictors(fitted)
    trials = design if isinstance(design, Trials) else _read(fitted.trials, design, people)
    absent = [name for name in people if name in fitted.trials.frame and name not in trials.frame]
    own = _rows_of(people, trials.frame)
    frame = trials.frame.assign(**{name: own[name] for name in absent})
    binding = fitted.bind(replace(trials, frame=frame))
    _refuse_other_groups(people, binding.conditions.frame)
    return binding


def _read(fitted: Trials, design: pd.DataFrame, people: pd.DataFrame) -> Trials:
    given = {fold(str(name)) for name in design}
    rules = list(fitted.frame["rule"].unique()) if fitted.channels else []
    if len(rules) > 1 and "rule" not in given:
        raise InputError(f"The fit has the rules {listing(rules)}. Give the design a rule column.")
    remembered = [
        name
        for name in fitted.frame.columns.drop(["response", "rt"])
        if fold(name) in given and PREFIX + name in fitted.frame
    ]
    trials = read_design(
        design,
        channels=fitted.channels,
        responses=fitted.responses,
        rule=rules[0] if len(rules) == 1 and "rule" not in given else "rule",
        withheld=fitted.withheld,
        window=fitted.window,
        deadline=fitted.deadline,
        onsets=dict(fitted.onsets),
        history=remembered if "trial" in given else False,
        factors=[
            name
            for name, column in fitted.frame.items()
            if name in design and is_factor(column) and column.cat.categories.dtype.kind in "iuf"
        ],
    )
    expected = trials.correct_response
    if trials.hides_misses and expected is not None and (expected == trials.withheld).any():
        raise InputError(
            f"The fit's window, {fitted.window}, leaves out trials with no response, but the "
            "design has trials that call for none. Give it as br.read_design(..., withheld=...), "
            "with no window."
        )
    return trials if "participant" in given else _cross(trials, people)


def _cross(trials: Trials, people: pd.DataFrame) -> Trials:
    """Give each row to every participant, or to those of the group that it names."""
    named = [name for name in people.columns[1:] if name in trials.frame]
    belongs = np.ones((len(people), len(trials)), dtype=bool)
    for name in named:
        belongs &= labels(people[name])[:, None] == labels(trials.frame[name])
    if not belongs.any(axis=0).all():
        raise InputError(
            f"No fitted participant has the {listing(named)} of the design's rows "
            f"{listing(np.flatnonzero(~belongs.any(axis=0)))}, and predictions are for fitted "
            "participants. Leave that out, and each gets their own."
        )
    person, row = np.nonzero(belongs)
    participant = people["participant"].array[person].remove_unused_categories()
    frame = trials.frame.iloc[row].reset_index(drop=True)
    return replace(trials, frame=frame.assign(participant=participant))


def _rows_of(people: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    """Each row's participant's predictors."""
    names = pd.Index(labels(people["participant"]))
    person = names.get_indexer(labels(frame["participant"]))
    if (person < 0).any():
        raise InputError(
            f"The design has participants {listing(frame['participant'][person < 0].unique())}, "
            f"but the fit has only {listing(names)}."
        )
    return people.iloc[person].reset_index(drop=True)


def _refuse_other_groups(people: pd.DataFrame, conditions: pd.DataFrame) -> None:
    """Coefficients already hold the group's effect, so another value would silently do nothing."""
    own = _rows_of(people, conditions)
    for name in people.columns[1:]:
        moved = labels(own[name]) != labels(conditions[name])
        if moved.any():
            raise InputError(
                f"{name} is a group-level predictor, and the design changes it for "
                f"{listing(conditions['participant'][moved].unique())}. Predictions are for "
                "participants as they were fitted, so leave that column out."
            )
