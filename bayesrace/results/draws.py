"""Read a labelled posterior by its labels, so that a saved fit outlives any coding of formulas."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from bayesrace.design.design import Design
from bayesrace.design.levels import describe_cells
from bayesrace.design.parameter import ParameterDesign
from bayesrace.errors import InputError, listing
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.links import LINKS

type Labels = Mapping[str, Sequence[str]]


def count_draws(posterior: xr.Dataset) -> int:
    return posterior.sizes["chain"] * posterior.sizes["draw"]


def evenly_spaced(count: int, among: int) -> Indices:
    return (2 * np.arange(count) + 1) * among // (2 * count)


def spread_draws(posterior: xr.Dataset, count: int) -> Indices:
    """Evenly spaced places in the chains laid end to end. They repeat if there are too few."""
    return evenly_spaced(count, count_draws(posterior))


def positions(posterior: xr.Dataset, dim: str, labels: Sequence[str]) -> Indices:
    """Where these labels lie along one of the posterior's dimensions."""
    if dim not in posterior.indexes:
        raise InputError(f"The draws do not belong to this model: they have no {dim}.")
    found = posterior.indexes[dim].get_indexer(list(labels))
    if (found < 0).any():
        raise InputError(
            f"The draws do not belong to this model and these trials: their {dim} lacks "
            f"{listing(map(repr, np.array(labels, dtype=object)[found < 0]), 3)}."
        )
    return found


def select(
    posterior: xr.Dataset, name: str, labels: Labels, draws: Indices | slice = slice(None)
) -> Floats:
    """A variable by draw, with the chains end to end, and then by each dimension's labels."""
    places = [positions(posterior, dim, wanted) for dim, wanted in labels.items()]
    values = posterior[name].transpose("chain", "draw", *labels).to_numpy()
    chosen = values.reshape(-1, *values.shape[2:])[draws]
    for axis, wanted in enumerate(places, 1):
        chosen = chosen.take(wanted, axis)
    return chosen


def participant_labels(design: Design, parameter: ParameterDesign) -> Labels:
    return {
        "participant": design.trials.participants,
        f"{parameter.name}_cell": describe_cells(parameter.cells),
    }


def recover_coefficients(design: Design, posterior: xr.Dataset, draws: Indices) -> Floats:
    """Link-scale coefficients by draw, participant and coefficient, from the cells' values."""
    parts = [
        coefficients_of(p, select(posterior, name, participant_labels(design, p), draws))
        for name, p in design.free.items()
    ]
    return np.concatenate(parts, axis=-1)


def coefficients_of(parameter: ParameterDesign, values: Floats) -> Floats:
    """The coefficients that give these values, whose last axis is the parameter's `cells`."""
    if np.linalg.matrix_rank(parameter.cell_basis) < parameter.size:
        raise InputError(
            f"The reported cells of {parameter.name} do not determine all of "
            f"'{parameter.formula}', so its value on each trial cannot be recovered. Simplify that "
            "formula."
        )
    return LINKS[parameter.parameter.link].forward(values) @ np.linalg.pinv(parameter.cell_basis).T
