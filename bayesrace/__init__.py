"""Hierarchical Bayesian inference for race models of response times to more than one signal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayesrace import datasets as datasets
    from bayesrace.api import Model as Model
    from bayesrace.batch import fit_models as fit_models
    from bayesrace.comparing import compare as compare
    from bayesrace.cross_validation import kfold as kfold
    from bayesrace.custom import define_accumulator as define_accumulator
    from bayesrace.data import Trials as Trials
    from bayesrace.data import read_design as read_design
    from bayesrace.data import read_trials as read_trials
    from bayesrace.errors import ConvergenceWarning as ConvergenceWarning
    from bayesrace.errors import DataWarning as DataWarning
    from bayesrace.errors import FitError as FitError
    from bayesrace.errors import InputError as InputError
    from bayesrace.errors import ReliabilityWarning as ReliabilityWarning
    from bayesrace.example import example_trials as example_trials
    from bayesrace.fit import Fit as Fit
    from bayesrace.loading import load as load
    from bayesrace.marginal import marginal_likelihood as marginal_likelihood
    from bayesrace.ml_fit import MLFit as MLFit
    from bayesrace.model.files import model_names as model_names
    from bayesrace.model.priors import Prior as Prior
    from bayesrace.model_free import capacity as capacity
    from bayesrace.model_free import check_trials as check_trials
    from bayesrace.model_free import history_effects as history_effects
    from bayesrace.model_free import miller_test as miller_test
    from bayesrace.model_free import nrpc as nrpc
    from bayesrace.model_free import race_bounds as race_bounds
    from bayesrace.model_free import sic as sic
    from bayesrace.ops.public import Coactive as Coactive
    from bayesrace.ops.public import Logical as Logical
    from bayesrace.ops.public import Race as Race
    from bayesrace.ops.public import Redundant as Redundant
    from bayesrace.plots import plot_accuracy as plot_accuracy
    from bayesrace.plots import plot_cdf as plot_cdf
    from bayesrace.plots import plot_quantiles as plot_quantiles
    from bayesrace.ratio_test import likelihood_ratio as likelihood_ratio
    from bayesrace.sensitivity import prior_sensitivity as prior_sensitivity
    from bayesrace.transfer import transfer_test as transfer_test
    from bayesrace.validation import calibrate as calibrate
    from bayesrace.validation import recover_models as recover_models
    from bayesrace.validation import recover_parameters as recover_parameters

# Each name is imported on first use: Numba, ArviZ and PyMC take seconds, and `--help` needs none.
_HOMES = {
    "api": ("Model",),
    "comparing": ("compare",),
    "cross_validation": ("kfold",),
    "data": ("Trials", "read_design", "read_trials"),
    "errors": ("ConvergenceWarning", "DataWarning", "FitError", "InputError", "ReliabilityWarning"),
    "example": ("example_trials",),
    "fit": ("Fit",),
    "loading": ("load",),
    "marginal": ("marginal_likelihood",),
    "ml_fit": ("MLFit",),
    "model.files": ("model_names",),
    "model.priors": ("Prior",),
    "ops.public": ("Coactive", "Logical", "Race", "Redundant"),
    "plots": ("plot_accuracy", "plot_cdf", "plot_quantiles"),
    "model_free": (
        "capacity",
        "check_trials",
        "history_effects",
        "miller_test",
        "nrpc",
        "race_bounds",
        "sic",
    ),
    "validation": ("calibrate", "recover_models", "recover_parameters"),
    "batch": ("fit_models",),
    "custom": ("define_accumulator",),
    "ratio_test": ("likelihood_ratio",),
    "sensitivity": ("prior_sensitivity",),
    "transfer": ("transfer_test",),
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = list(_MODULES)
__all__ += ["datasets"]


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("bayesrace.datasets")
    if name not in _MODULES:
        raise AttributeError(f"module 'bayesrace' has no attribute {name!r}")
    return getattr(import_module(f"bayesrace.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
