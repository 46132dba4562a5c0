"""Which trials a mask or a query picks."""

import ast
import re

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesrace.errors import InputError, listing

_QUOTED_OR_OPERATOR = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|[&|]""")


def selected_rows(frame: pd.DataFrame, mask_or_query: ArrayLike | str) -> np.ndarray:
    """One boolean per row. As in pandas, NA selects nothing."""
    mask = _evaluate(frame, mask_or_query) if isinstance(mask_or_query, str) else mask_or_query
    if isinstance(mask, pd.Series) and not mask.index.equals(frame.index):
        raise InputError(
            "The mask's index is not that of trials.frame, so its rows may not line up. "
            "Build the mask from trials.frame, or pass a plain array."
        )
    if np.shape(mask) != (len(frame),) or pd.api.types.infer_dtype(mask) != "boolean":
        raise InputError(f"Select trials with one True or False for each of the {len(frame)} rows.")
    rows = pd.array(mask, dtype="boolean").to_numpy(dtype=bool, na_value=False)
    if not rows.any():
        raise InputError("The selection leaves no trials.")
    return rows


def _evaluate(frame: pd.DataFrame, query: str) -> pd.Series:
    columns = dict(frame.items())

    def as_python(match: re.Match[str]) -> str:
        token = match.group()
        if token.startswith("`"):
            alias = f"_quoted_{match.start()}"
            columns[alias] = frame[token[1:-1]]
            return alias
        return {"&": " and ", "|": " or "}.get(token, token)

    try:
        tree = ast.parse(_QUOTED_OR_OPERATOR.sub(as_python, query).strip(), mode="eval")
        for node in ast.walk(tree):
            if isinstance(node, ast.Compare):
                _match_levels(node, columns)
        return pd.eval(ast.unparse(tree), resolvers=[columns], local_dict={}, global_dict={})
    except InputError:
        raise
    except (SyntaxError, NameError, KeyError, TypeError, ValueError, NotImplementedError) as error:
        raise InputError(
            f"Cannot select trials by {query!r}: {error}. The columns are {listing(frame, 20)}. "
            "Put `backticks` around a name with dots or spaces, and quotes around a label."
        ) from error


def _match_levels(comparison: ast.Compare, columns: dict[str, pd.Series]) -> None:
    """Make constants name real levels; pandas would let `participant != 3` keep participant "3"."""
    sides = [comparison.left, *comparison.comparators]
    for side in sides:
        column = columns.get(side.id) if isinstance(side, ast.Name) else None
        if column is None or not isinstance(column.dtype, pd.CategoricalDtype):
            continue
        for other in sides:
            if isinstance(other, ast.List | ast.Tuple):
                other.elts = [_as_level(element, column) for element in other.elts]
        comparison.left = _as_level(comparison.left, column)
        comparison.comparators = [_as_level(other, column) for other in comparison.comparators]


def _as_level(node: ast.expr, column: pd.Series) -> ast.expr:
    if not isinstance(node, ast.Constant | ast.UnaryOp):
        return node
    value, levels = ast.literal_eval(node), column.cat.categories.tolist()
    for level in levels:
        if level == value or str(level) == str(value):
            return ast.Constant(level)
    raise InputError(
        f"{value!r} is not a level of {column.name!r}, which has {listing(map(repr, levels))}."
    )
