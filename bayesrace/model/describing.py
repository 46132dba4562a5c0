"""A model in words: every assumption and every prior."""

from bayesrace.model.priors import LKJ_SHAPE, SD_SHAPE, Prior
from bayesrace.model.specification import Specification
from bayesrace.numerics.accumulators import ACCUMULATORS
from bayesrace.numerics.parameters import Parameter

_ARCHITECTURES = {
    "race": "one accumulator per response; the first to finish wins",
    "logical": "a yes and a no accumulator per channel, combined by the trial's rule",
    "coactive": "the channels' rates add, into one yes and one no accumulator",
    "redundant": "an accumulator per present signal; under OR the first responds, else the last",
}
_POOLINGS = {
    "partial": "participants are normal around the group, on the link scale (if 2 or more)",
    "none": "each participant is fitted alone",
    "complete": "all participants share one set of values",
}
_COVARIANCES = {
    "diagonal": "a participant's coefficients are independent, given the group",
    "full": f"a participant's coefficients are correlated, with an LKJ({LKJ_SHAPE:g}) prior",
}


def describe(model: Specification) -> str:
    breaking = "with probability 1 - p, one channel decides alone"
    guessing = "a guess is any response, at a time with density 1/(1 + rt)^2"
    drifts = ACCUMULATORS[model.accumulator].drifts
    assumptions = {
        "architecture": f"{model.architecture}: {_ARCHITECTURES[model.architecture]}",
        "accumulator": f"{model.accumulator}: {drifts[model.drift]}",
        "rule breaking": breaking if model.rule_breaking else "none",
        "omission": "a trial may be missed, whatever its stimulus" if model.omission else "none",
        "lapse": guessing if model.lapse else "none",
        "pooling": f"{model.pooling}: {_POOLINGS[model.pooling]}",
        "fixed": "; ".join(map(str, model.all_fixings)) or "nothing",
    }
    if model.settled:
        assumptions["settled"] = "a channel's first finisher settles it"
    if model.pooling == "partial":
        assumptions["covariance"] = f"{model.covariance}: {_COVARIANCES[model.covariance]}"
    lines = [f"Model {model.name}".strip()]
    lines += [f"  {topic:<14}{text}" for topic, text in assumptions.items()]
    constant = {fixing.parameter for fixing in model.all_fixings if not fixing.where}
    priors = model.all_priors
    for name, formula in model.all_formulas.items():
        if name not in constant:
            parameter = model.parameters[name]
            lines += ["", f"  {formula}    [{parameter.meaning}; {parameter.link} link]"]
            lines += _prior_lines(parameter, priors[name], model.pooling, _has_effects(model, name))
            if () not in formula.terms:
                lines.append("    (if every term has a covariate, there is no average)")
    return "\n".join(lines)


def _has_effects(model: Specification, name: str) -> bool:
    """Fixing one of a flag's two levels leaves it no effect to estimate."""
    fixed_by = [dict(fixing.where) for fixing in model.all_fixings if fixing.parameter == name]
    settled = {flag for flag in ("match", "present") if [flag] in map(list, fixed_by)}
    return bool(set(model.all_formulas[name].columns) - settled)


def _prior_lines(parameter: Parameter, prior: Prior, pooling: str, has_effects: bool) -> list[str]:
    power = parameter.time_power
    unit = {1: "x median RT", -1: "/ median RT"}.get(power, f"x median RT^{power:g}")
    centre, suffix = f"{prior.centre:g}", ""
    if parameter.link != "identity":
        centre = f"{parameter.link} " + (f"({centre} {unit})" if prior.relative else centre)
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
        f"    {part} ~ {templates[pooling].format(*numbers, SD_SHAPE)}{suffix}"
        for part, *numbers in parts
    ]
