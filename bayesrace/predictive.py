"""The plots that any kind of fit can draw from its predictions."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesrace.data import Trials
from bayesrace.results.predictions import Predictions

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Predictive(ABC):
    @abstractmethod
    def predict(
        self,
        design: Trials | pd.DataFrame | None = None,
        *,
        draws: int = 200,
        seed: int | None = None,
    ) -> Predictions: ...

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
        """Observed and predicted defective CDFs, with the options of `plot_quantiles`."""
        from bayesrace.plots import plot_cdf

        return plot_cdf(self.predict(draws=draws, seed=seed), **options)
