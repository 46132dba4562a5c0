"""`marginal_likelihood`: how probable a fit's trials were under its model and priors."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from bayesrace.bayesian import BayesianFit
from bayesrace.errors import InputError
from bayesrace.evidence.estimation import MOST_ERROR, estimate
from bayesrace.evidence.mass import prior_mass
from bayesrace.inference.target import Target
from bayesrace.predictive import prediction_generator


@dataclass(frozen=True, eq=False, repr=False)
class MarginalLikelihood:
    """What `marginal_likelihood` returns.

    Attributes
    ----------
    log_ml, mcse
        The natural log of the trials' density, with RTs in seconds, and its Monte Carlo error.
    participants
        With no pooling, each participant's own `log_ml` and `mcse`. Otherwise None.
    """

    log_ml: float
    mcse: float
    participants: pd.DataFrame | None

    def __repr__(self) -> str:
        return f"Log marginal likelihood {self.log_ml:.2f} (Monte Carlo error {self.mcse:.2g})."


def marginal_likelihood(
    fit: BayesianFit, *, target_mcse: float = 0.1, seed: int | None = None
) -> MarginalLikelihood:
    """Estimate the marginal likelihood by bridge sampling, from the exact likelihood.

    A fit that has not converged, or whose estimate is unstable, is refused.

    Parameters
    ----------
    target_mcse
        The work is doubled until the error is this small, or until only a longer fit would help.
    seed
        By default one that follows from the fit's, so that the estimate repeats.
    """
    if not isinstance(fit, BayesianFit):
        raise InputError(
            "marginal_likelihood takes a Bayesian fit, from model.fit or br.load, but got a "
            f"{type(fit).__name__}."
        )
    if not isinstance(target_mcse, Real) or not 0 < target_mcse <= MOST_ERROR:
        raise InputError(
            f"target_mcse must be above 0 and at most {MOST_ERROR}, not {target_mcse!r}."
        )
    check_converged(fit, fit.name)
    rng = prediction_generator(seed, fit.seed)
    target, posterior = Target.of(fit.hierarchy), fit.datatree["posterior"].to_dataset()
    # The matrices are small, so BLAS's threads would only spin.
    with threadpool_limits(1):
        mass = prior_mass(target, rng)
        found = estimate(target, posterior, target_mcse, rng)
    log_ml, participants = found.logs - mass.logs, None
    if target.hierarchy.pooling == "none":
        columns = {"log_ml": log_ml, "mcse": np.hypot(found.errors, mass.errors)}
        participants = pd.DataFrame({"participant": fit.trials.participants} | columns)
    mcse = np.hypot(found.total_error, mass.total_error)
    return MarginalLikelihood(float(log_ml.sum()), float(mcse), participants)


def check_converged(fit: BayesianFit, name: str) -> None:
    if not fit.diagnostics.converged:
        raise InputError(
            f"A marginal likelihood needs draws from the whole posterior, and the fit {name!r} is "
            f"{fit.diagnostics.advice}"
        )
