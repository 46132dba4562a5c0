"""`logical-breaking-separate` as a PyMC user would write it in PyTensor, for each accumulator.

Its variables, priors and lapse are those of `model.build`, so one point serves both. Work that
can be done once per cell is, and densities are computed only for the accumulators that need them.
"""

from itertools import combinations, product
from math import prod

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import logit

# Each parameter's factors, besides the rule.
_RATE, _THRESHOLD = ("accumulator", "present"), ("accumulator",)
_OWN_FACTORS = {
    "lba": {"v": _RATE, "sv": (), "B": _THRESHOLD, "A": ()},
    "lognormal": {"m": _RATE, "s": ()},
    "wald": {"v": _RATE, "B": _THRESHOLD},
}
_SHARED_FACTORS = {"t0": (), "p": (), "q": (), "lapse": ()}
_IDENTITY_LINKS = {("lba", "v"), ("lognormal", "m")}
_PROBABILITIES = ("p", "q", "lapse")
_SHORTEST_DECISION = 1e-6
_LINKS = {
    "identity": (np.positive, pt.as_tensor),
    "log": (np.log, pt.exp),
    "logit": (logit, pt.sigmoid),
}


def build(trials, priors, kind="lba"):
    """The PyMC model, with `priors` as `Model.hierarchy(trials).priors` gives them."""
    frame = trials.frame
    by_rule = ("rule",) if frame["rule"].nunique() > 1 else ()
    factors = _OWN_FACTORS[kind] | _SHARED_FACTORS
    factors = {name: own + by_rule * (name != "lapse") for name, own in factors.items()}
    link, inverse = ({name: _links(kind, name)[i] for name in factors} for i in range(2))
    contrasts = {name: _contrasts(len(own)) for name, own in factors.items()}
    mean, sd, between = np.array(
        [
            (0, priors[name].effect_sd, priors[name].between_effect_sd)
            if column
            else (link[name](priors[name].centre), priors[name].sd, priors[name].between_sd)
            for name, matrix in contrasts.items()
            for column in range(len(matrix))
        ]
    ).T
    with pm.Model() as model:
        group_mean = pm.Normal("group_mean", mean, sd)
        group_sd = pm.Gamma("group_sd", alpha=3, beta=3 / between)
        offset = pm.Normal("offset", shape=(len(trials.participants), len(mean)))
        coefficients, cells, first = group_mean + group_sd * offset, {}, 0
        for name, matrix in contrasts.items():
            on_link = coefficients[:, first : first + len(matrix)] @ matrix.T
            cells[name] = pm.Deterministic(name, inverse[name](on_link))
            first += len(matrix)
        pm.Potential("trials", _log_likelihood(trials, cells, factors, kind).sum())
    return model


def _contrasts(n_factors):
    """Sum-to-zero coding of two-level factors: the average, main effects, then interactions."""
    signs = product((1.0, -1.0), repeat=n_factors)
    orders = range(n_factors + 1)
    return np.array(
        [[prod(t) for k in orders for t in combinations(row, k)] for row in signs], float
    )


def _links(kind, name):
    if name in _PROBABILITIES:
        return _LINKS["logit"]
    return _LINKS["identity" if (kind, name) in _IDENTITY_LINKS else "log"]


def _log_likelihood(trials, cells, factors, kind):
    frame = trials.frame
    rt, person = frame["rt"].to_numpy(float), frame["participant"].cat.codes.to_numpy(np.int64)
    said_no, is_or = (frame["response"] == "no").to_numpy(), (frame["rule"] == "OR").to_numpy()

    def per_trial(name, **is_second_level):
        index = person
        for factor in factors[name]:
            index = 2 * index + {"rule": is_or, **is_second_level}[factor]
        return cells[name].ravel()[index]

    t = pt.maximum(rt - per_trial("t0"), _SHORTEST_DECISION)
    shared = {name: per_trial(name) for name, own in _OWN_FACTORS[kind].items() if not own}

    def accumulator(channel, is_no):
        absent = frame[channel].to_numpy() == 0
        values = shared | {
            name: per_trial(name, accumulator=is_no, present=absent)
            for name in _OWN_FACTORS[kind]
            if name not in shared
        }
        if kind == "lba":
            values["sv"] = pt.where(is_no == absent, 1.0, values["sv"])
        return {"lba": _lba, "lognormal": _lognormal, "wald": _wald}[kind](t, **values)

    (f1, F1), (f2, F2) = (accumulator(channel, said_no) for channel in trials.channels)
    rival1, rival2 = (accumulator(channel, ~said_no)[1] for channel in trials.channels)
    # Under OR a yes needs one channel and a no needs both; under AND, the reverse.
    following = pt.where(
        is_or != said_no,
        (f1 * (1 - F2) + f2 * (1 - F1)) * (1 - rival1 * rival2),
        (f1 * F2 + f2 * F1) * (1 - rival1) * (1 - rival2),
    )
    p, q, lapse = map(per_trial, _PROBABILITIES)
    breaking = q * f1 * (1 - rival1) + (1 - q) * f2 * (1 - rival2)
    attentive = p * following + (1 - p) * breaking
    return pt.log((1 - lapse) * attentive + lapse * (0.5 / (1 + rt) ** 2))


def _lba(t, v, sv, B, A):
    """The density and distribution function of a finishing time, with rates truncated at 0."""
    z1, z2 = (B / t - v) / sv, ((B + A) / t - v) / sv
    tail1, tail2, density1, density2 = _tail(z1), _tail(z2), _density(z1), _density(z2)
    norm = A * _tail(-v / sv)
    f = (v * (tail1 - tail2) + sv * (density1 - density2)) / norm
    F = t * sv * (density1 - z1 * tail1 - density2 + z2 * tail2) / norm
    return f, F


def _lognormal(t, m, s):
    z = (pt.log(t) - m) / s
    return _density(z) / (s * t), _tail(-z)


def _wald(t, v, B):
    root = pt.sqrt(t)
    z = (B - v * t) / root
    return B * _density(z) / (t * root), _tail(z) + pt.exp(2 * v * B) * _tail((B + v * t) / root)


def _tail(z):
    return 0.5 * pt.erfc(z / np.sqrt(2))


def _density(z):
    return pt.exp(-0.5 * z**2) / np.sqrt(2 * np.pi)
