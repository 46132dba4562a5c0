"""The table that `compare` returns, and how it is shown."""

from html import escape

import pandas as pd

from bayesrace.results.rounding import rounded


class Ranking(pd.DataFrame):
    """A notebook shows it rounded, under its legend. Tables made from it are plain DataFrames."""

    def __repr__(self) -> str:
        # A narrow terminal would otherwise drop the middle columns, where the differences are.
        most = pd.get_option("display.max_rows")
        return self.to_string(max_rows=most, show_dimensions="truncate")

    def _repr_html_(self) -> str | None:
        # One that was changed in place, or copied without its attributes, has no legend.
        if "criterion" not in self.attrs:
            return super()._repr_html_()
        table = rounded(self).to_html(max_rows=pd.get_option("display.max_rows"))
        return f"<p>{escape(legend(self))}</p>\n{table}"


def legend(ranking: pd.DataFrame) -> str:
    criterion = ranking.attrs["criterion"]
    name = "marginal likelihood" if criterion == "bayes_factor" else criterion.upper()
    warning = "" if all(ranking.get("converged", ())) else " NOT CONVERGED: do not report this."
    return f"Ranked by {name}, best first. {explain_columns(ranking)}{warning}"


def explain_columns(ranking: pd.DataFrame) -> str:
    criterion, reference = ranking.attrs["criterion"], ranking.attrs.get("reference")
    base = "the best" if reference is None else reference
    if criterion == "bayes_factor":
        return (
            f"bayes_factor is for each model against {base}, and mcse is Monte Carlo error. "
            "weight is the model's probability, if all were equally likely beforehand. All depend "
            "on the priors."
        )
    if "elpd" in ranking:
        return f"elpd_diff is each model minus {base}, and dse its standard error."
    return (
        f"Lower is better. {criterion}_diff is each model minus {base}, and weight is the "
        f"{ranking.attrs['weight']} weight."
    )
