"""`compare`: which of several fits of the same trials predicts new trials best."""

import warnings
from collections.abc import Mapping, Sequence

import pandas as pd

from bayesrace.errors import ConvergenceWarning, InputError, ReliabilityWarning, listing
from bayesrace.fit import Fit
from bayesrace.results.alignment import align
from bayesrace.results.criteria import (
    CRITERIA,
    describe_unreliable,
    unreliable,
)
from bayesrace.results.ranking import rank_models


def compare(
    fits: Mapping[str, Fit] | Sequence[Fit],
    criterion: str = "loo",
    by: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """Rank fits of the same trials, best first, by how well they predict a left-out trial.

    Parameters
    ----------
    fits
        By name, or a list, in which each takes its model's name. Their rows may be in any order.
    criterion
        ``"loo"`` or ``"waic"``.
    by
        Columns of the first fit's trials, such as ``"participant"``, within which to rank. This
        sums trial-level elpd within each group; it does not leave whole groups out.

    Returns
    -------
    DataFrame
        Indexed by any `by` columns and `model`. It has `rank` (0 is best); `elpd` with its `se`;
        `p`, the effective number of parameters; `elpd_diff` from the best (negative) with its
        standard error `dse`; the stacking `weight`, which is not a model's probability; `high_k`,
        the number of trials with a high Pareto k; and `converged`.
    """
    if criterion not in CRITERIA:
        raise InputError(f"criterion is one of {listing(map(repr, CRITERIA))}, not {criterion!r}.")
    named = _by_name(fits)
    first_name, first = next(iter(named.items()))
    columns = _grouping(by, first.trials.frame)
    rows = {
        name: align(first.trials, fit.trials, (first_name, name)) for name, fit in named.items()
    }
    _warn_of_doubts(named, criterion)
    scores = {name: fit.scores.isel(trial=rows[name]) for name, fit in named.items()}
    table = rank_models(scores, criterion, first.trials.frame, columns)
    converged = {name: fit.diagnostics.converged for name, fit in named.items()}
    table["converged"] = [converged[name] for name in table.index.get_level_values("model")]
    table.attrs = {"criterion": criterion, "weight": "stacking"}
    return table


def _by_name(fits: Mapping[str, Fit] | Sequence[Fit]) -> dict[str, Fit]:
    if isinstance(fits, str) or not isinstance(fits, Mapping | Sequence) or len(fits) < 2:
        raise InputError("compare takes two or more fits, in a list or in a dict by name.")
    for fit in fits.values() if isinstance(fits, Mapping) else fits:
        if not isinstance(fit, Fit):
            raise InputError(
                f"compare takes fits, from model.fit or br.load, but got a {type(fit).__name__}."
            )
    if isinstance(fits, Mapping):
        return dict(fits)
    names = [fit.name for fit in fits]
    if len(set(names)) < len(names):
        names = [f"{name} ({place})" for place, name in enumerate(names, 1)]
    return dict(zip(names, fits, strict=True))


def _grouping(by: str | Sequence[str] | None, frame: pd.DataFrame) -> list[str]:
    columns = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    if unknown := [name for name in columns if not isinstance(name, str) or name not in frame]:
        raise InputError(
            f"by= names {listing(map(repr, unknown))}, but the columns of the first fit's trials "
            f"are {listing(frame, 30)}."
        )
    return list(dict.fromkeys(map(str, columns)))


def _warn_of_doubts(named: dict[str, Fit], criterion: str) -> None:
    if failed := [name for name, fit in named.items() if not fit.diagnostics.converged]:
        warnings.warn(
            f"NOT CONVERGED: {listing(failed)}. Do not report this comparison; each fit's "
            "diagnostics say what to try.",
            ConvergenceWarning,
            stacklevel=3,
        )
    for name, fit in named.items():
        if unreliable(fit.scores, criterion).any():
            message = f"{name}: {describe_unreliable(fit.scores, criterion)}"
            warnings.warn(message, ReliabilityWarning, stacklevel=3)
