"""Rank-normalised split R-hat and ESS (Vehtari et al., 2021), for many variables at once.

The numbers are ArviZ's. It takes one variable at a time, which would be a fifth of a fit's time.
"""

import numpy as np
from scipy import fft, special

from bayesrace.numerics.arrays import Floats

MEASURES = ("r_hat", "ess_bulk", "ess_tail")
_CHUNK = 16


def mixing(draws: Floats) -> Floats:
    """From (chain, draw, variable) to (variable, measure). A constant counts as perfectly mixed."""
    n_chains, n_draws, n_variables = draws.shape
    half = n_draws // 2
    size = 2 * n_chains * half
    # Indexed by twice the rank, so that ties can take their average.
    scores = special.ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))
    found = np.empty((n_variables, len(MEASURES)))
    for first in range(0, n_variables, _CHUNK):
        chunk = np.moveaxis(draws[..., first : first + _CHUNK], -1, 0)
        split = np.concatenate([chunk[..., :half], chunk[..., -half:]], axis=1)
        normal, ordered = _rank_normalise(split, scores)
        low, high = _quantiles(ordered, np.array([0.05, 0.95])).T[..., None, None]
        median = ordered[:, size // 2 - 1 : size // 2 + 1].mean(axis=1)[:, None, None]
        folded = _rank_normalise(np.abs(split - median), scores)[0]
        with np.errstate(divide="ignore", invalid="ignore"):
            measures = (
                np.maximum(_r_hat(normal), _r_hat(folded)),
                _ess(normal),
                np.fmin(_ess((split <= low).astype(float)), _ess((split <= high).astype(float))),
            )
        spread = ordered[:, -1:] - ordered[:, :1]
        choices = [np.column_stack(measures), np.array([1.0, size, size])]
        found[first : first + _CHUNK] = np.select([spread > 0, spread == 0], choices, np.nan)
    return found


def _rank_normalise(split: Floats, scores: Floats) -> tuple[Floats, Floats]:
    flat = split.reshape(len(split), -1)
    order = flat.argsort(axis=1)
    ordered = np.take_along_axis(flat, order, axis=1)
    is_new = np.ones(flat.shape, dtype=bool)
    is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(is_new)
    ties = np.diff(starts, append=flat.size)
    in_order = np.repeat(scores[2 * (starts % flat.shape[1]) + ties - 1], ties)
    normal = np.empty(flat.shape)
    np.put_along_axis(normal, order, in_order.reshape(flat.shape), axis=1)
    return normal.reshape(split.shape), ordered


def _quantiles(ordered: Floats, probabilities: Floats) -> Floats:
    below, share = np.divmod(probabilities * (ordered.shape[1] - 1), 1)
    lower = ordered[:, below.astype(int)]
    return lower + share * (ordered[:, below.astype(int) + 1] - lower)


def _r_hat(chains: Floats) -> Floats:
    n = chains.shape[2]
    within = chains.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt(chains.mean(axis=2).var(axis=1, ddof=1) / within + (n - 1) / n)


def _ess(chains: Floats) -> Floats:
    """Sum pairs of autocorrelations while they stay positive, and do not let them rise (Geyer)."""
    n, total = chains.shape[2], chains[0].size
    means, length = chains.mean(axis=2, keepdims=True), fft.next_fast_len(2 * n, real=True)
    spectrum = fft.rfft(chains - means, length)
    covariance = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), length)[:, :n] / n
    pooled = covariance[:, :1] + means.var(axis=1, ddof=1)
    rho = 1 - (covariance[:, :1] * n / (n - 1) - covariance) / pooled
    rho[:, 0] = 1
    n_pairs = max((n - 1) // 2, 1)
    even = rho[:, : 2 * n_pairs : 2]
    pairs = even + rho[:, 1 : 2 * n_pairs : 2]
    ends = np.where((pairs <= 0).any(axis=1), (pairs <= 0).argmax(axis=1), n_pairs - 1)
    kept = np.minimum.accumulate(pairs, axis=1) * (np.arange(n_pairs) < ends[:, None])
    last = np.arange(len(ends)), ends
    extra = np.where(pairs[last] >= 0, even[last], np.maximum(even[last], 0))
    return total / np.maximum(2 * kept.sum(axis=1) - 1 + extra, 1 / np.log10(total))
