"""`recover_models`: how often each model is chosen for data that each one made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesrace.batch import name_models
from bayesrace.data import Trials
from bayesrace.design.values import Values
from bayesrace.errors import InputError, check_whole, listing
from bayesrace.fit import Fit
from bayesrace.fitter import Fitter
from bayesrace.ml_fit import MLFit
from bayesrace.results.criteria import unreliable
from bayesrace.tasks.checkpoints import Checkpoint, Folder
from bayesrace.tasks.running import Workers
from bayesrace.validation.sizing import Counts, plans
from bayesrace.validation.sources import Origin, Source, Truth
from bayesrace.validation.study import DATASET, SIZE, Job, Record, Study, run_study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Origins = Mapping[str, Origin] | Sequence[Origin]

_METHODS = {"loo": "bayes", "waic": "bayes", "aic": "ml", "bic": "ml"}
# The column for data sets in which some model has no score.
UNDECIDED = "(a fit failed)"


@dataclass(frozen=True, eq=False, repr=False)
class ModelRecovery(Study):
    """What `recover_models` returns.

    `fits` names each fit's `generating` and `fitted` model. It has `aic` and `bic`, or else `loo`
    and `waic` as -2 elpd with the count of trials with a `high_k`. Lower is better in all.
    """

    criterion: str

    def __repr__(self) -> str:
        shown = self.confusion().to_string(float_format="{:.2f}".format)
        heading = f"The share of data sets in which {self.criterion.upper()} chose each model."
        return f"{heading}\n{shown}\n{self.account}"

    @property
    def account(self) -> str:
        swayed = int((self.fits["high_k"] > 0).sum()) if "high_k" in self.fits else 0
        return super().account + f" {swayed} have trials with a high Pareto k." * bool(swayed)

    def confusion(self, criterion: str | None = None) -> pd.DataFrame:
        """A row for each size and generating model: the share of data sets that each model won.

        The same fits serve AIC and BIC, or LOO and WAIC.
        """
        criterion, known = criterion or self.criterion, [c for c in _METHODS if c in self.fits]
        if criterion not in known:
            raise InputError(f"These fits have {listing(map(repr, known))}, not {criterion!r}.")
        names = list(self.fits["fitted"].unique())
        scores = self.fits[criterion].to_numpy().reshape(-1, len(names))
        undecided = np.isnan(scores).any(axis=1)
        best = scores == scores.min(axis=1, keepdims=True)
        # Models that tie share the win.
        wins = pd.DataFrame(best / np.maximum(best.sum(axis=1, keepdims=True), 1), columns=names)
        if undecided.any():
            wins[UNDECIDED] = undecided.astype(float)
        rows = [self.fits[name].to_numpy()[:: len(names)] for name in (*SIZE, "generating")]
        table = wins.groupby(rows, sort=False).mean()
        return table.rename_axis(index=[*SIZE, "generating"], columns="chosen")

    def plot(self, criterion: str | None = None) -> "Figure":
        """The confusion matrix at each size."""
        from bayesrace.plots.validation import plot_confusion

        count = self.fits["dataset"].nunique()
        return plot_confusion(self.confusion(criterion), criterion or self.criterion, count)


def recover_models(
    models: Origins,
    design: Trials | None = None,
    *,
    criterion: str = "loo",
    values: Values | None = None,
    participants: Counts = None,
    trials: Counts = None,
    datasets: int = 20,
    seed: int | None = None,
    executor: Workers = None,
    checkpoint: Folder = None,
    progress: bool = True,
    **options: Any,
) -> ModelRecovery:
    """Simulate data sets from each model, fit every model to each, and count which wins.

    Parameters
    ----------
    models
        In a list or a dict by name. As in `recover_parameters`, a model takes its true values from
        its prior, and a fit from its estimates.
    criterion
        ``"loo"`` or ``"waic"`` for Bayesian fits; ``"aic"`` or ``"bic"`` for maximum likelihood.
    values
        True values for each model that has the parameter, such as ``{"p": 0.9}``.
    design, participants, trials, datasets, seed, executor, checkpoint, **options
        As in `recover_parameters`. `datasets` is for each model at each size.
    """
    if criterion not in list(_METHODS):
        raise InputError(f"criterion is one of {listing(map(repr, _METHODS))}, not {criterion!r}.")
    check_whole("datasets", datasets, 1)
    fitter, named = Fitter(_METHODS[criterion], options), _sources(models, design, values or {})
    sources = list(named.values())
    sized = plans([source.design for source in sources], participants, trials)
    inputs = {key: [source.inputs[key] for source in sources] for key in sources[0].inputs}
    settings = fitter.settings | {"study": "models"}
    data = [plan.trials for plan in sized]
    kept = Checkpoint(checkpoint, seed, {**inputs, "data": data, "settings": settings})
    jobs: dict[tuple[int, ...], Job] = {
        (*plan.size, dataset, generating, fitted): Job(truth, candidate.model, _reduce)
        for plan in sized
        for generating, source in enumerate(sources)
        for dataset, truth in enumerate(source.truths(plan, datasets, kept.seed, generating))
        for fitted, candidate in enumerate(sources)
    }
    roles = ["generating", "fitted"]
    fits, records = run_study(jobs, [*DATASET, *roles], fitter, kept, executor, progress)
    fits[roles] = np.array(list(named), dtype=object)[fits[roles]]
    scores = pd.DataFrame([records[key]["scores"] if key in records else {} for key in jobs])
    return ModelRecovery(fits.join(scores), kept.seed, criterion)


def _sources(origins: Origins, design: Trials | None, values: Values) -> dict[str, Source]:
    if isinstance(origins, str) or not isinstance(origins, Mapping | Sequence) or len(origins) < 2:
        raise InputError("recover_models takes two or more models or fits, in a list or a dict.")
    listed = list(origins.values() if isinstance(origins, Mapping) else origins)
    fits = [origin for origin in listed if isinstance(origin, Fit | MLFit)]
    design = fits[0].trials if design is None and fits else design
    models = [Source.of(origin, design).model for origin in listed]
    names = list(origins if isinstance(origins, Mapping) else name_models(models))
    if unknown := [name for name in values if all(name not in m.parameters for m in models)]:
        raise InputError(f"values has {listing(unknown)}, but none of the models does.")
    return {
        name: Source.of(origin, design, {k: v for k, v in values.items() if k in model.parameters})
        for name, origin, model in zip(names, listed, models, strict=True)
    }


def _reduce(fit: Fit | MLFit, truth: Truth) -> Record:
    if isinstance(fit, MLFit):
        return {"scores": {"aic": fit.aic, "bic": fit.bic}}
    scores = fit.scores
    deviances = {name: -2 * float(scores[f"elpd_{name}"].sum()) for name in ("loo", "waic")}
    return {"scores": deviances | {"high_k": int(unreliable(scores, "loo").sum())}}
