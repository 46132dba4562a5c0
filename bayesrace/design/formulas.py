"""Parse formulas. Only names and formula operators are accepted, so a formula can run no code."""

import re
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import formulaic

from bayesrace.errors import InputError

# A term is a sorted tuple of column names; the intercept is the empty one.
type Term = tuple[str, ...]

MOST_COLUMNS = 8
MOST_CHARACTERS = 500
NAME = r"[^\W\d][\w.]*|`[^`]+`"
_TOKEN = re.compile(
    rf"(?P<name>{NAME})(?P<call>\s*\()?|(?P<plain>[-+*:/()\s]|[01](?![\w.]))|.", re.S
)


@dataclass(frozen=True)
class Formula:
    parameter: str
    right_side: str
    terms: tuple[Term, ...]

    def __str__(self) -> str:
        return f"{self.parameter} ~ {self.right_side}"

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the terms use, in the order written."""
        used = {name for term in self.terms for name in term}
        written = (name.strip("`") for name in re.findall(NAME, self.right_side))
        return tuple(dict.fromkeys(name for name in written if name in used))

    def crossed_with(self, factor: str) -> "Formula":
        terms = (*self.terms, *(tuple(sorted((factor, *term))) for term in self.terms))
        return Formula(self.parameter, f"{factor} * ({self.right_side})", terms)


def parse_formula(text: str) -> Formula:
    """Parse text such as ``"v ~ accumulator * present"``."""
    if not isinstance(text, str) or text.count("~") != 1:
        raise InputError(f"A formula is text with one '~', such as 'v ~ match', but got {text!r}.")
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"A formula may have {MOST_CHARACTERS} characters; one has {len(text)}.")
    parameter, right_side = (" ".join(side.split()) for side in text.split("~"))
    if not right_side:
        raise InputError(f"{text!r} has no right side. For a constant, write '{parameter} ~ 1'.")
    names: dict[str, str] = {}
    disguised = _TOKEN.sub(lambda token: _disguise(token, names, text), right_side)
    if len(names) > MOST_COLUMNS:
        raise InputError(f"A formula may name {MOST_COLUMNS} columns; {text!r} names {len(names)}.")
    try:
        parsed: Any = formulaic.Formula(disguised)
    except formulaic.errors.FormulaicError as error:
        raise InputError(
            f"Cannot read the formula {text!r}: check its operators and brackets."
        ) from error
    real = {alias: name for name, alias in names.items()}
    terms = [tuple(sorted(real[f.expr] for f in term.factors if f.expr in real)) for term in parsed]
    if not terms:
        raise InputError(
            f"The formula {text!r} has no terms. To hold a parameter still, use fixed=."
        )
    return Formula(parameter, right_side, tuple(terms))


def _disguise(token: re.Match[str], names: dict[str, str], text: str) -> str:
    """Give formulaic our own names only: it would evaluate anything else as Python."""
    if token["plain"]:
        return token[0]
    if token["name"] and not token["call"]:
        return f" {names.setdefault(token['name'].strip('`'), f'x{len(names)}')} "
    if token[0] == "|":
        raise InputError(
            f"Remove the '|' part of {text!r}. Every coefficient already varies by participant: "
            "write 'v ~ match', not 'v ~ match + (1 | participant)'."
        )
    raise InputError(
        f"The formula {text!r} may hold only column names, 0, 1 and + - * : / ( ), but has "
        f"{token[0]!r}. Compute any other predictor as a column of the data."
    )


def with_implied_terms(terms: list[Term], numeric: set[str]) -> list[Term]:
    """Add the lower-order terms that each term's factors span anyway.

    After this, `0 + rule` and `rule` are the same formula, as are `a:b` and `a * b`.
    """
    implied = set()
    for term in terms:
        slopes = [name for name in term if name in numeric]
        factors = [name for name in term if name not in numeric]
        for size in range(len(factors) + 1):
            implied |= {tuple(sorted([*slopes, *part])) for part in combinations(factors, size)}
    return sorted(implied)
