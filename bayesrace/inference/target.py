"""The posterior as the sampler sees it: units with coefficients, perhaps under a group."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayesrace.inference.bends import Bends
from bayesrace.model.priors import Hierarchy
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.likelihood import Likelihood
from bayesrace.numerics.links import ValueMap
from bayesrace.numerics.participants import coefficient_kernel


@dataclass(frozen=True)
class Target:
    """Units are participants or, under complete pooling, the group as one.

    A unit's prior mean is `own_mean + group_map @ group_mean`. Without partial pooling, the group's
    arrays are empty and `own_sd` applies. The prior's taper depends on one unit's coefficients
    alone, as their likelihood does, so here it counts as part of that likelihood.
    """

    hierarchy: Hierarchy
    likelihood: Likelihood
    value_map: ValueMap
    group_map: Floats
    own_mean: Floats
    own_sd: Floats
    bends: Bends

    @classmethod
    def of(cls, hierarchy: Hierarchy) -> "Target":
        design, binding = hierarchy.design, hierarchy.design.binding
        value_map, group_map, (mean, sd) = binding.value_map, design.group_map, hierarchy.unpooled
        bends = Bends.of(design)
        if hierarchy.pooling == "partial":
            mean = np.zeros_like(mean)
        elif hierarchy.pooling == "none":
            group_map = group_map[:, :, :0]
        else:
            shared = sparse.csr_array(group_map.reshape(-1, group_map.shape[2]))
            value_map = replace(value_map, matrix=value_map.matrix @ shared)
            mean, sd, bends = hierarchy.mean, hierarchy.sd, bends.for_group(group_map)
            group_map = np.zeros((1, len(mean), 0))
        return cls(hierarchy, binding.likelihood, value_map, group_map, mean, sd, bends)

    @property
    def shape(self) -> tuple[int, ...]:
        """Units by coefficients."""
        return self.group_map.shape[:2]

    @property
    def pooled(self) -> bool:
        return self.hierarchy.pooling == "partial"

    @cached_property
    def group_priors(self) -> tuple[Floats, ...]:
        """The group coefficients' prior mean and SD, and the group SDs' prior mean."""
        priors = self.hierarchy.mean, self.hierarchy.sd, self.hierarchy.between_sd
        return priors if self.pooled else (np.zeros(0),) * 3

    @cached_property
    def term(self) -> Indices:
        """Which group SD each coefficient has."""
        own = self.hierarchy.design.term_of_coefficient
        return own if self.pooled else np.zeros(self.shape[1], dtype=np.int64)

    @cached_property
    def data(self) -> tuple[Any, ...]:
        return (*self.value_map.arrays, *self.hierarchy.taper.arrays, *self.likelihood.problem)

    def gradient(self, coefficients: Floats) -> Floats:
        """Of the log-likelihood, by unit and coefficient."""
        return coefficient_kernel()(coefficients.ravel(), *self.data)[1].reshape(self.shape)

    def by_unit(self, coefficients: Floats) -> Floats:
        """Each unit's log-likelihood."""
        likelihood, hierarchy = self.likelihood, self.hierarchy
        with np.errstate(over="ignore"):
            values = self.value_map(coefficients[None])[0]
            terms = likelihood.weight * likelihood.pointwise(values)
        unit = hierarchy.unit_of_condition[likelihood.condition]
        return np.bincount(unit, terms, self.shape[0]) + hierarchy.taper.log_weights(values)
