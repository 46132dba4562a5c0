"""Fit a wiring to some trials, or say why the model does not suit them."""

from dataclasses import replace

from bayesrace.data import Trials
from bayesrace.errors import InputError, listing
from bayesrace.numerics.wiring import Wiring

MOST_ACCUMULATORS = 64


def wire(model: Wiring, trials: Trials) -> Wiring:
    """The model's wiring with these trials' sizes, withheld response and window."""
    if not isinstance(trials, Trials):
        raise TypeError(f"Expected Trials, from br.read_trials, but got a {type(trials).__name__}.")
    if not len(trials):
        raise InputError("There are no trials.")
    _check_channels(model, trials)
    wiring = replace(model, n_channels=max(len(trials.channels), 1), window=trials.window)
    if model.architecture == "redundant":
        return replace(wiring, n_responses=1)
    withheld = None if trials.withheld is None else trials.responses.index(trials.withheld)
    wiring = replace(wiring, n_responses=len(trials.responses), withheld=withheld)
    if wiring.n_units > MOST_ACCUMULATORS:
        raise InputError(
            f"These trials need {wiring.n_units} accumulators, and the limit is "
            f"{MOST_ACCUMULATORS}. Their responses are {listing(trials.responses)}."
        )
    return wiring


def _check_channels(model: Wiring, trials: Trials) -> None:
    architecture, frame = model.architecture, trials.frame
    if architecture == "race":
        if trials.channels:
            raise InputError("A plain race has no channels: read the trials without channels=.")
        return
    if len(trials.channels) < 2:
        raise InputError(
            f"The {architecture} architecture needs two or more channels. Name their columns with "
            "channels= (--channels on the command line)."
        )
    if architecture == "redundant" and (frame["response"] == "no").any():
        raise InputError(
            "The redundant architecture is for detection, in which people respond or do not, but "
            "these trials have 'no' responses. Use 'logical' or 'coactive'."
        )
    if (frame["rule"] == "XOR").any() and not (model.settled and len(trials.channels) == 2):
        raise InputError(
            "XOR is defined only if each of two channels settles on yes or no: use "
            "br.Model('logical', settled=True)."
        )
    if architecture == "coactive" and any(frame[column].any() for _, column in trials.onsets):
        raise InputError(
            "A coactive accumulator has one rate throughout, so no channel can start late. Use "
            "'logical' or 'redundant'."
        )
