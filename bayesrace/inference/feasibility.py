"""Refuse, before sampling, trials that a model cannot explain."""

import numpy as np

from bayesrace.design.design import Design
from bayesrace.errors import InputError, listing

# No decision is made this soon after a stimulus, in seconds.
_ANTICIPATION = 0.1


def check_feasible(design: Design) -> None:
    frame, wiring = design.trials.frame, design.wiring
    missed = frame["rt"].isna()
    if missed.all():
        raise InputError("These trials have no responses: they are a design, with nothing to fit.")
    unexplained = missed & np.isinf(design.trials.deadlines)
    if wiring.always_responds and unexplained.any():
        raise InputError(
            f"Rows {listing(np.flatnonzero(unexplained))} of the trials have no response, but in "
            "this model one always comes. If they timed out, read the trials with deadline=. If "
            "people sometimes missed a trial, use omission=True (--omission)."
        )
    if wiring.architecture == "redundant" and not wiring.lapse:
        _check_false_alarms(design)
    if wiring.lapse or "t0" not in design.free:
        return
    typical = frame.groupby("participant", observed=True)["rt"].transform("median")
    early = frame[(frame["rt"] < _ANTICIPATION) & (frame["rt"] < typical / 3)].sort_values("rt")
    if len(early):
        named = (
            f"row {row} (participant {who}, {rt:.3g} s)"
            for row, who, rt in early[["participant", "rt"]].itertuples()
        )
        raise InputError(
            "With lapse=False, t0 cannot exceed a participant's fastest RT, and these look like "
            f"anticipations: {listing(named, 3)}. Use lapse=True, or read the trials with "
            f"window=({_ANTICIPATION}, None)."
        )


def _check_false_alarms(design: Design) -> None:
    trials = design.trials
    unprovoked = (trials.frame[list(trials.channels)] == 0).all(axis="columns")
    if not design.wiring.rule_breaking:
        unprovoked = trials.correct_response == "no"
    if len(rows := np.flatnonzero(unprovoked & trials.frame["rt"].notna())):
        raise InputError(
            f"Rows {listing(rows)} of the trials are false alarms, which this model can explain "
            "only as guesses. Use lapse=True."
        )
