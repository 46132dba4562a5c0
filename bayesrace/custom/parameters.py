"""A user's description of a parameter, checked and completed."""

import keyword
import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from numbers import Real
from typing import Any

from bayesrace.design.conditions import UNIT_FACTORS
from bayesrace.design.formulas import parse_formula
from bayesrace.errors import InputError, listing
from bayesrace.model.priors import Prior, complete_prior
from bayesrace.numerics import parameters as shared
from bayesrace.numerics.parameters import DefaultPrior, Parameter

_FORMULAS = ("formula", "channel_formula", "detection_formula")
_KEYS = ("link", "prior", "meaning", *_FORMULAS, "time_power", "coactivation", "in_evidence_units")
_CHOICES: dict[str, tuple[object, ...]] = {
    "link": ("identity", "log", "logit"),
    "coactivation": (0, 1, 2),
    "in_evidence_units": (False, True),
}
# These name arguments, other parameters, or the variables and dimensions of a fit.
_TAKEN = {
    *(x.name for x in vars(shared).values() if isinstance(x, Parameter)),
    *UNIT_FACTORS,
    *("t", "rng", "rt", "response", "rule", "participant", "value", "chain", "draw", "trial"),
    *("trials", "offset", "drift", "name", "observed", "shape", "size", "dims", "correlation"),
}


def read_parameters(given: Any) -> tuple[Parameter, ...]:
    if not isinstance(given, Mapping) or not given:
        raise InputError(
            "parameters is a dict such as {'rate': {'link': 'log', 'prior': br.Prior(centre=2, "
            f"sd=1)}}}}, but got {given!r}."
        )
    parameters = tuple(_read(name, settings) for name, settings in given.items())
    scaled = [parameter.link for parameter in parameters if parameter.in_evidence_units]
    if scaled and "log" not in scaled:
        raise InputError("At least one parameter that is in_evidence_units needs the log link.")
    return parameters


def check_name(name: Any, what: str) -> None:
    plain = isinstance(name, str) and name.isascii() and name.isidentifier() and name[0].isalpha()
    if not plain or keyword.iskeyword(name):
        raise InputError(
            f"{what} is named with a letter and then letters, digits or underscores, and not with "
            f"one of Python's keywords, but got {name!r}."
        )


def _read(name: str, given: Any) -> Parameter:
    check_name(name, "A parameter")
    if name in _TAKEN or {"group", "cell"} & set(name.split("_")):
        raise InputError(f"{name!r} already has a meaning in a model. Rename that parameter.")
    if not isinstance(given, Mapping) or not {"link", "prior"} <= set(given) <= set(_KEYS):
        raise InputError(
            f"{name} needs a dict with link and prior, and may have {listing(_KEYS[2:])}, but got "
            f"{given!r}."
        )
    settings = {"meaning": name, "formula": "1", **given}
    for key, value in settings.items():
        _check_setting(name, key, value)
    parameter = Parameter(name, **settings, may_be_zero=settings["link"] != "log")
    if parameter.link == "logit" and (parameter.time_power or parameter.coactivation):
        raise InputError(f"{name} is a probability, so it can have no time_power or coactivation.")
    if parameter.coactivation == 2 and parameter.link != "log":
        raise InputError(f"{name} has coactivation=2, as an SD does, so it needs the log link.")
    return replace(parameter, prior=_read_prior(parameter, settings["prior"]))


def _check_setting(name: str, key: str, value: Any) -> None:
    if key in _CHOICES and (
        type(value) is not type(_CHOICES[key][0]) or value not in _CHOICES[key]
    ):
        choices = listing(map(repr, _CHOICES[key]))
        raise InputError(f"The {key} of {name} is one of {choices}, not {value!r}.")
    if key == "time_power" and not (isinstance(value, Real) and math.isfinite(value)):
        raise InputError(f"The time_power of {name} is a number, not {value!r}.")
    if key in ("meaning", *_FORMULAS) and not isinstance(value, str):
        raise InputError(f"The {key} of {name} is text, not {value!r}.")
    if key in _FORMULAS:
        parse_formula(f"{name} ~ {value}")


def _read_prior(parameter: Parameter, given: Any) -> DefaultPrior:
    stated = asdict(given) if isinstance(given, Prior) else given
    if not isinstance(stated, Mapping) or None in (stated.get("centre"), stated.get("sd")):
        raise InputError(
            f"The prior for {parameter.name} needs a centre and an sd, as in "
            f"br.Prior(centre=0.3, sd=0.5), but got {given!r}."
        )
    if stated.get("relative") is not None:
        raise InputError(f"Give {parameter.name} a time_power, in place of its prior's relative.")
    # Checked first against placeholders, since the defaults are shares of the stated sd.
    unscaled = replace(parameter, prior=DefaultPrior(1, 1, 1, 1, 1), time_power=0)
    sd: Any = complete_prior(unscaled, stated).sd
    defaults = replace(unscaled, prior=DefaultPrior(1, sd, sd, sd / 2, sd / 4))
    complete = complete_prior(defaults, stated)
    return DefaultPrior(*(getattr(complete, field) for field in DefaultPrior._fields))
