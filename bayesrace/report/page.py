"""Put a fit's report together, and write it."""

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from bayesrace.bayesian import BayesianFit
from bayesrace.comparing import Fits
from bayesrace.errors import ConvergenceWarning, InputError
from bayesrace.inference.diagnostics import LEAST_ESS, MOST_DIVERGENT, MOST_R_HAT
from bayesrace.maximised import MaximisedFit
from bayesrace.report.assumptions import parameter_table, prior_table
from bayesrace.report.comparison import Comparison
from bayesrace.report.figures import Picture, draw_checks
from bayesrace.report.methods import CRITERIA, Methods
from bayesrace.report.rendering import render
from bayesrace.report.subject import Subject
from bayesrace.results.comparison import explain_columns
from bayesrace.results.storage import replacing

# A browser labours over a longer table.
MOST_ROWS = 5000


def write_report(
    fit: BayesianFit | MaximisedFit,
    path: str | PathLike[str],
    rivals: Fits,
    criterion: str | None,
    overwrite: bool,
) -> Path:
    """The path is checked before any work, and the file appears whole or not at all."""
    path, fits = Path(path).expanduser(), _with_rivals(fit, rivals)
    with replacing(path, overwrite) as temporary:
        comparison = Comparison.of(fits, criterion) if len(fits) > 1 or criterion else None
        page = render_page(fit, draw_checks(fit, simulated=False), comparison, simulated=False)
        temporary.write_text(page, encoding="utf-8")
    return path


def render_page(
    fit: BayesianFit | MaximisedFit,
    pictures: list[Picture],
    comparison: Comparison | None,
    simulated: bool,
) -> str:
    subject = Subject(fit)
    # The page gives the verdict itself.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return render(
            "page.html",
            fit=fit,
            subject=subject,
            simulated=simulated,
            parameters=parameter_table(subject.design, subject.hierarchy),
            participants=fit.participants(),
            most_rows=MOST_ROWS,
            pictures=pictures,
            comparison=comparison,
            criteria=CRITERIA,
            explain_columns=explain_columns,
            methods=Methods.of(subject, comparison.ranking if comparison else None),
            **(_about_draws(fit) if isinstance(fit, BayesianFit) else {}),
        )


def _about_draws(fit: BayesianFit) -> dict[str, Any]:
    return {
        "priors": prior_table(fit.hierarchy),
        "correlations": fit.correlations() if fit.hierarchy.correlated else None,
        "limits": {"r_hat": MOST_R_HAT, "ess": LEAST_ESS, "divergent": f"{MOST_DIVERGENT:.1%}"},
        "slowest": fit.diagnostics.table.sort_values("ess_bulk", na_position="first").head(5),
    }


def _with_rivals(fit: BayesianFit | MaximisedFit, rivals: Fits) -> Fits:
    """The rivals may include the fit itself, as all that `fit_models` returns would."""
    if isinstance(rivals, Mapping):
        if any(rival is fit for rival in rivals.values()):
            return rivals
        own = f"{fit.name} (this fit)" if fit.name in rivals else fit.name
        return {own: fit, **rivals}
    if isinstance(rivals, str) or not isinstance(rivals, Sequence):
        raise InputError(
            f"rivals is a list of fits, or a dict of them by name, not a {type(rivals).__name__}."
        )
    return [fit, *(rival for rival in rivals if rival is not fit)]
