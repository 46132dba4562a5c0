"""The structure of a likelihood, without data or parameter values."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bayesrace.errors import InputError
from bayesrace.numerics.accumulators import ACCUMULATORS, Accumulator
from bayesrace.numerics.accumulators.later import LATER
from bayesrace.numerics.architectures import RULES
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.outcomes import Recorder
from bayesrace.numerics.packing import KEEPS_UNANSWERED, N_FLAGS, NEVER, SIMPLE
from bayesrace.numerics.parameters import (
    CHANNEL_WEIGHT,
    CORRELATION,
    EXTRA_NOISE,
    FIRST_CHANNEL,
    LAPSE,
    NON_DECISION_TIME,
    OMISSION,
    RULE_FOLLOWING,
    Parameter,
)
from bayesrace.numerics.racers import state_size
from bayesrace.numerics.settings import Settings


@dataclass(frozen=True)
class Wiring:
    """A *unit* is one channel's accumulator for one response (a plain race has one channel). A
    trial reads its parameters from *slots*: every unit's value of each unit parameter in turn, and
    then the trial parameters. A *racer* is a unit, or several pooled.

    `withheld` is the response, if any, whose win shows as no response. `window` is as in `Trials`.
    """

    architecture: str
    n_channels: int
    n_responses: int
    accumulator: str = "lba"
    truncated: bool = True
    rule_breaking: bool = False
    lapse: bool = False
    omission: bool = False
    settled: bool = False
    withheld: int | None = None
    window: tuple[float, float] | None = None
    # Of the accumulator when this was made, since users can define one anew under the same name.
    key: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.key is None:
            object.__setattr__(self, "key", ACCUMULATORS[self.accumulator].key)

    @property
    def kind(self) -> Accumulator:
        found = ACCUMULATORS[self.accumulator]
        if found.key != self.key:
            raise InputError(
                f"The accumulator {self.accumulator!r} has been defined anew since this fit was "
                "made. Restore its earlier definition, or fit again."
            )
        return found

    def check(self) -> None:
        """Refuse parts that make no sense together."""
        if self.rule_breaking and self.architecture == "race":
            raise InputError("A plain race has no rule to break. Use 'logical' or 'coactive'.")
        if self.settled and self.architecture != "logical":
            raise InputError("Only 'logical' has channels that can settle on yes or no.")
        if self.architecture == "coactive" and not any(
            x.coactivation for x in self.kind.parameters
        ):
            raise InputError(
                f"The {self.accumulator} accumulator has no evidence that channels could add up, "
                "so it cannot be coactive."
            )

    @property
    def n_units(self) -> int:
        return self.n_channels * self.n_responses

    @property
    def overt(self) -> list[int]:
        return [response for response in range(self.n_responses) if response != self.withheld]

    @property
    def rules(self) -> tuple[str, ...]:
        """Those that trials may have."""
        return RULES if self.settled and self.n_channels == 2 else RULES[:2]

    @property
    def follows_rules(self) -> bool:
        return self.architecture in ("logical", "redundant")

    @property
    def interacts(self) -> bool:
        """Whether it has rho and eta."""
        return self.architecture == "redundant" and self.accumulator == LATER.name

    @property
    def correlated(self) -> bool:
        return self.interacts and self.n_channels == 2

    @property
    def always_responds(self) -> bool:
        silent = self.omission or self.withheld is not None or self.architecture == "redundant"
        return self.truncated and not silent

    @property
    def unit_parameters(self) -> tuple[Parameter, ...]:
        return (*self.kind.parameters, NON_DECISION_TIME)

    @property
    def probabilities(self) -> tuple[Parameter, ...]:
        breaking = RULE_FOLLOWING, FIRST_CHANNEL if self.n_channels == 2 else CHANNEL_WEIGHT
        return breaking * self.rule_breaking + (LAPSE,) * self.lapse + (OMISSION,) * self.omission

    @property
    def trial_parameters(self) -> tuple[Parameter, ...]:
        return (CORRELATION, EXTRA_NOISE) * self.interacts + self.probabilities

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.unit_parameters + self.trial_parameters

    def width(self, parameter: Parameter) -> int:
        """How many slots it has."""
        if parameter in self.unit_parameters:
            return self.n_units
        return self.n_channels if parameter == CHANNEL_WEIGHT else 1

    @property
    def slot_parameters(self) -> list[Parameter]:
        return [each for each in self.parameters for _ in range(self.width(each))]

    def idle_value(self, parameter: Parameter) -> float:
        """What it holds where it has no effect: for an absent signal, or with no second one."""
        if self.interacts and parameter.name == "sigma":
            # Eta is added to it all the same, and must not take it below 0.
            return 1e6
        idle = {NON_DECISION_TIME: NEVER, CORRELATION: 0.0, EXTRA_NOISE: 0.0}
        return float(idle.get(parameter, parameter.prior.centre))

    def slots_of(self, name: str) -> slice:
        names = [parameter.name for parameter in self.slot_parameters]
        return slice(names.index(name), names.index(name) + names.count(name))

    def shares_across_channels(self, parameter: Parameter) -> bool:
        """Whether coactivation leaves room for only one value of this parameter per response."""
        pooled = self.architecture == "coactive" and parameter in self.unit_parameters
        return pooled and not parameter.coactivation

    def case(self, rule: Any, response: Any, deadline: Any = np.inf, lone: Any = False) -> Indices:
        """Which circuits serve a trial, from its indices into `RULES` and the responses.

        `lone` may be set where at most one signal is present, to skip the correlation.
        """
        outcome = rule * self.follows_rules * (self.n_responses + 2) + response + 1
        keeps = self.window is not None and deadline <= self.window[1]
        return N_FLAGS * outcome + KEEPS_UNANSWERED * keeps + SIMPLE * (lone & self.correlated)

    @property
    def window_ends(self) -> Floats:
        return np.array(self.window or (), dtype=float)

    @cached_property
    def arrays(self) -> tuple[Indices, ...]:
        """As the kernel takes them."""
        return self.circuits, self.racers, self.settings

    @cached_property
    def circuits(self) -> Indices:
        return Recorder(self).record()

    @cached_property
    def racers(self) -> Indices:
        """Each racer's units, as (first, count, stride). Pooled racers come first."""
        single = [(unit, 1, 1) for unit in range(self.n_units)]
        if self.architecture != "coactive":
            return np.array(single)
        pooled = [(first, self.n_channels, self.n_responses) for first in range(self.n_responses)]
        return np.array(pooled + single * self.rule_breaking)

    @property
    def n_joint(self) -> int:
        return self.n_units if self.settled else int(self.correlated)

    @cached_property
    def settings(self) -> Indices:
        names = [parameter.name for parameter in self.unit_parameters]
        settings = Settings(
            truncated=self.truncated,
            independent=not self.correlated,
            n_units=self.n_units,
            n_responses=self.n_responses,
            n_overt=len(self.overt),
            n_parameters=len(names),
            state_size=state_size(self.kind),
            noisy_parameter=names.index("sigma") if self.interacts else -1,
            n_probabilities=sum(map(self.width, self.probabilities)),
            n_weights=self.n_channels * (CHANNEL_WEIGHT in self.probabilities),
            n_joint=self.n_joint,
            settled=self.settled,
        )
        return np.array(
            [*settings, *(x.coactivation for x in self.unit_parameters)], dtype=np.int64
        )
