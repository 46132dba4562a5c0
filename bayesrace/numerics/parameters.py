"""What the package knows about one model parameter, and the parameters that all models share."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesrace.errors import InputError, listing

type Link = Literal["identity", "log", "logit", "atanh"]

# Short of the largest float, because PyTensor compares constants by their sums.
_HUGE = 1e300
_BELOW_ONE = float(np.nextafter(1, 0))


class DefaultPrior(NamedTuple):
    """The fields of `bayesrace.Prior`."""

    centre: float
    sd: float
    effect_sd: float
    between_sd: float
    between_effect_sd: float


@dataclass(frozen=True)
class Parameter:
    """A parameter's meaning and its defaults."""

    name: str
    meaning: str
    link: Link
    formula: str
    prior: DefaultPrior
    may_be_zero: bool = True
    in_evidence_units: bool = False
    # The power k with which coactive channels' values combine, as (Σ x^k)^(1/k). At 0 they share.
    coactivation: Literal[0, 1, 2] = 0
    # Multiplying each parameter by k^time_power multiplies RT by k. Where that power is not 0, the
    # default prior is for a median RT of 1 s, and follows the data's.
    time_power: float = 0
    # The log of a time follows the data's too, but by adding log k.
    is_log_time: bool = False
    # The default formulas with channels, and for detection, where those differ from `formula`.
    channel_formula: str = ""
    detection_formula: str = ""

    @property
    def limits(self) -> tuple[float, float]:
        """The smallest and the largest value that it may take."""
        lowest = 0.0 if self.may_be_zero else 1 / _HUGE
        return {
            "identity": (-_HUGE, _HUGE),
            "log": (lowest, _HUGE),
            "logit": (lowest, 1.0),
            "atanh": (-_BELOW_ONE, _BELOW_ONE),
        }[self.link]

    def check(self, values: ArrayLike) -> None:
        (lowest, highest), values = self.limits, np.atleast_1d(values)
        outside = values[~((lowest <= values) & (values <= highest))]
        if outside.size:
            expected = {
                "identity": "a finite number",
                "log": "0 or more" if self.may_be_zero else "above 0",
                "logit": "from 0 to 1",
                "atanh": "between -1 and 1",
            }[self.link]
            raise InputError(f"{self.name} must be {expected}, but got {listing(outside)}.")

    @property
    def follows_time(self) -> bool:
        return bool(self.time_power) or self.is_log_time

    def rescaled(self, value: float, median_rt: float) -> float:
        """What a value that suits a median RT of 1 s becomes at this one."""
        if self.is_log_time:
            return value + np.log(median_rt)
        return value * median_rt**self.time_power

    def typical(self, median_rt: float) -> float:
        return self.rescaled(self.prior.centre, median_rt)


NON_DECISION_TIME = Parameter(
    "t0",
    "non-decision time (s)",
    "log",
    "1",
    DefaultPrior(0.4, 0.5, 0.2, 0.3, 0.1),
    time_power=1,
)
RULE_FOLLOWING = Parameter(
    "p",
    "probability of following the rule",
    "logit",
    "rule",
    DefaultPrior(0.85, 1.5, 1.0, 0.8, 0.5),
)
FIRST_CHANNEL = Parameter(
    "q",
    "probability that a broken rule uses the first channel",
    "logit",
    "1",
    DefaultPrior(0.5, 1.5, 1.0, 0.8, 0.5),
)
LAPSE = Parameter(
    "lapse", "probability of a guess", "logit", "1", DefaultPrior(0.01, 1.25, 0.5, 0.8, 0.3)
)
OMISSION = Parameter(
    "omission",
    "probability of missing a trial altogether",
    "logit",
    "1",
    DefaultPrior(0.01, 1.25, 0.5, 1.0, 0.3),
)
# With more than two channels it takes the place of FIRST_CHANNEL, whose odds it would be with two.
CHANNEL_WEIGHT = Parameter(
    "q",
    "weight with which a broken rule uses each channel",
    "log",
    "channel",
    FIRST_CHANNEL.prior._replace(centre=1),
    may_be_zero=False,
)
CORRELATION = Parameter(
    "rho",
    "correlation between two signals' rates",
    "atanh",
    "1",
    DefaultPrior(0, 0.7, 0.3, 0.3, 0.15),
)
EXTRA_NOISE = Parameter(
    "eta",
    "what further signals add to each rate's SD",
    "identity",
    "1",
    DefaultPrior(0, 0.06, 0.03, 0.025, 0.015),
    time_power=-1,
)
