"""What the package knows about one model parameter, and the parameters that all models share."""

from dataclasses import dataclass
from typing import Literal

type Link = Literal["identity", "log", "logit"]


@dataclass(frozen=True)
class Parameter:
    """A parameter's meaning and its defaults. The prior's fields are those of `bayesrace.Prior`."""

    name: str
    meaning: str
    link: Link
    formula: str
    centre: float
    sd: float
    effect_sd: float
    between_sd: float
    between_effect_sd: float
    may_be_zero: bool = True
    in_evidence_units: bool = False
    # Coactivation combines the channels' values as (Σ x^pooling)^(1/pooling); at 0 they share one.
    pooling: Literal[0, 1, 2] = 0


NON_DECISION_TIME = Parameter("t0", "non-decision time (s)", "log", "1", 0.2, 0.75, 0.2, 0.3, 0.1)
RULE_FOLLOWING = Parameter(
    "p", "probability of following the rule", "logit", "rule", 0.85, 1.5, 1.0, 0.8, 0.5
)
FIRST_CHANNEL = Parameter(
    "q",
    "probability that a broken rule uses the first channel",
    "logit",
    "1",
    0.5,
    1.5,
    1.0,
    0.8,
    0.5,
)
LAPSE = Parameter("lapse", "probability of a guess", "logit", "1", 0.01, 1.25, 0.5, 0.8, 0.3)
