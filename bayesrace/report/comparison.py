"""A ranking of fits, with the doubts that belong beside it."""

import math
import warnings
from dataclasses import dataclass

import pandas as pd

from bayesrace.comparing import Fits, compare
from bayesrace.errors import ConvergenceWarning, ReliabilityWarning, warn

# A smaller difference in elpd says little, whatever its standard error.
_LEAST_DIFFERENCE = 4
_LEAST_STANDARD_ERRORS = 2
# The usual threshold for a Bayes factor to count as evidence.
_LEAST_BAYES_FACTOR = 3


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
            warn(str(each.message), each.category)
        kinds = ConvergenceWarning, ReliabilityWarning
        return cls(ranking, [str(each.message) for each in caught if each.category in kinds])

    @property
    def conclusion(self) -> str:
        ranking = self.ranking
        if not ranking["converged"].all():
            return "No conclusion can be drawn until every fit has converged."
        if "log_bf" in ranking:
            return _by_evidence(ranking)
        if "elpd" in ranking:
            return _by_prediction(ranking, bool(self.doubts))
        criterion, (best, second) = ranking.attrs["criterion"], ranking.index[:2]
        lead = ranking[f"{criterion}_diff"].iloc[1]
        found = f"{best} has the lowest {criterion.upper()}, {lead:.1f} below that of {second}."
        return found + " The comparison's warnings say why that may mislead." * bool(self.doubts)


def _by_prediction(ranking: pd.DataFrame, doubtful: bool) -> str:
    (best, second), behind, rivals = ranking.index[:2], ranking.iloc[1], ranking.iloc[1:]
    lead = (
        f"{best} predicts best, ahead of {second} by {abs(behind['elpd_diff']):.1f} in elpd "
        f"(standard error {behind['dse']:.1f})."
    )
    if doubtful:
        lead += " Some trials' scores are unreliable, as the comparison's warnings explain."
    needed = (_LEAST_STANDARD_ERRORS * rivals["dse"]).clip(lower=_LEAST_DIFFERENCE)
    return lead + _too_close(
        best,
        -rivals["elpd_diff"] > needed,
        f"the difference is under {_LEAST_DIFFERENCE}, or under {_LEAST_STANDARD_ERRORS} "
        "standard errors",
    )


def _by_evidence(ranking: pd.DataFrame) -> str:
    (best, second), behind, rivals = ranking.index[:2], ranking.iloc[1], ranking.iloc[1:]
    lead = (
        f"{best} has the highest marginal likelihood under these priors, with a natural log Bayes "
        f"factor of {abs(behind['log_bf']):.2f} over {second} (Monte Carlo error "
        f"{behind['log_bf_mcse']:.2f})."
    )
    needed = math.log(_LEAST_BAYES_FACTOR) + _LEAST_STANDARD_ERRORS * rivals["log_bf_mcse"]
    return lead + _too_close(
        best,
        -rivals["log_bf"] > needed,
        f"within Monte Carlo error, the Bayes factor may be under {_LEAST_BAYES_FACTOR}",
    )


def _too_close(best: str, clear: pd.Series, reason: str) -> str:
    """Each rival is judged, since the nearest need not be the hardest to tell from the best."""
    close = ", ".join(map(str, clear.index[~clear]))
    return f" The data do not clearly separate {best} from {close}: {reason}." if close else ""
