"""The errors and warnings that users are meant to read."""

import os
import warnings
from collections.abc import Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import Any


class InputError(ValueError):
    """The data, the model or an argument cannot be used; the message says how to mend it."""


class FitError(RuntimeError):
    """A fit failed. Among several, `failures` has the errors and `results` the other fits."""

    def __init__(self, message: str, results: Any = None, failures: Any = None) -> None:
        super().__init__(message)
        self.results, self.failures = results, failures


class DataWarning(UserWarning):
    """The data can be used, but look as if they were coded or read wrongly."""


class ConvergenceWarning(UserWarning):
    """A fit finished, but its estimates should not be trusted."""


class ReliabilityWarning(UserWarning):
    """Some trials sway the posterior so much that their LOO or WAIC is a poor approximation."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Point at the user's own line, however deep in the package the cause was found."""
    package = f"{Path(__file__).parent}{os.sep}"
    warnings.warn(message, category, stacklevel=2, skip_file_prefixes=(package,))


def check_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_seed(seed: object) -> None:
    if seed is not None:
        check_whole("seed", seed, 0)


def check_probability(name: str, value: object, example: float = 0.95) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(
            f"{name} is a probability between 0 and 1, such as {example}, not {value!r}."
        )


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listing(items: Iterable[object], limit: int = 8) -> str:
    """Name items in a message: ``"a, b, c"``, or ``"a, b and 5 more"`` beyond the limit."""
    names = [str(item) for item in items]
    if len(names) > limit:
        return f"{', '.join(names[:limit])} and {len(names) - limit} more"
    return ", ".join(names) if names else "none"
