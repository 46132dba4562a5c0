"""Data sets simulated from draws of a model's parameters."""

import math
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesrace.data import Trials
from bayesrace.design.binding import Binding
from bayesrace.errors import InputError
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.simulator import simulate
from bayesrace.results.threads import in_threads

type _Outcomes = tuple[Floats, np.ndarray]

# Beyond this many simulated trials, they go to temporary files, with RTs in single precision.
MOST_IN_MEMORY = 50_000_000
# With a covariate every trial has its own values, so those are made for few draws at a time.
_BATCH_DRAWS = 8
# Few enough that the simulator's arrays stay in the processor's cache.
_BLOCK_TRIALS = 8192


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """One simulated data set per draw, on the design of `trials`.

    Attributes
    ----------
    trials
        The design, with the observed outcomes if there are any.
    rt, response
        By draw and trial. Responses index `trials.responses`; no response is -1, with an RT of NaN.
        Beyond 50 million simulated trials, they are mapped from disk, in single precision.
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
    # A new design can need a parameter that a participant's own trials left to the prior.
    if not (admitted := binding.admits(coefficients)).any():
        raise InputError("In this design, sigma + eta is not above 0 at any of the draws.")
    trials, coefficients = binding.conditions.trials, coefficients[admitted]
    shape = len(coefficients), len(trials)
    parts = np.split(coefficients, range(_BATCH_DRAWS, len(coefficients), _BATCH_DRAWS))
    # Each batch has its own stream, so that the number of threads changes nothing.
    work = zip(parts, [rng, *rng.spawn(len(parts) - 1)], strict=True)
    batches = in_threads(lambda part: _simulate_draws(binding, *part), work, len(trials))
    rt, response = (_on_disk if math.prod(shape) > MOST_IN_MEMORY else _in_memory)(batches, shape)
    columns = tuple(name for name in binding.conditions.frame if name in trials.frame)
    return Predictions(trials, rt, response, columns)


def _in_memory(batches: Iterable[_Outcomes], shape: tuple[int, int]) -> _Outcomes:
    rt, response = np.empty(shape), np.empty(shape, np.int8)
    for start, batch in zip(range(0, len(rt), _BATCH_DRAWS), batches, strict=True):
        rt[start : start + _BATCH_DRAWS], response[start : start + _BATCH_DRAWS] = batch
    return rt, response


def _on_disk(batches: Iterable[_Outcomes], shape: tuple[int, int]) -> _Outcomes:
    """The system reads these arrays in as they are used, and deletes their files after them."""
    try:
        with tempfile.TemporaryFile() as times, tempfile.TemporaryFile() as codes:
            for rt, response in batches:
                times.write(rt.astype(np.float32).data)
                codes.write(response.data)
            return (
                np.asarray(np.memmap(times, np.float32, "c", shape=shape)),
                np.asarray(np.memmap(codes, np.int8, "c", shape=shape)),
            )
    except OSError as error:
        raise InputError(
            f"These predictions need {5e-9 * math.prod(shape):.1f} GB in the temporary folder: "
            f"{error.strerror}. Ask for fewer draws, or set TMPDIR to a folder with room."
        ) from error


def _simulate_draws(binding: Binding, coefficients: Floats, rng: np.random.Generator) -> _Outcomes:
    conditions = binding.conditions
    wiring, of_trial, deadlines = (
        conditions.wiring,
        conditions.of_trial,
        conditions.trials.deadlines,
    )
    rule = conditions.rule[of_trial]
    rt = np.empty((len(coefficients), len(rule)))
    response = np.empty(rt.shape, dtype=np.int8)
    for draw, values in enumerate(binding.value_map(coefficients)):
        by_condition = values.take(binding.slots.T)
        for start in range(0, len(rule), _BLOCK_TRIALS):
            block = slice(start, start + _BLOCK_TRIALS)
            slots = by_condition.take(of_trial[block], axis=1)
            outcomes = simulate(wiring, slots, rule[block], rng, deadlines[block])
            rt[draw, block], response[draw, block] = outcomes
    rt[response < 0] = np.nan
    return rt, response
