"""Predictive checks: observed data against the data that a model predicts."""

from bayesrace.plots.checks import plot_accuracy, plot_cdf, plot_quantiles

__all__ = ["plot_accuracy", "plot_cdf", "plot_quantiles"]
