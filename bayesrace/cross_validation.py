"""`kfold`: cross-validation by refitting, for when Pareto k says that LOO cannot be trusted."""

import warnings
from typing import Any

import numpy as np
import xarray as xr
from arviz_stats.utils import ELPDData, ELPDDataLOOKFold

from bayesrace.api import Model
from bayesrace.errors import ConvergenceWarning, InputError, listing
from bayesrace.fit import Fit
from bayesrace.numerics.packing import Floats, Indices
from bayesrace.results.criteria import MOST_DRAWS, standard_error
from bayesrace.results.draws import count_draws, recover_coefficients, spread_draws
from bayesrace.results.folds import assign_folds, log_predictive_density

FOLDS, SEED = 10, 0


def kfold(fit: Fit, k: int = FOLDS, seed: int = SEED, **sampling: Any) -> ELPDData:
    """Refit `k` times, each time without one fold of the trials, and score those.

    The result is kept in ``fit.datatree["kfold"]``, and so is saved with the fit.

    Parameters
    ----------
    seed
        Decides the folds, which are stratified by participant and condition.
    **sampling
        For `Model.fit`, such as `draws`, `cores` or `progress`. A kept result for the same folds
        is used whatever these say, unless some of its folds had not converged.
    """
    if not isinstance(fit, Fit):
        raise InputError(f"kfold takes a fit from model.fit, but got a {type(fit).__name__}.")
    folds = assign_folds(fit.trials, k, seed)
    scores = score_folds(fit, folds, **sampling)
    if advice := describe_failed_folds(scores):
        warnings.warn(advice, ConvergenceWarning, stacklevel=2)
    elpd, p = scores["elpd_kfold"], scores["p_kfold"]
    return ELPDDataLOOKFold(
        elpd=float(elpd.sum()),
        se=float(standard_error(elpd.to_numpy())),
        p=float(p.sum()),
        n_samples=int(scores["draws"].min()),
        n_data_points=elpd.size,
        scale="log",
        warning=bool(advice),
        good_k=np.nan,
        elpd_i=elpd,
        n_folds=k,
        p_kfold_i=p,
    )


def kept_folds(fit: Fit) -> Indices | None:
    """Each trial's fold, if this fit has been cross-validated."""
    return fit.datatree["kfold"]["fold_of_trial"].to_numpy() if "kfold" in fit.datatree else None


def score_folds(fit: Fit, folds: Indices, **sampling: Any) -> xr.Dataset:
    """Each trial's `elpd_kfold` and `p_kfold`, and whether each fold `converged`."""
    kept = kept_folds(fit)
    usable = kept is not None and np.array_equal(kept, folds)
    if not usable or (sampling and not fit.datatree["kfold"]["converged"].all()):
        fit.datatree["kfold"] = _cross_validate(fit, folds, sampling)
    return fit.datatree["kfold"].to_dataset().copy(deep=True)


def describe_failed_folds(scores: xr.Dataset) -> str:
    failed = np.flatnonzero(~scores["converged"].to_numpy())
    if not len(failed):
        return ""
    return (
        f"NOT CONVERGED: the refits without folds {listing(failed)}. Do not report this K-fold "
        "score; call br.kfold again with a higher target_accept, or simplify the model."
    )


def _cross_validate(fit: Fit, folds: Indices, sampling: dict[str, Any]) -> xr.Dataset:
    within_sample = (fit.scores["elpd_loo"] + fit.scores["p_loo"]).to_numpy()
    elpd, converged, draws = np.empty(len(folds)), [], []
    for fold in range(folds.max() + 1):
        elpd[folds == fold], refit = _score_fold(fit, folds, fold, sampling)
        converged.append(refit.diagnostics.converged)
        draws.append(min(count_draws(refit.datatree["posterior"].to_dataset()), MOST_DRAWS))
    if not np.isfinite(elpd).all():
        raise InputError(
            f"Rows {listing(np.flatnonzero(~np.isfinite(elpd)))} of the trials are impossible once "
            "they are left out, so K-fold is undefined. Fit again with lapse=True."
        )
    by_trial = {"elpd_kfold": elpd, "p_kfold": within_sample - elpd, "fold_of_trial": folds}
    return xr.Dataset(
        {name: ("trial", values) for name, values in by_trial.items()}
        | {"converged": ("fold", converged), "draws": ("fold", draws)},
        {"trial": np.arange(len(folds))},
    )


def _score_fold(
    fit: Fit, folds: Indices, fold: int, sampling: dict[str, Any]
) -> tuple[Floats, Fit]:
    model, training = Model(**fit.model.to_dict()), fit.trials.subset(folds != fold)
    try:
        design = model.design(training)
        held_out = design.bind(fit.trials.subset(folds == fold))
    except InputError as error:
        raise InputError(
            f"Fold {fold} cannot be predicted from the other trials. {error}"
        ) from error
    entropy = [int(fit.datatree["sample_stats"].attrs["seed"]), fold, *b"refit"]
    with warnings.catch_warnings():
        # The caller names every failed fold at once.
        warnings.simplefilter("ignore", ConvergenceWarning)
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        refit = model.fit(training, seed=seed, **sampling)
    posterior = refit.datatree["posterior"].to_dataset()
    chosen = spread_draws(posterior, min(count_draws(posterior), MOST_DRAWS))
    return log_predictive_density(held_out, recover_coefficients(design, posterior, chosen)), refit
