"""`bayesrace demo`: find the rule breakers in a simulated study."""

from argparse import Namespace

import numpy as np
import pandas as pd

import bayesrace as br
from bayesrace.cli.compare import describe_ranking
from bayesrace.cli.console import format_table, say
from bayesrace.cli.fit import naming_crashes, verdict
from bayesrace.cli.output import (
    REPORT_FILE,
    check_folder,
    check_folders,
    save_one_of_several,
    staging,
    write_comparison,
    write_csv,
)
from bayesrace.example import example_trials, example_values

_MODELS = ("logical-following-joint", "logical-breaking-joint")
_TABLES = ("simulated-trials.csv", "rule-breaking.csv")
_SEED = 1
# An estimate of p is always below 1, so a breaker is someone whose interval lies well below it.
_BREAKS_BELOW = 0.9


def run(options: Namespace) -> bool:
    """Fit both models, compare them, write and print. Return whether both converged."""
    folder = options.out
    check_folder(folder, _TABLES, options.overwrite)
    check_folders(folder, _MODELS, options.overwrite)
    say("A SIMULATED study: is there a dot in both places (AND), or in either place (OR)?")
    trials, fits = example_trials(), {}
    say(trials)
    for name in _MODELS:
        model = br.Model.load(name)
        with naming_crashes(model):
            fits[name] = model.fit(trials, seed=_SEED)
        save_one_of_several(name, fits[name], folder, options.overwrite)
        say(verdict(fits[name]))
    ranking = write_comparison(fits, folder, simulated=True).ranking
    breakers = _find_breakers(fits[_MODELS[1]])
    with staging(folder) as stage:
        for name, table in zip(_TABLES, (trials.frame, breakers), strict=True):
            write_csv(table, stage / name, simulated=True)
    say(
        "Who broke the rules? p is the probability of following the rule, and a simulated\n"
        f"participant counts as breaking it if p's 95% interval lies below {_BREAKS_BELOW}.\n"
        + format_table(breakers),
        describe_ranking(ranking),
        f"On these simulated data, {ranking.index[0]} wins. Open {folder / REPORT_FILE}.",
    )
    return all(fit.diagnostics.converged for fit in fits.values())


def _find_breakers(fit: "br.Fit") -> pd.DataFrame:
    keys = ["rule", "participant"]
    estimates = fit.participants().query("parameter == 'p'")[[*keys, "mean", "lower", "upper"]]
    truth = pd.DataFrame(example_values()["p"]).rename(columns={"value": "true_p"})
    table = estimates.astype(dict.fromkeys(keys, str)).merge(truth, on=keys).sort_values(keys)
    return table.assign(
        verdict=np.where(table["upper"] < _BREAKS_BELOW, "broke", "followed"),
        truth=np.where(table["true_p"] < 1, "broke", "followed"),
    )
