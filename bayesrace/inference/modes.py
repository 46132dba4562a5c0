"""Search for each unit's highest mode. All chains start there, so R-hat cannot show a miss."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesrace.design.design import Design
from bayesrace.inference.climbing import climb, highest
from bayesrace.inference.target import Target
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.links import LINKS

_RANDOM_STARTS = 2
_STEPS, _HELD_STEPS = 30, 12
# On the link scale. Holding a coefficient is giving it a prior of this precision.
_HOLD, _NO_LAPSES, _EARLIER, _MOSTLY = 1e3, -8.0, -1.5, 2.5
# Each costs two climbs, so beyond this many cells they are only flipped together.
_MOST_FLIPPED_CELLS = 6


def search(
    target: Target, guess: Floats, mean: Floats, sd: Floats, rng: np.random.Generator
) -> Floats:
    precision = np.diag(sd**-2)
    starts = [guess, *(guess + 0.3 * sd * rng.normal(size=(_RANDOM_STARTS, *target.shape)))]
    for account in _other_accounts(target):
        start, held = guess.copy(), np.zeros(target.shape[1], dtype=bool)
        for name, cells in account.items():
            own, coefficients = _coefficients(target, name, cells)
            start = np.where(own, coefficients + (guess if name == "t0" else 0), start)
            held |= own
        # Until the rest have adapted, these would only slide back.
        holding = np.diag(np.where(held, _HOLD, sd**-2))
        starts.append(climb(target, start, np.where(held, start, mean), holding, _HELD_STEPS))
    peaks = [climb(target, start, mean, precision, _STEPS) for start in starts]
    return highest(target, peaks, mean, precision)


def _other_accounts(target: Target) -> Iterator[dict[str, Floats]]:
    """Other explanations of the same trials, as values by cell. Those of t0 are shifts."""
    counts = {name: len(free.cell_basis) for name, free in target.hierarchy.design.free.items()}
    # A climb from a poor guess can write off a whole kind of trial as lapses.
    if "lapse" in counts:
        values = {"lapse": _NO_LAPSES, "t0": _EARLIER}
        yield {name: np.full(counts[name], x) for name, x in values.items() if name in counts}
    # Mostly following a rule and mostly breaking it are often both modes, cell by cell.
    if count := counts.get("p", 0):
        flips = np.eye(count) if 1 < count <= _MOST_FLIPPED_CELLS else np.zeros((0, count))
        signs = np.vstack([np.ones(count), 1 - 2 * flips, -np.ones(count)])
        yield from ({"p": _MOSTLY * row} for row in signs)


def _coefficients(target: Target, name: str, cells: Floats) -> tuple[np.ndarray, Floats]:
    """Which of a unit's coefficients are this parameter's, and those that give these cells."""
    design = target.hierarchy.design
    own, found = np.zeros(design.size, dtype=bool), np.zeros(design.group_map.shape[:2])
    own[design.spans[name]] = True
    found[:, own] = np.linalg.lstsq(design.free[name].cell_basis, cells)[0]
    if target.hierarchy.pooling == "complete":
        own = design.group_map[:, own].any(axis=(0, 1))
    return own, _for_units(target, found)


def first_guess(target: Target) -> Floats:
    """The prior's centre, moved to each participant's time scale."""
    design = target.hierarchy.design
    guess = np.tile(target.hierarchy.unpooled[0], (len(design.trials.participants), 1))
    rt = design.trials.frame.groupby("participant", observed=True)["rt"]
    latest = pd.Series(design.binding.latest_t0).groupby(
        design.trials.frame["participant"], observed=True
    )
    fastest = (rt.quantile(0.1) if design.wiring.lapse else latest.min()).fillna(1.0).to_numpy()
    typical = rt.median().fillna(1.0).to_numpy()
    for name, free in design.free.items():
        if free.parameter.follows_time and () in free.within.terms:
            value = np.minimum(
                free.parameter.typical(typical), 0.7 * fastest if name == "t0" else np.inf
            )
            value += 2 * _most_taken_from_sigma(design) if name == "sigma" else 0
            guess[:, design.spans[name].start] = LINKS[free.parameter.link].forward(value)
    return _for_units(target, guess)


def _most_taken_from_sigma(design: Design) -> float:
    """By an eta that is fixed below 0."""
    if not design.wiring.interacts:
        return 0.0
    places = design.binding.slots[:, design.wiring.slots_of("eta")]
    return -float(design.binding.value_map.constants[places].min(initial=0))


def _for_units(target: Target, coefficients: Floats) -> Floats:
    """Participants' own or, if they share them, those nearest to the smallest of theirs."""
    if target.hierarchy.pooling != "complete":
        return coefficients
    shared = target.hierarchy.design.group_map.reshape(coefficients.size, -1)
    smallest = np.broadcast_to(coefficients.min(axis=0), coefficients.shape)
    return np.linalg.lstsq(shared, smallest.ravel())[0][None]
