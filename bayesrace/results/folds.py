"""Deal trials into folds."""

import numpy as np

from bayesrace.data import Trials
from bayesrace.design.levels import distinct, is_factor
from bayesrace.errors import InputError, check_whole, listing
from bayesrace.numerics.arrays import Indices


def assign_folds(trials: Trials, k: int, seed: int) -> Indices:
    """Spread each participant's trials of each condition evenly. No model has a say."""
    check_whole("k", k, 2)
    check_whole("seed", seed, 0)
    frame = trials.frame
    if k > len(frame):
        raise InputError(f"k is {k}, but there are only {len(frame)} trials.")
    counts = frame["participant"].value_counts()
    if len(alone := counts.index[counts < 2]):
        raise InputError(f"K-fold needs two trials from everyone, but {listing(alone)} gave one.")
    leading = [
        name for name in ("participant", "rule", *trials.channels, "stimulus") if name in frame
    ]
    others = [name for name in frame.drop(columns=[*leading, "response"]) if is_factor(frame[name])]
    # The first columns are balanced best, so one that merely labels trials must come last.
    stratum = distinct(frame, leading + sorted(others, key=lambda name: frame[name].nunique()))[1]
    rng = np.random.default_rng([seed, *b"folds"])
    folds = np.empty(len(frame), dtype=np.int64)
    folds[np.lexsort((rng.random(len(frame)), stratum))] = np.arange(len(frame)) % k
    return folds
