"""Signs that well-formed trials were coded wrongly."""

from bayesrace.data.suspicions import below_chance
from bayesrace.data.table import quoted, warn_of_data
from bayesrace.data.trials import Trials
from bayesrace.errors import InputError, listing

# In fewer trials than this, a level can be missing by chance.
LEAST_TRIALS = 20


def check_signals(trials: Trials) -> None:
    """Warn of codings such as 1/2 or -1/1, under which a channel is never absent."""
    for channel in trials.channels:
        signal = trials.frame[channel]
        never_absent = len(signal) >= LEAST_TRIALS and signal.nunique() > 1 and (signal != 0).all()
        if never_absent or (signal < 0).any():
            warn_of_data(
                f"Channel {channel!r} has the signals {listing(sorted(signal.unique()))}. Only 0 "
                "means absent: every other value was read as present."
            )


def check_choices(trials: Trials) -> None:
    """Every label becomes an accumulator, so point out those that may not be responses."""
    frame = trials.frame
    if trials.channels or frame["response"].count() < LEAST_TRIALS:
        return
    given = set(frame["response"].dropna().unique()) | (
        {trials.withheld} if trials.withheld else set()
    )
    shown = set(frame["stimulus"].unique()) if "stimulus" in frame else None
    if shown is not None and given.isdisjoint(shown):
        raise InputError(
            f"The responses ({quoted(sorted(given))}) and the stimuli ({quoted(sorted(shown))}) "
            "share no label. Say which stimulus each response stands for with keys=, or name the "
            "column of correct responses with stimulus=."
        )
    matched = given if shown is None else given & shown
    if stray := [label for label in trials.responses if label not in matched]:
        fault = "given as a response" if shown is None else "both a stimulus and a response"
        warn_of_data(
            f"Never {fault}: {quoted(stray)}. Each still gets an accumulator. Mend typos and miss "
            "codes, confirm the full list with responses=, or name a no-go response with withheld=."
        )


def check_accuracy(trials: Trials) -> None:
    """Warn of accuracy too far below chance to be luck, overall or for any participant."""
    if low := below_chance(trials):
        warn_of_data(
            f"Accuracy is below chance ({1 / len(trials.responses):.0%}) for {listing(low)}. Check "
            "that the labels are not swapped, and that the response column holds the response, "
            "not its correctness."
        )


def check_withholding(trials: Trials) -> None:
    """Warn of a go/no-go task that was read as a choice in which one key was never pressed."""
    given = trials.frame["response"]
    if not trials.channels or trials.withheld or given.count() < LEAST_TRIALS:
        return
    unanswered = given.isna()[trials.correct_response == "no"]
    if (given != "no").all() and unanswered.mean() > 0.5:
        warn_of_data(
            "No one ever responded 'no', and most trials that call for it have no response. If "
            "not responding meant no, pass withheld='no'."
        )
