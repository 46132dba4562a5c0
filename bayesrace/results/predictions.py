"""Data sets simulated from draws of a model's parameters."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesrace.data import Trials
from bayesrace.design.binding import Binding
from bayesrace.numerics.packing import Floats
from bayesrace.numerics.simulator import simulate

# Beyond this many simulated trials, RTs are kept in single precision: to 7 digits, in 4 bytes.
MOST_IN_DOUBLE_PRECISION = 50_000_000
# With a covariate every trial has its own values, so those are made for few draws at a time.
_BATCH_DRAWS = 8


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """One simulated data set per draw, on the design of `trials`.

    Attributes
    ----------
    trials
        The design, with the observed outcomes if there are any.
    rt, response
        By draw and trial. Responses index `trials.responses`; no response is -1, with an RT of NaN.
        Beyond 50 million simulated trials, `rt` is in single precision.
    columns
        The data's columns on which the model's parameters depend.
    """

    trials: Trials
    rt: Floats
    response: np.ndarray
    columns: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.rt)

    def __getitem__(self, draw: int) -> Trials:
        return self.trials.with_outcomes(self.rt[draw], self.response[draw])

    def __repr__(self) -> str:
        return f"Predictions: {len(self)} simulated data sets of {len(self.trials)} trials"

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Every simulated trial as a row, with its `draw`."""
        design = self.trials.frame
        draw, row = np.divmod(np.arange(self.rt.size), len(design))
        response = pd.Categorical.from_codes(self.response.ravel(), dtype=design["response"].dtype)
        rows = design.iloc[row].reset_index(drop=True)
        return rows.assign(rt=self.rt.ravel(), response=response, draw=draw)


def predict(binding: Binding, coefficients: Floats, rng: np.random.Generator) -> Predictions:
    """From coefficients by draw, participant and coefficient."""
    trials = binding.conditions.trials
    shape = len(coefficients), len(trials)
    rt = np.empty(shape, np.float32 if math.prod(shape) > MOST_IN_DOUBLE_PRECISION else np.float64)
    response = np.empty(shape, np.int8)
    for start in range(0, len(coefficients), _BATCH_DRAWS):
        batch = slice(start, start + _BATCH_DRAWS)
        rt[batch], response[batch] = _simulate_draws(binding, coefficients[batch], rng)
    columns = tuple(name for name in binding.conditions.frame if name in trials.frame)
    return Predictions(trials, rt, response, columns)


def _simulate_draws(
    binding: Binding, coefficients: Floats, rng: np.random.Generator
) -> tuple[Floats, np.ndarray]:
    conditions = binding.conditions
    slots, rule = binding.slots[conditions.of_trial].T.copy(), conditions.rule[conditions.of_trial]
    rt = np.empty((len(coefficients), len(rule)))
    response = np.empty(rt.shape, dtype=np.int8)
    for draw, values in enumerate(binding.value_map(coefficients)):
        rt[draw], response[draw] = simulate(conditions.wiring, values[slots], rule, rng)
    rt[response < 0] = np.nan
    return rt, response
