"""PyMC distributions on (rt, response), for use in a model of your own."""

from dataclasses import replace
from typing import Any

import numpy as np
from pytensor.graph import Variable

from bayesrace.errors import InputError, listing
from bayesrace.numerics.accumulators import ACCUMULATORS
from bayesrace.numerics.architectures import RULES
from bayesrace.numerics.wiring import Wiring
from bayesrace.ops.broadcasting import common_length, look_up, rule_codes, with_axes
from bayesrace.ops.distribution import RaceTrials, TrialDistribution

_DRIFTS = ("truncated", "untruncated")
_PASSED_ON = ("shape", "size", "rng", "return_next_rng", "known_trials")


class Race(TrialDistribution):
    """A race with one accumulator for each response; the first to finish is the response.

    A trial is the pair `(rt, response)`: seconds, and the index of the response. No response,
    which untruncated rates allow, is `(inf, -1)`.

    Parameters
    ----------
    v, sv, B, A, t0
        The accumulator's parameters (these are the LBA's) and the non-decision time. Each
        broadcasts to `(trial, response)`, so one value for each trial has shape `(n, 1)`.
    lapse
        The probability of a guess: one value, or one for each trial. By default there are none.
    drift
        `"truncated"` to positive rates, or `"untruncated"`.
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
        `"AND"` or `"OR"`, or one of them for each trial. In a tensor, AND is 0 and OR is 1.
    p, q
        For rule breaking, with two channels: the probability of following the rule, and that of
        using the first channel otherwise. One value, or one for each trial.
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


def _build(
    architecture: str,
    rule: Any,
    /,
    *,
    accumulator: str = "lba",
    drift: str = "truncated",
    **arguments: Any,
) -> Any:
    passed_on = {name: arguments.pop(name) for name in _PASSED_ON if name in arguments}
    given = {name: value for name, value in arguments.items() if value is not None}
    wiring = _unsized_wiring(architecture, accumulator, drift, given)
    axes = ["response"] if architecture == "race" else ["channel", "response"]
    units = {x.name: with_axes(x, given[x.name], axes) for x in wiring.unit_parameters}
    chances = {x.name: with_axes(x, given[x.name], []) for x in wiring.trial_parameters}
    rule = rule_codes(rule)
    common_length({**units, **chances, "rule": rule}, 0, "trial")
    shape = tuple(common_length(units, i, axis) for i, axis in enumerate(axes, 1))
    if architecture == "race":
        wiring = replace(wiring, n_responses=shape[0])
    else:
        wiring = replace(wiring, n_channels=shape[0], n_responses=2)
        _check_channels(wiring, shape[1])
        shape = (wiring.n_channels, wiring.n_responses)
    _check_pooled(wiring, units, given)
    shapes = [shape] * len(units) + [(1,)] * len(chances)
    tensors = [*units.values(), *(chance[:, None] for chance in chances.values())]
    return RaceTrials.dist(
        wiring=wiring, **look_up(tensors, shapes, rule, len(wiring.rules)), **passed_on
    )


def _unsized_wiring(
    architecture: str, accumulator: str, drift: str, given: dict[str, Any]
) -> Wiring:
    if accumulator not in ACCUMULATORS:
        raise InputError(f"accumulator is one of {listing(ACCUMULATORS)}, not {accumulator!r}.")
    if drift not in _DRIFTS:
        raise InputError(f"drift is one of {listing(_DRIFTS)}, not {drift!r}.")
    breaking = architecture != "race" and ("p" in given or "q" in given)
    wiring = Wiring(
        architecture, 1, 1, accumulator, drift == "truncated", breaking, "lapse" in given
    )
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


def _check_channels(wiring: Wiring, n_responses: int) -> None:
    if n_responses > 2:
        raise InputError(f"The last axis is the response, yes or no, but has length {n_responses}.")
    if wiring.n_channels < 2:
        raise InputError(
            "There must be two or more channels: give a parameter the shape (channel, response) "
            "or (trial, channel, response)."
        )
    if wiring.rule_breaking and wiring.n_channels != 2:
        raise InputError(f"Rule breaking (p and q) needs two channels, not {wiring.n_channels}.")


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
