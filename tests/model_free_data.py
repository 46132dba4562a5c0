"""Trials for the model-free tests, written out condition by condition."""

import numpy as np
import pandas as pd

from bayesrace.data import Trials
from bayesrace.results.predictions import Predictions

TOY = {
    (1, 0): [0.28, 0.38, 0.42, 0.55],
    (0, 1): [0.32, 0.36, 0.48, 0.60],
    (1, 1): [0.25, 0.30, 0.35, 0.45],
}


def rows(cells, **columns):
    """From RTs by signals. A negative RT is a no, and NaN or infinity is no response."""
    signals = np.repeat(list(cells), [len(rt) for rt in cells.values()], axis=0)
    rt = np.concatenate([np.asarray(rt, float) for rt in cells.values()])
    rt[np.isinf(rt)] = np.nan
    frame = pd.DataFrame(signals, columns=list("abc")[: signals.shape[1]])
    response = pd.Categorical.from_codes(np.where(np.isnan(rt), -1, rt < 0), ["yes", "no"])
    defaults = {"participant": "S1", "rule": "OR"}
    return frame.assign(**(defaults | columns), response=response, rt=np.abs(rt))


def trials(*frames, **settings):
    frame = pd.concat(frames, ignore_index=True)
    frame = frame.astype({"participant": "category", "rule": "category"})
    return Trials(frame, tuple(name for name in "abc" if name in frame), **settings)


def finish(rng, n, level=1):
    return 0.15 + rng.gamma(4, 0.06 / level, n)


def race(rng, n, combine=np.minimum):
    both = combine(finish(rng, n), finish(rng, n))
    return {(1, 0): finish(rng, n), (0, 1): finish(rng, n), (1, 1): both}


def study(rng, people=6, n=40):
    """A detection study with all that every test needs: two levels, catch trials and history."""
    signals = rng.choice([0, 0, 1, 2], (people * n * 16, 2))
    frame = pd.DataFrame(signals, columns=["a", "b"])
    for name in "ab":
        frame[f"previous_{name}"] = pd.Categorical(["none", *frame[name].astype(str)[:-1]])
    frame = frame.assign(participant=np.repeat([f"S{i}" for i in range(people)], n * 16), rule="OR")
    response = pd.Categorical([None] * len(frame), ["yes", "no"])
    design = trials(frame.assign(response=response, rt=np.nan), withheld="no")
    return design.with_outcomes(*outcomes(rng, design))


def outcomes(rng, design):
    """An independent race of channels that sometimes fail, and sometimes fire at nothing."""
    levels = design.frame[["a", "b"]].to_numpy()
    fires = rng.random(levels.shape) < np.where(levels > 0, 0.7, 0.1)
    rt = np.where(fires, finish(rng, levels.shape, levels.clip(1)), np.inf).min(axis=1)
    return np.where(np.isfinite(rt), rt, np.nan), np.where(np.isfinite(rt), 0, -1)


def predictions(rng, observed, draws=12):
    rt, response = zip(*(outcomes(rng, observed) for _ in range(draws)), strict=True)
    return Predictions(observed, np.array(rt), np.array(response), ())
