"""Simulated detection data, for the tests of the redundant-signals race."""

from itertools import product

import pandas as pd

import bayesrace as br

CHANNELS = ["audio", "visual"]
SIGNALS = [(1, 0), (0, 1), (1, 1)]
PAPER = {"mu": 2.5, "sigma": 0.4, "rho": -0.59, "eta": 0.1}
PLAIN = br.Model.load("later-rho-eta", lapse=False, omission=False)
FULL = br.Model.load("later-rho-eta")
QUIET = {"seed": 1, "progress": False}
SEARCH = {**QUIET, "executor": 1}


def design(people, repeats, rules=("OR",), signals=SIGNALS):
    rows = product(range(people), rules, list(signals) * repeats)
    return pd.DataFrame(
        [(f"p{who:02}", rule, *shown) for who, rule, shown in rows],
        columns=["participant", "rule", *CHANNELS],
    )


def by_channel(*values):
    return pd.DataFrame({"channel": CHANNELS, "value": values})


def estimates(fit, parameter, column="estimate"):
    table = fit.participants()
    return table[table["parameter"] == parameter].set_index("participant")[column]
