"""What the package knows about one model parameter, and the parameters that all models share."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

type Link = Literal["identity", "log", "logit"]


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
    # Coactivation combines the channels' values as (Σ x^pooling)^(1/pooling); at 0 they share one.
    pooling: Literal[0, 1, 2] = 0
    # Multiplying all such parameters multiplies RT. Their default centres are per second of RT.
    scales_with_time: bool = False

    @property
    def per_second(self) -> float:
        """A typical value per second of median RT, or 0 if the parameter has no unit of time."""
        return self.prior.centre * self.scales_with_time


NON_DECISION_TIME = Parameter(
    "t0",
    "non-decision time (s)",
    "log",
    "1",
    DefaultPrior(0.4, 0.5, 0.2, 0.3, 0.1),
    scales_with_time=True,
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
