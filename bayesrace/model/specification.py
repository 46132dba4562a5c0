"""The immutable description of a model: everything that it assumes, and no data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from bayesrace.data import Trials
from bayesrace.design.conditions import CHANNEL_FACTORS, UNIT_FACTORS
from bayesrace.design.design import Design
from bayesrace.design.fixing import Fixing, parse_fixing
from bayesrace.design.formulas import Formula, parse_formula
from bayesrace.design.suitability import wire
from bayesrace.design.values import ONLY_TWO_CORRELATE
from bayesrace.errors import InputError, listing
from bayesrace.model.priors import (
    CORRELATIONS,
    Hierarchy,
    Prior,
    complete_lkj_prior,
    complete_prior,
    stated_fields,
)
from bayesrace.numerics.accumulators import ACCUMULATORS
from bayesrace.numerics.architectures import ARCHITECTURES
from bayesrace.numerics.parameters import CHANNEL_WEIGHT, Parameter
from bayesrace.numerics.wiring import Wiring

_CHOICES: dict[str, tuple[object, ...]] = {
    "architecture": ARCHITECTURES,
    "rule_breaking": (False, True),
    "settled": (False, True),
    "lapse": (False, True),
    "omission": (False, True),
    "pooling": ("partial", "none", "complete"),
    "covariance": ("diagonal", "full"),
    "scale": ("match", "mismatch", "none"),
}
_SWITCHES = {"p": "rule_breaking", "q": "rule_breaking", "lapse": "lapse", "omission": "omission"}


@dataclass(frozen=True, repr=False, eq=False)
class Specification:
    """The fields of `bayesrace.Model`, which documents them."""

    architecture: str
    _: KW_ONLY
    formulas: Sequence[str] = ()
    priors: Mapping[str, Prior | Mapping[str, float]] | None = None
    fixed: Sequence[str] = ()
    # These three are never None once the model is made: their defaults depend on the others.
    accumulator: str = None  # type: ignore[assignment]
    drift: str = None  # type: ignore[assignment]
    omission: bool = None  # type: ignore[assignment]
    rule_breaking: bool = False
    settled: bool = False
    lapse: bool = True
    pooling: str = "partial"
    covariance: str = "diagonal"
    scale: str = "match"
    name: str = ""

    def __post_init__(self) -> None:
        self._check_options()
        for option in ("formulas", "fixed"):
            given = getattr(self, option)
            if not isinstance(given, Sequence):
                raise InputError(f"{option} is a list of texts, but got {given!r}.")
            object.__setattr__(self, option, (given,) if isinstance(given, str) else tuple(given))
        if not isinstance(self.priors, Mapping | None):
            raise InputError(f"priors is a dict from parameter names, but got {self.priors!r}.")
        priors = {name: self._complete(name, prior) for name, prior in (self.priors or {}).items()}
        object.__setattr__(self, "priors", _ReadOnly(priors))
        self._check_dependencies()

    def __eq__(self, other: object) -> bool:
        """Models are equal if they assume the same, whatever their names and what was left out."""
        return isinstance(other, Specification) and self._assumptions() == other._assumptions()

    def __hash__(self) -> int:
        return hash(self._assumptions())

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self._unsized.parameters}

    @property
    def all_formulas(self) -> dict[str, Formula]:
        """Every parameter's formula, with the defaults filled in."""
        given: dict[str, Formula] = {}
        for formula in self._given_formulas:
            self._parameter(formula.parameter, "a formula")
            if given.setdefault(formula.parameter, formula) is not formula:
                raise InputError(f"{formula.parameter} has two formulas. Join them into one.")
        return {
            name: given.get(name) or parse_formula(f"{name} ~ {self._usual_formula(parameter)}")
            for name, parameter in self.parameters.items()
        }

    @property
    def all_priors(self) -> dict[str, Prior]:
        """Every parameter's prior and any on the correlations, with the defaults filled in."""
        names = [name for name in self.parameters if name not in self._unused]
        names += [CORRELATIONS] * (self.covariance == "full")
        return {name: self._complete(name, (self.priors or {}).get(name, {})) for name in names}

    @property
    def all_fixings(self) -> tuple[Fixing, ...]:
        """The fixed values, including the one that sets the scale."""
        fixings = (*self._given_fixings, *(Fixing(x, (), 0.0) for x in self._unused))
        # The SD of the evidence, whose squares add over coactive channels.
        noise = [
            x.name for x in self.parameters.values() if x.in_evidence_units and x.coactivation == 2
        ]
        if self.scale == "none" or not noise:
            return fixings
        formula = self.all_formulas[noise[0]]
        if not formula.columns:
            return (*fixings, Fixing(noise[0], (), 1.0))
        if "match" not in formula.columns:
            raise InputError(
                f"The scale is set by fixing {noise[0]} where match is {self.scale == 'match'}, "
                f"but '{formula}' does not use match. Add it, or pass scale='none' and fix one "
                f"cell yourself, as in fixed=['{noise[0]}[accumulator=yes] = 1']."
            )
        return (*fixings, Fixing(noise[0], (("match", str(self.scale == "match")),), 1.0))

    @property
    def default_values(self) -> dict[str, float]:
        """What `values` may leave out: omissions, and whatever is fixed at 0 everywhere."""
        zeros = [x.parameter for x in self.all_fixings if not x.where and not x.value]
        return dict.fromkeys([*zeros, *["omission"] * self.omission], 0.0)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, with every default written out, that gives this model back in any release."""
        settings = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        return settings | {
            "formulas": [
                str(x) for name, x in self.all_formulas.items() if name not in self._unused
            ],
            "priors": {name: stated_fields(prior) for name, prior in self.all_priors.items()},
            "fixed": list(self.fixed),
        }

    def wiring(self, trials: Trials) -> Wiring:
        """The likelihood's structure for these trials, if the model suits them."""
        return wire(self._unsized, trials)

    def design(self, trials: Trials) -> Design:
        """The formulas applied to these trials."""
        wiring, formulas = self.wiring(trials), self.all_formulas
        if wiring.interacts and not wiring.correlated and "rho" not in self.default_values:
            raise InputError(ONLY_TWO_CORRELATE)
        if CHANNEL_WEIGHT in wiring.parameters:
            # Each term of q's formula acts on each channel's weight, against the last channel's.
            formulas["q"] = formulas["q"].crossed_with("channel")
        return Design(trials, wiring, formulas, self._fixings_for(trials, wiring))

    def hierarchy(self, trials: Trials) -> Hierarchy:
        """The formulas and priors applied to these trials."""
        for name in set(self._unused).intersection(self.priors or ()):
            raise InputError(
                f"{name} has a prior, but is held at 0. Give it a formula: '{name} ~ 1'."
            )
        if CORRELATIONS in (self.priors or ()) and self.covariance != "full":
            raise InputError(f"There is a prior for {CORRELATIONS}, which needs covariance='full'.")
        return Hierarchy.of(self.design(trials), self.all_priors, self.pooling, self.covariance)

    def _fixings_for(self, trials: Trials, wiring: Wiring) -> list[Fixing]:
        """The model's own, and those of whatever these trials cannot identify."""
        fixings = list(self.all_fixings)
        if CHANNEL_WEIGHT in wiring.parameters:
            if any(fixing.parameter == "q" and not fixing.where for fixing in fixings):
                raise InputError(
                    "With more than two channels, q is a weight for each. Fix them by name, as in "
                    f"'q[channel={trials.channels[0]}] = 1', against 1 for the last channel."
                )
            fixings.append(Fixing("q", (("channel", trials.channels[-1]),), 1.0))
        free_omission = self.omission and all(x.parameter != "omission" for x in fixings)
        if free_omission and trials.hides_misses:
            fixings.append(Fixing("omission", (), 0.0))
        return fixings

    @cached_property
    def _given_formulas(self) -> tuple[Formula, ...]:
        return tuple(map(parse_formula, self.formulas))

    @cached_property
    def _given_fixings(self) -> tuple[Fixing, ...]:
        return tuple(map(parse_fixing, self.fixed))

    @cached_property
    def _unused(self) -> tuple[str, ...]:
        """LATER's race has no non-decision time, unless t0 is given a formula or a value."""
        named: list[Formula | Fixing] = [*self._given_formulas, *self._given_fixings]
        return ("t0",) * (self._unsized.interacts and all(x.parameter != "t0" for x in named))

    def _complete(self, name: str, prior: Prior | Mapping[str, float]) -> Prior:
        if name == CORRELATIONS:
            return complete_lkj_prior(prior)
        return complete_prior(self._parameter(name, "a prior"), prior)

    def _usual_formula(self, parameter: Parameter) -> str:
        if self.architecture == "redundant":
            return parameter.detection_formula or parameter.formula
        return (self.architecture != "race" and parameter.channel_formula) or parameter.formula

    def _assumptions(self) -> tuple[object, ...]:
        return (
            *(getattr(self, option) for option in ("accumulator", "drift", *_CHOICES)),
            *(frozenset(formula.terms) for formula in self.all_formulas.values()),
            *self.all_priors.values(),
            frozenset(self.all_fixings),
        )

    def _check_options(self) -> None:
        detection = isinstance(self.architecture, str) and self.architecture == "redundant"
        self._choose("accumulator", tuple(ACCUMULATORS), "later" if detection else "lba")
        drifts = tuple(ACCUMULATORS[self.accumulator].drifts)
        self._choose("drift", drifts, drifts[0])
        for option, choices in _CHOICES.items():
            self._choose(option, choices, detection if option == "omission" else None)
        self._unsized.check()
        if not isinstance(self.name, str):
            raise InputError(f"name is text, but got {self.name!r}.")

    def _choose(self, option: str, choices: tuple[object, ...], default: object) -> None:
        given = getattr(self, option)
        given = given.item() if isinstance(given, np.generic) else given
        given = default if given is None else given
        # By type too, or lapse=1.0 would pass for True.
        if not isinstance(given, type(choices[0])) or given not in choices:
            hint = " To hold it at a value, use fixed=." if option in _SWITCHES else ""
            raise InputError(
                f"{option} is one of {listing(map(repr, choices))}, not {given!r}.{hint}"
            )
        object.__setattr__(self, option, given)

    @property
    def _unsized(self) -> Wiring:
        options = self.rule_breaking, self.lapse, self.omission, self.settled
        return Wiring(
            self.architecture, 2, 2, self.accumulator, self.drift == "truncated", *options
        )

    def _parameter(self, name: str, purpose: str) -> Parameter:
        if name not in self.parameters:
            needs = _SWITCHES.get(name)
            raise InputError(
                f"There is {purpose} for {name!r}, but this model's parameters are "
                f"{listing(self.parameters, 12)}." + (f" It needs {needs}=True." if needs else "")
            )
        return self.parameters[name]

    def _check_dependencies(self) -> None:
        wiring = self._unsized
        uses = [(name, formula.columns) for name, formula in self.all_formulas.items()]
        for fixing in self.all_fixings:
            parameter = self._parameter(fixing.parameter, "a fixed value")
            is_weight = fixing.parameter == "q" and "channel" in dict(fixing.where)
            (CHANNEL_WEIGHT if is_weight else parameter).check(fixing.value)
            uses.append((fixing.parameter, tuple(dict(fixing.where))))
        for name, columns in uses:
            parameter = self.parameters[name]
            barred = {"participant": "every coefficient already varies by participant"}
            if parameter in wiring.trial_parameters:
                barred |= dict.fromkeys(UNIT_FACTORS, "it belongs to the whole trial")
            if name == "q" and any(x.where for x in self.all_fixings if x.parameter == name):
                del barred["channel"]
            if wiring.shares_across_channels(parameter):
                barred |= dict.fromkeys(CHANNEL_FACTORS, "coactive channels feed one accumulator")
            for column in filter(barred.__contains__, columns):
                raise InputError(f"{name} cannot depend on {column}: {barred[column]}.")


class _ReadOnly(Mapping[str, Prior]):
    """A mapping that cannot be changed but, unlike a mapping proxy, can go to another process."""

    def __init__(self, items: dict[str, Prior]) -> None:
        self._items = items

    def __getitem__(self, name: str) -> Prior:
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)
