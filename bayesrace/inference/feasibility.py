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
    if wiring.truncated and missed.any():
        raise InputError(
            f"Rows {listing(np.flatnonzero(missed))} of the trials have no response, but with "
            "drift='truncated' one always comes. Leave them out: trials.subset('rt > 0')."
        )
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
            f"anticipations: {listing(named, 3)}. Use lapse=True, or leave them out: "
            f"trials.subset('rt >= {_ANTICIPATION}')."
        )
