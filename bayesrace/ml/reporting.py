"""Tidy tables of maximum-likelihood estimates, on the natural scale."""

import numpy as np
import pandas as pd
import xarray as xr

from bayesrace.design.design import Design
from bayesrace.design.levels import distinct
from bayesrace.design.parameter import ParameterDesign
from bayesrace.ml.axes import NEGLIGIBLE
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.links import LINKS
from bayesrace.results.tables import clear_of, count_trials, group_level_predictors, stack_cells

_BY_PARTICIPANT = ("trials", "estimate", "boundary", "identified")
_OVER_PARTICIPANTS = ("participants", "median", "minimum", "maximum", "on_boundary", "unidentified")


def participant_table(design: Design, estimates: xr.Dataset) -> pd.DataFrame:
    people, first = group_level_predictors(design), 0
    cells, found = {}, []
    for name, parameter in design.free.items():
        own = people.drop(columns=parameter.within_columns, errors="ignore")
        cells[name] = own.merge(parameter.cells, how="cross")
        flags = estimates.isel(cell=slice(first, first + len(parameter.cells)))
        first += len(parameter.cells)
        values = _cell_values(
            parameter, estimates["coefficients"].to_numpy()[:, design.spans[name]]
        )
        columns = (
            count_trials(design, parameter, cells[name]),
            np.where(flags["estimable"], values, np.nan).ravel(),
            flags["boundary"].to_numpy().ravel(),
            flags["identified"].to_numpy().ravel(),
        )
        found.append(pd.DataFrame(dict(zip(_BY_PARTICIPANT, columns, strict=True))))
    table = stack_cells(cells)
    table.columns = clear_of([*_BY_PARTICIPANT, *_OVER_PARTICIPANTS], list(table))
    return table.join(pd.concat(found, ignore_index=True))


def summary_table(participants: pd.DataFrame) -> pd.DataFrame:
    """Only identified estimates are described; the rest are counted."""
    cell = [name for name in participants if name not in ("participant", *_BY_PARTICIPANT)]
    key = distinct(participants, cell)[1]
    identified = participants["identified"]
    usable = participants["estimate"].where(identified).groupby(key, sort=False)
    flags = participants["boundary"], ~identified & participants["estimate"].notna()
    columns = usable.count(), usable.median(), usable.min(), usable.max()
    counts = (flag.groupby(key, sort=False).sum() for flag in flags)
    table = pd.concat([*columns, *counts], axis=1, keys=_OVER_PARTICIPANTS)
    cells = participants.loc[~pd.Series(key).duplicated(), cell]
    return cells.reset_index(drop=True).join(table.reset_index(drop=True))


def _cell_values(parameter: ParameterDesign, coefficients: Floats) -> Floats:
    """Coefficients can only come within rounding of a boundary, which is reported exactly."""
    link = parameter.parameter.link
    values = LINKS[link].inverse(coefficients @ parameter.cell_basis.T)
    if link in ("log", "logit"):
        values[values < 10 * NEGLIGIBLE] = 0
    if link == "logit":
        values[values > 1 - 1e-15] = 1
    return values
