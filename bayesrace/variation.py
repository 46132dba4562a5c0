"""Parameter values for participants who scatter around a group's."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real

import numpy as np
import pandas as pd

from bayesrace.data.participants import may_name_people
from bayesrace.data.records import from_frame
from bayesrace.design.values import Values, as_table
from bayesrace.errors import InputError, check_whole, listing
from bayesrace.numerics.links import LINKS
from bayesrace.numerics.parameters import CHANNEL_WEIGHT, Parameter


def vary_values(
    parameters: Mapping[str, Parameter],
    values: Values,
    participants: int | Sequence[str],
    between_sd: Mapping[str, float],
    correlation: float,
    rng: np.random.Generator,
) -> dict[str, float | pd.DataFrame]:
    people = _name_people(participants)
    _check_request(parameters, values, between_sd, correlation)
    varied = dict(values)
    # With one stream, parameters that were varied in turn from one seed would move together.
    streams = dict(zip(parameters, rng.spawn(len(parameters)), strict=True))
    for name in between_sd:
        table = as_table(name, values[name])
        if "participant" in table:
            raise InputError(f"{name} already has participants. Give the group's values.")
        centre = table["value"].to_numpy(float, na_value=np.nan)
        parameter = CHANNEL_WEIGHT if name == "q" and "channel" in table else parameters[name]
        parameter.check(centre)
        shared, own = (streams[name].standard_normal((len(people), n)) for n in (1, len(table)))
        shift = between_sd[name] * (correlation**0.5 * shared + (1 - correlation) ** 0.5 * own)
        link = LINKS[parameter.link]
        with np.errstate(divide="ignore"):
            moved = link.inverse(link.forward(centre) + shift)
        value = np.where(np.isin(centre, link.ends), centre, moved).ravel()
        varied[name] = people.merge(table, how="cross").assign(value=value)
    return varied


def for_everyone(design: pd.DataFrame, values: Values) -> pd.DataFrame:
    """Give every row to each participant whom the values name, unless the design names its own."""
    if not isinstance(values, Mapping):
        return design
    tables = [x for x in values.values() if isinstance(x, pd.DataFrame) and "participant" in x]
    names = [name for table in tables for name in table["participant"].dropna()]
    if not names or any(map(may_name_people, [*design.columns, *design.index.names])):
        return design
    people = pd.DataFrame({"participant": list(dict.fromkeys(names))})
    return people.merge(from_frame(design).frame, how="cross")


def _name_people(participants: int | Sequence[str]) -> pd.DataFrame:
    if isinstance(participants, Integral):
        check_whole("participants", participants, 1)
        return pd.DataFrame({"participant": [f"S{i + 1}" for i in range(participants)]})
    if pd.api.types.is_list_like(participants):
        people = pd.DataFrame({"participant": list(participants)})  # type: ignore[arg-type]
        if len(people) and people["participant"].is_unique:
            return people
    raise InputError(f"participants is a number, or a list of distinct names: {participants!r}.")


def _check_request(
    parameters: Mapping[str, Parameter],
    values: Values,
    between_sd: Mapping[str, float],
    correlation: float,
) -> None:
    if not isinstance(values, Mapping) or not isinstance(between_sd, Mapping) or not between_sd:
        raise InputError("values and between_sd are dicts by parameter, such as {'B': 0.2}.")
    known = [name for name in parameters if name in values]
    for name, sd in between_sd.items():
        if name not in known:
            raise InputError(f"between_sd can name {listing(known, 12)}, but not {name!r}.")
        if not isinstance(sd, Real) or not 0 <= float(sd) < np.inf:
            raise InputError(f"The between_sd of {name} must be 0 or more, not {sd!r}.")
    if not isinstance(correlation, Real) or not 0 <= correlation <= 1:
        raise InputError(f"correlation must be from 0 to 1, not {correlation!r}.")
