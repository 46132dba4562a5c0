"""Score fits against the truth, with Monte Carlo errors that treat a data set as one cluster."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesrace.numerics.links import LINKS
from benchmarks.measuring import Measurement, measured_fit
from benchmarks.options import positive

INTERVAL = 0.9
_RESAMPLES = 2000
_POOR_R_HAT = 1.05


@dataclass(frozen=True)
class Recovery:
    """`scores` has a row per true value: level, parameter, truth, estimate, and whether covered."""

    measurement: Measurement
    scores: pd.DataFrame


def add_options(parser, *, draws):
    parser.add_argument("--draws", type=positive, default=draws, help="in each of two chains")
    parser.add_argument("--participants", type=positive, default=15, help="in each data set")


def describe(options):
    return (
        f"{options.seeds} data sets of {options.participants} participants from the plain LBA, "
        f"each with its own group values. Fits have two chains of a fixed {options.draws} draws, "
        "and none is left out. Errors are of posterior means, on the link scale. ± is the Monte "
        "Carlo standard error, from resampling whole data sets."
    )


def recover(study, model, seed, draws):
    fit, measurement = measured_fit(model, study.trials, seed, chains=2, draws=draws, cores=1)
    posterior, population, scores = fit.datatree["posterior"], study.population, []
    for name, truth in study.truth.items():
        link = LINKS[model.parameters[name].link]
        scores.append(_score("participant", name, link.forward(posterior[name].to_numpy()), truth))
    group = {
        "group_mean": population.mean,
        "group_sd": population.sd,
        "correlation": population.correlation[np.tril_indices(len(population.correlation), -1)],
    }
    for name, truth in group.items():
        if name in posterior:
            scores.append(_score(name, name, posterior[name].to_numpy(), truth))
    return Recovery(measurement, pd.concat(scores, ignore_index=True))


def _score(level, parameter, draws, truth):
    draws, truth = draws.reshape(-1, truth.size), truth.ravel()
    lower, upper = np.quantile(draws, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis=0)
    covered = (lower <= truth) & (truth <= upper)
    columns = {"truth": truth, "estimate": draws.mean(axis=0), "covered": covered}
    return pd.DataFrame({"level": level, "parameter": parameter, **columns})


class Resampled:
    """One method's recoveries. Each statistic is an array: its value, then its bootstrap values.

    Every method gets the same resamples, so ratios between methods are paired by data set.
    """

    def __init__(self, recoveries):
        self.measurements = [recovery.measurement for recovery in recoveries]
        scores = pd.concat({i: r.scores for i, r in enumerate(recoveries)}, names=["data_set"])
        self.scores = scores.assign(squared_error=(scores["estimate"] - scores["truth"]) ** 2)
        self.parameters = list(scores.loc[scores["level"] == "participant", "parameter"].unique())
        n = len(recoveries)
        counts = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), _RESAMPLES)
        self._weights = np.vstack([np.ones(n), counts]) / n

    def rmse(self, parameter):
        return np.sqrt(self._mean("squared_error", "parameter", parameter))

    def overall_rmse(self):
        """The geometric mean over participants' parameters, whose units differ."""
        return np.exp(np.mean([np.log(self.rmse(name)) for name in self.parameters], axis=0))

    def coverage(self, level):
        return self._mean("covered", "level", level)

    def coverage_of(self, parameter):
        return self._mean("covered", "parameter", parameter)

    def poorly_mixed(self):
        count = sum(not found.r_hat <= _POOR_R_HAT for found in self.measurements)
        return f"{count} of {len(self.measurements)} with R-hat > {_POOR_R_HAT}"

    def _mean(self, column, key, value):
        by_data_set = self.scores.loc[self.scores[key] == value, column].groupby("data_set").mean()
        return self._weights @ by_data_set.to_numpy()


def with_error(statistic):
    return f"{statistic[0]:.3f} ± {statistic[1:].std():.3f}"
