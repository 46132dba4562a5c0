"""Find one part's maximum, from several starts."""

from itertools import product

import numpy as np

from bayesrace.ml.axes import Axes
from bayesrace.ml.newton import Summit, climb
from bayesrace.ml.parts import Part
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.links import LINKS
from bayesrace.numerics.parameters import FIRST_CHANNEL, RULE_FOLLOWING, Parameter

# All in units of log-likelihood. A search has converged if a further step promises under SETTLED.
SETTLED = 1e-3
INDIFFERENT = 1e-5
_ADAPTED, _ROUGH, _FINE = 0.1, 5e-3, 1e-8
_ROUGH_STEPS, _FINE_STEPS = 60, 300
# How much of the best point so far a later start draws again.
_REDRAWN = 0.35
# A probability of about 0.97, on either kind of axes.
_NEARLY_ALWAYS = 3.0


def search(part: Part, starts: int, rng: np.random.Generator) -> Summit:
    """The first two thirds of the starts are independent. The rest vary the best point so far."""
    best = Summit(part.lower, -np.inf, np.inf)
    for start in range(starts):
        x = draw_start(part, rng)
        if 3 * start >= 2 * starts and best.height > -np.inf:
            # A = 0 and p = 1 can hold a climb even where there is a higher point inside.
            redrawn = on_limit(part, best.x) | (rng.random(len(x)) < _REDRAWN)
            varied = np.where(redrawn, x, best.x)
            x = varied if part.height(varied) > -np.inf else x
        best = _higher(best, climb(part, x, _ROUGH, _ROUGH_STEPS))
    return _polish(part, _try_other_strategies(part, best).x) if best.height > -np.inf else best


def on_limit(part: Part, x: Floats) -> np.ndarray:
    return (x <= part.lower) | (x >= part.upper)


def moved(x: Floats, coordinate: int, to: Floats | float) -> Floats:
    return np.where(np.arange(len(x)) == coordinate, to, x)


def draw_start(part: Part, rng: np.random.Generator) -> Floats:
    """A random point on the time scale of the part's trials."""
    rt = part.likelihood.rt[np.isfinite(part.likelihood.rt)]
    rt = rt if len(rt) else np.ones(1)
    fastest = (
        np.quantile(rt, 0.05) if part.likelihood.wiring.lapse else min(part.latest_t0, rt.min())
    )
    points = [axes.locate(_draw_values(axes, fastest, np.median(rt), rng)) for axes in part.axes]
    return np.concatenate(points).clip(part.lower, part.upper)


def _draw_values(axes: Axes, fastest: float, typical: float, rng: np.random.Generator) -> Floats:
    parameter, count = axes.parameter, len(axes.places)
    if parameter.name == "t0":
        return np.full(count, fastest * rng.uniform(0.1, 0.97))
    link, usual = LINKS[parameter.link], parameter.prior
    centre = link.forward(parameter.typical(typical))
    spread = usual.sd * rng.normal() + usual.effect_sd * rng.normal(size=count)
    spread *= typical**parameter.time_power if parameter.link == "identity" else 1
    side = rng.choice([-1, 1], count, p=[0.3, 0.7]) if parameter == RULE_FOLLOWING else 1
    return link.inverse(side * (centre + 0.6 * spread))


def _higher(first: Summit, second: Summit) -> Summit:
    return second if second.height > first.height else first


def _coordinates(part: Part, parameter: Parameter) -> list[int]:
    pairs = zip(part.axes, part.spans, strict=True)
    return [
        i
        for axes, span in pairs
        if axes.parameter == parameter
        for i in range(span.start, span.stop)
    ]


def _try_other_strategies(part: Part, best: Summit) -> Summit:
    """Nearly always following the rule and nearly always breaking it are often both maxima."""
    strategies = _coordinates(part, RULE_FOLLOWING)
    while True:
        before = best.height
        for coordinate, end in product(strategies, (-_NEARLY_ALWAYS, _NEARLY_ALWAYS)):
            if abs(best.x[coordinate] - end) < 1:
                continue
            x = moved(best.x, coordinate, end)
            x[_coordinates(part, FIRST_CHANNEL)] = 0
            # Until the rest have adapted, p would only slide back.
            x = climb(part, x, _ADAPTED, _ROUGH_STEPS, held=strategies).x
            best = _higher(best, climb(part, x, _ROUGH, _ROUGH_STEPS))
        if best.height < before + _ADAPTED:
            return best


def _polish(part: Part, x: Floats) -> Summit:
    best = climb(part, x, _FINE, _FINE_STEPS, precise=True)
    # At p = 1, q has no gradient, but it decides whether a lower p would gain.
    for idle in np.flatnonzero(part.gradients(best.x[None])[0] == 0).tolist():
        for limit in (part.lower, part.upper):
            other = climb(part, moved(best.x, idle, limit), _FINE, _FINE_STEPS, precise=True)
            best = other if other.height > best.height + INDIFFERENT else best
    return _settle_on_limits(part, best)


def _settle_on_limits(part: Part, best: Summit) -> Summit:
    """A climb stops short of a limit towards which the likelihood levels off. Go all the way."""
    for coordinate in np.flatnonzero(~on_limit(part, best.x)).tolist():
        level = []
        for limit in (part.lower, part.upper):
            x = moved(best.x, coordinate, limit)
            # From nearby, the others may have to make up for it, as B does for A.
            if abs(limit[coordinate] - best.x[coordinate]) < 0.2:
                x = climb(part, x, _FINE, _FINE_STEPS, precise=True).x
            if part.height(x) > best.height - INDIFFERENT:
                level.append(x)
        if len(level) == 1:
            best = Summit(level[0], part.height(level[0]), best.promise)
    return climb(part, best.x, _FINE, _FINE_STEPS, precise=True)
