"""Evaluate one accumulator's compiled code on arrays, outside any race."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np

from bayesrace.numerics.accumulators import Accumulator
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.compilation import CUBE, Kernel, allocating, renamed, source_key
from bayesrace.numerics.lanes import WIDTH, load, load_many, store, where


class Table(NamedTuple):
    """What `Accumulator.evaluate` returns, as arrays."""

    log_scale: Floats
    f: Floats
    tail: Floats
    early: Any
    by_f: Floats
    by_F: Floats

    @property
    def F(self) -> Floats:
        tail = self.tail * np.exp(self.log_scale)
        return np.where(self.early, tail, 1 - tail)


def tabulate(accumulator: Accumulator, t: Any, parameters: Any, rescale: bool = True) -> Table:
    """At times and parameters that broadcast together."""
    inputs = np.array(np.broadcast_arrays(*parameters, t), dtype=float)
    count, shape = inputs[0].size, inputs.shape[1:]
    padded = np.pad(inputs.reshape(-1, count), ((0, 0), (0, -count % WIDTH)), mode="edge")
    blocks = np.ascontiguousarray(padded.reshape(len(inputs), -1, WIDTH).swapaxes(0, 1))
    functions = accumulator.prepare, accumulator.clock, accumulator.evaluate
    kernel = _kernel(accumulator.key or accumulator.name, len(inputs) - 1, *functions)
    results = kernel(blocks, rescale).swapaxes(0, 1)
    rows = results.reshape(len(results), -1)[:, :count].reshape(-1, *shape)
    return Table(rows[0], rows[1], rows[2], rows[3] > 0, *np.split(rows[4:], 2))


@cache
def _kernel(label: str, n_parameters: int, prepare: Any, clock: Any, evaluate: Any) -> Kernel:
    def run(blocks: Floats, rescale: bool) -> Floats:
        results = np.empty((len(blocks), 6 + 2 * n_parameters, WIDTH))
        for i in range(len(blocks)):
            constants = prepare(load_many(blocks[i], 0, n_parameters), True)
            t = load(blocks[i], n_parameters)
            log_scale, f, tail, early, by_f, by_F = evaluate(clock(t), constants, rescale)
            store(results[i], 0, (log_scale, f, tail, where(early, 1.0, 0.0)))
            store(results[i], 4, by_f)
            store(results[i], 5 + n_parameters, by_F)
        return results

    name = f"tabulate_{label}"
    key = source_key(Path(__file__))
    return Kernel(name, lambda: allocating(renamed(run, name)), (CUBE, numba.boolean), key)
