"""Differences and interactions of cell values, draw by draw, as a tidy table."""

import numpy as np
import pandas as pd

from bayesrace.errors import listing
from bayesrace.numerics.arrays import Floats
from bayesrace.results.quantities import Quantity
from bayesrace.results.tables import (
    STAND_INS,
    Tables,
    clear_of,
    count_trials,
    group_level_predictors,
)
from bayesrace.results.weights import Request, Weights

_ESTIMATES = ["mean", "sd", "lower", "upper", "p_positive", "p_negative", "ess_bulk", "r_hat"]
_OWN_COLUMNS = ("parameter", "contrast", "averaged_over", "statistic", "trials", *_ESTIMATES)
# Cells that a formula makes equal differ by rounding, which must not be given a sign.
_ROUNDING = 1e-11


def contrast_table(tables: Tables, name: str, request: Request) -> pd.DataFrame:
    """The group's rows and then, unless groups are being contrasted, each participant's."""
    quantity = Quantity.of(name, tables.hierarchy, tables.posterior)
    cells = quantity.cells(request.named)
    parts = [_group_rows(tables, quantity, request, cells)]
    if not set(request.contrasted) & set(quantity.between_columns):
        parts.append(_participant_rows(tables, quantity, request, cells))
    factors, estimates = (
        pd.concat(frames, ignore_index=True) for frames in zip(*parts, strict=True)
    )
    factors = factors.reindex(columns=[*request.selected, *request.by, "participant"])
    factors.columns = clear_of(_OWN_COLUMNS, list(factors))
    estimates = estimates.reindex(columns=_OWN_COLUMNS[2:]).astype({"trials": "Int64"})
    heading = pd.DataFrame({"parameter": name, "contrast": str(request)}, factors.index)
    return heading.join(factors).join(estimates)


def _group_rows(
    tables: Tables, quantity: Quantity, request: Request, cells: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    cells = quantity.in_each_group(cells)
    weights = Weights.of(request, cells)
    kind = STAND_INS.get(tables.hierarchy.pooling, "population median")
    estimates = _estimate(tables, quantity.of_group(cells), weights)
    return weights.splits, estimates.assign(statistic=f"from each cell's {kind}")


def _participant_rows(
    tables: Tables, quantity: Quantity, request: Request, cells: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    design, between = tables.hierarchy.design, quantity.between_columns
    weights = Weights.of(request.without(between), cells)
    named = [name for name in between if name in request.named]
    people = group_level_predictors(design)[["participant", *named]]
    chosen = request.admits(people)
    people = people[chosen]
    estimates = _estimate(tables, quantity.of_participants(cells)[:, chosen], weights)
    theirs = people[["participant"]].merge(cells, how="cross")
    counts = count_trials(design, quantity.parts[0], theirs, fixed_too=True)
    by_split = np.where(weights.matrix != 0, counts.reshape(-1, 1, len(cells)), np.inf)
    estimates = estimates.assign(statistic="participant's own", trials=by_split.min(axis=2).ravel())
    return people.merge(weights.splits, how="cross"), estimates


def _estimate(tables: Tables, values: Floats, weights: Weights) -> pd.DataFrame:
    """From values by draw, any other axes, and cell."""
    draws, size = values @ weights.matrix.T, np.abs(values) @ np.abs(weights.matrix.T)
    draws = np.where((np.abs(draws) <= _ROUNDING * size).all(axis=0), 0.0, draws)
    draws = draws.reshape(len(draws), -1)
    if not draws.size:
        return pd.DataFrame(columns=_ESTIMATES, dtype=float)
    return tables.derived(draws).assign(
        p_positive=(draws > 0).mean(axis=0),
        p_negative=(draws < 0).mean(axis=0),
        averaged_over=listing(weights.averaged_over, 20),
    )
