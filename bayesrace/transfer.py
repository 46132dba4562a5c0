"""`transfer_test`: fit the trials of one rule, and predict the other's with no new parameter."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesrace.batch import ModelLike, as_model
from bayesrace.data import Trials
from bayesrace.errors import InputError, check_whole, listing
from bayesrace.fit import Fit
from bayesrace.fitter import Fitter
from bayesrace.ml_fit import MLFit
from bayesrace.model.specification import Specification
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.results.estimates import central_interval
from bayesrace.results.held_out import check_held_out, score_table, total_score
from bayesrace.results.predictions import Predictions
from bayesrace.results.ranking import within_groups
from bayesrace.tasks.seeds import given_or_new

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OTHER_RULE = {"OR": "AND", "AND": "OR"}


@dataclass(frozen=True, eq=False, repr=False)
class Transfer:
    """What `transfer_test` returns.

    Attributes
    ----------
    fit, predictions
        The fit to one rule's trials, and its simulations of the other's.
    table
        For each `participant`, the columns of `Fit.score`. Then the `median_rt` of their yes
        responses where those were called for, beside its `_predicted` value and the `_lower` and
        `_upper` ends of the central 95% of simulations.
    pointwise
        Each held-out trial's log predictive density, in the order of `predictions.trials`.
    """

    fit: Fit | MLFit
    predictions: Predictions
    table: pd.DataFrame
    pointwise: Floats

    @property
    def elpd(self) -> float:
        """The log predictive density of all the held-out trials."""
        return total_score(self.pointwise)["elpd"]

    @property
    def se(self) -> float:
        return total_score(self.pointwise)["se"]

    def __repr__(self) -> str:
        rule = self.predictions.trials.frame["rule"].iloc[0]
        table = self.table.dropna(subset=["median_rt", "median_rt_predicted"])
        inside = table["median_rt"].between(table["median_rt_lower"], table["median_rt_upper"])
        return (
            f"{self.fit.name}, fitted under {_OTHER_RULE[rule]}, on {len(self.pointwise)} {rule} "
            f"trials: elpd {self.elpd:.1f} (SE {self.se:.1f}).\nThe median RT lies in its 95% "
            f"predictive interval for {inside.sum()} of {len(table)} participants.\n"
            f"{self.fit.diagnostics.advice}"
        )

    def plot(self, **options: Any) -> "Figure":
        """The held-out trials' CDFs over the predicted ones, with the options of `plot_cdf`."""
        from bayesrace.plots import plot_cdf

        return plot_cdf(self.predictions, **options)


def transfer_test(
    model: ModelLike,
    trials: Trials,
    *,
    fitted: str = "OR",
    method: str = "bayes",
    seed: int | None = None,
    simulations: int = 200,
    progress: bool = True,
    **options: Any,
) -> Transfer:
    """Otto & Mamassian's (2012) key test: fit the OR trials, then predict and score the AND trials.

    Parameters
    ----------
    model
        A model, or its name or file. Nothing in it may depend on the rule.
    fitted
        The rule to fit. With ``"AND"``, the OR trials are predicted.
    method
        ``"bayes"`` or ``"ml"``.
    simulations
        How many data sets to simulate.
    **options
        For `Model.fit` or `Model.fit_ml`, such as `draws` or `two_step`.
    """
    model, seed = as_model(model), given_or_new(seed)
    fitter = Fitter(method, options)
    check_whole("simulations", simulations, 1)
    training, held_out = _split(model, trials, fitted)
    # Whatever cannot be predicted is refused now, and not after the fit.
    model.design(training).bind(held_out)
    estimate = model.fit_ml if fitter.method == "ml" else model.fit
    fit = estimate(training, seed=seed, progress=progress, **options)
    density, predictions = fit.log_density(held_out), fit.predict(held_out, draws=simulations)
    table = score_table(held_out, density, ["participant"])
    return Transfer(fit, predictions, table.merge(_median_rts(predictions)), density)


def _split(model: Specification, trials: Trials, fitted: str) -> tuple[Trials, Trials]:
    if fitted not in list(_OTHER_RULE):
        raise InputError(f"fitted is 'OR' or 'AND', not {fitted!r}.")
    design = model.design(trials)
    rules = set(trials.frame["rule"]) if trials.channels else set()
    if missing := [rule for rule in _OTHER_RULE if rule not in rules]:
        raise InputError(
            f"The test needs trials under both OR and AND, but none is under {listing(missing)}. "
            "To predict a task that was not run, use fit.predict(design)."
        )
    if ruled := [
        name
        for name, each in design.parameters.items()
        if "rule" in each.formula.columns or any("rule" in dict(x.where) for x in each.fixings)
    ]:
        raise InputError(
            f"In this model {listing(ruled)} can differ between the rules, so one rule's trials "
            "cannot predict the other's. Take rule out of the formulas and fixed values."
        )
    training, held_out = (trials.subset(f"rule == '{x}'") for x in (fitted, _OTHER_RULE[fitted]))
    check_held_out(held_out)
    return training, held_out


def _median_rts(predictions: Predictions) -> pd.DataFrame:
    trials = predictions.trials
    frame, yes = trials.frame, trials.responses.index("yes")
    targets = np.asarray(trials.correct_response == "yes")
    observed = frame["rt"].where(frame["response"] == "yes")

    def summarise(rows: Indices) -> pd.DataFrame:
        rows = rows[targets[rows]]
        simulated = np.where(predictions.response[:, rows] == yes, predictions.rt[:, rows], np.nan)
        medians = pd.DataFrame(simulated.T).median().to_numpy()
        lower, predicted, upper = central_interval(medians[:, None], 0.95)
        columns = {"_predicted": predicted, "_lower": lower, "_upper": upper}
        table = pd.DataFrame({"": observed.iloc[rows].dropna().median()} | columns)
        return table.add_prefix("median_rt")

    return within_groups(frame, ["participant"], summarise)
