"""How racers are wired to responses: equations 1-12 of Bushmakin, Eidels & Heathcote (2017).

An architecture combines each racer's f, F and S, and knows no accumulator's formula.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesrace.numerics.accumulators import ACCUMULATORS
from bayesrace.numerics.circuits import FIRST_PROBABILITY, GUESS, Term, record
from bayesrace.numerics.parameters import (
    FIRST_CHANNEL,
    LAPSE,
    NON_DECISION_TIME,
    RULE_FOLLOWING,
    Parameter,
)

ARCHITECTURES = ("race", "logical", "coactive")
RULES = ("AND", "OR")
NO_RESPONSE = -1


class Finish(NamedTuple):
    """The time at which something fires: its density, distribution and survivor function."""

    f: Term
    F: Term
    S: Term


def _first_of(a: Finish, b: Finish) -> Finish:
    return Finish(a.f * b.S + b.f * a.S, a.F + a.S * b.F, a.S * b.S)


def _last_of(a: Finish, b: Finish) -> Finish:
    return Finish(a.f * b.F + b.f * a.F, a.F * b.F, a.S + a.F * b.S)


def _race(finishes: Sequence[Finish], response: int) -> Term:
    factors = (finish.f if i == response else finish.S for i, finish in enumerate(finishes))
    return reduce(Term.__mul__, factors)


def _by_rule(channels: Sequence[Sequence[Finish]], rule: str) -> list[Finish]:
    yes, no = zip(*channels, strict=True)
    if rule == "OR":
        return [reduce(_first_of, yes), reduce(_last_of, no)]
    return [reduce(_last_of, yes), reduce(_first_of, no)]


@dataclass(frozen=True)
class Wiring:
    """The structure of a likelihood, without data or parameter values.

    A *unit* is one channel's accumulator for one response (a plain race has one channel). A trial
    reads its parameters from *slots*: every unit's value of each unit parameter in turn, and then
    the trial parameters. A *racer* is a unit, or several pooled.
    """

    architecture: str
    n_channels: int
    n_responses: int
    accumulator: str = "lba"
    truncated: bool = True
    rule_breaking: bool = False
    lapse: bool = False

    @property
    def n_units(self) -> int:
        return self.n_channels * self.n_responses

    @property
    def unit_parameters(self) -> tuple[Parameter, ...]:
        return (*ACCUMULATORS[self.accumulator].parameters, NON_DECISION_TIME)

    @property
    def trial_parameters(self) -> tuple[Parameter, ...]:
        return (RULE_FOLLOWING, FIRST_CHANNEL) * self.rule_breaking + (LAPSE,) * self.lapse

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.unit_parameters + self.trial_parameters

    def shares_across_channels(self, parameter: Parameter) -> bool:
        """Whether pooling leaves room for only one value of this parameter per response."""
        pooled = self.architecture == "coactive" and parameter in self.unit_parameters
        return pooled and not parameter.pooling

    @cached_property
    def racers(self) -> NDArray[np.int64]:
        """Each racer's units, as (first, count, stride). Pooled racers come first."""
        single = [(unit, 1, 1) for unit in range(self.n_units)]
        if self.architecture != "coactive":
            return np.array(single)
        pooled = [(first, self.n_channels, self.n_responses) for first in range(self.n_responses)]
        return np.array(pooled + single * self.rule_breaking)

    @cached_property
    def settings(self) -> NDArray[np.int64]:
        sizes = self.n_units, len(self.trial_parameters), self.n_responses
        return np.array([self.truncated, *sizes], dtype=np.int64)

    def case(self, rule: NDArray[np.int64], response: NDArray[np.int64]) -> NDArray[np.int64]:
        """Which pair of circuits serves a trial, from its indices into `RULES` and the responses.

        The second of a pair is for trials whose channels are all alike, and evaluates only one.
        """
        return rule * (self.architecture == "logical") * (self.n_responses + 1) + response + 1

    @cached_property
    def circuits(self) -> NDArray[np.int64]:
        first_racer = FIRST_PROBABILITY + 2 * len(self.trial_parameters)
        n_inputs = first_racer + 3 * len(self.racers)
        racers = [
            Finish(Term(i), Term(i + 1), Term(i + 2)) for i in range(first_racer, n_inputs, 3)
        ]
        size = self.n_responses
        groups = [racers[first : first + size] for first in range(0, len(racers), size)]
        rules = RULES if self.architecture == "logical" else RULES[:1]
        cases = product(rules, range(NO_RESPONSE, size), (False, True))
        return record([self._likelihood(groups, *case) for case in cases], n_inputs)

    def _likelihood(
        self, groups: list[list[Finish]], rule: str, response: int, alike: bool
    ) -> Term:
        channels = groups[1:] if self.architecture == "coactive" else groups
        if alike:
            channels = channels[:1] * len(channels)
        deciders = _by_rule(channels, rule) if self.architecture == "logical" else groups[0]
        likelihood = _race(deciders, response)
        if self.rule_breaking:
            alone = self._mix("q", _race(channels[0], response), _race(channels[1], response))
            likelihood = self._mix("p", likelihood, alone)
        return self._mix("lapse", Term(GUESS), likelihood) if self.lapse else likelihood

    def _mix(self, probability: str, chosen: Term, otherwise: Term) -> Term:
        position = [parameter.name for parameter in self.trial_parameters].index(probability)
        register = FIRST_PROBABILITY + 2 * position
        return Term(register) * chosen + Term(register + 1) * otherwise
