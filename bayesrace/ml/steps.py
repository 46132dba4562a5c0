"""The two steps of Otto & Mamassian (2012): single signals first, and then how signals interact."""

import numpy as np

from bayesrace.design.design import Design
from bayesrace.errors import InputError, listing
from bayesrace.ml.axes import determined, row_space
from bayesrace.ml.boundaries import Cells
from bayesrace.ml.parts import Part, free_rows, participant_of_condition, slots_of
from bayesrace.numerics.architectures import RULES
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.links import FIXED

INTERACTIONS = ("rho", "eta")
_JOINTLY = "Fit jointly, without two_step (--two-step)."
# A trial is unexplained if one guess or omission would make it this many times as likely.
_FAR_LIKELIER = 20


class TwoStepDesign(Design):
    """A design whose rho and eta are estimated after its other parameters, with those held."""

    def __init__(self, design: Design) -> None:
        vars(self).update(vars(design))
        if not self.wiring.interacts or self.wiring.rule_breaking:
            raise InputError(
                "The two steps are for the redundant architecture with LATER units and no rule "
                f"breaking, such as later-rho-eta. {_JOINTLY}"
            )
        self._signals = self.binding.conditions.frame["n_present"].to_numpy(int)
        self._owner = participant_of_condition(self, self.binding)
        self._check_trials()

    def first_step(self, participant: int, conditions: Indices) -> Part | None:
        own = conditions[self._signals[conditions] < 2]
        return Part(self, participant, own, self.free) if len(own) else None

    def second_step(self, participant: int, conditions: Indices, values: Floats) -> Part | None:
        """`values` are all those of the binding, as the first step left them."""
        own = conditions[self._signals[conditions] >= 2]
        return Part(self, participant, own, INTERACTIONS, values) if len(own) else None

    def unexplained(self, coefficients: Floats) -> Indices:
        """Second-step trials that look like guesses or omissions, where the first step found none.

        The second step can only stretch rho and eta to reach them.
        """
        binding, of_trial = self.binding, self.binding.conditions.of_trial
        values = binding.value_map(coefficients[None])[0]
        allowing, one_trial = values.copy(), 1 / np.bincount(self._owner[of_trial])[self._owner]
        for name in {"lapse", "omission"}.intersection(self.free):
            places = slots_of(binding, name)[:, 0]
            raised = binding.value_map.links[places] != FIXED
            allowing[places[raised]] = np.maximum(values[places], one_trial)[raised]
        gain = binding.likelihood.pointwise(allowing) - binding.likelihood.pointwise(values)
        return np.flatnonzero((gain > np.log(_FAR_LIKELIER)) & (self._signals[of_trial] >= 2))

    def _check_trials(self) -> None:
        if not (self._signals >= 2).any():
            raise InputError(f"No trial has two signals, so there is no second step. {_JOINTLY}")
        # Under AND a single signal is not answered, and tells only of guesses.
        timed = (self._signals == 1) & (self.binding.conditions.rule == RULES.index("OR"))
        for name in (name for name in self.free if name not in INTERACTIONS):
            first = self._signals < 2 if name == "lapse" else timed
            if lacking := [
                who
                for participant, who in enumerate(self.trials.participants)
                if not self._determines(name, participant, first)
            ]:
                raise InputError(
                    f"The first step takes {name} from single signals under OR, but for "
                    f"participant {listing(lacking)} those do not give "
                    f"'{self.free[name].formula}' on every trial with several signals. {_JOINTLY}"
                )

    def _determines(self, name: str, participant: int, first: np.ndarray) -> bool:
        known, wanted = (
            free_rows(self, self.binding, name, participant, step & (self._owner == participant))[1]
            for step in (first, self._signals >= 2)
        )
        return bool(determined(wanted, row_space(known)).all())


def doubt_second_step(cells: dict[str, Cells]) -> dict[str, Cells]:
    """A participant's rho and eta are identified only if the rates that they rest on are."""
    rates = [cells[name] for name in ("mu", "sigma") if name in cells]
    sound = all((own.identified == own.estimable).all() for own in rates)
    return {
        name: own._replace(identified=own.identified & sound) if name in INTERACTIONS else own
        for name, own in cells.items()
    }
