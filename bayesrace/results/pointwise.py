"""Each real trial's log-likelihood under each draw, a bounded chunk of trials at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from bayesrace.design.binding import Binding
from bayesrace.inference.cores import usable_cores
from bayesrace.numerics.likelihood import Likelihood
from bayesrace.numerics.links import ValueMap
from bayesrace.numerics.packing import Floats, Indices

# Enough trials that Python's cost per call is small beside the kernel's.
CHUNK_TRIALS = 2048
# With a covariate every trial has its own values, so those are made for few draws at a time.
_BATCH_DRAWS = 64
# Each thread holds a chunk.
_MOST_THREADS = 4


def for_each_chunk(
    binding: Binding, coefficients: Floats, consume: Callable[[Indices, Floats], None]
) -> None:
    """Pass `consume` some trials' rows, and their log-likelihoods by draw and trial.

    It is called from several threads, and sees each trial once.
    """
    likelihood, flat = binding.likelihood, coefficients.reshape(len(coefficients), -1)
    # The kernel is quickest on runs of trials that share their values and response.
    order = np.lexsort((likelihood.case, likelihood.condition))
    chunks = np.array_split(order, -(-len(order) // CHUNK_TRIALS))
    # Load the compiled code here, or each thread would.
    likelihood.pointwise(binding.value_map(flat[:1])[0])

    def run(rows: Indices) -> None:
        consume(rows, _evaluate(likelihood, binding.value_map, flat, rows))

    with ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS)) as pool:
        list(pool.map(run, chunks))


def log_likelihood_matrix(binding: Binding, coefficients: Floats) -> Floats:
    """By draw and trial."""
    matrix = np.empty((len(coefficients), len(binding.conditions.trials)))

    def keep(rows: Indices, chunk: Floats) -> None:
        matrix[:, rows] = chunk

    for_each_chunk(binding, coefficients, keep)
    return matrix


def _evaluate(whole: Likelihood, value_map: ValueMap, flat: Floats, rows: Indices) -> Floats:
    """Keep only the values and coefficients that these trials use, so that time stays linear."""
    conditions, condition = np.unique(whole.condition[rows], return_inverse=True)
    used, slots = np.unique(whole.slots[conditions], return_inverse=True)
    part = replace(
        whole,
        slots=slots.reshape(len(conditions), -1),
        condition=condition,
        case=whole.case[rows],
        rt=whole.rt[rows],
        weight=whole.weight[rows],
    )
    matrix = value_map.matrix.tocsr()[used]
    columns = np.unique(matrix.indices)
    values_of = ValueMap(matrix[:, columns], value_map.links[used], value_map.constants[used])
    found = np.empty((len(flat), len(rows)))
    for start in range(0, len(flat), _BATCH_DRAWS):
        for draw, values in enumerate(
            values_of(flat[start : start + _BATCH_DRAWS, columns]), start
        ):
            found[draw] = part.pointwise(values)
    return found
