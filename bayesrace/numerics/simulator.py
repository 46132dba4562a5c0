"""Draw trials from the process itself. Sharing no formula with the likelihood, it tests it."""

from typing import Any

import numpy as np

from bayesrace.errors import InputError
from bayesrace.numerics.accumulators.later import finishing_time
from bayesrace.numerics.architectures import NO_RESPONSE, RULES
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.packing import FOREVER
from bayesrace.numerics.wiring import Wiring

# A window's trials are drawn again until they fall inside it: this often, and this many at a time.
_MOST_ROUNDS, _ROUND = 60, 200_000


def simulate(
    wiring: Wiring, slots: Floats, rule: Indices, rng: np.random.Generator, deadline: Any = np.inf
) -> tuple[Floats, Indices]:
    """RTs (infinite for none) and responses, for parameter values by slot and trial."""
    deadline = np.broadcast_to(deadline, rule.shape)
    rt, response = _draw(wiring, slots, rule, rng, deadline)
    if wiring.window is None:
        return rt, response
    outside = np.flatnonzero(~_inside(wiring.window, rt, deadline))
    for attempt in range(_MOST_ROUNDS):
        if not len(outside):
            return rt, response
        again = np.repeat(outside, min(2 ** (attempt + 1), -(-_ROUND // len(outside))))
        new_rt, new_response = _draw(wiring, slots[:, again], rule[again], rng, deadline[again])
        inside = np.flatnonzero(_inside(wiring.window, new_rt, deadline[again]))
        done, first = np.unique(again[inside], return_index=True)
        rt[done], response[done] = new_rt[inside[first]], new_response[inside[first]]
        outside = np.setdiff1d(outside, done, assume_unique=True)
    raise InputError(
        f"At these parameter values, {len(outside)} of the trials hardly ever fall inside the "
        f"window {wiring.window}. Change the values or the window, or allow a lapse."
    )


def _inside(window: tuple[float, float], rt: Floats, deadline: Floats) -> np.ndarray:
    return (rt >= window[0]) & (np.minimum(rt, deadline) <= window[1])


def _draw(
    wiring: Wiring, slots: Floats, rule: Indices, rng: np.random.Generator, deadline: Floats
) -> tuple[Floats, Indices]:
    n_trials = slots.shape[1]
    n_unit_slots = len(wiring.unit_parameters) * wiring.n_units
    shape = len(wiring.unit_parameters), wiring.n_channels, wiring.n_responses, n_trials
    units = slots[:n_unit_slots].reshape(shape)
    given = {x.name: slots[wiring.slots_of(x.name)] for x in wiring.trial_parameters}
    if wiring.interacts:
        units = _with_extra_noise(units, given["eta"][0])

    if wiring.architecture == "coactive":
        fired = _finish(wiring, _pooled(wiring, units), rng)
    elif wiring.correlated:
        fired = _apply_rule(_finish_together(units, given["rho"][0], rng), rule)
    elif wiring.settled:
        fired = _apply_settled_rule(_finish(wiring, units, rng), rule)
    else:
        finished = _finish(wiring, units, rng)
        fired = finished[0] if wiring.architecture == "race" else _apply_rule(finished, rule)
    if wiring.rule_breaking:
        broke = np.flatnonzero(rng.random(n_trials) >= given["p"][0])
        shares = np.cumsum(given["q"][:, broke], axis=0)
        shares = shares[:-1] / shares[-1] if wiring.n_channels > 2 else shares
        channel = (rng.random(len(broke)) >= shares).sum(axis=0)
        fired[:, broke] = _finish(wiring, np.moveaxis(units[:, channel, :, broke], 0, -1), rng)

    rt, response = fired.min(axis=0), fired.argmin(axis=0)
    rt[(response == wiring.withheld) | (rt >= FOREVER)] = np.inf
    if wiring.omission:
        rt[rng.random(n_trials) < given["omission"][0]] = np.inf
    if wiring.lapse:
        guessed = np.flatnonzero(rng.random(n_trials) < given["lapse"][0])
        rt[guessed] = rng.pareto(1.0, len(guessed))
        response[guessed] = rng.choice(wiring.overt, size=len(guessed))
    rt[rt >= deadline] = np.inf
    return rt, np.where(np.isinf(rt), NO_RESPONSE, response)


def _finish(wiring: Wiring, units: Floats, rng: np.random.Generator) -> Floats:
    *own, t0 = units
    return t0 + wiring.kind.simulate(rng, wiring.truncated, *own)


def _with_extra_noise(units: Floats, eta: Floats) -> Floats:
    mu, sigma, t0 = units
    if (sigma + eta <= 0).any():
        raise InputError(f"sigma + eta must be above 0, but reaches {(sigma + eta).min():g}.")
    return np.stack([mu, sigma + eta, t0])


def _finish_together(units: Floats, rho: Floats, rng: np.random.Generator) -> Floats:
    mu, sigma, t0 = units
    noise = rng.standard_normal(mu.shape)
    noise[1] = rho * noise[0] + np.sqrt(1 - rho**2) * noise[1]
    return t0 + finishing_time(mu + sigma * noise)


def _pooled(wiring: Wiring, units: Floats) -> Floats:
    powers = [parameter.coactivation for parameter in wiring.unit_parameters]
    pairs = zip(units, powers, strict=True)
    return np.stack(
        [(x**power).sum(axis=0) ** (1 / power) if power else x[0] for x, power in pairs]
    )


def _apply_rule(finished: Floats, rule: Indices) -> Floats:
    """Under OR, yes (the first response) takes its first finisher, and no its last."""
    is_yes = np.arange(finished.shape[1])[:, None] == 0
    takes_first = is_yes == (rule == RULES.index("OR"))
    return np.where(takes_first, finished.min(axis=0), finished.max(axis=0))


def _apply_settled_rule(finished: Floats, rule: Indices) -> Floats:
    time, decision = finished.min(axis=1), finished.argmin(axis=1)
    responses = np.arange(2)[:, None]
    by_and_or = _apply_rule(np.where(decision[:, None] == responses, time[:, None], np.inf), rule)
    by_xor = np.where((decision[0] == decision[1]) == responses, time.max(axis=0), np.inf)
    return np.where(rule == RULES.index("XOR"), by_xor, by_and_or)
