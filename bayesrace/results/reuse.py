"""Keep the latest predictions, which a fit's plots and tests would each simulate again."""

import hashlib
import weakref

import numpy as np

from bayesrace.design.binding import Binding
from bayesrace.numerics.arrays import Floats
from bayesrace.results.predictions import Predictions, predict

# One set for the whole process, however many fits it holds, and only while its fit lives.
_latest: dict[tuple[int, str, str], tuple[weakref.ref[Binding], Predictions]] = {}


def reused_predictions(
    binding: Binding, coefficients: Floats, rng: np.random.Generator
) -> Predictions:
    """What `predict` gives for a new generator, but read-only."""
    # A fit's draws and its trials' deadlines can be edited in place, so their contents count.
    digest = hashlib.sha256(repr(rng.bit_generator.state).encode())
    for array in coefficients, binding.conditions.trials.deadlines:
        digest.update(array.tobytes())
    key = id(binding), binding.conditions.wiring.kind.key, digest.hexdigest()
    if kept := _latest.get(key):
        return kept[1]
    _latest.clear()
    predictions = predict(binding, coefficients, rng)
    predictions.rt.flags.writeable = predictions.response.flags.writeable = False
    _latest[key] = weakref.ref(binding, lambda _: _latest.pop(key, None)), predictions
    return predictions
