"""What every kind of fit shares: its name, its warning, and its predictions' scores and plots."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesrace.data import Trials
from bayesrace.errors import ConvergenceWarning, check_seed, warn
from bayesrace.fitter import Fittable
from bayesrace.numerics.packing import Floats
from bayesrace.results.held_out import check_held_out, score_table
from bayesrace.results.predictions import Predictions
from bayesrace.results.ranking import grouping_columns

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
    # Each kind of fit has its own, with `converged` and `advice`.
    diagnostics: Any

    @property
    def name(self) -> str:
        """The model's name or, without one, its architecture."""
        return self.model.name or self.model.architecture

    @abstractmethod
    def predict(
        self,
        design: Trials | pd.DataFrame | None = None,
        *,
        draws: int = 200,
        seed: int | None = None,
    ) -> Predictions: ...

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

        return plot_quantiles(self.predict(draws=draws, seed=seed), **options)

    def plot_accuracy(
        self, *, draws: int = 200, seed: int | None = None, **options: Any
    ) -> "Figure":
        """Observed and predicted accuracy, with the options of `plot_quantiles`."""
        from bayesrace.plots import plot_accuracy

        return plot_accuracy(self.predict(draws=draws, seed=seed), **options)

    def plot_cdf(self, *, draws: int = 200, seed: int | None = None, **options: Any) -> "Figure":
        """Defective CDFs, with the options of `plot_quantiles`, `reciprobit` and `vincent`."""
        from bayesrace.plots import plot_cdf

        return plot_cdf(self.predict(draws=draws, seed=seed), **options)

    def _checked[Result](self, result: Result) -> Result:
        if not self.diagnostics.converged:
            warn(self.diagnostics.advice, ConvergenceWarning)
        return result
