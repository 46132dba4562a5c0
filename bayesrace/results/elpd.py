"""Scores as ArviZ's results. Only this needs ArviZ, which takes a second to import."""

import math
from dataclasses import dataclass
from typing import Any

import xarray as xr
from arviz_stats.utils import ELPDData, ELPDDataLOO

from bayesrace.results.criteria import standard_error, unreliable
from bayesrace.results.psis import good_k


@dataclass(kw_only=True, repr=False)
class ELPDDataWAIC(ELPDData):
    """ArviZ's result type, for a criterion that ArviZ no longer computes."""

    @property
    def kind(self) -> str:
        return "waic"


def as_elpd_data(scores: xr.Dataset, criterion: str) -> ELPDData:
    elpd, n_draws = scores[f"elpd_{criterion}"].copy(), int(scores.attrs["n_draws"])
    shared: dict[str, Any] = {
        "elpd": float(elpd.sum()),
        "se": float(standard_error(elpd.to_numpy())),
        "p": float(scores[f"p_{criterion}"].sum()),
        "n_samples": n_draws,
        "n_data_points": elpd.size,
        "scale": "log",
        "warning": bool(unreliable(scores, criterion).any()),
        "elpd_i": elpd,
    }
    if criterion == "waic":
        return ELPDDataWAIC(**shared, good_k=math.nan)
    return ELPDDataLOO(**shared, good_k=good_k(n_draws), pareto_k=scores["pareto_k"].copy())
