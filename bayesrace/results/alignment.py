"""Match up the rows of two sets of trials, which may be in different orders."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesrace.data import Trials
from bayesrace.design.levels import labels
from bayesrace.errors import InputError, listing
from bayesrace.numerics.arrays import Floats, Indices

# What a likelihood is the probability of. Models may differ in every other column.
_IDENTITY = ("participant", "response", "rt")
# Converting milliseconds can change an RT's last bit.
_RT_DECIMALS = 9


def align(first: Trials, second: Trials, names: tuple[str, str]) -> Indices:
    """For each of the first's trials, its row among the second's."""
    _check_recording(first, second, names)
    frames = [t.frame.assign(rt=t.frame["rt"].round(_RT_DECIMALS)) for t in (first, second)]
    keys = [np.zeros(len(frame), dtype=np.int64) for frame in frames]
    for column in _IDENTITY:
        keys = _refine(keys, frames, column)
    if not _same_counts(keys):
        raise InputError(
            f"{names[0]!r} and {names[1]!r} were fitted to different trials, so their scores "
            f"cannot be compared: {_difference(frames, keys, names)}. Fit both to the same trials."
        )
    deadlines = [pd.DataFrame({"deadline": _seconds(t.deadlines)}) for t in (first, second)]
    keys = _refine(keys, deadlines, "deadline")
    if not _same_counts(keys):
        raise _recorded_differently(names, "deadline", "they give some trials different ones")
    # Trials that tie are told apart by each further column on which the two sets agree.
    for column in frames[0].columns.intersection(frames[1].columns).drop(list(_IDENTITY)):
        refined = _refine(keys, frames, column)
        if _same_counts(refined):
            keys = refined
    rows = np.empty(len(first), dtype=np.int64)
    rows[np.argsort(keys[0], kind="stable")] = np.argsort(keys[1], kind="stable")
    return rows


def _check_recording(first: Trials, second: Trials, names: tuple[str, str]) -> None:
    """These come first, since they are often why the rows differ too."""
    settings = {
        "window": lambda trials: _seconds(trials.window or (0, np.inf)).tolist(),
        "deadline": lambda trials: set(_seconds(trials.deadlines)),
        "withheld": lambda trials: trials.withheld,
    }
    for name, meaning in settings.items():
        ours, theirs = getattr(first, name), getattr(second, name)
        if ours != theirs and meaning(first) != meaning(second):
            raise _recorded_differently(names, name, f"one has {ours!r}, and the other {theirs!r}")


def _recorded_differently(names: tuple[str, str], setting: str, detail: str) -> InputError:
    return InputError(
        f"The trials of {names[0]!r} and {names[1]!r} differ in {setting}: {detail}. Their "
        "likelihoods are of different outcomes, so they cannot be compared. Read the trials in one "
        "way, and fit both models to those."
    )


def _seconds(times: ArrayLike) -> Floats:
    return np.round(np.asarray(times, dtype=float), _RT_DECIMALS)


def _refine(keys: list[Indices], frames: list[pd.DataFrame], column: str) -> list[Indices]:
    """New keys, which two rows share only if they also agree on this column."""
    codes, levels = pd.factorize(np.concatenate([labels(frame[column]) for frame in frames]))
    return np.split(pd.factorize(np.concatenate(keys) * len(levels) + codes)[0], [len(keys[0])])


def _same_counts(keys: list[Indices]) -> bool:
    return np.array_equal(np.sort(keys[0]), np.sort(keys[1]))


def _difference(frames: list[pd.DataFrame], keys: list[Indices], names: tuple[str, str]) -> str:
    for column in ("participant", "response"):
        ours, theirs = (set(frame[column].dropna().unique()) for frame in frames)
        if ours != theirs:
            return f"only one of them has {column} {listing(sorted(map(str, ours ^ theirs)))}"
    if len(frames[0]) != len(frames[1]):
        spans = [
            f"{len(frame)} trials with RTs from {frame['rt'].min():g} to {frame['rt'].max():g} s"
            for frame in frames
        ]
        return f"one has {spans[0]}, and the other {spans[1]}"
    ours_count, theirs_count = (np.bincount(key, minlength=2 * len(key)) for key in keys)
    unmatched = np.flatnonzero((ours_count > theirs_count)[keys[0]])
    return (
        f"rows {listing(unmatched)} of {names[0]!r} have no equal in participant, response and RT"
    )
