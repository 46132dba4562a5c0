"""`compare`: which of several fits of the same trials is best."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from bayesrace import cross_validation
from bayesrace.bayesian import BayesianFit
from bayesrace.errors import ConvergenceWarning, InputError, ReliabilityWarning, listing, warn
from bayesrace.marginal import check_converged, marginal_likelihood
from bayesrace.maximised import MaximisedFit
from bayesrace.ml.information import rank_by_information
from bayesrace.numerics.arrays import Indices
from bayesrace.results.alignment import align
from bayesrace.results.comparison import Ranking
from bayesrace.results.criteria import describe_unreliable, unreliable
from bayesrace.results.folds import assign_folds
from bayesrace.results.ranking import grouping_columns, rank_by_evidence, ranker, within_groups

# Each kind of fit's criteria, with the default first, and the weights that go with them.
_BAYESIAN = dict.fromkeys(("loo", "waic", "kfold"), "stacking") | {"bayes_factor": "posterior"}
_MAXIMUM_LIKELIHOOD = {"aic": "Akaike", "bic": "Schwarz"}

type Fits = Mapping[str, BayesianFit | MaximisedFit] | Sequence[BayesianFit | MaximisedFit]


def compare(
    fits: Fits,
    criterion: str | None = None,
    by: str | Sequence[str] | None = None,
    *,
    reference: str | None = None,
) -> pd.DataFrame:
    """Rank fits of the same trials, best first: by default, by how they predict a left-out trial.

    Parameters
    ----------
    fits
        By name, or a list, in which each takes its model's name. Their rows may be in any order.
        Either all are Bayesian, or all are by maximum likelihood.
    criterion
        For Bayesian fits ``"loo"`` (the default), ``"waic"``, ``"kfold"``, which refits each on
        the same folds, or ``"bayes_factor"``, by `marginal_likelihood`.
        For maximum likelihood ``"aic"`` (the default) or ``"bic"``.
    by
        Columns of the first fit's trials, such as ``"participant"``, within which to rank. This
        sums over each group's trials; it does not leave whole groups out. Bayes factors split
        only by participant, and only without pooling.
    reference
        The name of a model from which to measure every difference, in place of the best. A model
        that beats it then has a positive `elpd_diff` or `log_bf`, or a negative `aic_diff`.

    Returns
    -------
    DataFrame
        Indexed by any `by` columns and `model`. It has `rank` (0 is best); `elpd` with its `se`;
        `p`, the effective number of parameters; `elpd_diff` from the best (negative) with its
        standard error `dse`; the stacking `weight`, which is not a model's probability; `high_k`,
        the number of trials with a high Pareto k; and `converged`.

        For Bayes factors it has `rank`; `log_ml` with its Monte Carlo error `mcse`; `log_bf`,
        `log_bf_mcse` and `bayes_factor`, for each model against the best; and `weight`, the model's
        probability if all were equally likely beforehand.

        For maximum likelihood it has `rank`, the columns of `MLFit.table`, `aic_diff` or `bic_diff`
        from the best, and the Akaike or Schwarz `weight` with its `log_weight`.
    """
    named = _by_name(fits)
    bayesian = {name: fit for name, fit in named.items() if isinstance(fit, BayesianFit)}
    maximised = {name: fit for name, fit in named.items() if isinstance(fit, MaximisedFit)}
    criterion = _choose_criterion(criterion, list(bayesian), list(maximised))
    if reference is not None and reference not in list(named):
        raise InputError(f"reference is one of {listing(map(repr, named))}, not {reference!r}.")
    first_name, first = next(iter(named.items()))
    frame = first.trials.frame
    request = _Request(criterion, frame, grouping_columns(by, frame), reference)
    rows = {
        name: align(first.trials, fit.trials, (first_name, name)) for name, fit in named.items()
    }
    failed = [name for name, fit in named.items() if not fit.diagnostics.converged]
    if failed and criterion != "bayes_factor":
        warn(
            f"NOT CONVERGED: {listing(failed)}. Do not report this comparison; each fit's "
            "diagnostics say what to try.",
            ConvergenceWarning,
        )
    if criterion == "bayes_factor":
        table = _rank_evidence(bayesian, request)
    elif bayesian:
        table = _rank_posteriors(bayesian, rows, request)
    else:
        table = _rank_maxima(maximised, rows, request)
    ranking = Ranking(table)
    weight = (_BAYESIAN | _MAXIMUM_LIKELIHOOD)[criterion]
    ranking.attrs = {"criterion": criterion, "weight": weight, "reference": reference}
    return ranking


@dataclass(frozen=True)
class _Request:
    """The arguments of `compare`, once checked. `by` names columns of the first fit's `frame`."""

    criterion: str
    frame: pd.DataFrame
    by: list[str]
    reference: str | None

    def in_each_group(self, rank: Callable[[Indices], pd.DataFrame]) -> pd.DataFrame:
        table = within_groups(self.frame, self.by, rank)
        return table.set_index([*table.columns[: len(self.by)], "model"])


def _choose_criterion(criterion: str | None, bayesian: list[str], maximised: list[str]) -> str:
    if bayesian and maximised:
        raise InputError(
            f"Bayesian fits ({listing(bayesian)}) and maximum-likelihood fits "
            f"({listing(maximised)}) share no criterion. Fit every model by one method."
        )
    choices = list(_BAYESIAN if bayesian else _MAXIMUM_LIKELIHOOD)
    if criterion is not None and criterion not in choices:
        raise InputError(
            f"For {'Bayesian' if bayesian else 'maximum-likelihood'} fits, criterion is one of "
            f"{listing(map(repr, choices))}, not {criterion!r}."
        )
    return criterion or choices[0]


def _by_name(fits: Fits) -> dict[str, BayesianFit | MaximisedFit]:
    if isinstance(fits, str) or not isinstance(fits, Mapping | Sequence) or len(fits) < 2:
        raise InputError("compare takes two or more fits, in a list or in a dict by name.")
    for fit in fits.values() if isinstance(fits, Mapping) else fits:
        if not isinstance(fit, BayesianFit | MaximisedFit):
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


def _rank_maxima(
    named: dict[str, MaximisedFit], rows: dict[str, Indices], request: _Request
) -> pd.DataFrame:
    estimates = {name: fit.estimates.isel(trial=rows[name]) for name, fit in named.items()}

    def rank(group: Indices) -> pd.DataFrame:
        table = rank_by_information(estimates, request.criterion, group)
        if request.reference is not None:
            values = table[request.criterion]
            base = values[table["model"] == request.reference].item()
            table[f"{request.criterion}_diff"] = values - base
        return table

    return request.in_each_group(rank)


def _rank_posteriors(
    named: dict[str, BayesianFit], rows: dict[str, Indices], request: _Request
) -> pd.DataFrame:
    criterion = request.criterion
    scores = {name: fit.scores for name, fit in named.items()}
    converged = {name: fit.diagnostics.converged for name, fit in named.items()}
    if criterion == "kfold":
        for name, refitted in _cross_validate(named, rows).items():
            scores[name] = scores[name].merge(refitted)
            if advice := cross_validation.describe_failed_folds(refitted):
                converged[name] = False
                warn(f"{name}: {advice}", ConvergenceWarning)
    else:
        for name, own in scores.items():
            if unreliable(own, criterion).any():
                message = f"{name}: {describe_unreliable(own, criterion)}"
                warn(message, ReliabilityWarning)
    aligned = {name: own.isel(trial=rows[name]) for name, own in scores.items()}
    table = request.in_each_group(ranker(aligned, criterion, request.reference))
    table["converged"] = [converged[name] for name in table.index.get_level_values("model")]
    return table


def _rank_evidence(named: dict[str, BayesianFit], request: _Request) -> pd.DataFrame:
    pooled = any(fit.hierarchy.pooling != "none" for fit in named.values())
    if request.by and (pooled or request.by != ["participant"]):
        raise InputError(
            "A marginal likelihood belongs to all the trials that share any parameter, so Bayes "
            "factors split only by participant, and only if every model has pooling='none'. "
            "LOO splits by any column."
        )
    for name, fit in named.items():
        check_converged(fit, name)
    found = []
    for name, fit in named.items():
        try:
            found.append(marginal_likelihood(fit))
        except InputError as error:
            raise InputError(f"{name}: {error}") from error

    def rank(rows: Indices) -> pd.DataFrame:
        values = np.array([(each.log_ml, each.mcse) for each in found])
        if request.by:
            people = pd.concat([each.participants for each in found])
            own = people["participant"] == request.frame["participant"].iloc[rows[0]]
            values = people.loc[own, ["log_ml", "mcse"]].to_numpy()
        return rank_by_evidence(list(named), values[:, 0], values[:, 1], request.reference)

    return request.in_each_group(rank)


def _cross_validate(
    named: dict[str, BayesianFit], rows: dict[str, Indices]
) -> dict[str, xr.Dataset]:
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
