"""Priors: as users state them for a parameter, and as arrays over a design's coefficients."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from bayesrace.design.design import Design
from bayesrace.design.formulas import Term
from bayesrace.errors import InputError, listing
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.links import LINKS
from bayesrace.numerics.parameters import CHANNEL_WEIGHT, DefaultPrior, Parameter
from bayesrace.numerics.taper import Taper

# Group SDs have gamma priors of this shape: unlike a half-normal, it does not pile up at 0, which
# with few participants would pool them too hard (Chung et al., 2013).
SD_SHAPE = 3.0
# The name, among a model's priors, of the LKJ prior on the correlations between coefficients.
CORRELATIONS = "correlation"
LKJ_SHAPE = 2.0
# Smaller shapes pile up at singular matrices, closer than rounding can tell apart.
_LEAST_LKJ_SHAPE = 0.5
# Stands in for the median RT of a design that has no RTs yet.
TYPICAL_RT = 0.5


@dataclass(frozen=True)
class Prior:
    """The prior of one parameter. Fields left out keep their defaults.

    All but `centre` are on the parameter's link scale: identity for the LBA's `v` and for `m`, `mu`
    and `eta`, logit for probabilities, atanh for `rho`, and log for the rest.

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
    shape
        Only for ``priors={"correlation": ...}``, which takes nothing else: the shape of the LKJ
        prior under ``covariance="full"``. 1 is uniform, and larger ones pull harder towards 0.
    """

    centre: float | None = None
    sd: float | None = None
    effect_sd: float | None = None
    between_sd: float | None = None
    between_effect_sd: float | None = None
    relative: bool | None = None
    shape: float | None = None


def stated_fields(prior: Prior) -> dict[str, Any]:
    return {name: value for name, value in asdict(prior).items() if value is not None}


def complete_prior(parameter: Parameter, given: Prior | Mapping[str, float]) -> Prior:
    """Check what the user gave, and fill in the parameter's defaults."""
    stated = _read(given, (*DefaultPrior._fields, "relative"))
    if stated is None:
        raise InputError(
            f"The prior for {parameter.name} takes {listing([*DefaultPrior._fields, 'relative'])}, "
            f"as in br.Prior(centre=0.3, sd=0.5), but got {given!r}. "
            "To hold a parameter at a value, use fixed=."
        )
    in_units = _fields_in_units(parameter)
    relative = stated.get("relative", parameter.follows_time and stated.keys().isdisjoint(in_units))
    if relative not in (False, parameter.follows_time):
        raise InputError(f"The prior for {parameter.name} cannot have relative={relative!r}.")
    complete: dict[str, Any] = {"relative": bool(relative)}
    for name, default in parameter.prior._asdict().items():
        as_declared = relative or name not in in_units
        value: Any = stated.get(
            name, default if as_declared else parameter.rescaled(default, TYPICAL_RT)
        )
        low, high = LINKS[parameter.link if name == "centre" else "log"].ends
        if not (_is_number(value) and low < value < high):
            raise InputError(
                f"The prior's {name} for {parameter.name} must be a number between {low} and "
                f"{high}, but got {value!r}."
            )
        complete[name] = float(value)
    return Prior(**complete)


def complete_lkj_prior(given: Prior | Mapping[str, float]) -> Prior:
    stated = _read(given, ("shape",))
    shape: Any = None if stated is None else stated.get("shape", LKJ_SHAPE)
    if not (_is_number(shape) and _LEAST_LKJ_SHAPE <= shape < np.inf):
        raise InputError(
            f"The prior for {CORRELATIONS} takes only a shape, of at least {_LEAST_LKJ_SHAPE}, as "
            f"in br.Prior(shape=1), but got {given!r}."
        )
    return Prior(shape=float(shape))


def _read(given: object, names: tuple[str, ...]) -> dict[str, Any] | None:
    """The fields that have a value; None unless they are all among these names."""
    found = asdict(given) if isinstance(given, Prior) else given
    if not isinstance(found, Mapping):
        return None
    stated = {name: value for name, value in found.items() if value is not None}
    return stated if set(stated) <= set(names) else None


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _fields_in_units(parameter: Parameter) -> tuple[str, ...]:
    """The fields of a prior that change with the parameter's own unit."""
    spreads_too = parameter.link == "identity" and not parameter.is_log_time
    return DefaultPrior._fields if spreads_too else ("centre",)


@dataclass(frozen=True)
class Hierarchy:
    """A design with its priors.

    Under partial pooling, group coefficients are `Normal(mean, sd)`, group SDs are gamma with mean
    `between_sd`, and participants' coefficients are normal around the group's. Complete pooling has
    no scatter. With no pooling, each participant's coefficients are `Normal(*unpooled)`. The
    whole prior is then multiplied by the `taper`, if there is one.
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
            if prior.relative
            else prior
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

    @property
    def lkj_shape(self) -> float:
        return self.priors.get(CORRELATIONS, Prior()).shape or LKJ_SHAPE

    @cached_property
    def partial_shapes(self) -> Floats:
        """Under LKJ, partial correlations are independent symmetric betas with these shapes."""
        size = self.design.size if self.correlated else 0
        return self.lkj_shape + (size - 2 - np.tril_indices(size, -1)[1]) / 2

    @cached_property
    def unit_of_condition(self) -> Indices:
        """Units are participants or, under complete pooling, the group as one."""
        codes = self.design.binding.conditions.frame["participant"].cat.codes.to_numpy(np.int64)
        return np.zeros_like(codes) if self.pooling == "complete" else codes

    @cached_property
    def taper(self) -> Taper:
        binding = self.design.binding
        return Taper.of(
            self.design.wiring, binding.slots, binding.value_map, self.unit_of_condition
        )

    def thin(self, coefficients: Floats, rng: np.random.Generator) -> np.ndarray:
        """By draw and participant, what to keep of the stated priors to follow the tapered one.

        Unpooled participants are independent. Others are kept or dropped together.
        """
        if self.taper:
            logs = self.taper.log_weights(self.design.binding.value_map(coefficients))
            logs = logs if self.pooling == "none" else logs.sum(axis=1, keepdims=True)
            kept = rng.random(logs.shape) < np.exp(logs)
        else:
            kept = self.design.binding.admits(coefficients)[:, None]
        return np.broadcast_to(kept, coefficients.shape[:2])


def _for_median_rt(prior: Prior, parameter: Parameter, median: float) -> Prior:
    scaled: dict[str, Any] = {
        name: float(parameter.rescaled(getattr(prior, name), median))
        for name in _fields_in_units(parameter)
    }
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
