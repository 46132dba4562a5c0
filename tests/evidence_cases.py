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
_STEP = 0.008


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
def hierarchical_threshold(trials):
    nodes = np.arange(-6, 5, _STEP)
    own = np.array([log_likelihood(rows, np.exp(nodes)) for rows in by_person(trials)])
    return nested_quadrature(nodes, own, LOG_CENTRES[0])


def nested_quadrature(nodes, own, centre):
    """Each participant's log-likelihoods at the nodes inside; the group's mean and SD outside."""
    means, by_mean = normal_rule(centre, SD, 161)
    sds = np.geomspace(_STEP, 2.5, 40)
    by_sd = stats.gamma.logpdf(sds, 3, scale=BETWEEN_SD / 3) + np.log(sds * np.log(sds[1] / sds[0]))
    given_group = np.exp(-(((nodes - means[:, None, None]) / sds[:, None]) ** 2) / 2)
    given_group *= _STEP / (sds[:, None] * np.sqrt(2 * np.pi))
    peak = own.max(axis=1)
    each = np.log(given_group @ np.exp(own.T - peak) + 1e-300) + peak
    return special.logsumexp(by_mean[:, None] + by_sd + each.sum(axis=-1))


def later_case(pooling):
    """A fit of eta alone, whose prior is half outside sigma + eta > 0, and its quadrature."""
    mu, sigma, lapse, people = 3.0, 0.5, 0.1, 3
    rates = np.random.default_rng(3).normal(mu, 0.5, (people, 8, 2)).max(axis=2)
    frame = pd.DataFrame({"participant": np.repeat(list("abc"), 8), "rt": 1 / rates.ravel()})
    trials = br.read_trials(frame.assign(a=1, b=1), channels=["a", "b"], rule="OR", response=None)
    later = br.Model(
        "redundant",
        fixed=[f"mu = {mu}", f"sigma = {sigma}", "rho = 0", f"lapse = {lapse}"],
        priors={"eta": br.Prior(-sigma, SD, EFFECT_SD, BETWEEN_SD)},
        omission=False,
        pooling=pooling,
    )
    spread, r = np.arange(_STEP / 2, 5, _STEP), rates[..., None]
    race = 2 * stats.norm.pdf(r, mu, spread) * stats.norm.cdf(r, mu, spread) * r**2
    own = np.log((1 - lapse) * race + lapse / (1 + 1 / r) ** 2).sum(axis=1)
    taper = -2 * np.log(np.minimum(spread / sigma / 0.5, 1)) ** 2
    if pooling == "partial":
        tapers = np.tile(taper, (people, 1))
        expected = nested_quadrature(spread, own + tapers, 0) - nested_quadrature(spread, tapers, 0)
    else:
        sd = np.hypot(SD, BETWEEN_SD) if pooling == "none" else SD
        own = own if pooling == "none" else own.sum(axis=0)
        prior = special.log_softmax(stats.norm.logpdf(spread, 0, sd) + taper)
        expected = special.logsumexp(own + prior, -1).sum()
    return later.fit(trials, seed=1, cores=1, progress=False), expected
