"""A model in words: every assumption and every prior."""

from collections.abc import Sequence
from typing import NamedTuple

from bayesrace.design.fixing import Fixing
from bayesrace.model.priors import CORRELATIONS, SD_SHAPE, Prior
from bayesrace.model.specification import Specification
from bayesrace.numerics.accumulators import ACCUMULATORS
from bayesrace.numerics.parameters import EXTRA_NOISE, Parameter
from bayesrace.numerics.taper import ONSET, WIDTH

_ARCHITECTURES = {
    "race": "one accumulator per response; the first to finish wins",
    "logical": "a yes and a no accumulator per channel, combined by the trial's rule",
    "coactive": "the channels' rates add, into one yes and one no accumulator",
    "redundant": "an accumulator per present signal; OR responds to the first, AND needs them all",
}
_POOLINGS = {
    "partial": "participants are normal around the group, on the link scale (if 2 or more)",
    "none": "each participant is fitted alone",
    "complete": "all participants share one set of values",
}
TAPER = (
    f"where a participant's smallest x = (sigma + eta) / sigma is below {ONSET:g}, the prior is "
    f"multiplied by exp(-{0.5 / WIDTH**2:g} log(x / {ONSET:g})^2), and so vanishes at x = 0"
)
_BREAKING = "with probability 1 - p, one channel decides alone"
_GUESSING = "a guess is any response, at a time with density 1/(1 + rt)^2"


class Assumption(NamedTuple):
    """The `choice` is empty where the topic is a switch, or a list."""

    choice: str
    meaning: str

    def __str__(self) -> str:
        return ": ".join(filter(None, self))


class ParameterText(NamedTuple):
    formula: str
    meaning: str
    priors: list[str]


class Description(NamedTuple):
    """A model's assumptions by topic, and its parameters other than those fixed everywhere."""

    assumptions: dict[str, Assumption]
    parameters: list[ParameterText]

    @classmethod
    def of(cls, model: Specification) -> "Description":
        constant = {fixing.parameter for fixing in model.all_fixings if not fixing.where}
        free = [name for name in model.parameters if name not in constant]
        return cls(assumptions_of(model), [_parameter_text(model, name) for name in free])


ABSENT, NOTHING_FIXED = Assumption("", "not in this model"), Assumption("", "nothing")


def describe(model: Specification) -> str:
    description = Description.of(model)
    lines = [f"Model {model.name}".strip()]
    lines += [f"  {topic:<15}{each}" for topic, each in description.assumptions.items()]
    for formula, meaning, priors in description.parameters:
        lines += ["", f"  {formula}    [{meaning}]", *(f"    {prior}" for prior in priors)]
    return "\n".join(lines)


def assumptions_of(model: Specification) -> dict[str, Assumption]:
    def switch(on: bool, meaning: str) -> Assumption:
        return Assumption("", meaning) if on else ABSENT

    drifts = ACCUMULATORS[model.accumulator].drifts
    found = {
        "architecture": Assumption(model.architecture, _ARCHITECTURES[model.architecture]),
        "accumulator": Assumption(model.accumulator, drifts[model.drift]),
        "rule breaking": switch(model.rule_breaking, _BREAKING),
        "omission": switch(model.omission, "a trial may be missed, whatever its stimulus"),
        "lapse": switch(model.lapse, _GUESSING),
        "pooling": Assumption(model.pooling, _POOLINGS[model.pooling]),
        "fixed": list_fixings(model.all_fixings),
    }
    if model.settled:
        found["settled"] = Assumption("", "a channel's first finisher settles it")
    if model.pooling == "partial":
        found["covariance"] = Assumption(model.covariance, _covariance_meaning(model))
    return found


def _covariance_meaning(model: Specification) -> str:
    if model.covariance == "diagonal":
        return "a participant's coefficients are independent, given the group"
    shape = model.all_priors[CORRELATIONS].shape
    return f"a participant's coefficients are correlated, with an LKJ({shape:g}) prior"


def list_fixings(fixings: Sequence[Fixing]) -> Assumption:
    return Assumption("", "; ".join(map(str, fixings))) if fixings else NOTHING_FIXED


def _parameter_text(model: Specification, name: str) -> ParameterText:
    parameter, formula = model.parameters[name], model.all_formulas[name]
    lines = _prior_lines(
        parameter, model.all_priors[name], model.pooling, _has_effects(model, name)
    )
    if () not in formula.terms:
        lines.append("(if every term has a covariate, there is no average)")
    if name == _tapered_parameter(model):
        lines.append(TAPER)
    return ParameterText(str(formula), f"{parameter.meaning}; {parameter.link} link", lines)


def _tapered_parameter(model: Specification) -> str | None:
    """The one under which to print the taper, if `sigma + eta` could reach 0."""
    if EXTRA_NOISE not in model.parameters.values():
        return None
    held = [x.value for x in model.all_fixings if x.parameter == "eta" and not x.where]
    if not held:
        return "eta"
    return "sigma" if min(held) < 0 else None


def _has_effects(model: Specification, name: str) -> bool:
    """Fixing one of a flag's two levels leaves it no effect to estimate."""
    fixed_by = [dict(fixing.where) for fixing in model.all_fixings if fixing.parameter == name]
    settled = {flag for flag in ("match", "present") if [flag] in map(list, fixed_by)}
    return bool(set(model.all_formulas[name].columns) - settled)


def _prior_lines(parameter: Parameter, prior: Prior, pooling: str, has_effects: bool) -> list[str]:
    power = parameter.time_power
    unit = {1.0: "x median RT", -1.0: "/ median RT"}.get(power, f"x median RT^{power:g}")
    centre, suffix = f"{prior.centre:g}", ""
    if parameter.link != "identity":
        centre = f"{parameter.link} " + (f"({centre} {unit})" if prior.relative else centre)
    elif prior.relative and parameter.is_log_time:
        centre += " + log median RT"
    elif prior.relative:
        suffix = f"; all {unit}"
    parts = [("average", centre, prior.sd, prior.between_sd)]
    parts += [("effects", "0", prior.effect_sd, prior.between_effect_sd)] * has_effects
    templates = {
        "partial": "Normal({0}, {1:g}); SD between participants ~ Gamma(shape {3:g}, mean {2:g})",
        "none": "Normal({0}, sqrt({1:g}^2 + {2:g}^2))",
        "complete": "Normal({0}, {1:g})",
    }
    return [
        f"{part} ~ {templates[pooling].format(*numbers, SD_SHAPE)}{suffix}"
        for part, *numbers in parts
    ]
