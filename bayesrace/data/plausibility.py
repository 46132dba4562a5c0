"""Signs that well-formed trials were coded wrongly."""

import pandas as pd
from scipy.special import bdtr

from bayesrace.data.table import quoted, warn
from bayesrace.data.trials import Trials
from bayesrace.errors import InputError, listing

# In fewer trials than this, a level can be missing by chance.
MIN_TRIALS = 20
FALSE_ALARM_RATE = 1e-3


def check_signals(trials: Trials) -> None:
    """Warn of codings such as 1/2 or -1/1, under which a channel is never absent."""
    for channel in trials.channels:
        signal = trials.frame[channel]
        never_absent = len(signal) >= MIN_TRIALS and signal.nunique() > 1 and (signal != 0).all()
        if never_absent or (signal < 0).any():
            warn(
                f"Channel {channel!r} has the signals {listing(sorted(signal.unique()))}. Only 0 "
                "means absent: every other value was read as present."
            )


def check_choices(trials: Trials) -> None:
    """Every label becomes an accumulator, so point out those that may not be responses."""
    frame = trials.frame
    if trials.channels or frame["response"].count() < MIN_TRIALS:
        return
    given = set(frame["response"].dropna()) | ({trials.withheld} if trials.withheld else set())
    shown = set(frame["stimulus"]) if "stimulus" in frame else None
    if shown is not None and given.isdisjoint(shown):
        raise InputError(
            f"The responses ({quoted(sorted(given))}) and the stimuli ({quoted(sorted(shown))}) "
            "share no label. Code each stimulus as the response that is correct for it, or rename "
            "the column if it means something else."
        )
    matched = given if shown is None else given & shown
    if stray := [label for label in trials.responses if label not in matched]:
        fault = "given as a response" if shown is None else "both a stimulus and a response"
        warn(
            f"Never {fault}: {quoted(stray)}. Each still gets an accumulator. Mend typos and miss "
            "codes, or confirm the full list with responses=."
        )


def check_accuracy(trials: Trials) -> None:
    """Warn of accuracy too far below chance to be luck, overall or for any participant."""
    correct = trials.correct
    if correct is None:
        return
    frame, chance = trials.frame, 1 / len(trials.responses)
    who = frame["participant"].astype(str)
    if trials.channels:
        who = who + " under " + frame["rule"].astype(str)
    if trials.withheld is not None:
        # Missing most faint signals is no sign of a wrong coding; many false alarms are.
        correct = correct.where(trials.correct_response == trials.withheld)
    low = _below_chance(correct, who, chance)
    low = low or _below_chance(correct, pd.Series("the whole sample", frame.index), chance)
    if trials.channels and not low:
        # A column of 1 for correct and 0 for wrong, taken for yes and no, shows only here.
        blank = (frame[list(trials.channels)] == 0).all(axis="columns")
        low = _below_chance(correct[blank], pd.Series("trials with no signal", frame.index), chance)
    if low:
        warn(
            f"Accuracy is below chance ({chance:.0%}) for {listing(low)}. Check that the labels "
            "are not swapped, and that the response column holds the response, not its correctness."
        )


def _below_chance(correct: pd.Series, groups: pd.Series, chance: float) -> list[str]:
    counts = correct.dropna().astype(int).groupby(groups, sort=False).agg(["sum", "size"])
    return [
        f"{name} ({right / total:.0%})"
        for name, right, total in counts.itertuples()
        if bdtr(right, total, chance) < FALSE_ALARM_RATE / len(counts)
    ]
