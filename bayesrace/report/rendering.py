"""Fill the templates. Every value is escaped, so users' labels stay text."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2
import pandas as pd

from bayesrace.results.rounding import rounded


@dataclass(frozen=True)
class Table:
    """Cells as text, and for each column whether it holds numbers."""

    headings: list[str]
    numeric: list[bool]
    rows: list[list[str]]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Table":
        numbers = frame.select_dtypes("number")
        flags = frame.select_dtypes("bool")
        shown = rounded(frame).assign(
            **{str(name): flags[name].map({True: "yes", False: "no"}) for name in flags}
        )
        return cls(
            list(map(str, frame)),
            [name in numbers for name in frame],
            [list(map(str, row)) for row in shown.to_numpy()],
        )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesrace.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["cells"] = Table.of
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
