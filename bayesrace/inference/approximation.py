"""A normal approximation to the posterior. It only guides the sampler, and never biases it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesrace.inference.target import Target
from bayesrace.numerics.packing import Floats


@dataclass(frozen=True)
class Approximation:
    """Each unit's log-likelihood is taken as `slope·θ - θ'(curvature)θ/2`, at typical group values."""

    target: Target
    curvature: Floats
    slope: Floats
    group_sd: Floats
    correlation: Floats | None = None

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


def positive_part(curvature: Floats, sd: Floats) -> Floats:
    """Symmetrise, and take absolute eigenvalues in units of `sd`.

    Clipping at 0 would leave directions with a slope and no curvature, which run away.
    """
    units = np.outer(sd, sd)
    values, vectors = np.linalg.eigh((curvature + curvature.mT) / 2 * units)
    return (vectors * np.abs(values)[:, None, :]) @ vectors.mT / units


def from_draws(
    target: Target, coefficients: Floats, group_sd: Floats, correlation: Floats | None
) -> Approximation:
    """Regress the likelihood's gradient on draws of the coefficients (draw, unit, coefficient)."""
    gradients = np.array([target.gradient(draw) for draw in coefficients])
    centre, mean_gradient = coefficients.mean(axis=0), gradients.mean(axis=0)
    deviations = (coefficients - centre).transpose(1, 0, 2)
    covariance = deviations.mT @ deviations
    covariance += 1e-9 * np.eye(target.shape[1])
    curvature = -np.linalg.solve(covariance, deviations.mT @ gradients.transpose(1, 0, 2))
    # Symmetrise where the draws are white: elsewhere, noise from stiff directions swamps soft ones.
    root = np.linalg.cholesky(covariance)
    white = root.mT @ curvature @ root
    inverse = np.linalg.inv(root)
    curvature = inverse.mT @ positive_part(white, np.ones(target.shape[1])) @ inverse
    return Approximation(
        target, curvature, mean_gradient + np.matvec(curvature, centre), group_sd, correlation
    )
