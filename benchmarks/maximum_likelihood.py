"""Fit the eight models of Bushmakin et al. (2017) to Study 2, against an independent fit.

BAYESRACE_DATA=path/to/data python benchmarks/maximum_likelihood.py [SEED ...]
"""

import os
import sys
import time
from itertools import product
from pathlib import Path

import pandas as pd

import bayesrace as br

MOST_EXCESS, MOST_SECONDS = 0.5, 45
MODELS = list(product(("logical", "coactive"), ("following", "breaking"), ("joint", "separate")))


def run(trials, reference, drift, seed):
    """Print a line per model, and return whether the eight met both targets."""
    wall, cpu, excesses = time.perf_counter(), time.process_time(), []
    for architecture, breaking, form in MODELS:
        model = br.Model.load(f"{architecture}-{breaking}-{form}", lapse=False, drift=drift)
        fit = model.fit_ml(trials, seed=seed, progress=False)
        rows = reference[
            (reference["drift"] == drift)
            & (reference["architecture"] == architecture)
            & (reference["breaking"] == (breaking == "breaking"))
            & ((reference["fit"] == "joint") == (form == "joint"))
        ]
        expected = rows.groupby("participant")["deviance"].sum()
        excess = fit.table["deviance"].to_numpy() - expected[list(trials.participants)].to_numpy()
        excesses.append(excess.max())
        print(
            f"  {fit.name:28} deviance {fit.deviance:9.1f}  AIC {fit.aic:9.1f}  "
            f"BIC {fit.bic:8.1f}  excess {excess.min():+7.2f} to {excess.max():+.2f}"
        )
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(
        f"{drift}, seed {seed}: worst excess {max(excesses):+.3f}; {wall:.0f} s, {cpu:.0f} s of CPU"
    )
    return max(excesses) <= MOST_EXCESS and wall <= MOST_SECONDS


def main():
    data = Path(os.environ["BAYESRACE_DATA"]).resolve()
    reference = pd.read_csv(data.parent / "reference" / "study2_maximum_likelihood.csv")
    trials = br.read_trials(data / "eidels2015_study2.csv", channels=["lower", "upper"])
    trials = trials.subset("rt >= 0.2 and rt <= 2")
    runs = product(("truncated", "untruncated"), map(int, sys.argv[1:] or ["1"]))
    met = [run(trials, reference, drift, seed) for drift, seed in runs]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
