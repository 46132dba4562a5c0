"""The immutable description of a model: everything that it assumes, and no data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, fields
from typing import Any

import numpy as np

from bayesrace.data import Trials
from bayesrace.design.conditions import CHANNEL_FACTORS, UNIT_FACTORS
from bayesrace.design.design import Design
from bayesrace.design.fixing import Fixing, parse_fixing
from bayesrace.design.formulas import Formula, parse_formula
from bayesrace.design.values import check_domain
from bayesrace.errors import InputError, listing
from bayesrace.model.priors import Hierarchy, Prior, complete_prior
from bayesrace.numerics.accumulators import ACCUMULATORS
from bayesrace.numerics.architectures import ARCHITECTURES, Wiring
from bayesrace.numerics.parameters import Parameter

MOST_ACCUMULATORS = 64
_CHOICES: dict[str, tuple[object, ...]] = {
    "architecture": ARCHITECTURES,
    "rule_breaking": (False, True),
    "lapse": (False, True),
    "drift": ("truncated", "untruncated"),
    "pooling": ("partial", "none", "complete"),
    "covariance": ("diagonal", "full"),
    "scale": ("match", "mismatch", "none"),
}


@dataclass(frozen=True, repr=False, eq=False)
class Specification:
    """The fields of `bayesrace.Model`, which documents them."""

    architecture: str
    _: KW_ONLY
    formulas: Sequence[str] = ()
    priors: Mapping[str, Prior | Mapping[str, float]] | None = None
    fixed: Sequence[str] = ()
    accumulator: str = "lba"
    rule_breaking: bool = False
    lapse: bool = True
    drift: str = "truncated"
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
        priors = {
            name: complete_prior(self._parameter(name, "a prior"), prior)
            for name, prior in (self.priors or {}).items()
        }
        object.__setattr__(self, "priors", _ReadOnly(priors))
        self._check_dependencies()

    def __eq__(self, other: object) -> bool:
        """Models are equal if they assume the same, whatever their names and what was left out."""
        return isinstance(other, Specification) and self._assumptions() == other._assumptions()

    def __hash__(self) -> int:
        return hash(self._assumptions())

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self._wiring(2, 2).parameters}

    @property
    def all_formulas(self) -> dict[str, Formula]:
        """Every parameter's formula, with the defaults filled in."""
        given: dict[str, Formula] = {}
        for formula in map(parse_formula, self.formulas):
            self._parameter(formula.parameter, "a formula")
            if given.setdefault(formula.parameter, formula) is not formula:
                raise InputError(f"{formula.parameter} has two formulas. Join them into one.")
        return {
            name: given.get(name) or parse_formula(f"{name} ~ {self._usual_formula(parameter)}")
            for name, parameter in self.parameters.items()
        }

    @property
    def all_priors(self) -> dict[str, Prior]:
        """Every parameter's prior, with the defaults filled in."""
        given = self.priors or {}
        return {name: complete_prior(p, given.get(name, {})) for name, p in self.parameters.items()}

    @property
    def all_fixings(self) -> tuple[Fixing, ...]:
        """The fixed values, including the one that sets the scale."""
        fixings = tuple(map(parse_fixing, self.fixed))
        if self.scale == "none" or "sv" not in self.parameters:
            return fixings
        formula = self.all_formulas["sv"]
        if not formula.columns:
            return (*fixings, Fixing("sv", (), 1.0))
        if "match" not in formula.columns:
            raise InputError(
                f"The scale is set by fixing sv where match is {self.scale == 'match'}, but "
                f"'{formula}' does not use match. Add it, or pass scale='none' and fix one cell "
                "yourself, as in fixed=['sv[accumulator=yes] = 1']."
            )
        return (*fixings, Fixing("sv", (("match", str(self.scale == "match")),), 1.0))

    def to_dict(self) -> dict[str, Any]:
        """Plain data, with every default written out, that gives this model back in any release."""
        settings = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        return settings | {
            "formulas": [str(formula) for formula in self.all_formulas.values()],
            "priors": {name: asdict(prior) for name, prior in self.all_priors.items()},
            "fixed": list(self.fixed),
        }

    def wiring(self, trials: Trials) -> Wiring:
        """The likelihood's structure for these trials, if the model suits them."""
        if not isinstance(trials, Trials):
            raise TypeError(
                f"Expected Trials, from br.read_trials, but got a {type(trials).__name__}."
            )
        n_channels = len(trials.channels)
        if not len(trials):
            raise InputError("There are no trials.")
        if self.architecture == "race" and n_channels:
            raise InputError("A plain race has no channels: read the trials without channels=.")
        if self.architecture != "race" and n_channels < 2:
            raise InputError(
                f"The {self.architecture} architecture needs two or more channels. Name their "
                "columns with channels= (--channels on the command line)."
            )
        if self.rule_breaking and n_channels != 2:
            raise InputError(f"Rule breaking is defined for two channels, not for {n_channels}.")
        wiring = self._wiring(max(n_channels, 1), len(trials.responses))
        if wiring.n_units > MOST_ACCUMULATORS:
            raise InputError(
                f"These trials need {wiring.n_units} accumulators, and the limit is "
                f"{MOST_ACCUMULATORS}. Their responses are {listing(trials.responses)}."
            )
        return wiring

    def design(self, trials: Trials) -> Design:
        """The formulas applied to these trials."""
        return Design(trials, self.wiring(trials), self.all_formulas, self.all_fixings)

    def hierarchy(self, trials: Trials) -> Hierarchy:
        """The formulas and priors applied to these trials."""
        return Hierarchy.of(self.design(trials), self.all_priors, self.pooling, self.covariance)

    def _usual_formula(self, parameter: Parameter) -> str:
        return (self.architecture != "race" and parameter.channel_formula) or parameter.formula

    def _assumptions(self) -> tuple[object, ...]:
        return (
            *(getattr(self, option) for option in ("accumulator", *_CHOICES)),
            *(frozenset(formula.terms) for formula in self.all_formulas.values()),
            *self.all_priors.values(),
            frozenset(self.all_fixings),
        )

    def _check_options(self) -> None:
        for option, choices in {**_CHOICES, "accumulator": tuple(ACCUMULATORS)}.items():
            given = getattr(self, option)
            given = given.item() if isinstance(given, np.generic) else given
            # By type too, or lapse=1.0 would pass for True.
            if not isinstance(given, type(choices[0])) or given not in choices:
                hint = " To hold it at a value, use fixed=." if option == "lapse" else ""
                raise InputError(
                    f"{option} is one of {listing(map(repr, choices))}, not {given!r}.{hint}"
                )
            object.__setattr__(self, option, given)
        if self.rule_breaking and self.architecture == "race":
            raise InputError("A plain race has no rule to break. Use 'logical' or 'coactive'.")
        if not isinstance(self.name, str):
            raise InputError(f"name is text, but got {self.name!r}.")

    def _wiring(self, n_channels: int, n_responses: int) -> Wiring:
        return Wiring(
            self.architecture,
            n_channels,
            n_responses,
            self.accumulator,
            self.drift == "truncated",
            self.rule_breaking,
            self.lapse,
        )

    def _parameter(self, name: str, purpose: str) -> Parameter:
        if name not in self.parameters:
            needs = {"p": "rule_breaking", "q": "rule_breaking", "lapse": "lapse"}.get(name)
            raise InputError(
                f"There is {purpose} for {name!r}, but this model's parameters are "
                f"{listing(self.parameters, 12)}." + (f" It needs {needs}=True." if needs else "")
            )
        return self.parameters[name]

    def _check_dependencies(self) -> None:
        wiring = self._wiring(2, 2)
        uses = [(name, formula.columns) for name, formula in self.all_formulas.items()]
        for fixing in self.all_fixings:
            check_domain(
                self._parameter(fixing.parameter, "a fixed value"), np.array([fixing.value])
            )
            uses.append((fixing.parameter, tuple(dict(fixing.where))))
        for name, columns in uses:
            parameter = self.parameters[name]
            barred = {"participant": "every coefficient already varies by participant"}
            if parameter in wiring.trial_parameters:
                barred |= dict.fromkeys(UNIT_FACTORS, "it belongs to the whole trial")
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
