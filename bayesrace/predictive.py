"""What every kind of fit shares: its name, its warning, and its predictions' scores and plots."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesrace.data import Trials
from bayesrace.design.binding import Binding
from bayesrace.errors import ConvergenceWarning, check_seed, check_whole, count, warn
from bayesrace.fitter import Fittable
from bayesrace.numerics.arrays import Floats
from bayesrace.results.held_out import check_held_out, score_table
from bayesrace.results.predictions import Predictions, predict
from bayesrace.results.ranking import grouping_columns
from bayesrace.results.reuse import reused_predictions

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def prediction_generator(seed: int | None, fitted_with: int) -> np.random.Generator:
    if seed is None:
        # Salted, so as to share no random numbers with the fit.
        return np.random.default_rng([fitted_with, *b"predict"])
    check_seed(seed)
    return np.random.default_rng(seed)


class Predictive(ABC):
    model: Fittable
    trials: Trials
    # Each kind of fit has its own, with `converged` and `advice`.
    diagnostics: Any

    @property
    def name(self) -> str:
        """The model's name or, without one, its architecture."""
        return self.model.label

    @property
    @abstractmethod
    def seed(self) -> int: ...

    def predict(
        self,
        design: Trials | pd.DataFrame | None = None,
        *,
        draws: int = 200,
        seed: int | None = None,
    ) -> Predictions:
        """Simulate the fitted participants, once for each of some evenly spaced posterior draws.

        A maximum-likelihood fit simulates every data set at its estimates, so they differ by
        sampling noise alone, and carry no uncertainty about the parameters.

        Parameters
        ----------
        design
            By default the fitted trials. A DataFrame has the column names of `trials.frame`;
            without `participant`, every participant gets every row.
        seed
            By default one that follows from the fit's, so that predictions repeat.
        """
        check_whole("draws", draws, 1)
        rng = prediction_generator(seed, self.seed)
        return predict(self._bind(design), self._coefficients(draws), rng)

    @abstractmethod
    def log_density(self, trials: Trials) -> Floats:
        """Each of these other trials' log predictive density, which `score` sums."""

    def score(
        self, trials: Trials, *, by: str | Sequence[str] | None = "participant"
    ) -> pd.DataFrame:
        """How well the fit predicts other trials from the same participants. Higher is better.

        Each trial's likelihood is averaged over the posterior, or taken at the maximum-likelihood
        estimates. The trials keep their own window and deadline.

        Parameters
        ----------
        trials
            Held-out trials. Any that were fitted will score too well.
        by
            The columns within which to sum, or None for the total.

        Returns
        -------
        DataFrame
            The `by` columns; the number of trials, `n`; their summed log predictive density,
            `elpd`; and its standard error over trials, `se`.
        """
        check_held_out(trials)
        columns = grouping_columns(by, trials.frame)
        return self._checked(score_table(trials, self.log_density(trials), columns))

    def plot_quantiles(
        self, *, draws: int = 200, seed: int | None = None, **options: Any
    ) -> "Figure":
        """Observed and predicted RT quantiles. Options are `participant`, `by` and `interval`."""
        from bayesrace.plots import plot_quantiles

        return plot_quantiles(shared_predictions(self, draws, seed), **options)

    def plot_accuracy(
        self, *, draws: int = 200, seed: int | None = None, **options: Any
    ) -> "Figure":
        """Observed and predicted accuracy, with the options of `plot_quantiles`."""
        from bayesrace.plots import plot_accuracy

        return plot_accuracy(shared_predictions(self, draws, seed), **options)

    def plot_cdf(self, *, draws: int = 200, seed: int | None = None, **options: Any) -> "Figure":
        """Defective CDFs, with the options of `plot_quantiles`, `reciprobit` and `vincent`."""
        from bayesrace.plots import plot_cdf

        return plot_cdf(shared_predictions(self, draws, seed), **options)

    @abstractmethod
    def _bind(self, design: Trials | pd.DataFrame | None) -> Binding:
        """The fitted participants in this design or, for None, in their own."""

    @abstractmethod
    def _coefficients(self, draws: int) -> Floats:
        """By draw, participant and coefficient."""

    def _checked[Result](self, result: Result) -> Result:
        warn_unless_converged(self)
        return result


def shared_predictions(fit: Predictive, draws: int = 200, seed: int | None = None) -> Predictions:
    """`fit.predict`, read-only, for plots and tests: those that follow need not simulate again."""
    check_whole("draws", draws, 1)
    rng = prediction_generator(seed, fit.seed)
    return reused_predictions(fit._bind(None), fit._coefficients(draws), rng)


def warn_unless_converged(fit: Predictive) -> None:
    """One line, since the fit gave its advice in full when it ended."""
    if not fit.diagnostics.converged:
        message = "NOT CONVERGED: do not report this. The fit's diagnostics say what to try."
        warn(message, ConvergenceWarning)


def describe_model(model: Fittable) -> str:
    architecture = model.architecture.replace("redundant", "redundant-signals")
    return model.name or f"a {architecture} model"


def describe_extent(trials: Trials) -> str:
    return f"{count(len(trials), 'trial')} from {count(len(trials.participants), 'participant')}"
