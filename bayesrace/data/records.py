"""JSON records, Parquet files and DataFrames as tables."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesrace.data.limits import check_size
from bayesrace.data.table import Table, quoted
from bayesrace.errors import InputError


def read_json(path: Path, text: str, line_by_line: bool) -> Table:
    """A list of records, which may be the one such list in an object, or a record on each line."""
    parts = text.split("\n") if line_by_line else [text]
    values = []
    for offset, part in enumerate(parts):
        try:
            values += [json.loads(part)] if part.strip() else []
        except (ValueError, RecursionError) as error:
            place = f"Line {offset + 1} of {path}" if line_by_line else path
            raise InputError(f"{place} is not valid JSON: {error}.") from error
    records = [record for value in values for record in _records(value, path, line_by_line)]
    if not records:
        raise InputError(f"{path} has no trials.")
    check_size(path, len(records), len(set().union(*records)))
    frame = pd.DataFrame(records, dtype=object).map(_json_cell).infer_objects()
    return _numbered(frame, path)


def _records(value: Any, path: Path, may_be_single: bool) -> list[dict[str, Any]]:
    if value == [] or _is_records(value):
        return list(value)
    if isinstance(value, dict) and may_be_single:
        return [value]
    lists = [key for key in value if _is_records(value[key])] if isinstance(value, dict) else []
    if len(lists) != 1:
        found = f"lists of records under {quoted(lists)}" if lists else "no list of records"
        raise InputError(
            f'{path} has {found}. It should hold one, such as [{{"rt": 0.4}}, {{"rt": 0.5}}]. '
            "Load any other layout with pandas, and pass the DataFrame."
        )
    shared = {key: cell for key, cell in value.items() if not isinstance(cell, list | dict)}
    return [shared | record for record in value[lists[0]]]


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _json_cell(cell: Any) -> Any:
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False)
    # Browsers report the space bar as " ", which would otherwise be an empty cell.
    return "space" if cell == " " else cell


def read_parquet(path: Path) -> Table:
    """A Parquet file, with its types and its order of levels."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            check_size(path, file.metadata.num_rows, file.metadata.num_columns)
            frame = file.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from error
    return replace(_numbered(from_frame(frame, str(path)).frame, path), typed=True)


def from_frame(frame: Any, origin: str = "The DataFrame") -> Table:
    """A pandas or Polars DataFrame, which is left unchanged."""
    check_size(origin, *frame.shape)
    if not isinstance(frame, pd.DataFrame):
        frame = _from_polars(frame)
    if frame.empty:
        raise InputError(f"{origin} has no trials.")
    # A named index, as set_index and groupby leave, often holds the participant.
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = (frame.reset_index(levels) if levels else frame).reset_index(drop=True)
    for position in np.flatnonzero(frame.dtypes == "object"):
        frame.isetitem(position, frame.iloc[:, position].map(_hashable))
    return Table(frame, np.arange(len(frame)), typed=True)


def _from_polars(frame: Any) -> pd.DataFrame:
    # Only an Enum declares an order: a Polars Categorical lists its levels as it met them.
    undeclared = [
        name for name, kind in frame.schema.items() if kind.base_type().__name__ == "Categorical"
    ]
    return frame.cast(dict.fromkeys(undeclared, str)).to_pandas()


def _hashable(cell: Any) -> Any:
    return str(cell) if isinstance(cell, list | dict | set | np.ndarray) else cell


def _numbered(frame: pd.DataFrame, path: Path) -> Table:
    origin = np.full(len(frame), str(path), dtype=object)
    return Table(frame, np.arange(1, len(frame) + 1), origin, row_name="record")
