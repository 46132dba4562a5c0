"""Draw trials from the process itself. Sharing no formula with the likelihood, it tests it."""

import numpy as np

from bayesrace.numerics.accumulators import ACCUMULATORS
from bayesrace.numerics.architectures import NO_RESPONSE, RULES, Wiring
from bayesrace.numerics.packing import Floats, Indices


def simulate(
    wiring: Wiring, slots: Floats, rule: Indices, rng: np.random.Generator
) -> tuple[Floats, Indices]:
    """RTs (infinite for none) and responses, for parameter values by slot and trial."""
    n_trials = slots.shape[1]
    n_unit_slots = len(wiring.unit_parameters) * wiring.n_units
    shape = len(wiring.unit_parameters), wiring.n_channels, wiring.n_responses, n_trials
    units = slots[:n_unit_slots].reshape(shape)
    names = [parameter.name for parameter in wiring.trial_parameters]
    chance = dict(zip(names, slots[n_unit_slots:], strict=True))

    if wiring.architecture == "coactive":
        fired = _finish(wiring, _pooled(wiring, units), rng)
    else:
        finished = _finish(wiring, units, rng)
        fired = finished[0] if wiring.architecture == "race" else _apply_rule(finished, rule)
    if wiring.rule_breaking:
        broke = np.flatnonzero(rng.random(n_trials) >= chance["p"])
        channel = (rng.random(len(broke)) >= chance["q"][broke]).astype(int)
        fired[:, broke] = _finish(wiring, np.moveaxis(units[:, channel, :, broke], 0, -1), rng)

    rt, response = fired.min(axis=0), fired.argmin(axis=0)
    if wiring.lapse:
        guessed = np.flatnonzero(rng.random(n_trials) < chance["lapse"])
        rt[guessed] = rng.pareto(1.0, len(guessed))
        response[guessed] = rng.integers(wiring.n_responses, size=len(guessed))
    return rt, np.where(np.isinf(rt), NO_RESPONSE, response)


def _finish(wiring: Wiring, units: Floats, rng: np.random.Generator) -> Floats:
    *own, t0 = units
    return t0 + ACCUMULATORS[wiring.accumulator].simulate(rng, wiring.truncated, *own)


def _pooled(wiring: Wiring, units: Floats) -> Floats:
    powers = [parameter.pooling for parameter in wiring.unit_parameters]
    pairs = zip(units, powers, strict=True)
    return np.stack(
        [(x**power).sum(axis=0) ** (1 / power) if power else x[0] for x, power in pairs]
    )


def _apply_rule(finished: Floats, rule: Indices) -> Floats:
    (first_yes, first_no), (last_yes, last_no) = finished.min(axis=0), finished.max(axis=0)
    return np.where(rule == RULES.index("OR"), [first_yes, last_no], [last_yes, first_no])
