"""`compare`: which of several fits of the same trials predicts new trials best."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from bayesrace import cross_validation
from bayesrace.errors import ConvergenceWarning, InputError, ReliabilityWarning, listing
from bayesrace.fit import Fit
from bayesrace.ml.information import rank_by_information
from bayesrace.ml_fit import MLFit
from bayesrace.numerics.packing import Indices
from bayesrace.results.alignment import align
from bayesrace.results.criteria import describe_unreliable, unreliable
from bayesrace.results.folds import assign_folds
from bayesrace.results.ranking import grouping_columns, rank_models, within_groups

# Each kind of fit's criteria, with the default first, and the weights that go with them.
_BAYESIAN = dict.fromkeys(("loo", "waic", "kfold"), "stacking")
_MAXIMUM_LIKELIHOOD = {"aic": "Akaike", "bic": "Schwarz"}

type Fits = Mapping[str, Fit | MLFit] | Sequence[Fit | MLFit]


def compare(
    fits: Fits, criterion: str | None = None, by: str | Sequence[str] | None = None
) -> pd.DataFrame:
    """Rank fits of the same trials, best first, by how well they predict a left-out trial.

    Parameters
    ----------
    fits
        By name, or a list, in which each takes its model's name. Their rows may be in any order.
        Either all are Bayesian, or all are by maximum likelihood.
    criterion
        For Bayesian fits ``"loo"`` (the default), ``"waic"``, or ``"kfold"``, which refits each on
        the same folds. For maximum likelihood ``"aic"`` (the default) or ``"bic"``.
    by
        Columns of the first fit's trials, such as ``"participant"``, within which to rank. This
        sums over each group's trials; it does not leave whole groups out.

    Returns
    -------
    DataFrame
        Indexed by any `by` columns and `model`. It has `rank` (0 is best); `elpd` with its `se`;
        `p`, the effective number of parameters; `elpd_diff` from the best (negative) with its
        standard error `dse`; the stacking `weight`, which is not a model's probability; `high_k`,
        the number of trials with a high Pareto k; and `converged`.

        For maximum likelihood it has `rank`, the columns of `MLFit.table`, `aic_diff` or `bic_diff`
        from the best, and the Akaike or Schwarz `weight` with its `log_weight`.
    """
    named = _by_name(fits)
    bayesian = {name: fit for name, fit in named.items() if isinstance(fit, Fit)}
    maximised = {name: fit for name, fit in named.items() if isinstance(fit, MLFit)}
    if bayesian and maximised:
        raise InputError(
            f"Bayesian fits ({listing(bayesian)}) and maximum-likelihood fits "
            f"({listing(maximised)}) share no criterion. Fit every model by one method."
        )
    weights = _BAYESIAN if bayesian else _MAXIMUM_LIKELIHOOD
    criterion = next(iter(weights)) if criterion is None else criterion
    if criterion not in list(weights):
        raise InputError(
            f"For {'Bayesian' if bayesian else 'maximum-likelihood'} fits, criterion is one of "
            f"{listing(map(repr, weights))}, not {criterion!r}."
        )
    first_name, first = next(iter(named.items()))
    frame = first.trials.frame
    columns = grouping_columns(by, frame)
    rows = {
        name: align(first.trials, fit.trials, (first_name, name)) for name, fit in named.items()
    }
    if failed := [name for name, fit in named.items() if not fit.diagnostics.converged]:
        warnings.warn(
            f"NOT CONVERGED: {listing(failed)}. Do not report this comparison; each fit's "
            "diagnostics say what to try.",
            ConvergenceWarning,
            stacklevel=2,
        )
    if bayesian:
        table = _rank_posteriors(bayesian, rows, criterion, frame, columns)
    else:
        estimates = {name: fit.estimates.isel(trial=rows[name]) for name, fit in maximised.items()}
        table = within_groups(frame, columns, partial(rank_by_information, estimates, criterion))
        table = table.set_index([*table.columns[: len(columns)], "model"])
    table.attrs = {"criterion": criterion, "weight": weights[criterion]}
    return table


def _by_name(fits: Fits) -> dict[str, Fit | MLFit]:
    if isinstance(fits, str) or not isinstance(fits, Mapping | Sequence) or len(fits) < 2:
        raise InputError("compare takes two or more fits, in a list or in a dict by name.")
    for fit in fits.values() if isinstance(fits, Mapping) else fits:
        if not isinstance(fit, Fit | MLFit):
            raise InputError(
                "compare takes fits, from model.fit, model.fit_ml or br.load, but got a "
                f"{type(fit).__name__}."
            )
    if isinstance(fits, Mapping):
        return dict(fits)
    names = [fit.name for fit in fits]
    if len(set(names)) < len(names):
        names = [f"{name} ({place})" for place, name in enumerate(names, 1)]
    return dict(zip(names, fits, strict=True))


def _rank_posteriors(
    named: dict[str, Fit],
    rows: dict[str, Indices],
    criterion: str,
    frame: pd.DataFrame,
    columns: list[str],
) -> pd.DataFrame:
    scores = {name: fit.scores for name, fit in named.items()}
    converged = {name: fit.diagnostics.converged for name, fit in named.items()}
    if criterion == "kfold":
        for name, refitted in _cross_validate(named, rows).items():
            scores[name] = scores[name].merge(refitted)
            if advice := cross_validation.describe_failed_folds(refitted):
                converged[name] = False
                warnings.warn(f"{name}: {advice}", ConvergenceWarning, stacklevel=3)
    else:
        for name, own in scores.items():
            if unreliable(own, criterion).any():
                message = f"{name}: {describe_unreliable(own, criterion)}"
                warnings.warn(message, ReliabilityWarning, stacklevel=3)
    aligned = {name: own.isel(trial=rows[name]) for name, own in scores.items()}
    table = rank_models(aligned, criterion, frame, columns)
    table["converged"] = [converged[name] for name in table.index.get_level_values("model")]
    return table


def _cross_validate(named: dict[str, Fit], rows: dict[str, Indices]) -> dict[str, xr.Dataset]:
    """All on the folds of the first fit that has any."""
    kept = {name: cross_validation.kept_folds(fit) for name, fit in named.items()}
    shared = next((folds[rows[name]] for name, folds in kept.items() if folds is not None), None)
    if shared is None:
        trials = next(iter(named.values())).trials
        shared = assign_folds(trials, cross_validation.FOLDS, cross_validation.SEED)
    return {
        name: cross_validation.score_folds(fit, shared[np.argsort(rows[name])])
        for name, fit in named.items()
    }
