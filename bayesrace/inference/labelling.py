"""Draws of coefficients as a labelled posterior on the natural scale."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesrace.design.levels import describe_cells
from bayesrace.design.parameter import ParameterDesign
from bayesrace.inference.coordinates import Parameters
from bayesrace.model.priors import Hierarchy
from bayesrace.numerics.links import LINKS

_SAMPLE = ("chain", "draw")


def group_cells(parameter: ParameterDesign, pooling: str) -> pd.DataFrame:
    """The cells of `<name>_group`: each group, crossed with a participant's cells."""
    if pooling == "none" or not parameter.between_columns:
        return parameter.cells
    return parameter.groups.merge(parameter.cells, how="cross")


def pair_label(first: str, second: str) -> str:
    """A correlation's label, from its two coefficients in the design's order."""
    return f"{first} | {second}"


def pair_labels(names: Sequence[str]) -> list[str]:
    """For the elements of a correlation matrix at `np.tril_indices(len(names), -1)`."""
    return [pair_label(first, second) for i, second in enumerate(names) for first in names[:i]]


def label_posterior(hierarchy: Hierarchy, draws: Parameters) -> xr.Dataset:
    """Each free parameter has a variable by participant and cell, and `<name>_group` by cell.

    The group's value is the inverse link of its mean, so it is the median over people. With no
    pooling there is no group, and the participants' average on the link scale stands in.
    """
    design = hierarchy.design
    group_mean, coefficients = draws.group_mean, draws.coefficients
    if hierarchy.pooling == "complete":
        group_mean = coefficients[:, :, 0]
        coefficients = np.tensordot(group_mean, design.group_map, (-1, -1))
    n_chains, n_draws = coefficients.shape[:2]
    coords = {
        "chain": range(n_chains),
        "draw": range(n_draws),
        "participant": list(design.trials.participants),
    }
    variables: dict[str, Any] = {}
    for name, parameter in design.free.items():
        own = coefficients[..., design.spans[name]] @ parameter.cell_basis.T
        if hierarchy.pooling == "none":
            group = own.mean(axis=2)
        else:
            by_cell = parameter.cell_basis @ parameter.group_map(parameter.groups)
            group = (
                group_mean[..., design.group_spans[name]] @ by_cell.reshape(-1, by_cell.shape[-1]).T
            )
        inverse = LINKS[parameter.parameter.link].inverse
        variables[name] = (*_SAMPLE, "participant", f"{name}_cell"), inverse(own)
        variables[f"{name}_group"] = (*_SAMPLE, f"{name}_group_cell"), inverse(group)
        coords[f"{name}_cell"] = describe_cells(parameter.cells)
        coords[f"{name}_group_cell"] = describe_cells(group_cells(parameter, hierarchy.pooling))
    if hierarchy.pooling != "none":
        variables["group_mean"] = (*_SAMPLE, "group_coefficient"), group_mean
        coords["group_coefficient"] = design.group_coefficient_names
    if hierarchy.pooling == "partial":
        variables["group_sd"] = (*_SAMPLE, "term"), draws.group_sd
        coords["term"] = design.term_names
    if hierarchy.correlated:
        variables["correlation"] = (*_SAMPLE, "pair"), draws.correlation
        coords["pair"] = pair_labels(design.coefficient_names)
    return xr.Dataset(variables, coords)
