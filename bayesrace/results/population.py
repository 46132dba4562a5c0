"""What the group's normal distribution on the link scale implies on the natural scale."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from scipy.special import roots_hermitenorm

from bayesrace.design.design import Design
from bayesrace.inference.labelling import pair_labels
from bayesrace.model.priors import Hierarchy
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.results.draws import select

# Enough for a logit's SD of 5, at which the inverse link is nearly a step, to be good to 1e-6.
_NODES = 128


def correlation_matrices(design: Design, posterior: xr.Dataset, draws: Indices) -> Floats:
    """Between a participant's coefficients, by draw. Without `covariance="full"`, the identity."""
    matrices = np.tile(np.eye(design.size), (len(draws), 1, 1))
    if "correlation" in posterior:
        i, j = np.tril_indices(design.size, -1)
        pairs = {"pair": pair_labels(design.coefficient_names)}
        matrices[:, i, j] = matrices[:, j, i] = select(posterior, "correlation", pairs, draws)
    return matrices


def link_scale_sd(hierarchy: Hierarchy, posterior: xr.Dataset, name: str) -> Floats:
    """The SD between participants of each of a parameter's cells, by draw and cell."""
    design = hierarchy.design
    span, basis = design.spans[name], design.free[name].cell_basis
    terms = [design.term_names[term] for term in design.term_of_coefficient[span]]
    sd = select(posterior, "group_sd", {"term": terms})
    variance = sd**2 @ (basis**2).T
    if hierarchy.correlated and len(terms) > 1:
        pairs = pair_labels(design.coefficient_names[span])
        i, j = np.tril_indices(len(terms), -1)
        covariance = select(posterior, "correlation", {"pair": pairs}) * sd[:, i] * sd[:, j]
        variance += 2 * covariance @ (basis[:, i] * basis[:, j]).T
    return np.sqrt(variance)


def natural_moments(
    inverse: Callable[[Floats], Floats], centre: Floats, sd: Floats
) -> dict[str, Floats]:
    """The mean and SD of `inverse(x)` for normal x, by Gauss-Hermite quadrature."""
    nodes, weights = roots_hermitenorm(_NODES)
    median = inverse(centre)
    shift, square = np.zeros_like(median), np.zeros_like(median)
    for node, weight in zip(nodes, weights / weights.sum(), strict=True):
        # Measured from the median, a small SD is not lost to cancellation.
        distance = inverse(centre + node * sd) - median
        shift += weight * distance
        square += weight * distance**2
    return {"mean": median + shift, "sd": np.sqrt(square - shift**2)}
