"""A model's formulas applied to one set of trials."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from bayesrace.data import Trials
from bayesrace.design.binding import Binding, bind
from bayesrace.design.conditions import Conditions
from bayesrace.design.encoding import MOST_COEFFICIENTS
from bayesrace.design.fixing import Fixing
from bayesrace.design.formulas import Formula
from bayesrace.design.parameter import ParameterDesign
from bayesrace.design.scale import check_scale
from bayesrace.design.suitability import wire
from bayesrace.errors import InputError, listing
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.wiring import Wiring


class Design:
    """Each participant has `size` coefficients: those of each parameter in turn.

    Attributes
    ----------
    parameters
        Each parameter's design, by name, in the kernel's order.
    free
        The same, less those that are fixed everywhere.
    binding
        How the coefficients reach the trials that the design was built on.
    """

    def __init__(
        self,
        trials: Trials,
        wiring: Wiring,
        formulas: Mapping[str, Formula],
        fixings: Sequence[Fixing],
    ) -> None:
        self.trials, self.wiring = trials, wiring
        self._columns = [name for formula in formulas.values() for name in formula.columns]
        self._columns += [name for fixing in fixings for name in dict(fixing.where)]
        conditions = Conditions.of(trials, wiring, self._columns)
        _check_weights(fixings, conditions)
        self.parameters = {
            parameter.name: ParameterDesign(
                parameter,
                formulas[parameter.name],
                tuple(fixing for fixing in fixings if fixing.parameter == parameter.name),
                conditions.rows(parameter),
                conditions.labelled,
            )
            for parameter in wiring.parameters
        }
        self.free = {name: design for name, design in self.parameters.items() if design.size}
        self.size = sum(design.size for design in self.free.values())
        if not 0 < self.size <= MOST_COEFFICIENTS:
            sizes = listing(f"{name} has {design.size}" for name, design in self.parameters.items())
            raise InputError(
                f"A model needs from 1 to {MOST_COEFFICIENTS} coefficients per participant, "
                f"but {sizes}."
            )
        check_scale(list(self.parameters.values()), conditions.rows(wiring.unit_parameters[0]))
        self.binding = bind(list(self.parameters.values()), trials.participants, conditions)

    def bind(self, trials: Trials) -> Binding:
        """How the same participants' coefficients reach other trials."""
        if (trials.channels, trials.responses) != (self.trials.channels, self.trials.responses):
            raise InputError(
                f"The fit has channels {listing(self.trials.channels)} and responses "
                f"{listing(self.trials.responses)}; these trials have "
                f"{listing(trials.channels)} and {listing(trials.responses)}."
            )
        wiring = wire(self.wiring, trials)
        conditions = Conditions.of(trials, wiring, self._columns)
        return bind(list(self.parameters.values()), self.trials.participants, conditions)

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each free parameter's coefficients lie among a participant's."""
        return _spans({name: design.size for name, design in self.free.items()})

    @cached_property
    def group_spans(self) -> dict[str, slice]:
        """Where each free parameter's coefficients lie among the group's."""
        return _spans({name: len(design.group.names) for name, design in self.free.items()})

    @cached_property
    def coefficient_names(self) -> list[str]:
        return [_name(p, name) for p, design in self.free.items() for name in design.within.names]

    @cached_property
    def group_coefficient_names(self) -> list[str]:
        return [_name(p, name) for p, design in self.free.items() for name in design.group.names]

    @cached_property
    def term_names(self) -> list[str]:
        """The within-participant terms. A term's coefficients share one group SD."""
        return list(dict.fromkeys(self._term_by_coefficient))

    @cached_property
    def term_of_coefficient(self) -> Indices:
        return np.array([self.term_names.index(term) for term in self._term_by_coefficient])

    @cached_property
    def group_map(self) -> Floats:
        """By participant, coefficient and group coefficient: the group's expectation for each."""
        maps = [design.participant_map for design in self.free.values()]
        joined = np.stack([block_diag(*blocks) for blocks in zip(*maps, strict=True)])
        return np.where(np.abs(joined) > 1e-12, joined, 0.0)

    @cached_property
    def _term_by_coefficient(self) -> list[str]:
        return [
            _name(p, ":".join(term))
            for p, design in self.free.items()
            for term in design.within.terms
        ]


def _check_weights(fixings: Sequence[Fixing], conditions: Conditions) -> None:
    by_channel = any(x.parameter == "q" and "channel" in dict(x.where) for x in fixings)
    if by_channel and conditions.wiring.n_channels == 2:
        raise InputError(
            "With two channels q is one probability, that of the first: fix 'q = 0.5'."
        )


def _name(parameter: str, detail: str) -> str:
    return f"{parameter}: {detail}" if detail else parameter


def _spans(sizes: dict[str, int]) -> dict[str, slice]:
    ends = np.cumsum(list(sizes.values())).tolist()
    return {
        name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)
    }
