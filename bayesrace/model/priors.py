"""Priors: as users state them for a parameter, and as arrays over a design's coefficients."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from numbers import Real
from typing import Any

import numpy as np

from bayesrace.design.design import Design
from bayesrace.errors import InputError, listing
from bayesrace.numerics.links import LINKS
from bayesrace.numerics.packing import Floats
from bayesrace.numerics.parameters import Parameter

# Group SDs have gamma priors of this shape: unlike a half-normal, it does not pile up at 0, which
# with few participants would pool them too hard (Chung et al., 2013).
SD_SHAPE = 3.0
LKJ_SHAPE = 2.0


@dataclass(frozen=True)
class Prior:
    """The prior of one parameter. Fields left out keep their defaults.

    All but `centre` are on the parameter's link scale: identity for `v`, logit for probabilities,
    and log for the rest.

    Parameters
    ----------
    centre
        The prior median, on the natural scale, of the group's value averaged over cells.
    sd
        The SD of the normal prior on that value.
    effect_sd
        The SD of the zero-mean normal prior on each effect. For a factor with two levels, the
        effect is half the difference between them.
    between_sd, between_effect_sd
        The prior means of the SD between participants, in the average and in each effect.
    """

    centre: float | None = None
    sd: float | None = None
    effect_sd: float | None = None
    between_sd: float | None = None
    between_effect_sd: float | None = None


def complete_prior(parameter: Parameter, given: Prior | Mapping[str, float]) -> Prior:
    """Check what the user gave, and fill in the parameter's defaults."""
    names = [field.name for field in fields(Prior)]
    stated: Any = asdict(given) if isinstance(given, Prior) else given
    if not isinstance(stated, Mapping) or any(name not in names for name in stated):
        raise InputError(
            f"The prior for {parameter.name} takes {listing(names)}, as in "
            f"br.Prior(centre={parameter.prior.centre}, sd=0.5), but got {given!r}. "
            "To hold a parameter at a value, use fixed=."
        )
    limits = {"identity": (-math.inf, math.inf), "log": (0, math.inf), "logit": (0, 1)}
    complete = {}
    for name in names:
        value = getattr(parameter.prior, name) if stated.get(name) is None else stated[name]
        low, high = limits[parameter.link if name == "centre" else "log"]
        if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
            raise InputError(
                f"The prior's {name} for {parameter.name} must be a number between {low} and "
                f"{high}, but got {value!r}."
            )
        complete[name] = float(value)
    return Prior(**complete)


@dataclass(frozen=True)
class Hierarchy:
    """A design with its priors.

    Under partial pooling, group coefficients are `Normal(mean, sd)`, group SDs are gamma with mean
    `between_sd`, and participants' coefficients are normal around the group's. Complete pooling has
    no scatter. With no pooling, each participant's coefficients are `Normal(*unpooled)`.
    """

    design: Design
    pooling: str
    correlated: bool
    mean: Floats
    sd: Floats
    between_sd: Floats
    unpooled: tuple[Floats, Floats]

    @classmethod
    def of(
        cls, design: Design, priors: Mapping[str, Prior], pooling: str, covariance: str
    ) -> "Hierarchy":
        if len(design.trials.participants) == 1 and pooling == "partial":
            pooling = "none"
        group, own = [], []
        for name, parameter in design.free.items():
            prior = priors[name]
            average = (
                LINKS[parameter.parameter.link].forward(prior.centre),
                prior.sd,
                prior.between_sd,
            )
            effect = 0.0, prior.effect_sd, prior.between_effect_sd
            group += [effect if term else average for term in parameter.group.terms]
            own += [effect if term else average for term in parameter.within.terms]
        mean, sd, _ = np.array(group).T.copy()
        own_mean, own_sd, between = np.array(own).T.copy()
        between_sd = between[np.unique(design.term_of_coefficient, return_index=True)[1]]
        correlated = pooling == "partial" and covariance == "full" and design.size > 1
        return cls(
            design, pooling, correlated, mean, sd, between_sd, (own_mean, np.hypot(own_sd, between))
        )
