"""Fits and models as a notebook shows them: at once, and in the notebook's own style."""

import warnings
from typing import TYPE_CHECKING

from bayesrace.errors import ConvergenceWarning
from bayesrace.model.describing import Description
from bayesrace.model.specification import Specification
from bayesrace.report.rendering import render
from bayesrace.report.subject import Subject

if TYPE_CHECKING:
    from bayesrace.fit import Fit
    from bayesrace.ml_fit import MLFit

_MOST_ROWS = 60


def fit_html(fit: "Fit | MLFit") -> str:
    # The verdict is the first thing shown.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return render("fit.html", fit=fit, subject=Subject(fit), most_rows=_MOST_ROWS)


def model_html(model: Specification) -> str:
    return render("model.html", name=model.name, description=Description.of(model))
