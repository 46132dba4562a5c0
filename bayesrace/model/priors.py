"""Priors: as users state them for a parameter, and as arrays over a design's coefficients."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from bayesrace.design.design import Design
from bayesrace.design.formulas import Term
from bayesrace.errors import InputError, listing
from bayesrace.numerics.links import LINKS
from bayesrace.numerics.packing import Floats
from bayesrace.numerics.parameters import CHANNEL_WEIGHT, DefaultPrior, Parameter

# Group SDs have gamma priors of this shape: unlike a half-normal, it does not pile up at 0, which
# with few participants would pool them too hard (Chung et al., 2013).
SD_SHAPE = 3.0
LKJ_SHAPE = 2.0
# Stands in for the median RT of a design that has no RTs yet.
TYPICAL_RT = 0.5


@dataclass(frozen=True)
class Prior:
    """The prior of one parameter. Fields left out keep their defaults.

    All but `centre` are on the parameter's link scale: identity for `v`, `mu` and `eta`, logit for
    probabilities, atanh for `rho`, and log for the rest.

    Parameters
    ----------
    centre
        The prior median, on the natural scale, of the group's value averaged over cells.
    sd
        The SD of the normal prior on that value.
    effect_sd
        The SD of the zero-mean normal prior on each term's effect: the root mean square by which it
        moves the cells. For a factor with two levels, that is half the difference between them.
    between_sd, between_effect_sd
        The prior means of the SD between participants, in the average and in each effect.
    relative
        Whether the prior is for a median RT of 1 s, and is rescaled to the trials' median. The
        defaults of parameters with a unit of time are, so that they suit tasks of any speed. Values
        that you give in the parameter's own unit are not, unless you say so.
    """

    centre: float | None = None
    sd: float | None = None
    effect_sd: float | None = None
    between_sd: float | None = None
    between_effect_sd: float | None = None
    relative: bool | None = None


def fields_in_units(parameter: Parameter) -> tuple[str, ...]:
    """The fields of a prior that have the parameter's own unit."""
    return DefaultPrior._fields if parameter.link == "identity" else ("centre",)


def complete_prior(parameter: Parameter, given: Prior | Mapping[str, float]) -> Prior:
    """Check what the user gave, and fill in the parameter's defaults."""
    names = [field.name for field in fields(Prior)]
    stated: Any = asdict(given) if isinstance(given, Prior) else given
    if not isinstance(stated, Mapping) or any(name not in names for name in stated):
        raise InputError(
            f"The prior for {parameter.name} takes {listing(names)}, as in "
            f"br.Prior(centre=0.3, sd=0.5), but got {given!r}. "
            "To hold a parameter at a value, use fixed=."
        )
    relative = stated.get("relative")
    in_units = fields_in_units(parameter)
    if relative is None:
        relative = bool(parameter.time_power) and all(stated.get(x) is None for x in in_units)
    if relative not in (False, bool(parameter.time_power)):
        raise InputError(f"The prior for {parameter.name} cannot have relative={relative!r}.")
    complete: dict[str, Any] = {"relative": bool(relative)}
    for name in DefaultPrior._fields:
        unit = TYPICAL_RT**parameter.time_power if name in in_units and not relative else 1
        value = getattr(parameter.prior, name) * unit if stated.get(name) is None else stated[name]
        low, high = LINKS[parameter.link if name == "centre" else "log"].ends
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
    priors: Mapping[str, Prior]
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
        median = float(np.nan_to_num(design.trials.frame["rt"].median(), nan=TYPICAL_RT))
        priors = {
            name: _for_median_rt(prior, design.parameters[name].parameter, median)
            for name, prior in priors.items()
        }
        group, own = [], []
        for name, parameter in design.free.items():
            group += _by_coefficient(priors[name], parameter.parameter, parameter.group.terms)
            own += _by_coefficient(priors[name], parameter.parameter, parameter.within.terms)
        mean, sd, _ = np.array(group).T.copy()
        own_mean, own_sd, between = np.array(own).T.copy()
        between_sd = between[np.unique(design.term_of_coefficient, return_index=True)[1]]
        correlated = pooling == "partial" and covariance == "full" and design.size > 1
        unpooled = own_mean, np.hypot(own_sd, between)
        return cls(design, pooling, correlated, priors, mean, sd, between_sd, unpooled)


def _for_median_rt(prior: Prior, parameter: Parameter, median: float) -> Prior:
    if not prior.relative:
        return prior
    unit = median**parameter.time_power
    scaled = {name: getattr(prior, name) * unit for name in fields_in_units(parameter)}
    return replace(prior, **scaled, relative=False)


def _by_coefficient(prior: Any, parameter: Parameter, terms: list[Term]) -> list[tuple[float, ...]]:
    """Each one's prior mean and SD, and its mean SD between participants."""
    # A channel's weight has the prior that q's odds would have with two channels.
    link = "logit" if parameter == CHANNEL_WEIGHT else parameter.link
    average = LINKS[link].forward(prior.centre), prior.sd, prior.between_sd
    # A term's coefficients share its variance, so more levels do not spread the cells further.
    shares = (terms.count(term) ** -0.5 for term in terms)
    effects = ((0.0, share * prior.effect_sd, share * prior.between_effect_sd) for share in shares)
    return [effect if term else average for term, effect in zip(terms, effects, strict=True)]
