"""Whether a fit's draws can be trusted, and what to do if not."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

from bayesrace.errors import listing
from bayesrace.inference.mixing import MEASURES, mixing

MOST_R_HAT = 1.01
LEAST_ESS = 400
MOST_DIVERGENT = 0.001
# Beyond this many draws for each effective one, the model is likelier at fault than the budget.
SLOWEST_MIXING = 150
# The SD over draws of the error in the total log-likelihood. To first order, it bounds how far,
# in posterior SDs, any posterior mean can have moved.
MOST_LIKELIHOOD_ERROR = 0.02


def convergence_table(posterior: xr.Dataset) -> pd.DataFrame:
    """R-hat and ESS, with a row for each element of each variable, in the order of its axes."""
    labels = [
        (name, "; ".join(place))
        for name, variable in posterior.items()
        for place in product(*(posterior[dim].to_numpy().astype(str) for dim in variable.dims[2:]))
    ]
    shape = posterior.sizes["chain"], posterior.sizes["draw"], -1
    measures = np.concatenate([mixing(x.to_numpy().reshape(shape)) for x in posterior.values()])
    names = pd.DataFrame(labels, columns=["variable", "element"])
    return names.join(pd.DataFrame(measures, columns=list(MEASURES)))


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """A fit's convergence checks, over every group and participant parameter.

    Attributes
    ----------
    table
        `variable`, `element`, `r_hat`, `ess_bulk` and `ess_tail`.
    divergences, n_draws
        Counted over all chains.
    stuck_chains
        Chains that never moved.
    likelihood_error
        The SD, over draws, of the difference between the log-likelihood that the sampler used and
        that of the real trials.
    """

    table: pd.DataFrame
    divergences: int
    n_draws: int
    stuck_chains: tuple[int, ...]
    likelihood_error: float

    @classmethod
    def of(cls, posterior: xr.Dataset, sample_stats: xr.Dataset) -> "Diagnostics":
        still = [(x == x.isel(draw=0)).all(x.dims[1:]).to_numpy() for x in posterior.values()]
        return cls(
            convergence_table(posterior),
            int(sample_stats["diverging"].sum()),
            sample_stats["diverging"].size,
            tuple(np.flatnonzero(np.all(still, axis=0)).tolist()),
            float(sample_stats.attrs.get("likelihood_error", 0.0)),
        )

    @property
    def max_r_hat(self) -> float:
        return float(self.table["r_hat"].max(skipna=False))

    @property
    def min_ess_bulk(self) -> float:
        return float(self.table["ess_bulk"].min(skipna=False))

    @property
    def min_ess_tail(self) -> float:
        return float(self.table["ess_tail"].min(skipna=False))

    @property
    def too_divergent(self) -> bool:
        return self.divergences > MOST_DIVERGENT * self.n_draws

    @property
    def too_slow(self) -> bool:
        """By bulk ESS alone: that of the tails can rise tenfold from one check to the next."""
        return self.min_ess_bulk < min(self.n_draws / SLOWEST_MIXING, LEAST_ESS)

    @property
    def converged(self) -> bool:
        return not self._problems()

    @property
    def advice(self) -> str:
        """The verdict in words, with the parameters concerned and what to try."""
        figures = (
            f"largest R-hat {self.max_r_hat:.3f}, smallest ESS {self.min_ess_bulk:.0f} (bulk) and "
            f"{self.min_ess_tail:.0f} (tail), {self.divergences} of {self.n_draws} draws divergent"
        )
        if self.converged:
            return f"Converged: {figures}."
        heading = f"NOT CONVERGED, so do not report these estimates: {figures}."
        return "\n- ".join([heading, *self._problems()])

    def __repr__(self) -> str:
        return self.advice

    def _problems(self) -> list[str]:
        problems = []
        if self.stuck_chains:
            problems.append(
                f"Chain {listing(self.stuck_chains)} never moved. Try another seed, and check the "
                "fixed values and priors."
            )
        elif self.too_slow:
            problems.append(self._slowness())
        else:
            problems += self._shortfalls()
        if self.too_divergent:
            problems.append(
                f"More than {MOST_DIVERGENT:.1%} of draws diverged, so part of the posterior may "
                "have been missed. Raise target_accept, keep the lapse on, or narrow the priors."
            )
        if not self.likelihood_error <= MOST_LIKELIHOOD_ERROR:
            problems.append(
                f"The sampler's summary of the trials was off (by {self.likelihood_error:.2g} "
                "in log-likelihood). Fit again with compress=False."
            )
        return problems

    def _slowness(self) -> str:
        scarce = self.table[self.table["ess_bulk"] < LEAST_ESS].sort_values("ess_bulk")
        return (
            f"The chains move too slowly in {_names(scarce)}: converging would take about "
            f"{LEAST_ESS / self.min_ess_bulk:.0f} times as many draws, or more. Usually the model "
            "has two rival explanations of the trials, because it does not suit them or they are "
            "too few. Try another model, simplify those parameters' formulas, or narrow their "
            "priors. Ask for more draws only if you need this very model."
        )

    def _shortfalls(self) -> Iterator[str]:
        table = self.table
        disagreeing = table[~(table["r_hat"] <= MOST_R_HAT)].sort_values("r_hat", ascending=False)
        if len(disagreeing):
            yield (
                f"The chains disagree (R-hat above {MOST_R_HAT}) on {_names(disagreeing)}. "
                "Ask for more draws. If that does not help, the data may allow two explanations: "
                "simplify those parameters' formulas, or narrow their priors."
            )
        ess = np.minimum(table["ess_bulk"], table["ess_tail"])
        scarce = table.assign(ess=ess)[~(ess >= LEAST_ESS)].sort_values("ess")
        if len(scarce):
            yield (
                f"There are fewer than {LEAST_ESS} effective draws of {_names(scarce)}. "
                "Ask for more draws."
            )


def _names(rows: pd.DataFrame) -> str:
    return listing(rows["variable"] + "[" + rows["element"] + "]", 4)
