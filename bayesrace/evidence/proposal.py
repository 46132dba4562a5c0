"""A normalised density near the posterior: of the group, and of each unit given the group.

It follows the sampler's coordinates (`bayesrace.numerics.whitening` and `bending`), but can also
be read backwards, from a posterior draw to its density. Its fit sets only the estimate's error.
"""

from dataclasses import dataclass

import numpy as np

from bayesrace.evidence.group import Groups, log_diagonal, log_standard_normal
from bayesrace.inference.approximation import Approximation
from bayesrace.inference.bends import Bends
from bayesrace.numerics.arrays import Floats


@dataclass(frozen=True)
class Tangent:
    """Bends, less their tangent at a point: moving by that has a Jacobian of 1."""

    bends: Bends
    point: Floats
    weights: Floats  # of the bends' terms, at the point

    def rest(self, theta: Floats) -> Floats:
        """Adding this straightens coefficients, and taking it away bends them again."""
        y = np.tensordot(theta - self.point, self.bends.values, (-1, -1))
        level = np.log(np.vecdot(self.weights, np.exp(y))) - np.vecdot(self.weights, y)
        return level @ self.bends.directions


@dataclass(frozen=True)
class Units:
    """Given each draw of the group, a bent normal for each unit.

    Coefficients are by draw, unit, particle and coefficient.
    """

    tangent: Tangent
    mean: Floats
    factor: Floats  # of the precision
    inverse: Floats

    @classmethod
    def given(cls, groups: Groups, guide: Approximation) -> "Units":
        bends, precision = guide.target.bends, groups.precision[:, None]
        pull = groups.unit_mean @ groups.precision
        point = _solve(guide.curvature + precision, guide.slope + pull)
        y = np.tensordot(point - guide.centre, bends.values, (-1, -1))
        weights = guide.bend_weights * np.exp(y)
        weights /= weights.sum(axis=-1, keepdims=True)
        # Near the point, the likelihood's bent coordinates are `bent + jacobian (θ - point)`.
        bent = point + Tangent(bends, guide.centre, guide.bend_weights).rest(point)
        slopes = np.vecmat(weights - guide.bend_weights, bends.values)
        jacobian = np.eye(point.shape[-1]) + bends.directions.T @ slopes
        factor = np.linalg.cholesky(jacobian.mT @ guide.curvature @ jacobian + precision)
        inverse = np.linalg.inv(factor)
        gradient = np.vecmat(guide.slope - np.matvec(guide.curvature, bent), jacobian)
        step = np.vecmat(np.matvec(inverse, gradient + pull - point @ groups.precision), inverse)
        tangent = Tangent(bends, point[:, :, None], weights[:, :, None])
        return cls(tangent, (point + step)[:, :, None], factor, inverse)

    def draw(self, particles: int, rng: np.random.Generator) -> Floats:
        draws, units, _, size = self.mean.shape
        straight = self.mean + rng.normal(size=(draws, units, particles, size)) @ self.inverse
        return straight - self.tangent.rest(straight)

    def log_density(self, coefficients: Floats) -> Floats:
        white = (coefficients + self.tangent.rest(coefficients) - self.mean) @ self.factor
        return log_standard_normal(white) + log_diagonal(self.factor)[..., None]


@dataclass(frozen=True)
class Proposal:
    """The group's scatter and its whitened mean are jointly normal, with `centre` and `root`."""

    guide: Approximation
    centre: Floats
    root: Floats

    @classmethod
    def fitted_to(cls, groups: Groups, coefficients: Floats) -> "Proposal":
        guide = Approximation.from_draws(groups.target, coefficients, groups.sd.mean(axis=0), None)
        position = np.vstack([_position(groups[batch], guide)[0] for batch in groups.batches()])
        return cls(guide, position.mean(axis=0), _shrunk_root(position))

    def draw(self, count: int, rng: np.random.Generator) -> Groups:
        target = self.guide.target
        position = self.centre + rng.normal(size=(count, len(self.centre))) @ self.root.T
        whitened, scatter = np.hsplit(position, [target.group_map.shape[2]])
        white, means = Groups(target, whitened, scatter), []
        for batch in white.batches():
            expected, factor = _mean_given_scatter(white[batch], self.guide)
            means.append(expected + _solve(factor.mT, whitened[batch]))
        return Groups(target, np.vstack(means), scatter)

    def log_density(self, groups: Groups) -> Floats:
        position, log_jacobian = _position(groups, self.guide)
        white = np.linalg.solve(self.root, (position - self.centre).T).T
        return log_standard_normal(white) - log_diagonal(self.root) + log_jacobian


def _position(groups: Groups, guide: Approximation) -> tuple[Floats, Floats]:
    """The whitened mean beside the scatter, and the log Jacobian."""
    expected, factor = _mean_given_scatter(groups, guide)
    whitened = np.vecmat(groups.mean - expected, factor)
    return np.hstack([whitened, groups.scatter]), log_diagonal(factor)


def _mean_given_scatter(groups: Groups, guide: Approximation) -> tuple[Floats, Floats]:
    """Its expectation and its precision's factor, with the units integrated out."""
    group_map, (mean, sd, _) = guide.target.group_map, guide.target.group_priors
    precision = groups.precision[:, None]
    share = np.linalg.solve(guide.curvature + precision, precision @ group_map).mT
    curvature = np.diag(sd**-2) + (share @ (guide.curvature @ group_map)).sum(axis=1)
    slope = mean / sd**2 + np.matvec(share, guide.slope).sum(axis=1)
    return _solve(curvature, slope), np.linalg.cholesky(curvature)


def _solve(matrices: Floats, vectors: Floats) -> Floats:
    return np.linalg.solve(matrices, vectors[..., None])[..., 0]


def _shrunk_root(draws: Floats) -> Floats:
    """A Cholesky factor of their covariance, without the correlations that are only noise."""
    size, sd = draws.shape[1], draws.std(axis=0)
    white = (draws - draws.mean(axis=0)) / sd
    first, second = (half.T @ half / len(half) - np.eye(size) for half in np.array_split(white, 2))
    apart = ~np.eye(size, dtype=bool)
    correlation = (first + second) / 2 * apart
    # What the two halves agree on is signal.
    kept = np.clip((first * second)[apart].sum() / max((correlation**2).sum(), 1e-12), 0, 0.99)
    return sd[:, None] * np.linalg.cholesky(np.eye(size) + kept * correlation)
