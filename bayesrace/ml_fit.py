"""`MLFit`: a maximum-likelihood fit that can also show itself, as a report or in a notebook."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from bayesrace.maximised import MaximisedFit


class MLFit(MaximisedFit):
    """What `Model.fit_ml` returns, and `load` for its file.

    Attributes
    ----------
    model, trials, design
        What was fitted, to what, and the one applied to the other.
    deviance, aic, bic, parameters
        Over all participants. BIC charges each parameter the log of all the trials, as Bushmakin
        et al. (2017) do, so it is not the sum of the participants' BICs.
    diagnostics
        Whether every search converged. If not, tables give a `ConvergenceWarning`.
    two_step
        Whether rho and eta were estimated after the rest, so that the deviance is no minimum.
    estimates
        The arrays behind the tables, as they are saved.
    seed, versions
        What it takes to repeat the fit: its seed, and the software that made it.
    """

    def report(
        self,
        path: str | PathLike[str] = "report.html",
        rivals: "Mapping[str, MLFit] | Sequence[MLFit]" = (),
        *,
        criterion: str | None = None,
        overwrite: bool = False,
    ) -> Path:
        """Write one self-contained HTML page, with the arguments of `Fit.report`."""
        from bayesrace.report.page import write_report

        return self._checked(write_report(self, path, rivals, criterion, overwrite))

    def _repr_html_(self) -> str:
        from bayesrace.report.notebook import fit_html

        return fit_html(self)
