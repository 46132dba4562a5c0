"""`fit_models`: several models of the same trials, fitted side by side."""

import inspect
import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any

from bayesrace.api import Model
from bayesrace.data import Trials
from bayesrace.errors import ConvergenceWarning, InputError, check_whole, listing
from bayesrace.fit import Fit
from bayesrace.inference.feasibility import check_feasible
from bayesrace.inference.settings import Settings
from bayesrace.inference.warming import load_kernels
from bayesrace.loading import load
from bayesrace.ml_fit import MLFit
from bayesrace.tasks.checkpoints import Checkpoint, Folder
from bayesrace.tasks.running import Workers, check_workers, run_tasks

type ModelLike = Model | str | PathLike[str]
type Models = Mapping[str, ModelLike] | Sequence[ModelLike]

_OPTIONS = {
    "bayes": ("chains", "draws", "cores", "target_accept", "compress"),
    "ml": ("starts", "two_step"),
}


@dataclass(frozen=True)
class Fitter:
    """A method with its options, checked before the first of many fits."""

    method: str
    options: Mapping[str, Any]

    def __post_init__(self) -> None:
        if self.method not in list(_OPTIONS):
            raise InputError(f"method is 'bayes' or 'ml', not {self.method!r}.")
        if unknown := [name for name in self.options if name not in _OPTIONS[self.method]]:
            raise InputError(
                f"The {self.method} method has no option {listing(unknown)}. Its options are "
                f"{listing(_OPTIONS[self.method])}."
            )
        if self.method == "ml":
            check_whole("starts", self.options.get("starts", 1), 1)
        else:
            unset: dict[str, Any] = dict.fromkeys(inspect.signature(Settings).parameters)
            Settings(**unset | dict(self.options))

    @property
    def settings(self) -> dict[str, Any]:
        """All that can change a result."""
        return {"method": self.method} | {k: v for k, v in self.options.items() if k != "cores"}

    def preparing(self, models: Iterable[Model]) -> Callable[[], None]:
        accumulators = sorted({model.accumulator for model in models})
        return partial(load_kernels, accumulators, self.method == "bayes")

    def fit(
        self, model: Model, trials: Trials, seed: int, cores: int, searchers: Workers = 1
    ) -> Any:
        if self.method == "ml":
            options = {"executor": searchers, **self.options}
            return model.fit_ml(trials, seed=seed, progress=False, **options)
        options = {**self.options, "cores": min(cores, self.options.get("cores") or cores)}
        return model.fit(trials, seed=seed, progress=False, **options)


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
            warnings.warn(f"{name}: {fit.diagnostics.advice}", ConvergenceWarning, stacklevel=2)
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
    names = [model.name or model.architecture for model in loaded]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"Two models are called {listing(twice)}. Give each a name of its own.")
    return dict(zip(names, loaded, strict=True))
