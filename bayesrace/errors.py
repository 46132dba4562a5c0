"""The errors and warnings that users are meant to read."""

from collections.abc import Iterable
from numbers import Integral


class InputError(ValueError):
    """The data, the model or an argument cannot be used; the message says how to mend it."""


class DataWarning(UserWarning):
    """The data can be used, but look as if they were coded or read wrongly."""


class ConvergenceWarning(UserWarning):
    """A fit finished, but its estimates should not be trusted."""


class ReliabilityWarning(UserWarning):
    """Some trials sway the posterior so much that their LOO or WAIC is a poor approximation."""


def check_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def listing(items: Iterable[object], limit: int = 8) -> str:
    """Name items in a message: ``"a, b, c"``, or ``"a, b and 5 more"`` beyond the limit."""
    names = [str(item) for item in items]
    if len(names) > limit:
        return f"{', '.join(names[:limit])} and {len(names) - limit} more"
    return ", ".join(names) if names else "none"
