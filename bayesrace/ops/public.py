"""PyMC distributions on (rt, response), for use in a model of your own."""

from dataclasses import replace
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Variable

from bayesrace.errors import InputError, listing
from bayesrace.numerics.accumulators import ACCUMULATORS
from bayesrace.numerics.architectures import RULES
from bayesrace.numerics.parameters import LAPSE
from bayesrace.numerics.wiring import Wiring
from bayesrace.ops.broadcasting import common_length, deadlines, look_up, rule_codes, with_axes
from bayesrace.ops.distribution import RaceTrials, TrialDistribution, as_numbers

_AXES = {
    "race": ["response"],
    "logical": ["channel", "response"],
    "coactive": ["channel", "response"],
    "redundant": ["channel"],
}
_PRESENT = replace(LAPSE, name="present", meaning="whether a signal is there")
_PASSED_ON = ("shape", "size", "rng", "return_next_rng", "known_trials")


class Race(TrialDistribution):
    """A race with one accumulator for each response; the first to finish is the response.

    A trial is the pair `(rt, response)`: seconds, and the index of the response. No response
    is `(inf, -1)`.

    Parameters
    ----------
    v, sv, B, A, t0
        The accumulator's parameters (these are the LBA's) and the non-decision time. Each
        broadcasts to `(trial, response)`, so one value for each trial has shape `(n, 1)`.
    lapse
        The probability of a guess: one value, or one for each trial. By default there are none.
    omission
        Likewise, the probability of missing a trial altogether.
    deadline
        When trials time out, in seconds: one value, or one for each trial.
    window
        The RTs outside which trials were left out, as a pair.
    withheld
        The index of a response that is given by not responding.
    drift
        `"truncated"` to positive rates, or `"untruncated"`. By default the accumulator's own.
    accumulator
        The kind of accumulator, which sets the parameters' names.
    """

    @classmethod
    def dist(cls, **arguments: Any) -> Any:  # type: ignore[override]
        return _build("race", RULES[0], **arguments)


class Logical(TrialDistribution):
    """A yes and a no accumulator for each channel, combined by a logical rule.

    Response 0 is yes, and 1 is no. The arguments are those of `Race`, with these differences.

    Parameters
    ----------
    v, sv, B, A, t0
        Each broadcasts to `(trial, channel, response)`.
    rule
        `"AND"`, `"OR"` or, if two channels settle, `"XOR"`; or one of them for each trial. In a
        tensor they are 0, 1 and 2.
    settled
        Whether a channel's first finisher settles it.
    p, q
        For rule breaking: the probability of following the rule, and that of using the first
        channel otherwise. One value, or one for each trial. With more than two channels, `q` is
        their weights, and broadcasts to `(trial, channel)`.
    """

    @classmethod
    def dist(cls, *, rule: Any = None, **arguments: Any) -> Any:  # type: ignore[override]
        if rule is None:
            raise InputError("Logical needs rule='AND', rule='OR', or one of them for each trial.")
        return _build("logical", rule, **arguments)


class Coactive(TrialDistribution):
    """One yes and one no accumulator, in which the channels' mean rates and variances add.

    The arguments are those of `Logical`. `B`, `A` and `t0` belong to the pooled accumulators and
    may not differ by channel. `rule` is optional and changes nothing by itself: in this model a
    rule acts only through the thresholds that you give its trials.
    """

    @classmethod
    def dist(cls, *, rule: Any = RULES[0], **arguments: Any) -> Any:  # type: ignore[override]
        return _build("coactive", rule, **arguments)


class Redundant(TrialDistribution):
    """Detection: one accumulator for each signal that is present. The only response is 0.

    The arguments are those of `Logical`, with these differences.

    Parameters
    ----------
    mu, sigma, t0
        The LATER unit's parameters, each of which broadcasts to `(trial, channel)`. By default
        `t0` is 0.
    rho, eta
        One value, or one for each trial; by default 0. They act where two signals are present.
    present
        Booleans that broadcast to `(trial, channel)`. By default every signal is.
    rule
        By default `"OR"`.
    """

    @classmethod
    def dist(  # type: ignore[override]
        cls, *, rule: Any = "OR", present: Any = True, accumulator: str = "later", **arguments: Any
    ) -> Any:
        if accumulator == "later":
            arguments = {"t0": 0.0, "rho": 0.0, "eta": 0.0} | arguments
        return _build("redundant", rule, accumulator=accumulator, present=present, **arguments)


def _build(architecture: str, rule: Any, /, **arguments: Any) -> Any:
    passed_on = {name: arguments.pop(name) for name in _PASSED_ON if name in arguments}
    given = {name: value for name, value in arguments.items() if value is not None}
    per_trial = {"rule": rule_codes(rule), "deadline": deadlines(given.pop("deadline", np.inf))}
    present = given.pop("present", True) if architecture == "redundant" else None
    wiring = _unsized_wiring(architecture, given)
    axes = _AXES[architecture]
    units = {x.name: with_axes(x, given[x.name], axes) for x in wiring.unit_parameters}
    if present is not None:
        units["present"] = with_axes(_PRESENT, present, axes)
    wiring = _sized(wiring, [common_length(units, i, axis) for i, axis in enumerate(axes, 1)])
    shared = {
        x.name: with_axes(x, given[x.name], ["channel"] * (wiring.width(x) > 1))
        for x in wiring.trial_parameters
    }
    common_length({**units, **shared, **per_trial}, 0, "trial")
    if wiring.interacts and not wiring.correlated and not _is_zero(given["rho"]):
        raise InputError("rho is defined for two channels. With more, leave it at 0.")
    if present is not None:
        _silence_absent(wiring, units, shared)
    _check_pooled(wiring, units, given)
    sizes = {"channel": wiring.n_channels, "response": wiring.n_responses}
    shapes = [tuple(sizes[axis] for axis in axes)] * len(units)
    shapes += [(wiring.width(x),) for x in wiring.trial_parameters]
    tensors = [*units.values(), *(x if x.ndim == 2 else x[:, None] for x in shared.values())]
    looked_up = look_up(tensors, shapes, **per_trial, n_rules=len(wiring.rules))
    return RaceTrials.dist(wiring=wiring, **looked_up, **passed_on)


def _unsized_wiring(architecture: str, given: dict[str, Any]) -> Wiring:
    """Takes the options out of `given`, which leaves the parameters."""
    accumulator = given.pop("accumulator", "lba")
    if accumulator not in ACCUMULATORS:
        raise InputError(f"accumulator is one of {listing(ACCUMULATORS)}, not {accumulator!r}.")
    drifts = list(ACCUMULATORS[accumulator].drifts)
    if (drift := given.pop("drift", drifts[0])) not in drifts:
        raise InputError(f"drift is one of {listing(drifts)}, not {drift!r}.")
    window = tuple(as_numbers("window", given.pop("window", ())).ravel().tolist())
    if window and not (len(window) == 2 and 0 <= window[0] < window[1]):
        raise InputError(f"window is a pair of rising times from 0 up, not {window}.")
    wiring = Wiring(
        architecture,
        2,
        2,
        accumulator,
        truncated=drift == "truncated",
        rule_breaking=architecture != "race" and ("p" in given or "q" in given),
        lapse="lapse" in given,
        omission="omission" in given,
        settled=bool(given.pop("settled", False)),
        withheld=given.pop("withheld", None),
        window=window or None,
    )
    wiring.check()
    names = [parameter.name for parameter in wiring.parameters]
    for problem, wrong in (
        ("has no parameter", [name for name in given if name not in names]),
        ("also needs", [name for name in names if name not in given]),
    ):
        if wrong:
            raise InputError(
                f"{architecture.capitalize()} {problem} {listing(wrong)}. "
                f"Its parameters are {listing(names)}."
            )
    return wiring


def _sized(wiring: Wiring, lengths: list[int]) -> Wiring:
    if wiring.architecture == "race":
        wiring = replace(wiring, n_channels=1, n_responses=lengths[0])
    elif lengths[-1] > 2 and len(lengths) == 2:
        raise InputError(f"The last axis is the response, yes or no, but has length {lengths[1]}.")
    elif lengths[0] < 2:
        axes = listing(_AXES[wiring.architecture])
        raise InputError(
            f"There must be two or more channels: give a parameter the shape ({axes}) or "
            f"(trial, {axes})."
        )
    else:
        wiring = replace(wiring, n_channels=lengths[0], n_responses=len(lengths))
    if wiring.withheld not in (None, *range(wiring.n_responses)) or not wiring.overt:
        raise InputError(
            f"withheld is the index of one of several responses, not {wiring.withheld!r} of "
            f"{wiring.n_responses}."
        )
    return wiring


def _is_zero(value: Any) -> bool:
    return not isinstance(value, Variable) and not np.any(value)


def _silence_absent(wiring: Wiring, units: dict[str, Any], shared: dict[str, Any]) -> None:
    """An absent signal's unit never starts, and a lone signal has no interactions."""
    present = units.pop("present") > 0
    several = present.any(axis=1) if present.type.shape[1] == 1 else present.sum(axis=1) > 1
    for parameter in wiring.parameters:
        if parameter in wiring.unit_parameters:
            units[parameter.name] = pt.where(
                present, units[parameter.name], np.float64(wiring.idle_value(parameter))
            )
        elif parameter not in wiring.probabilities:
            shared[parameter.name] = pt.where(several, shared[parameter.name], 0.0)


def _check_pooled(wiring: Wiring, units: dict[str, Any], given: dict[str, Any]) -> None:
    for parameter in wiring.unit_parameters:
        name = parameter.name
        if not wiring.shares_across_channels(parameter) or units[name].type.shape[1] == 1:
            continue
        value = np.asarray(given[name]) if not isinstance(given[name], Variable) else None
        if value is None or value.dtype == object or np.ptp(value, axis=-2).any():
            raise InputError(
                f"In a coactive model {name} may not differ by channel: give it the shape "
                "(response,) or (trial, 1, response)."
            )
