"""The whitened coordinates in which chains move, for one approximation."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayesrace.errors import FitError
from bayesrace.inference.approximation import Approximation
from bayesrace.inference.density import Density, compiled_density
from bayesrace.inference.target import Target
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.bending import N_TERMS
from bayesrace.numerics.links import as_entries
from bayesrace.numerics.participants import in_lanes


class Parameters(NamedTuple):
    """Draws on the link scale. The group's are empty without partial pooling."""

    group_mean: Floats
    group_sd: Floats
    correlation: Floats  # in the order of np.tril_indices(size, -1)
    coefficients: Floats  # by unit and coefficient

    def thinned(self, count: int) -> "Parameters":
        """At most this many draws, spread evenly over the chains, along one axis."""
        chains, draws = self.coefficients.shape[:2]
        chosen = np.linspace(0, chains * draws - 1, min(count, chains * draws)).astype(int)
        return Parameters(*(field[np.divmod(chosen, draws)] for field in self))


@dataclass(frozen=True)
class Coordinates:
    """A position is the whitened group mean, log group SDs, correlations, and whitened units."""

    target: Target
    approximation: Approximation

    @property
    def density(self) -> Density:
        return compiled_density()

    @cached_property
    def arrays(self) -> tuple[Any, ...]:
        """The density's inputs, after the position."""
        target, approximation = self.target, self.approximation
        centre, covariance = approximation.group
        size = target.shape[1]
        term = target.term[np.abs(target.group_map).sum(axis=0).argmax(axis=0)]
        elasticity = approximation.group_elasticity
        row, column = np.tril_indices(size)
        arrays = (
            *target.group_priors,
            target.hierarchy.partial_shapes,
            centre,
            np.linalg.cholesky(covariance),
            term,
            elasticity / approximation.group_sd[term] ** 2,
            1 - elasticity,
            *self._group_bends(),
            *as_entries(target.group_map.reshape(target.shape[0] * size, len(centre))),
            target.own_mean,
            target.own_sd,
            target.term,
            in_lanes(approximation.curvature[:, row, column]),
            in_lanes(approximation.slope),
            np.concatenate([target.bends.values, target.bends.directions[:, None]], axis=1),
            in_lanes(self._bend_fit()),
            *target.data,
        )
        return tuple(map(np.ascontiguousarray, arrays))

    def evaluate(self, position: Floats) -> tuple[Any, ...]:
        """The log density, its gradient, and then the fields of `Parameters`."""
        return self.density.kernel(position, *self.arrays)

    def parameters(self, positions: Floats) -> Parameters:
        evaluate, arrays = self.density.kernel, self.arrays
        found = [evaluate(position, *arrays)[2:] for position in positions]
        mean, sd, correlation, theta = map(np.array, zip(*found, strict=True))
        return Parameters(mean, sd, correlation, theta.reshape(len(theta), *self.target.shape))

    @property
    def size(self) -> int:
        mean, _, sd = self.target.group_priors
        shapes = self.target.hierarchy.partial_shapes
        return len(mean) + len(sd) + len(shapes) + int(np.prod(self.target.shape))

    def start(self, rng: np.random.Generator) -> Floats:
        """A draw from the approximation, drawn in towards its centre if the model rules it out."""
        n_group, log_sd = len(self.approximation.group[0]), np.log(self.approximation.group_sd)
        shapes, n_units = self.target.hierarchy.partial_shapes, int(np.prod(self.target.shape))
        centre = np.concatenate([np.zeros(n_group), log_sd, np.zeros(len(shapes) + n_units)])
        log_sd_spread = np.full(len(log_sd), self.target.shape[0] ** -0.5)
        spread = np.concatenate(
            [np.ones(n_group), log_sd_spread, 0.3 / np.sqrt(2 * shapes), np.ones(n_units)]
        )
        floor = self.evaluate(centre)[0] - 5 * len(centre) - 20
        for scale in 0.8 ** np.arange(60):
            position = centre + scale * spread * rng.normal(size=len(centre))
            density, gradient = self.evaluate(position)[:2]
            if density > floor and np.isfinite(gradient).all():
                return position
        raise FitError(
            "No chain could start: the posterior density is 0 wherever it was tried. "
            "Try lapse=True or compress=False."
        )

    def _group_bends(self) -> tuple[Floats, ...]:
        """The log values, their weights and the directions of the group's bends, as matrices."""
        bends = self.target.bends.for_group(self.target.group_map)
        count = len(bends.values)
        weights = self.approximation.bend_weights.mean(axis=0)[:count]
        return (
            bends.values.reshape(count * N_TERMS, bends.values.shape[2]),
            (np.eye(count)[:, :, None] * weights).reshape(count, count * N_TERMS),
            bends.directions.T,
        )

    def _bend_fit(self) -> Floats:
        """By unit and bend, the rows that `bayesrace.numerics.bending` reads."""
        approximation, bends = self.approximation, self.target.bends
        weights, directions = approximation.bend_weights, bends.directions
        y = np.einsum("qjk,sk->sqj", bends.values, approximation.centre)
        pull = approximation.unit_covariance @ approximation.precision
        slopes = np.einsum("qjk,skl->sqjl", bends.values, pull)
        stiff = directions @ approximation.curvature
        rows = (
            np.log(weights) - y,
            weights,
            y - np.einsum("sqjl,sl->sqj", slopes, approximation.prior_mean),
            np.vecdot(weights, y)[..., None],
            (approximation.slope @ directions.T)[..., None],
            stiff @ directions.T,
            stiff,
            slopes.reshape(*y.shape[:2], N_TERMS * slopes.shape[3]),
        )
        return np.concatenate(rows, axis=2)
