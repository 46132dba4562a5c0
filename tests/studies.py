"""Small simulated studies for the sampler's tests."""

import numpy as np
import pandas as pd

import bayesrace as br

RACE = br.Model("race", formulas=["sv ~ 1", "B ~ 1"])


def race_study(participants, trials, seed, time_scale=1.0, lapse=0.0):
    """Two-choice trials with an `emphasis` within people and a `group` between, and the truth."""
    rng = np.random.default_rng(seed)
    people = pd.DataFrame({"participant": [f"S{i}" for i in range(participants)]})
    people["group"] = np.where(np.arange(participants) % 2, "old", "young")
    index = np.arange(trials)
    own = {
        "stimulus": np.where(index % 2, "left", "right"),
        "emphasis": np.where(index // 2 % 2, "speed", "accuracy"),
    }
    design = people.merge(pd.DataFrame(own), how="cross")

    def scattered(median, sd):
        return people[["participant"]].assign(value=median * rng.lognormal(0, sd, participants))

    truth = {
        "v": pd.concat(
            [scattered(3, 0.1).assign(match=True), scattered(1, 0.2).assign(match=False)]
        ),
        "sv": 1.0,
        "B": scattered(0.8 * time_scale, 0.2),
        "A": scattered(0.6 * time_scale, 0.2),
        "t0": scattered(0.2 * time_scale, 0.15),
        "lapse": lapse,
    }
    return RACE.simulate(design, truth, seed=seed), truth


def with_rt(trials, rows, rt):
    times = trials.frame["rt"].to_numpy(copy=True)
    times[rows] = rt
    return trials.with_outcomes(times, trials.frame["response"].cat.codes)
