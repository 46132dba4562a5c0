"""What a reader of the printed trials should look into."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd
from scipy.special import bdtr

from bayesrace.errors import listing

if TYPE_CHECKING:
    from bayesrace.data.trials import Trials

FALSE_ALARM_RATE = 1e-3
ANTICIPATION = 0.1
LEAST_PILE = 5


def suspicions(trials: Trials) -> list[str]:
    """A sentence for each oddity in the outcomes."""
    frame = trials.frame
    rt, found = frame["rt"].dropna(), []
    if rt.empty:
        return []
    if low := below_chance(trials):
        found.append(f"Accuracy is below chance for {listing(low)}.")
    if fast := int((rt < ANTICIPATION).sum()):
        found.append(
            f"RTs under {ANTICIPATION:g} s: {fast:,}. The lapse absorbs anticipations, or window= "
            "leaves them out."
        )
    counts = rt.value_counts().sort_index()
    if len(counts) > 1 and counts.iloc[-1] >= max(LEAST_PILE, 3 * counts.iloc[-2]):
        found.append(
            f"{counts.iloc[-1]:,} RTs are exactly {rt.max():g} s, the slowest. If they are "
            f"time-outs, pass deadline={rt.max():g}."
        )
    if delayed := _count_wholly_delayed(trials):
        found.append(
            f"Trials on which every signal starts late: {delayed:,}. Their RTs are taken to "
            "include the delay. If they count from the first signal, make its delay 0."
        )
    each = frame["rt"].groupby(frame["participant"], observed=True).agg(["count", "size"])
    if len(silent := each.index[each["count"] == 0]):
        found.append(f"No responses at all from {listing(silent)}.")
    if len(few := each.index[each["size"] < each["size"].median() / 4]):
        found.append(f"Under a quarter of the usual number of trials from {listing(few)}.")
    return found


def _count_wholly_delayed(trials: Trials) -> int:
    """A block's asynchrony is often written on its single-signal trials too."""
    present = trials.frame[list(trials.channels)].to_numpy() != 0
    return int((present.any(axis=1) & ((trials.delays > 0) == present).all(axis=1)).sum())


def below_chance(trials: Trials) -> list[str]:
    """Who is too far below chance for it to be luck, each with their accuracy."""
    correct = trials.correct
    if correct is None:
        return []
    frame, chance = trials.frame, 1 / len(trials.responses)
    who = frame["participant"].astype(str)
    if trials.channels:
        who = who + " under " + frame["rule"].astype(str)
    if trials.withheld is not None:
        # Missing most faint signals is no sign of a wrong coding; many false alarms are.
        correct = correct.where(trials.correct_response == trials.withheld)
    low = _below(correct, who, chance)
    low = low or _below(correct, pd.Series("the whole sample", frame.index), chance)
    if trials.channels and not low:
        # A column of 1 for correct and 0 for wrong, taken for yes and no, shows only here.
        blank = (frame[list(trials.channels)] == 0).all(axis="columns")
        low = _below(correct[blank], pd.Series("trials with no signal", frame.index), chance)
    return low


def _below(correct: pd.Series, groups: pd.Series, chance: float) -> list[str]:
    counts = correct.dropna().astype(int).groupby(groups, sort=False).agg(["sum", "size"])
    return [
        f"{name} ({right / total:.0%})"
        for name, right, total in counts.itertuples()
        if bdtr(right, total, chance) < FALSE_ALARM_RATE / len(counts)
    ]
