"""`kfold`: cross-validation by refitting, for when Pareto k says that LOO cannot be trusted."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from arviz_stats.utils import ELPDData, ELPDDataLOOKFold

from bayesrace.bayesian import BayesianFit
from bayesrace.data import Trials
from bayesrace.errors import ConvergenceWarning, InputError, listing, warn
from bayesrace.fitter import Fittable, Fitter
from bayesrace.numerics.arrays import Indices
from bayesrace.results.criteria import MOST_DRAWS, standard_error
from bayesrace.results.draws import count_draws, recover_coefficients, spread_draws
from bayesrace.results.folds import assign_folds
from bayesrace.results.pointwise import log_predictive_density
from bayesrace.tasks.checkpoints import Checkpoint, Folder
from bayesrace.tasks.running import Workers, run_tasks
from bayesrace.tasks.seeds import derived_seed

FOLDS, SEED = 10, 0


def kfold(
    fit: BayesianFit,
    k: int = FOLDS,
    seed: int = SEED,
    *,
    executor: Workers = None,
    checkpoint: Folder = None,
    progress: bool = True,
    **sampling: Any,
) -> ELPDData:
    """Refit `k` times, each time without one fold of the trials, and score those.

    The result is kept in ``fit.datatree["kfold"]``, and so is saved with the fit.

    Parameters
    ----------
    seed
        Decides the folds, which are stratified by participant and condition.
    executor, checkpoint
        Where the refits run, and a folder to resume them from, as in `fit_models`.
    **sampling
        For `Model.fit`, such as `draws`. By default, refits sample as the fit did. A kept result
        for the same folds is used whatever these say, unless some of its folds had not converged.
    """
    if not isinstance(fit, BayesianFit):
        raise InputError(f"kfold takes a fit from model.fit, but got a {type(fit).__name__}.")
    folds = assign_folds(fit.trials, k, seed)
    scores = score_folds(fit, folds, executor, checkpoint, progress, **sampling)
    if advice := describe_failed_folds(scores):
        warn(advice, ConvergenceWarning)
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


def kept_folds(fit: BayesianFit) -> Indices | None:
    """Each trial's fold, if this fit has been cross-validated."""
    return fit.datatree["kfold"]["fold_of_trial"].to_numpy() if "kfold" in fit.datatree else None


def score_folds(
    fit: BayesianFit,
    folds: Indices,
    executor: Workers = None,
    checkpoint: Folder = None,
    progress: bool = True,
    **sampling: Any,
) -> xr.Dataset:
    """Each trial's `elpd_kfold` and `p_kfold`, and whether each fold `converged`."""
    kept = kept_folds(fit)
    usable = kept is not None and np.array_equal(kept, folds)
    if not usable or (sampling and not fit.datatree["kfold"]["converged"].all()):
        fitter = Fitter("bayes", _sampled_with(fit) | sampling)
        refits = _refit(fit, folds, fitter, executor, checkpoint, progress)
        fit.datatree["kfold"] = _gather(fit, folds, refits)
    return fit.datatree["kfold"].to_dataset().copy(deep=True)


def describe_failed_folds(scores: xr.Dataset) -> str:
    failed = np.flatnonzero(~scores["converged"].to_numpy())
    if not len(failed):
        return ""
    return (
        f"NOT CONVERGED: the refits without folds {listing(failed)}. Do not report this K-fold "
        "score; call br.kfold again with more draws or a higher target_accept, or simplify the "
        "model."
    )


def _sampled_with(fit: BayesianFit) -> dict[str, Any]:
    """The options that a fit records. Its `target_accept` is the one that it ended up needing,
    and so is `compress` if it came to use every trial.
    """
    record = fit.datatree["sample_stats"].attrs
    options: dict[str, Any] = {"chains": fit.datatree["posterior"].sizes["chain"]}
    if "target_accept" in record:
        options["target_accept"] = float(record["target_accept"])
    if record.get("requested_draws"):
        options["draws"] = int(record["requested_draws"])
    if not record.get("compress", True) or record.get("likelihood_points") == len(fit.trials):
        options["compress"] = False
    return options


def _refit(
    fit: BayesianFit,
    folds: Indices,
    fitter: Fitter,
    executor: Workers,
    checkpoint: Folder,
    progress: bool,
) -> dict[int, dict[str, Any]]:
    model, seed = fit.model, fit.seed
    inputs = {"model": model, "data": fit.trials, "folds": folds}
    kept = Checkpoint(checkpoint, seed, inputs | {"settings": fitter.settings})
    kept.begin()
    files = {fold: f"fold-{fold}.json" for fold in range(folds.max() + 1)}
    return run_tasks(
        {
            fold: partial(_score_fold, model, fit.trials, folds == fold, fitter, [seed, fold])
            for fold in files
        },
        executor,
        prepare=fitter.preparing([model]),
        label="Refitting",
        progress=progress,
        known={fold: record for fold, name in files.items() if (record := kept.read(name))},
        finished=lambda fold, record: kept.write(files[fold], record),
    ).complete("Fold {}".format)


def _gather(fit: BayesianFit, folds: Indices, refits: dict[int, dict[str, Any]]) -> xr.Dataset:
    within_sample = (fit.scores["elpd_loo"] + fit.scores["p_loo"]).to_numpy()
    elpd = np.empty(len(folds))
    for fold, refit in refits.items():
        elpd[folds == fold] = refit["elpd"]
    if not np.isfinite(elpd).all():
        raise InputError(
            f"Rows {listing(np.flatnonzero(~np.isfinite(elpd)))} of the trials are impossible once "
            "they are left out, so K-fold is undefined. Fit again with lapse=True."
        )
    by_trial = {"elpd_kfold": elpd, "p_kfold": within_sample - elpd, "fold_of_trial": folds}
    return xr.Dataset(
        {name: ("trial", values) for name, values in by_trial.items()}
        | {name: ("fold", [r[name] for r in refits.values()]) for name in ("converged", "draws")},
        {"trial": np.arange(len(folds))},
    )


def _score_fold(
    model: Fittable,
    trials: Trials,
    held: np.ndarray,
    fitter: Fitter,
    entropy: list[int],
    cores: int,
) -> dict[str, Any]:
    training = trials.subset(~held)
    try:
        design = model.design(training)
        held_out = design.bind(trials.subset(held))
    except InputError as error:
        raise InputError(f"Its trials cannot be predicted from the others. {error}") from error
    refit = fitter.fit(model, training, derived_seed(entropy, b"refit"), cores)
    posterior = refit.datatree["posterior"].to_dataset()
    chosen = spread_draws(posterior, min(count_draws(posterior), MOST_DRAWS))
    elpd = log_predictive_density(held_out, recover_coefficients(design, posterior, chosen))
    return {"elpd": elpd, "converged": refit.diagnostics.converged, "draws": len(chosen)}
