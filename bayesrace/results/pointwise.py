"""Each real trial's log-likelihood under each draw, a bounded chunk of trials at a time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from bayesrace.design.binding import Binding
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.likelihood import Likelihood
from bayesrace.numerics.links import ValueMap
from bayesrace.results.threads import in_threads

# Enough trials that Python's cost per call is small beside the kernel's.
CHUNK_TRIALS = 2048
# With a covariate every trial has its own values, so those are made for few draws at a time.
_BATCH_DRAWS = 64


def map_chunks(
    binding: Binding,
    coefficients: Floats,
    summarise: Callable[[Indices, Floats], Floats],
    size: int,
) -> Floats:
    """`size` numbers for each trial, which is the last axis.

    `summarise` makes them from some trials' rows, and their log-likelihoods by draw and trial. It
    is called from several threads.
    """
    likelihood, flat = binding.likelihood, coefficients.reshape(len(coefficients), -1)
    # The kernel is quickest on runs of trials that share their values and response.
    keys = np.stack([likelihood.rt, likelihood.case, likelihood.condition])
    order = np.lexsort(keys)
    found = np.empty((size, len(order)))
    # Load the compiled code here, or each thread would.
    likelihood.pointwise(binding.value_map(flat[:1])[0])

    def run(rows: Indices) -> None:
        # Recorded RTs tie often, and trials that tie share all their numbers.
        new = np.r_[True, (keys[:, rows[1:]] != keys[:, rows[:-1]]).any(axis=0)]
        chunk = _evaluate(likelihood, binding.value_map, flat, rows[new])
        found[:, rows] = summarise(rows[new], chunk)[:, new.cumsum() - 1]

    list(in_threads(run, np.array_split(order, -(-len(order) // CHUNK_TRIALS)), len(order)))
    return found


def log_likelihood_matrix(binding: Binding, coefficients: Floats) -> Floats:
    """By draw and trial."""
    return map_chunks(binding, coefficients, lambda _, chunk: chunk, len(coefficients))


def log_predictive_density(binding: Binding, coefficients: Floats) -> Floats:
    """The log of each trial's likelihood, averaged over the draws."""
    total = map_chunks(binding, coefficients, lambda _, chunk: logsumexp(chunk, axis=0)[None], 1)
    return total[0] - np.log(len(coefficients))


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
