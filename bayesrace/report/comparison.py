"""A ranking of fits, with the doubts that belong beside it."""

import warnings
from dataclasses import dataclass

import pandas as pd

from bayesrace.comparing import Fits, compare
from bayesrace.errors import ConvergenceWarning, ReliabilityWarning

# A smaller difference in elpd says little, whatever its standard error.
_LEAST_DIFFERENCE = 4
_LEAST_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Comparison:
    ranking: pd.DataFrame
    doubts: list[str]

    @classmethod
    def of(cls, fits: Fits, criterion: str | None = None) -> "Comparison":
        """Warnings are given as `compare` gives them, and also kept for the page."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            ranking = compare(fits, criterion)
        for each in caught:
            warnings.warn(each.message, stacklevel=2)
        kinds = ConvergenceWarning, ReliabilityWarning
        return cls(ranking, [str(each.message) for each in caught if each.category in kinds])

    @property
    def conclusion(self) -> str:
        ranking, criterion = self.ranking, self.ranking.attrs["criterion"]
        (best, second), behind = ranking.index[:2], ranking.iloc[1]
        if not ranking["converged"].all():
            return "No conclusion can be drawn until every fit has converged."
        if "elpd" not in ranking:
            lead = behind[f"{criterion}_diff"]
            return f"{best} has the lowest {criterion.upper()}, {lead:.1f} below that of {second}."
        # The nearest rival in elpd need not be the hardest to tell from the best.
        rivals = ranking.iloc[1:]
        needed = (_LEAST_STANDARD_ERRORS * rivals["dse"]).clip(lower=_LEAST_DIFFERENCE)
        close = rivals.index[~(-rivals["elpd_diff"] > needed)]
        lead = (
            f"{best} predicts best, ahead of {second} by {abs(behind['elpd_diff']):.1f} in elpd "
            f"(standard error {behind['dse']:.1f})."
        )
        if self.doubts:
            lead += " Some trials' scores are unreliable, as the comparison's warnings explain."
        if close.empty:
            return lead
        return (
            f"{lead} The data do not clearly separate {best} from {', '.join(map(str, close))}: "
            f"the difference is under {_LEAST_DIFFERENCE}, or under {_LEAST_STANDARD_ERRORS} "
            "standard errors."
        )
