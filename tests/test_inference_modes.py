"""The search for each participant's highest mode, against a climb that starts at the truth."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from detection_data import CHANNELS, PAPER, PLAIN, design

import bayesrace as br
from bayesrace.inference import laplace, modes
from bayesrace.inference.climbing import climb
from bayesrace.inference.target import Target
from bayesrace.numerics.simulator import simulate
from bayesrace.validation.sources import draw_prior


def study_from_the_prior(model, rules, repeats, people, seed):
    levels = {"participant": range(people), "rule": rules, "a": [0, 1], "b": [0, 1]}
    cells = pd.MultiIndex.from_product(levels.values(), names=levels).repeat(repeats)
    frame = cells.to_frame(index=False).assign(rt=0.6, response=["yes", "no"] * (len(cells) // 2))
    hierarchy = model.hierarchy(br.read_trials(frame, channels=["a", "b"]))
    rng, binding = np.random.default_rng(seed), hierarchy.design.binding
    truth, condition = draw_prior(hierarchy, rng).coefficients, binding.conditions.of_trial
    slots = binding.value_map(truth[None])[0][binding.slots[condition]].T
    rt, response = simulate(hierarchy.design.wiring, slots, binding.conditions.rule[condition], rng)
    frame = frame.assign(rt=rt, response=np.array(["yes", "no"])[response])
    return br.read_trials(frame, channels=["a", "b"], rt_unit="s"), truth


# Each has a participant with a far lower mode: many lapses in the first two, and then another p.
@pytest.mark.filterwarnings("ignore::bayesrace.errors.DataWarning")
@pytest.mark.parametrize(
    ("architecture", "study"),
    [
        ("logical", (["AND", "OR"], 30, 4, 10)),
        ("logical", (["OR"], 150, 6, 208)),
        ("coactive", (["AND", "OR"], 60, 4, 158)),
        ("coactive", (["AND", "OR"], 60, 4, 187)),
    ],
)
def test_nobody_is_left_on_a_lower_mode(architecture, study):
    model = br.Model(architecture, rule_breaking=True)
    trials, truth = study_from_the_prior(model, *study)
    target = Target.of(model.hierarchy(trials))
    found = laplace.approximate(target, np.random.default_rng(1))
    from_truth = climb(target, truth, found.prior_mean, found.precision, 100)
    assert (target.by_unit(from_truth) - target.by_unit(found.centre)).max() < 5


def test_the_first_guess_leaves_room_for_a_fixed_negative_eta():
    values = PAPER | {"mu": 2, "sigma": 1.3, "eta": -1.1}
    trials = PLAIN.simulate(design(1, 100), values, seed=1, channels=CHANNELS)
    target = Target.of(br.Model("redundant", fixed=["eta = -1.1"]).hierarchy(trials))
    found = laplace.approximate(target, np.random.default_rng(1))
    assert np.isfinite(target.by_unit(found.centre)).all()


def test_many_cells_of_p_add_no_starts():
    trials = br.example_trials().subset("participant == 'S2' and rule == 'OR'")
    frame = trials.frame.assign(day=np.resize(list("abcdefgh"), len(trials)))
    counts = []
    for formula in ("p ~ 1", "p ~ day"):
        model = br.Model("logical", rule_breaking=True, formulas=[formula])
        target = Target.of(model.hierarchy(br.read_trials(frame, channels=trials.channels)))
        with patch.object(modes, "climb", wraps=climb) as climbs:
            laplace.approximate(target, np.random.default_rng(1))
        counts.append(climbs.call_count)
    assert counts[0] == counts[1] > 0
