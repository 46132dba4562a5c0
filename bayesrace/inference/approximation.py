"""A normal approximation to the posterior. It only guides the sampler, and never biases it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesrace.inference.target import Target
from bayesrace.numerics.arrays import Floats


@dataclass(frozen=True)
class Approximation:
    """Each unit's log-likelihood as `slope·θ - θ'(curvature)θ/2`, and typical group values.

    θ is in the coordinates that are bent about `centre`, with `bend_weights`.
    """

    target: Target
    centre: Floats
    bend_weights: Floats
    curvature: Floats
    slope: Floats
    group_sd: Floats
    correlation: Floats | None = None

    @classmethod
    def at(
        cls, target: Target, centre: Floats, gradient: Floats, curvature: Floats, group_sd: Floats
    ) -> "Approximation":
        slope = gradient + np.matvec(curvature, centre)
        return cls(target, centre, target.bends.weights(curvature), curvature, slope, group_sd)

    @classmethod
    def from_draws(
        cls, target: Target, coefficients: Floats, group_sd: Floats, correlation: Floats | None
    ) -> "Approximation":
        """Regress the likelihood's gradient on coefficients (draw, unit, coefficient)."""
        gradients = np.array([target.gradient(draw) for draw in coefficients])
        centre, curvature = coefficients.mean(axis=0), _regress(coefficients, gradients)
        weights = target.bends.weights(curvature)
        for iteration in range(4):
            if iteration:
                weights = target.bends.reweigh(weights, curvature, coefficients - centre)
            bent, by_bent = target.bends.straighten(coefficients, gradients, centre, weights)
            curvature = _regress(bent, by_bent)
        slope = by_bent.mean(axis=0) + np.matvec(curvature, bent.mean(axis=0))
        return cls(target, centre, weights, curvature, slope, group_sd, correlation)

    def draw_coefficients(self, count: int, rng: np.random.Generator) -> Floats:
        """Around the centre, as if the group were known."""
        noise = rng.normal(size=(count, *self.centre.shape))
        return self.centre + np.matvec(np.linalg.cholesky(self.unit_covariance), noise)

    @cached_property
    def precision(self) -> Floats:
        """Of a unit's coefficients around the group."""
        sd = self.group_sd[self.target.term] if self.target.pooled else self.target.own_sd
        correlation = np.eye(len(sd)) if self.correlation is None else self.correlation
        return np.linalg.inv(correlation) / np.outer(sd, sd)

    @cached_property
    def unit_covariance(self) -> Floats:
        """Of each unit's coefficients, given the group and its data."""
        return np.linalg.inv(self.curvature + self.precision)

    @cached_property
    def group(self) -> tuple[Floats, Floats]:
        """The group coefficients' mean and covariance, with the units integrated out."""
        group_map, (mean, sd, _) = self.target.group_map, self.target.group_priors
        share = group_map.mT @ self.precision @ self.unit_covariance
        precision = np.diag(sd**-2) + (share @ self.curvature @ group_map).sum(axis=0)
        covariance = np.linalg.inv((precision + precision.T) / 2)
        return covariance @ (mean / sd**2 + np.matvec(share, self.slope).sum(axis=0)), covariance

    @cached_property
    def prior_mean(self) -> Floats:
        """What the group expects of each unit."""
        return self.target.own_mean + self.target.group_map @ self.group[0]

    @cached_property
    def group_elasticity(self) -> Floats:
        """The share of each group coefficient's variance that grows with the group's variances."""
        step = 1.01
        wider = replace(self, group_sd=self.group_sd * np.sqrt(step))
        ratio = np.diag(wider.group[1]) / np.diag(self.group[1])
        return np.clip((ratio - 1) / (step - 1), 0, 0.999)


def positive_part(curvature: Floats) -> Floats:
    """Symmetrise, and take absolute eigenvalues.

    Clipping at 0 would leave directions with a slope and no curvature, which run away.
    """
    values, vectors = np.linalg.eigh((curvature + curvature.mT) / 2)
    return (vectors * np.abs(values)[:, None, :]) @ vectors.mT


def _regress(theta: Floats, gradients: Floats) -> Floats:
    deviations = (theta - theta.mean(axis=0)).transpose(1, 0, 2)
    whiten = np.linalg.inv(
        np.linalg.cholesky(deviations.mT @ deviations + 1e-9 * np.eye(theta.shape[2]))
    )
    # Symmetrise where the draws are white: elsewhere, noise from stiff directions swamps soft ones.
    white = -whiten @ deviations.mT @ gradients.transpose(1, 0, 2) @ np.linalg.inv(whiten)
    return whiten.mT @ positive_part(white) @ whiten
