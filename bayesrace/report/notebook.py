"""Fits and models as a notebook shows them: at once, and in the notebook's own style."""

import warnings

from bayesrace.bayesian import BayesianFit
from bayesrace.errors import ConvergenceWarning
from bayesrace.maximised import MaximisedFit
from bayesrace.model.describing import Description
from bayesrace.model.specification import Specification
from bayesrace.report.rendering import render
from bayesrace.report.subject import Subject

_MOST_ROWS = 60


def fit_html(fit: BayesianFit | MaximisedFit) -> str:
    # The verdict is the first thing shown.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return render("fit.html", fit=fit, subject=Subject(fit), most_rows=_MOST_ROWS)


def model_html(model: Specification) -> str:
    return render("model.html", name=model.name, description=Description.of(model))
