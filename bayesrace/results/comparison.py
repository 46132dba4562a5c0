"""The table that `compare` returns, and how it is shown."""

from html import escape

import pandas as pd

from bayesrace.results.rounding import rounded

_FORMATS = {
    **dict.fromkeys(("log_ml", "mcse", "log_bf", "log_bf_mcse"), "{:.2f}"),
    "bayes_factor": "{:.3g}",
}


class Ranking(pd.DataFrame):
    """A notebook shows it rounded, under its legend. Tables made from it are plain DataFrames."""

    def _repr_html_(self) -> str | None:
        # One that was changed in place, or copied without its attributes, has no legend.
        if "criterion" not in self.attrs:
            return super()._repr_html_()
        table = for_reading(self).to_html(max_rows=pd.get_option("display.max_rows"))
        return f"<p>{escape(legend(self))}</p>\n{table}"


def for_reading(ranking: pd.DataFrame) -> pd.DataFrame:
    own = {name: ranking[name].map(_FORMATS[name].format) for name in ranking if name in _FORMATS}
    return rounded(ranking.assign(**own))


def legend(ranking: pd.DataFrame) -> str:
    criterion = ranking.attrs["criterion"]
    if criterion == "bayes_factor":
        return (
            "Ranked by marginal likelihood, best first. bayes_factor is for each model against the "
            "best, and mcse is Monte Carlo error. weight is the model's probability, if all were "
            "equally likely beforehand. All depend on the priors."
        )
    if "elpd" in ranking:
        reading = "elpd_diff is the distance from the best, and dse its standard error."
    else:
        reading = f"Lower is better, and weight is the {ranking.attrs['weight']} weight."
    warning = "" if all(ranking.get("converged", ())) else " NOT CONVERGED: do not report this."
    return f"Ranked by {criterion.upper()}, best first. {reading}{warning}"
