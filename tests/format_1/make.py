"""Write the files of format 1 that every release must open, and record what they hold.

Once that format has been released, never run this again: a new format gets a folder of its own.
The trials are simulated, and the chains far too short to converge.
"""

import json
import warnings
from pathlib import Path

import pandas as pd

import bayesrace as br

FOLDER = Path(__file__).parent
CHANNELS = ("lower", "upper")
TRUTH = {
    "v": pd.DataFrame({"match": [True, False], "value": [2.5, 0.8]}),
    "sv": 1,
    "B": 1,
    "A": 0.5,
    "t0": 0.2,
    "lapse": 0.02,
}


def simulated_trials():
    levels = {"participant": ["007", "b"], "rule": ["OR", "AND"], "lower": [0, 1], "upper": [0, 1]}
    cells = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
    design = cells.repeat(8).to_frame(index=False)
    frame = br.Model("logical").simulate(design, TRUTH, seed=1, channels=CHANNELS).frame
    return br.read_trials(frame, channels=CHANNELS, window=(0.5, 5), deadline=1.2)


def records(table):
    return json.loads(table.to_json(orient="records", double_precision=12))


def describe(fit):
    """What a user would read from a fit, as plain data."""
    trials = fit.trials
    settings = "channels", "participants", "window", "deadline", "exclusions", "recoded"
    found = {
        "model": fit.model.to_dict(),
        "trials": {name: getattr(trials, name) for name in settings},
        "rt": [len(trials), int(trials.frame["rt"].count()), trials.frame["rt"].sum()],
        "seed": fit.seed,
        "versions": fit.versions,
        "converged": fit.diagnostics.converged,
        "summary": records(fit.summary()),
        "participants": records(fit.participants()),
        "predictions": fit.predict(draws=3).rt.shape,
    }
    if isinstance(fit, br.MLFit):
        found["table"] = records(fit.table)
    else:
        found["correlations"] = records(fit.correlations().head(3))
        found["criteria"] = [[each.elpd, each.se, each.p] for each in (fit.loo(), fit.waic())]
    return json.loads(json.dumps(found))


def main():
    warnings.simplefilter("ignore", UserWarning)
    trials = simulated_trials()
    model = br.Model(
        "logical",
        formulas=["v ~ match", "sv ~ 1", "B ~ rule"],
        priors={"t0": br.Prior(centre=0.25)},
        fixed=["A = 0.5"],
        covariance="full",
        name="format 1",
    )
    fits = {
        "bayes": model.fit(trials, seed=1, chains=2, draws=20, progress=False),
        "ml": model.fit_ml(trials, seed=1, starts=4, progress=False),
    }
    for kind, fit in fits.items():
        recorded = json.dumps(describe(fit), indent=1)
        (FOLDER / f"{kind}.json").write_text(f"{recorded}\n", encoding="utf-8")
        fit.save(FOLDER / f"{kind}.nc", overwrite=True)


if __name__ == "__main__":
    main()
