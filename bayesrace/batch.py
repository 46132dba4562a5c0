"""`fit_models`: several models of the same trials, fitted side by side."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

from bayesrace.api import Model
from bayesrace.data import Trials
from bayesrace.errors import ConvergenceWarning, InputError, listing, warn
from bayesrace.fit import Fit
from bayesrace.fitter import Fitter
from bayesrace.inference.feasibility import check_feasible
from bayesrace.loading import load
from bayesrace.ml_fit import MLFit
from bayesrace.tasks.checkpoints import Checkpoint, Folder
from bayesrace.tasks.running import Workers, check_workers, run_tasks

type ModelLike = Model | str | PathLike[str]
type Models = Mapping[str, ModelLike] | Sequence[ModelLike]


def fit_models(
    models: Models,
    trials: Trials,
    *,
    method: str = "bayes",
    seed: int | None = None,
    executor: Workers = None,
    checkpoint: Folder = None,
    on_fit: Callable[[str, Any], object] | None = None,
    progress: bool = True,
    **options: Any,
) -> dict[str, Fit | MLFit]:
    """Fit each model, and return the fits by name, ready for `compare`.

    Each is what `Model.fit` or `Model.fit_ml` gives with the same seed, on any executor. A fit that
    fails is tried again. If it still fails the others finish, and then a `FitError` names it.

    Parameters
    ----------
    models
        Models, or their names or files, in a list or in a dict by name.
    method
        ``"bayes"`` or ``"ml"``.
    executor
        A `concurrent.futures` executor, or a number of local processes. By default work starts in
        this process, and moves to one process per core if enough is left to repay starting them.
    checkpoint
        A folder in which each fit is saved as it ends. The same call then resumes from it.
    on_fit
        Called with each name and fit as it ends, or as it is read from the checkpoint.
    **options
        For `Model.fit` or `Model.fit_ml`, such as `draws` or `starts`.
    """
    named, fitter = name_models(models), Fitter(method, options)
    check_workers(executor)
    for name, model in named.items():
        try:
            check_feasible(model.design(trials))
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
    inputs = {"models": list(named.items()), "data": trials, "settings": fitter.settings}
    kept = Checkpoint(checkpoint, seed, inputs)
    kept.begin()
    paths = {
        name: kept.folder / f"{place}-{re.sub(r'[^\w-]', '_', name)[:50]}.nc"
        for place, name in enumerate(named, 1)
        if kept.folder
    }
    known = {name: load(path) for name, path in paths.items() if path.exists()}
    notify = on_fit or (lambda name, fit: None)
    for name, fit in known.items():
        notify(name, fit)

    def finished(name: str, fit: Fit | MLFit) -> None:
        if paths:
            fit.save(paths[name], overwrite=True)
        notify(name, fit)

    # A lone model's participants can share the workers.
    across, within = (1, executor) if method == "ml" and len(named) == 1 else (executor, 1)
    fits = run_tasks(
        {
            name: partial(fitter.fit, model, trials, kept.seed, searchers=within)
            for name, model in named.items()
        },
        across,
        prepare=fitter.preparing(named.values()),
        label="Fitting models",
        progress=progress,
        known=known,
        finished=finished,
    ).complete()
    for name, fit in fits.items():
        if not fit.diagnostics.converged:
            warn(f"{name}: {fit.diagnostics.advice}", ConvergenceWarning)
    return fits


def as_model(model: ModelLike) -> Model:
    if not isinstance(model, Model | str | PathLike):
        raise InputError(f"Expected a Model, or its name or file, but got {type(model).__name__}.")
    return model if isinstance(model, Model) else Model.load(model)


def name_models(models: Models) -> dict[str, Model]:
    """Each model under its own name, or renamed to its key."""
    if isinstance(models, str) or not isinstance(models, Mapping | Sequence) or not models:
        raise InputError("models is a list of models, or a dict of them by name.")
    if isinstance(models, Mapping):
        return {name: replace(as_model(model), name=name) for name, model in models.items()}
    loaded = [as_model(model) for model in models]
    names = [model.label for model in loaded]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"Two models are called {listing(twice)}. Give each a name of its own.")
    return dict(zip(names, loaded, strict=True))
