"""`Fit`: a Bayesian fit that can also show itself, as a report or in a notebook."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from bayesrace.bayesian import BayesianFit


class Fit(BayesianFit):
    """What `Model.fit` and `load` return.

    Attributes
    ----------
    model, trials
        What was fitted, and to what.
    datatree
        For ArviZ: `posterior`, `sample_stats` and `observed_data`.
    diagnostics
        Whether the draws can be trusted. If not, tables and scores give a `ConvergenceWarning`.
    seed, versions
        What it takes to repeat the fit: its seed, and the software that made it.
    """

    def report(
        self,
        path: str | PathLike[str] = "report.html",
        rivals: "Mapping[str, Fit] | Sequence[Fit]" = (),
        *,
        criterion: str | None = None,
        overwrite: bool = False,
    ) -> Path:
        """Write one self-contained HTML page, from the data to a methods paragraph.

        Parameters
        ----------
        rivals
            Other fits of the same trials, in a list or by name, to `compare` with this one.
        criterion
            For that comparison.
        """
        from bayesrace.report.page import write_report

        return self._checked(write_report(self, path, rivals, criterion, overwrite))

    def _repr_html_(self) -> str:
        from bayesrace.report.notebook import fit_html

        return fit_html(self)
