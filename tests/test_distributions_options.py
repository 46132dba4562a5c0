"""The PyMC distributions agree with `Model.log_likelihood` under every further option."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from recovering import by, crossed

import bayesrace as br

PYTHON = pytensor.compile.Mode(linker="py", optimizer="None")
LBA = {"sv": 1.0, "B": 0.8, "A": 0.5, "t0": 0.2, "lapse": 0.05}


def assert_same(distribution, model, design, values):
    trials = model.simulate(design, values, seed=1)
    observed = np.c_[trials.frame["rt"].fillna(np.inf), trials.frame["response"].cat.codes]
    found = pm.logp(distribution, observed).eval(mode=PYTHON)
    np.testing.assert_allclose(found, model.log_likelihood(trials, values), atol=1e-6)
    assert pm.draw(distribution, random_seed=1, mode=PYTHON).shape[-1] == 2


def test_detection():
    frame = crossed(20, rule=["AND", "OR"], a=[0, 1], b=[0, 1])
    shared = {"sigma": 0.6, "rho": -0.4, "eta": 0.1, "lapse": 0.1, "omission": 0.05}
    present = frame[["a", "b"]].to_numpy(bool)
    distribution = br.Redundant.dist(
        mu=[3.0, 2.5], present=present, rule=frame["rule"], deadline=0.5, **shared
    )
    design = br.read_design(frame, channels=["a", "b"], withheld="no", deadline=0.5)
    values = shared | {"mu": by("channel", a=3.0, b=2.5)}
    assert_same(distribution, br.Model("redundant"), design, values)


def test_go_no_go_in_a_window_with_a_deadline_for_each_trial():
    frame = pd.DataFrame({"stimulus": "go", "limit": np.linspace(0.6, 1.5, 60)})
    timing = {"window": (0.4, 1.2)}
    distribution = br.Race.dist(v=[2, 1], withheld=1, deadline=frame["limit"], **timing, **LBA)
    design = br.read_design(
        frame, responses=["go", "stop"], withheld="stop", deadline="limit", **timing
    )
    assert_same(distribution, br.Model("race"), design, LBA | {"v": by("match", yes=2, no=1)})


@pytest.mark.parametrize(("rule", "channels"), [("XOR", "ab"), ("AND", "abc")])
def test_settled_channels_and_weights(rule, channels):
    weights = [3, 2, 1] if len(channels) == 3 else 0.3
    shared = LBA | {"p": 0.7}
    v = np.tile([2, 1], (len(channels), 1))
    distribution = br.Logical.dist(v=v, q=weights, rule=rule, settled=True, **shared)
    frame = pd.DataFrame(dict.fromkeys(channels, [1] * 40))
    design = br.read_design(frame, channels=list(channels), rule=rule)
    q = by("channel", a=3, b=2, c=1) if len(channels) == 3 else weights
    model = br.Model("logical", rule_breaking=True, settled=True)
    assert_same(distribution, model, design, shared | {"v": by("match", yes=2, no=1), "q": q})


@pytest.mark.parametrize(
    ("distribution", "arguments", "message"),
    [
        (br.Redundant, {"mu": [3, 3, 3], "sigma": 1, "rho": 0.3}, "two channels"),
        (br.Redundant, {"mu": 3, "sigma": 1}, "two or more channels"),
        (br.Race, LBA | {"v": [2, 1], "withheld": 2}, "withheld is the index"),
        (br.Race, LBA | {"v": [2, 1], "window": (2, 1)}, "rising times"),
        (br.Race, LBA | {"v": [2, 1], "deadline": -1}, "positive number"),
        (br.Race, LBA | {"v": [2, 1], "settled": True}, "Only 'logical'"),
    ],
)
def test_bad_options_are_explained(distribution, arguments, message):
    with pytest.raises(br.InputError, match=message):
        distribution.dist(**arguments)
