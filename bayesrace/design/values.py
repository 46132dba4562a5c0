"""Parameter values that a user gives on the natural scale, bypassing formulas."""

from collections.abc import Mapping
from numbers import Real

import numpy as np
import pandas as pd

from bayesrace.data import Trials
from bayesrace.design.binding import spread_left
from bayesrace.design.conditions import Conditions
from bayesrace.design.levels import describe_cells, distinct
from bayesrace.errors import InputError, listing
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.parameters import CORRELATION
from bayesrace.numerics.wiring import Wiring

type Values = Mapping[str, float | pd.DataFrame]

ONLY_TWO_CORRELATE = (
    "rho is defined for two channels, and with more they are independent. Hold it at 0, as the "
    "models later-raab and later-eta do, or with fixed=['rho = 0']."
)


def look_up(
    trials: Trials, wiring: Wiring, values: Values, defaults: Mapping[str, float]
) -> tuple[Conditions, Indices, Floats]:
    """The trials' conditions, their slots, and the vector of values that those index."""
    if not isinstance(values, Mapping):
        raise TypeError(f"values is a dict from parameter names, not a {type(values).__name__}.")
    values = {**defaults, **values}
    _check_names(wiring, values)
    tables = {name: as_table(name, given) for name, given in values.items()}
    columns = [name for table in tables.values() for name in table if name != "value"]
    conditions = Conditions.of(trials, wiring, columns)
    slots, vectors, first = [], [], 0
    for parameter in wiring.parameters:
        table = tables[parameter.name]
        given = table["value"].to_numpy(float, na_value=np.nan)
        parameter.check(given)
        row = _matching_rows(
            parameter.name, table.drop(columns="value"), conditions.rows(parameter)
        )
        if wiring.shares_across_channels(parameter):
            by_channel = given[row].reshape(-1, wiring.n_channels, wiring.n_responses)
            if np.ptp(by_channel, axis=1).any():
                raise InputError(
                    f"Coactive channels feed one accumulator, so {parameter.name} cannot differ "
                    "between them."
                )
        if parameter == CORRELATION and not wiring.correlated and given[row].any():
            raise InputError(ONLY_TWO_CORRELATE)
        used, of_row = np.unique(given[row] + conditions.offsets(parameter), return_inverse=True)
        slots.append(first + of_row)
        vectors.append(used)
        first += len(used)
    vector = np.concatenate([*vectors, conditions.idle_values])
    binding_slots = conditions.slots(slots, first)
    if wiring.interacts and (spread_left(wiring, binding_slots, vector[None]) <= 0).any():
        raise InputError("sigma + eta must be above 0 wherever two signals are present.")
    return conditions, binding_slots, vector


def _check_names(wiring: Wiring, values: Values) -> None:
    names = [parameter.name for parameter in wiring.parameters]
    if unknown := [name for name in values if name not in names]:
        raise InputError(
            f"This model has no {listing(unknown)}. Its parameters are {listing(names, 12)}."
        )
    if missing := [name for name in names if name not in values]:
        hint = " For no lapses, give lapse a value of 0." if "lapse" in missing else ""
        raise InputError(f"values lacks {listing(missing)}.{hint}")


def as_table(name: str, given: float | pd.DataFrame) -> pd.DataFrame:
    if isinstance(given, Real):
        return pd.DataFrame({"value": [given]})
    if not isinstance(given, pd.DataFrame) or not pd.api.types.is_numeric_dtype(given.get("value")):
        raise InputError(
            f"Give {name} as a number, or as a DataFrame with a numeric 'value' column."
        )
    # A table cut from a fit's summary has empty columns for the other parameters' factors.
    return given[[column for column in given if column == "value" or given[column].notna().any()]]


def _matching_rows(name: str, keys: pd.DataFrame, rows: pd.DataFrame) -> Indices:
    if beyond := [column for column in keys if column not in rows]:
        raise InputError(
            f"{name} belongs to the whole trial, so it cannot depend on {listing(beyond)}."
        )
    offered = pd.Index(describe_cells(keys))
    if offered.has_duplicates:
        raise InputError(
            f"{name} has more than one value for {listing(offered[offered.duplicated()], 3)}."
        )
    cells, of_row = distinct(rows, list(keys))
    needed = pd.Index(describe_cells(cells))
    found = offered.get_indexer(needed)
    if (found < 0).any():
        raise InputError(
            f"{name} has no value for {listing((f'({x})' for x in needed[found < 0]), 3)}. "
            f"Its table has {listing((f'({x})' for x in offered), 3)}."
        )
    return found[of_row].astype(np.int64)
