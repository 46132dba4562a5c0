"""Bridge sampling over the group, with each unit integrated out by importance sampling.

Given the group, units are independent, so each gets the average weight of its own *particles*. That
is a bridge on a wider space, whose constant is the same for any number of particles (Andrieu and
Roberts, 2009): a posterior draw there is one of the sampler's, with fresh particles beside its own.
More particles stop the proposal's small misfits from adding up over the units.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy import special

from bayesrace.errors import InputError
from bayesrace.evidence.bridge import Estimate, bridge
from bayesrace.evidence.group import Groups, read_draws
from bayesrace.evidence.proposal import Proposal, Units
from bayesrace.inference.target import Target
from bayesrace.numerics.arrays import Floats, Indices

# An error of e rests on about 1/e² draws. Beyond this, they are too few to tell the error itself.
MOST_ERROR = 0.25
_PARTICLES = (1, 2, 4, 8, 16, 32)
# From this many particles on, doubling them must cut the error to this share.
_PATIENCE, _LEAST_GAIN = 8, 0.85
_MOST_FITTING_DRAWS = 4000


@dataclass
class _Side:
    """Draws of the group, and each unit's summed weights so far."""

    proposal: Proposal
    groups: Groups
    log_group_ratio: Floats
    log_sums: Floats
    particles: int = 0

    @classmethod
    def of(cls, proposal: Proposal, groups: Groups) -> "_Side":
        proposed = np.concatenate([proposal.log_density(groups[b]) for b in groups.batches()])
        log_sums = np.full((len(groups), groups.target.shape[0]), -np.inf)
        return cls(proposal, groups, groups.log_prior() - proposed, log_sums)

    def add(self, count: int, choose: Callable[[Units, slice], Floats]) -> None:
        target = self.groups.target
        for batch in self.groups.batches(count):
            groups = self.groups[batch]
            units = Units.given(groups, self.proposal.guide)
            theta = choose(units, batch)
            likelihood = np.array([[*map(target.by_unit, draw)] for draw in theta.swapaxes(1, 2)])
            weights = likelihood.mT + groups.log_density(theta) - units.log_density(theta)
            added = special.logsumexp(weights, axis=-1)
            self.log_sums[batch] = np.logaddexp(self.log_sums[batch], added)
        self.particles += count

    def extend_to(self, particles: int, rng: np.random.Generator) -> None:
        if count := particles - self.particles:
            self.add(count, lambda units, _: units.draw(count, rng))

    @property
    def log_ratios(self) -> Floats:
        """By draw and part. Without a group, each unit is a problem of its own."""
        by_unit = self.log_sums - np.log(self.particles)
        if not self.groups.target.pooled:
            return by_unit
        return (self.log_group_ratio + by_unit.sum(axis=1))[:, None]


def estimate(
    target: Target, posterior: xr.Dataset, wanted_error: float, rng: np.random.Generator
) -> Estimate:
    """The log of the integral of prior times exact likelihood, unless it is unstable."""
    fitting, kept = _split(posterior)
    proposal = Proposal.fitted_to(*read_draws(target, posterior, fitting))
    groups, coefficients = read_draws(target, posterior, kept.ravel())
    ours = _Side.of(proposal, groups)
    ours.add(1, lambda _, batch: coefficients[batch, :, None])
    if not np.isfinite(ours.log_ratios).all():
        raise InputError(
            "Some trials are impossible under some draws, so these are not the exact posterior's. "
            "Fit again with lapse=True, or with compress=False."
        )
    theirs, before = _Side.of(proposal, proposal.draw(kept.size, rng)), np.inf
    for particles in _PARTICLES:
        ours.extend_to(particles, rng)
        theirs.extend_to(particles, rng)
        found = bridge(ours.log_ratios.reshape(*kept.shape, -1), theirs.log_ratios)
        stalled = particles >= _PATIENCE and not found.total_error < _LEAST_GAIN * before
        if found.total_error <= wanted_error or stalled:
            break
        before = found.total_error
    if not found.total_error <= MOST_ERROR:
        raise InputError(_unstable(target, found.total_error, posterior.sizes["draw"]))
    return found


def _unstable(target: Target, error: float, draws: int) -> str:
    simpler = "covariance='diagonal'" if target.hierarchy.correlated else "simpler formulas"
    return (
        "The marginal likelihood is unstable: too few draws lie where bridge sampling's proposal "
        f"and the posterior overlap, so the error of its log is {error:.2f} or more, and the limit "
        f"is {MOST_ERROR}. Ask for more draws (at least {4 * draws} per chain), use {simpler}, or "
        "compare by LOO."
    )


def _split(posterior: xr.Dataset) -> tuple[Indices, Indices]:
    """Draws to fit the proposal, from each chain's first half, and the second halves by chain."""
    chains, draws = posterior.sizes["chain"], posterior.sizes["draw"]
    first, second = np.hsplit(np.arange(chains * draws).reshape(chains, draws), [draws // 2])
    return first.ravel()[:: -(-first.size // _MOST_FITTING_DRAWS)], second
