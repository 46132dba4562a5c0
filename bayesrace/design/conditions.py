"""Group trials into conditions, and cross those with the accumulators."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesrace.data import Trials
from bayesrace.design.levels import distinct
from bayesrace.errors import InputError, listing
from bayesrace.numerics.architectures import RULES, Wiring
from bayesrace.numerics.likelihood import Likelihood
from bayesrace.numerics.packing import Indices
from bayesrace.numerics.parameters import Parameter

CHANNEL_FACTORS = ("channel", "signal", "present", "match")
UNIT_FACTORS = ("accumulator", *CHANNEL_FACTORS)
_OUTCOMES = ("rt", "response")


def known_columns(trials: Trials) -> list[str]:
    """The names that formulas and tables of values may use with these trials."""
    return [*_derived(trials), *(name for name in trials.frame if name not in _OUTCOMES)]


def _derived(trials: Trials) -> tuple[str, ...]:
    if trials.channels:
        return (*UNIT_FACTORS, "n_present")
    return ("accumulator", "match") if "stimulus" in trials.frame else ("accumulator",)


@dataclass(frozen=True)
class Conditions:
    """The distinct combinations of participant, stimulus, rule and the columns a model uses."""

    trials: Trials
    wiring: Wiring
    frame: pd.DataFrame
    of_trial: Indices

    @classmethod
    def of(cls, trials: Trials, wiring: Wiring, columns: Iterable[str]) -> "Conditions":
        columns = list(columns)
        for name in dict.fromkeys([*trials.channels, *columns]):
            _check_column(trials, name)
        stimulus = ["rule", *trials.channels] if trials.channels else ["stimulus"]
        used = dict.fromkeys(["participant", *stimulus, *columns])
        kept = [name for name in used if name in trials.frame and name not in _derived(trials)]
        frame, of_trial = distinct(trials.frame, kept)
        if trials.channels:
            frame["n_present"] = pd.Categorical((frame[list(trials.channels)] != 0).sum(axis=1))
        return cls(trials, wiring, frame, of_trial)

    @cached_property
    def rule(self) -> Indices:
        """Each condition's index into `RULES`."""
        if not self.trials.channels:
            return np.zeros(len(self.frame), dtype=np.int64)
        return pd.Index(RULES).get_indexer(self.frame["rule"].astype(str)).astype(np.int64)

    def rows(self, parameter: Parameter) -> pd.DataFrame:
        """A row for each slot of this parameter in each condition, with every factor."""
        return self._units if parameter in self.wiring.unit_parameters else self._labelled

    def slots(self, by_parameter: Iterable[Indices]) -> Indices:
        """Join each parameter's indices, in the order of `rows`, into the kernel's slots."""
        return np.hstack([indices.reshape(len(self.frame), -1) for indices in by_parameter])

    def likelihood(self, slots: Indices) -> Likelihood:
        frame = self.trials.frame
        response = frame["response"].cat.codes.to_numpy(np.int64)
        case = self.wiring.case(self.rule[self.of_trial], response)
        rt = frame["rt"].to_numpy(float, na_value=np.inf)
        return Likelihood(self.wiring, slots, self.of_trial, case, rt, np.ones(len(frame)))

    @cached_property
    def _labelled(self) -> pd.DataFrame:
        return self.frame.astype(dict.fromkeys(self.trials.channels, "category"))

    @cached_property
    def _units(self) -> pd.DataFrame:
        trials, n_units = self.trials, self.wiring.n_units
        condition, unit = np.divmod(np.arange(len(self.frame) * n_units), n_units)
        channel, response = np.divmod(unit, self.wiring.n_responses)
        units = self._labelled.iloc[condition].reset_index(drop=True)
        units["accumulator"] = pd.Categorical.from_codes(response, trials.responses)
        if trials.channels:
            signal = self.frame[list(trials.channels)].to_numpy()[condition, channel]
            units["channel"] = pd.Categorical.from_codes(channel, trials.channels)
            units["signal"] = pd.Categorical(signal)
            units["present"] = _flag(signal != 0)
            units["match"] = _flag((signal != 0) == (response == trials.responses.index("yes")))
        elif "stimulus" in units:
            units["match"] = _flag(units["stimulus"].cat.codes.to_numpy() == response)
        return units


def _flag(values: np.ndarray) -> pd.Categorical:
    return pd.Categorical(values, categories=[True, False])


def _check_column(trials: Trials, name: str) -> None:
    if name in _OUTCOMES:
        raise InputError(f"{name!r} is what the model explains, so no parameter can depend on it.")
    if name == "match" and name not in _derived(trials):
        raise InputError(
            "The model uses 'match', which says whether an accumulator is the correct one, so it "
            "needs a stimulus column: pass stimulus= when reading the trials. If no response is "
            "correct, use formulas=['v ~ accumulator', 'sv ~ 1']."
        )
    if name not in known_columns(trials):
        raise InputError(
            f"The model uses {name!r}, which is not a column of these trials. "
            f"It can use: {listing(known_columns(trials), 30)}."
        )
    if name not in trials.frame:
        return
    if name in _derived(trials):
        raise InputError(
            f"The model derives {name!r} itself, but the data have a column of that name too. "
            "Rename that column, so that it is clear which is meant."
        )
    missing = trials.frame[name].isna() | trials.frame[name].isin([np.inf, -np.inf])
    if missing.any():
        raise InputError(
            f"The model uses {name!r}, which has no usable value in rows "
            f"{listing(np.flatnonzero(missing))} of the trials. Fill them in, or leave them out."
        )
