"""Group trials into conditions, and cross those with the accumulators."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesrace.data import Trials
from bayesrace.data.history import NO_TRIAL, previous_signals
from bayesrace.design.levels import distinct
from bayesrace.errors import InputError, listing
from bayesrace.numerics.architectures import RULES
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.likelihood import Likelihood
from bayesrace.numerics.parameters import CORRELATION, EXTRA_NOISE, NON_DECISION_TIME, Parameter
from bayesrace.numerics.wiring import Wiring

CHANNEL_FACTORS = ("channel", "signal", "present", "match", "history")
UNIT_FACTORS = ("accumulator", *CHANNEL_FACTORS)
_OUTCOMES = ("rt", "response")
_HISTORIES = ("repeat", "neutral", "switch")


def known_columns(trials: Trials) -> list[str]:
    """The names that formulas and tables of values may use with these trials."""
    return [*_derived(trials), *(name for name in trials.frame if name not in _OUTCOMES)]


def _derived(trials: Trials) -> tuple[str, ...]:
    if trials.channels:
        has_history = all(name in trials.frame for name in previous_signals(trials))
        return (*(x for x in UNIT_FACTORS if has_history or x != "history"), "n_present")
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
        stimulus += dict(trials.onsets).values()
        stimulus += previous_signals(trials) if "history" in columns else []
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
        """A row for each slot in which this parameter has an effect, with every factor."""
        width, active = self.wiring.width(parameter), self._active(parameter)
        rows = self.labelled
        if parameter in self.wiring.unit_parameters:
            rows = self._units
        elif width > 1:
            rows = self._units.iloc[:: self.wiring.n_responses].reset_index(drop=True)
        return rows if active.all() else rows[active.ravel()].reset_index(drop=True)

    def condition_of_rows(self, parameter: Parameter) -> Indices:
        return np.nonzero(self._active(parameter))[0]

    def offsets(self, parameter: Parameter) -> Floats:
        """For each of `rows`, what the data add to the parameter: a late onset delays t0."""
        offsets = np.zeros((len(self.frame), self.wiring.width(parameter)))
        for channel, column in self.trials.onsets if parameter == NON_DECISION_TIME else ():
            first = self.trials.channels.index(channel) * self.wiring.n_responses
            offsets[:, first : first + self.wiring.n_responses] = self.frame[[column]]
        return offsets[self._active(parameter)]

    @property
    def idle_values(self) -> Floats:
        """For each parameter, the value of the slots in which it has no effect."""
        return np.array(list(map(self.wiring.idle_value, self.wiring.parameters)))

    def slots(self, by_parameter: Iterable[Indices], n_values: int) -> Indices:
        """Join each parameter's indices, in the order of `rows`, into the kernel's slots.

        The values that they index must be followed by `idle_values`.
        """
        blocks = []
        for i, (parameter, indices) in enumerate(
            zip(self.wiring.parameters, by_parameter, strict=True)
        ):
            active = self._active(parameter)
            blocks.append(np.full(active.shape, n_values + i))
            blocks[-1][active] = indices
        return np.hstack(blocks)

    def likelihood(self, slots: Indices) -> Likelihood:
        frame, deadlines = self.trials.frame, self.trials.deadlines
        response = frame["response"].cat.codes.to_numpy(np.int64)
        lone = self._present.sum(axis=1)[self.of_trial] < 2
        case = self.wiring.case(self.rule[self.of_trial], response, deadlines, lone)
        rt = np.where(response < 0, deadlines, frame["rt"].to_numpy(float))
        return Likelihood(self.wiring, slots, self.of_trial, case, rt, np.ones(len(frame)))

    @cached_property
    def _present(self) -> np.ndarray:
        return self.frame[list(self.trials.channels)].to_numpy() != 0

    def _active(self, parameter: Parameter) -> np.ndarray:
        """By condition and slot. In detection, only signals that are present have units."""
        if parameter in (CORRELATION, EXTRA_NOISE):
            return self._present.sum(axis=1, keepdims=True) > 1
        if self.wiring.architecture == "redundant" and parameter in self.wiring.unit_parameters:
            return self._present
        return np.ones((len(self.frame), self.wiring.width(parameter)), dtype=bool)

    @cached_property
    def labelled(self) -> pd.DataFrame:
        """The frame, with signals as factors."""
        return self.frame.astype(dict.fromkeys(self.trials.channels, "category"))

    @cached_property
    def _units(self) -> pd.DataFrame:
        trials, n_units = self.trials, self.wiring.n_units
        condition, unit = np.divmod(np.arange(len(self.frame) * n_units), n_units)
        channel, response = np.divmod(unit, self.wiring.n_responses)
        units = self.labelled.iloc[condition].reset_index(drop=True)
        units["accumulator"] = pd.Categorical.from_codes(response, trials.responses)
        if trials.channels:
            signal = self.frame[list(trials.channels)].to_numpy()[condition, channel]
            units["channel"] = pd.Categorical.from_codes(channel, trials.channels)
            units["signal"] = pd.Categorical(signal)
            units["present"] = _flag(signal != 0)
            units["match"] = _flag((signal != 0) == (response == trials.responses.index("yes")))
            if set(previous_signals(trials)) <= set(self.frame):
                units["history"] = pd.Categorical.from_codes(
                    self._history()[condition, channel], _HISTORIES
                )
        elif "stimulus" in units:
            units["match"] = _flag(units["stimulus"].cat.codes.to_numpy() == response)
        return units

    def _history(self) -> Indices:
        """By condition and channel: whether the last trial had it alone, or only others."""
        before = ~self.frame[previous_signals(self.trials)].isin(["0", NO_TRIAL]).to_numpy()
        others = before.sum(axis=1, keepdims=True) > before
        return 1 - before.astype(int) + others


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
    if name == "history" and trials.channels and name not in known_columns(trials):
        raise InputError(
            "The model uses 'history', which says whether a signal was repeated, so it needs the "
            "previous trial's signals: pass history=True (--history) when reading the trials."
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
