"""Small two-choice models whose marginal likelihood SciPy can find without the package."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import special, stats

import bayesrace as br

TRUTH = {"B": 0.8, "A": 0.5, "t0": 0.2}
RATES = 3.0, 1.0
LOG_CENTRES = np.log([0.7, 0.4, 0.15])
SD, BETWEEN_SD, EFFECT_SD = 0.4, 0.25, 0.2


def model(free, **settings):
    fixed = [f"{name} = {value}" for name, value in TRUTH.items() if name not in free]
    fixed += [f"v[match=True] = {RATES[0]}", f"v[match=False] = {RATES[1]}", "sv = 1"]
    priors = {
        name: br.Prior(np.exp(centre), SD, EFFECT_SD, BETWEEN_SD)
        for name, centre in zip(TRUTH, LOG_CENTRES, strict=True)
        if name in free
    }
    settings = {"formulas": ["B ~ 1"], "lapse": False, "scale": "none"} | settings
    return br.Model("race", fixed=fixed, priors=priors, **settings)


@cache
def study(participants, trials):
    rng, people = np.random.default_rng(1), [f"S{i}" for i in range(participants)]
    design = pd.DataFrame({"participant": people})
    design = design.merge(pd.DataFrame({"stimulus": np.resize(["L", "R"], trials)}), how="cross")
    values = TRUTH | {
        "B": pd.DataFrame({"participant": people, "value": rng.lognormal(-0.2, 0.2, participants)}),
        "v": pd.DataFrame({"match": [True, False], "value": RATES}),
        "sv": 1.0,
    }
    return model(["B"]).simulate(design, values, seed=2)


def fitted(free, size, seed=1, pooling="partial", covariance="diagonal"):
    return _fitted(free, size, seed, pooling, covariance)


@cache
def _fitted(free, size, seed, pooling, covariance):
    chosen = model(free, pooling=pooling, covariance=covariance)
    return chosen.fit(study(*size), seed=seed, cores=1, progress=False)


def by_person(trials):
    frame = trials.frame.assign(correct=trials.correct)
    return [rows for _, rows in frame.groupby("participant", observed=True)]


def log_likelihood(rows, B=TRUTH["B"], A=TRUTH["A"], t0=TRUTH["t0"]):
    """Brown and Heathcote's (2008) race, with positive rates. Parameters broadcast."""
    total = 0
    for rt, correct in zip(rows["rt"], rows["correct"], strict=True):
        t, (winner, loser) = np.maximum(rt - t0, 1e-9), RATES if correct else RATES[::-1]
        density = _accumulator(t, B, A, winner)[0] * (1 - _accumulator(t, B, A, loser)[1])
        total = total + np.log(np.maximum(density, 1e-300))
    return total


def _accumulator(t, B, A, v):
    near, far = B / t - v, (B + A) / t - v
    tails = special.ndtr(-near), special.ndtr(-far)
    heights = (
        np.exp(-(near**2) / 2) / np.sqrt(2 * np.pi),
        np.exp(-(far**2) / 2) / np.sqrt(2 * np.pi),
    )
    density = (v * (tails[0] - tails[1]) + heights[0] - heights[1]) / A
    finished = t * (heights[0] - near * tails[0] - heights[1] + far * tails[1]) / A
    return density / special.ndtr(v), finished / special.ndtr(v)


def normal_rule(centre, sd, count=601):
    """Evenly spaced nodes, and their log weights under a normal density."""
    nodes = centre + sd * np.linspace(-6, 6, count)
    return nodes, stats.norm.logpdf(nodes, centre, sd) + np.log(nodes[1] - nodes[0])


def unpooled_threshold(trials):
    """Each participant's log marginal likelihood, if only B is free."""
    nodes, weights = normal_rule(LOG_CENTRES[0], np.hypot(SD, BETWEEN_SD))
    terms = [log_likelihood(rows, np.exp(nodes)) + weights for rows in by_person(trials)]
    return special.logsumexp(terms, axis=1)


@cache
def hierarchical_threshold(trials, admitted=np.isfinite):
    """By nested quadrature: each log B inside, and the group's mean and SD outside.

    Also the prior's mass, if every participant's log B has to be `admitted`.
    """
    means, mean_weights = normal_rule(LOG_CENTRES[0], SD, 241)
    sds = np.geomspace(0.008, 2.5, 60)
    sd_weights = stats.gamma.logpdf(sds, 3, scale=BETWEEN_SD / 3) + np.log(
        sds * np.log(sds[1] / sds[0])
    )
    nodes = np.arange(-6, 5, 0.008) + 0.004
    own = np.array([log_likelihood(rows, np.exp(nodes)) for rows in by_person(trials)])
    given_group = np.exp(-(((nodes - means[:, None, None]) / sds[:, None]) ** 2) / 2)
    given_group *= 0.008 * admitted(nodes) / (sds[:, None] * np.sqrt(2 * np.pi))
    weights, peak = mean_weights[:, None] + sd_weights, own.max(axis=1)
    each = np.log(given_group @ np.exp(own.T - peak) + 1e-300) + peak
    mass = len(own) * np.log(given_group.sum(axis=-1) + 1e-300)
    return special.logsumexp(weights + each.sum(axis=-1)), special.logsumexp(weights + mass)
