"""A frame of trials as an xarray Dataset, and back."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesrace.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

# netCDF restricts names and attribute types, so variables are numbered and described in JSON.
LAYOUT_ATTRIBUTE = "bayesrace_trials"


def frame_to_dataset(frame: pd.DataFrame, settings: dict[str, Any]) -> xr.Dataset:
    """Store numbers as they are, and labels as integer codes."""
    import xarray as xr

    variables, columns = {}, []
    for position, (name, column) in enumerate(frame.items()):
        values, description = _encode(column)
        variables[f"column_{position}"] = ("trial", values, {"long_name": str(name)})
        columns.append({"name": name, **description})
    layout = json.dumps({**settings, "columns": columns}, default=str)
    return xr.Dataset(variables, attrs={LAYOUT_ATTRIBUTE: layout})


def frame_from_dataset(dataset: xr.Dataset) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The frame and the settings that `frame_to_dataset` stored."""
    if LAYOUT_ATTRIBUTE not in dataset.attrs:
        raise InputError("This dataset holds no trials: it was not made by Trials.to_dataset().")
    layout = json.loads(dataset.attrs[LAYOUT_ATTRIBUTE])
    columns = {
        description["name"]: _decode(dataset[f"column_{position}"].to_numpy(), description)
        for position, description in enumerate(layout.pop("columns"))
    }
    return pd.DataFrame(columns), {name: _frozen(value) for name, value in layout.items()}


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _encode(column: pd.Series) -> tuple[np.ndarray, dict[str, Any]]:
    description: dict[str, Any] = {"dtype": str(column.dtype)}
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return column.to_numpy(copy=True), description
    labelled = column.astype("category").cat
    description["levels"] = labelled.categories.tolist()
    description["level_dtype"] = str(labelled.categories.dtype)
    description["ordered"] = bool(labelled.ordered)
    return labelled.codes.to_numpy(dtype=np.int32), description


def _decode(values: np.ndarray, description: dict[str, Any]) -> pd.Series:
    if "levels" in description:
        levels = pd.Index(description["levels"], dtype=description["level_dtype"])
        values = pd.Categorical.from_codes(values, levels, ordered=description["ordered"])
    return pd.Series(values).astype(description["dtype"])
