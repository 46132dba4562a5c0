"""Draws of the group's parameters, and the normalised prior of `bayesrace.model.graph`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr
from scipy import special

from bayesrace.inference.target import Target
from bayesrace.model.priors import SD_SHAPE
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.results.draws import recover_coefficients, select
from bayesrace.results.population import correlation_matrices

# Draws are taken in batches, so that an array over units holds about this many numbers.
_BATCH_NUMBERS = 200_000


@dataclass(frozen=True)
class Groups:
    """By draw: the group's coefficients, and its scatter. Both are empty without partial pooling.

    The scatter is the log SDs, and then the inverse tanh of any canonical partial correlations.
    """

    target: Target
    mean: Floats
    scatter: Floats

    def __len__(self) -> int:
        return len(self.mean)

    def __getitem__(self, draws: slice) -> "Groups":
        return Groups(self.target, self.mean[draws], self.scatter[draws])

    def batches(self, particles: int = 0) -> list[slice]:
        units, size, group_size = self.target.group_map.shape
        step = max(_BATCH_NUMBERS // (units * size * max(size, group_size, particles)), 1)
        return [slice(start, start + step) for start in range(0, len(self), step)]

    @classmethod
    def from_prior(cls, target: Target, count: int, rng: np.random.Generator) -> "Groups":
        (mean, sd, between_sd), shapes = target.group_priors, target.hierarchy.partial_shapes
        group_sd = rng.gamma(SD_SHAPE, between_sd / SD_SHAPE, (count, len(between_sd)))
        partial = 2 * rng.beta(shapes, shapes, (count, len(shapes))) - 1
        scatter = np.hstack([np.log(group_sd), np.arctanh(partial)])
        return cls(target, rng.normal(mean, sd, (count, len(mean))), scatter)

    @property
    def sd(self) -> Floats:
        return np.exp(self.scatter[:, : len(self.target.group_priors[2])])

    @property
    def partial(self) -> Floats:
        return np.tanh(self.scatter[:, len(self.target.group_priors[2]) :])

    @cached_property
    def unit_mean(self) -> Floats:
        """What the group expects, by draw, unit and coefficient."""
        return self.target.own_mean + np.tensordot(self.mean, self.target.group_map, (1, 2))

    @cached_property
    def root(self) -> Floats:
        """By draw, the Cholesky factor of the units' covariance."""
        target, size = self.target, self.target.shape[1]
        sd = self.sd[:, target.term] if target.pooled else np.tile(target.own_sd, (len(self), 1))
        factor = np.tile(np.eye(size), (len(self), 1, 1))
        if target.hierarchy.correlated:
            factor[:, *np.tril_indices(size, -1)] = self.partial
            factor[..., 1:] *= np.sqrt(np.cumprod(1 - factor[..., :-1] ** 2, axis=-1))
        return sd[:, :, None] * factor

    @cached_property
    def precision(self) -> Floats:
        return self._whitener.mT @ self._whitener

    def log_prior(self) -> Floats:
        """The density of `mean` and `scatter`."""
        shapes = self.target.hierarchy.partial_shapes
        betas = shapes * np.log1p(-(self.partial**2)) - special.betaln(0.5, shapes)
        return self._log_mean_and_sd() + np.log(self.sd).sum(axis=1) + betas.sum(axis=1)

    def log_stated_prior(self) -> Floats:
        """Up to a constant, the density of the means, the SDs and the correlation matrix."""
        log_determinant = np.log1p(-(self.partial**2)).sum(axis=1)
        return self._log_mean_and_sd() + (self.target.hierarchy.lkj_shape - 1) * log_determinant

    def log_density(self, coefficients: Floats) -> Floats:
        """Of coefficients (draw, unit, particle, coefficient), given the group."""
        white = (coefficients - self.unit_mean[:, :, None]) @ self._whitener.mT[:, None]
        return log_standard_normal(white) - log_diagonal(self.root)[:, None, None]

    def draw_units(self, rng: np.random.Generator) -> Floats:
        return self.unit_mean + rng.normal(size=self.unit_mean.shape) @ self.root.mT

    @cached_property
    def _whitener(self) -> Floats:
        return np.linalg.inv(self.root)

    def _log_mean_and_sd(self) -> Floats:
        mean, sd, between_sd = self.target.group_priors
        scaled = self.sd * SD_SHAPE / between_sd
        gammas = SD_SHAPE * np.log(scaled) - scaled - np.log(self.sd) - special.gammaln(SD_SHAPE)
        return log_standard_normal((self.mean - mean) / sd) - np.log(sd).sum() + gammas.sum(axis=1)


def read_draws(target: Target, posterior: xr.Dataset, draws: Indices) -> tuple[Groups, Floats]:
    """The group, and the coefficients by draw, unit and coefficient."""
    hierarchy, design = target.hierarchy, target.hierarchy.design
    no_groups = Groups(target, *np.zeros((2, len(draws), 0)))
    if hierarchy.pooling == "none":
        return no_groups, recover_coefficients(design, posterior, draws)
    labels = {"group_coefficient": design.group_coefficient_names}
    mean = select(posterior, "group_mean", labels, draws)
    if hierarchy.pooling == "complete":
        return no_groups, mean[:, None]
    scatter = np.log(select(posterior, "group_sd", {"term": design.term_names}, draws))
    if hierarchy.correlated:
        below = np.tril_indices(design.size, -1)
        factor = np.linalg.cholesky(correlation_matrices(design, posterior, draws))
        remaining = np.cumsum(factor[..., ::-1] ** 2, axis=-1)[..., ::-1]
        partial = factor[:, *below] / np.sqrt(remaining[:, *below])
        scatter = np.hstack([scatter, np.arctanh(partial)])
    return Groups(target, mean, scatter), recover_coefficients(design, posterior, draws)


def log_standard_normal(white: Floats) -> Floats:
    return -(np.vecdot(white, white) + white.shape[-1] * np.log(2 * np.pi)) / 2


def log_diagonal(triangular: Floats) -> Floats:
    """The log determinant of each triangular matrix."""
    return np.log(np.diagonal(triangular, axis1=-2, axis2=-1)).sum(axis=-1)
