"""Simulated studies whose group and participant values are known."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import random_correlation

import bayesrace as br
from bayesrace.model.priors import SD_SHAPE
from bayesrace.numerics.links import LINKS

# By parameter: a typical value, then on the link scale its SD between studies and between people.
_TYPICAL = {
    "v": (1.9, 0.3, 0.5),
    "sv": (1.2, 0.15, 0.2),
    "B": (0.9, 0.2, 0.25),
    "A": (0.6, 0.3, 0.3),
    "t0": (0.2, 0.2, 0.2),
    "p": (0.8, 0.6, 0.8),
    "q": (0.5, 0.5, 0.8),
    "lapse": (0.01, 0.5, 0.5),
}
_EFFECTS_OF_MATCHING = ("v: match[True]", "v: accumulator[yes]:present[True]")
_HALF_ADVANTAGE_OF_MATCHING = 1.1
_EFFECT_SHARE = 0.4
_PROPORTIONAL_TO_TIME = ("B", "A", "t0")


@dataclass(frozen=True)
class Population:
    """On the link scale, in the order of the model's group coefficients, terms and coefficients."""

    mean: np.ndarray
    sd: np.ndarray
    correlation: np.ndarray


@dataclass(frozen=True)
class Study:
    model: br.Model
    trials: br.Trials
    population: Population
    # For each parameter, its link-scale values by participant and cell.
    truth: dict[str, np.ndarray]


def two_choice_study(participants, trials_each, seed, truth="realistic", **settings):
    """The plain LBA. A seed gives the same people whatever the number of trials.

    `truth` is "realistic", "correlated" (realistic, with correlated coefficients) or "prior".
    """
    rng, model = np.random.default_rng(seed), br.Model.load("lba", **settings)
    design = br.read_design(_layout(participants, trials_each, {"stimulus": ["left", "right"]}))
    if truth == "prior":
        hierarchy = model.hierarchy(design)
        # Default priors follow the median RT, but the fit must use those that made the truth.
        model = replace(model, priors=hierarchy.priors)
        population = _prior_population(hierarchy, rng)
    else:
        population = _realistic_population(model.design(design), rng, truth == "correlated")
    return _simulate(model, design, population, rng)


def random_study(seed):
    """A study whose whole design follows from the seed, and its description."""
    rng = np.random.default_rng([seed, *b"design"])
    architecture = str(rng.choice(["race", "logical", "coactive"]))
    participants, trials_each = round(_log_uniform(rng, 2, 40)), round(_log_uniform(rng, 30, 400))
    time_scale = _log_uniform(rng, 0.5, 4)
    if architecture == "race":
        channels, breaking, formulas = (), False, {"v": "match", "B": "accumulator"}
        levels = {"stimulus": list("abcd")[: rng.integers(2, 5)]}
        shape = f"{len(levels['stimulus'])} responses"
    else:
        channels = ("first", "second", "third")[: rng.choice([2, 2, 3])]
        breaking = len(channels) == 2 and bool(rng.integers(2))
        formulas = {"v": "accumulator * present", "B": "accumulator * rule"}
        levels = {"rule": [["AND"], ["OR"], ["AND", "OR"]][rng.integers(3)]}
        levels |= {channel: [0, 1] for channel in channels}
        shape = f"{len(channels)} channels, {'/'.join(levels['rule'])}" + ", breaking" * breaking
    layout = _layout(participants, trials_each, levels)
    person = pd.factorize(layout["participant"])[0]
    predictors = {
        "difficulty": rng.integers(-2, 3, len(layout)) / 2,
        "group": np.array(["control", "patient"])[person % 2],
        "age": rng.uniform(20, 70, participants).round()[person],
    }
    predictor, affected = str(rng.choice(list(predictors))), str(rng.choice(list(formulas)))
    formulas[affected] += f" + {predictor}"
    model = br.Model(
        architecture,
        rule_breaking=breaking,
        formulas=[f"{name} ~ {terms}" for name, terms in formulas.items()],
    )
    design = br.read_design(layout.assign(**{predictor: predictors[predictor]}), channels=channels)
    population = _realistic_population(model.design(design), rng, False, time_scale)
    description = (
        f"{architecture}, {shape}, {participants} x {trials_each}, {affected} by {predictor}, "
        f"time x {time_scale:.1f}"
    )
    return _simulate(model, design, population, rng), description


def _log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _layout(participants, trials_each, levels):
    conditions = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    people = pd.DataFrame({"participant": [f"S{i:03}" for i in range(participants)]})
    return people.merge(conditions.iloc[np.arange(trials_each) % len(conditions)], how="cross")


def _prior_population(hierarchy, rng):
    sd = rng.gamma(SD_SHAPE, hierarchy.between_sd / SD_SHAPE)
    return Population(rng.normal(hierarchy.mean, hierarchy.sd), sd, np.eye(hierarchy.design.size))


def _realistic_population(design, rng, correlated, time_scale=1.0):
    def group_mean(coefficient):
        name, _, effect = coefficient.partition(": ")
        typical, sd, _ = _TYPICAL[name]
        if effect:
            centre = _HALF_ADVANTAGE_OF_MATCHING * (coefficient in _EFFECTS_OF_MATCHING)
            return rng.normal(centre, _EFFECT_SHARE * sd)
        typical *= time_scale if name in _PROPORTIONAL_TO_TIME else 1
        return rng.normal(_link(design, name).forward(typical), sd)

    def group_sd(term):
        name, _, effect = term.partition(": ")
        return _TYPICAL[name][2] * (_EFFECT_SHARE if effect else 1) * rng.lognormal(0, 0.25)

    mean = np.array([group_mean(name) for name in design.group_coefficient_names])
    sd = np.array([group_sd(name) for name in design.term_names])
    return Population(
        mean, sd, _strong_correlation(design.size, rng) if correlated else np.eye(design.size)
    )


def _strong_correlation(size, rng):
    """Each principal component has 40% of the variance of the one before it."""
    eigenvalues = 0.4 ** np.arange(size)
    return random_correlation.rvs(eigenvalues * size / eigenvalues.sum(), rng, tol=1e-10)


def _link(design, name):
    return LINKS[design.free[name].parameter.link]


def _simulate(model, planned, population, rng):
    design, people = model.design(planned), pd.DataFrame({"participant": planned.participants})
    scatter = rng.multivariate_normal(
        np.zeros(design.size), population.correlation, len(people), method="cholesky"
    )
    coefficients = design.group_map @ population.mean
    coefficients += scatter * population.sd[design.term_of_coefficient]
    truth, values = {}, {}
    for name, parameter in design.free.items():
        truth[name] = coefficients[:, design.spans[name]] @ parameter.cell_basis.T
        natural = _link(design, name).inverse(truth[name]).ravel()
        values[name] = people.merge(parameter.cells, how="cross").assign(value=natural)
    # The matching accumulator's sv sets the scale.
    values["sv"] = pd.concat([values["sv"], values["sv"].assign(match=True, value=1.0)])
    trials = model.simulate(planned, values, int(rng.integers(2**32)))
    return Study(model, trials, population, truth)
