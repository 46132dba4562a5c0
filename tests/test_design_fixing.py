"""Fixed values, and the check that something sets the scale."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesrace as br

FRAME = pd.DataFrame(
    product(range(4), ["AND", "OR"], [0, 1], [0, 1]),
    columns=["participant", "rule", "lower", "upper"],
).assign(
    group=lambda f: np.where(f.participant < 2, "old", "young"),
    delay=lambda f: 0.5 * f.lower,
    block=lambda f: 1 + f.upper,
)
TRIALS = br.read_design(FRAME, channels=["lower", "upper"])


def trial_values(design, name):
    """By trial and slot, at arbitrary coefficients."""
    binding, wiring = design.binding, design.wiring
    names = [p.name for p in wiring.unit_parameters for _ in range(wiring.n_units)]
    names += [p.name for p in wiring.trial_parameters]
    coefficients = np.random.default_rng(0).normal(size=(1, 4, design.size))
    slots = binding.slots[binding.conditions.of_trial][:, np.array(names) == name]
    return binding.value_map(coefficients)[0][slots]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("p = 1", "participant >= 0"),
        ("p[rule=AND] = 1", "rule == 'AND'"),
        ("p[ rule = 'AND', lower=1 ]=1e0", "rule == 'AND' and lower == 1"),
        ("p[delay=0.50] = 1", "delay == 0.5"),
        ("p[delay=0] = 1", "delay == 0"),
        ("p[block=2.0] = 1", "block == 2"),
        ("p[n_present=2] = 1", "lower + upper == 2"),
        ("p[group=old] = 1", "group == 'old'"),
    ],
)
def test_exactly_the_named_cells_are_fixed(text, rows):
    design = br.Model("logical", rule_breaking=True, fixed=[text]).design(TRIALS)
    assert ((trial_values(design, "p")[:, 0] == 1) == FRAME.eval(rows)).all()


@pytest.mark.parametrize(("scale", "matches"), [("match", True), ("mismatch", False)])
def test_the_scale_fixes_the_named_accumulators(scale, matches):
    sv = trial_values(br.Model("logical", scale=scale).design(TRIALS), "sv")
    agrees = np.c_[FRAME.lower == 1, FRAME.lower == 0, FRAME.upper == 1, FRAME.upper == 0]
    assert ((sv == 1) == (agrees == matches)).all()


def test_fixing_every_cell_removes_the_parameter():
    fixed = ["A[rule=AND] = 0", "A[rule=OR] = 0.5"]
    design = br.Model("logical", formulas=["A ~ rule"], fixed=fixed).design(TRIALS)
    assert "A" not in design.free
    assert (np.where(FRAME.rule == "OR", 0.5, 0) == trial_values(design, "A").T).all()


def test_a_rule_may_be_fixed_although_the_trials_lack_it():
    model = br.Model("logical", rule_breaking=True, fixed=["p[rule=AND] = 1"])
    assert model.design(TRIALS.subset("rule == 'OR'")).free["p"].size == 1


def test_a_plain_race_may_have_rules_of_its_own():
    frame = pd.DataFrame(product("lr", ["colour", "shape"]), columns=["stimulus", "rule"])
    trials = br.read_design(frame, stimulus="stimulus")
    design = br.Model("race", fixed=["A[rule=shape] = 0"]).design(trials)
    assert design.free["A"].cells.rule.tolist() == ["colour"]
    with pytest.raises(br.InputError, match="no level 'AND'"):
        br.Model("race", fixed=["A[rule=AND] = 0"]).design(trials)


@pytest.mark.parametrize(
    ("fixed", "message"),
    [
        (["A"], "Write a fixed value as"),
        (["A[rule] = 0"], "Write a fixed value as"),
        (["A = B"], "Write a fixed value as"),
        (["a = 0"], "parameters are"),
        (["B = 0"], "above 0"),
        (["v = 1e999"], "finite"),
        (["lapse = 2"], "from 0 to 1"),
        (["A[rule=NOR] = 0"], "no level 'NOR', only AND, OR"),
        (["A[colour=red] = 0"], "not a column"),
        (["A[rule=AND, rule=OR] = 0"], "fixes nothing"),
        (["v[accumulator=yes, present=True, match=False] = 0"], "fixes nothing"),
        (["A = 0", "A[rule=OR] = 1"], "two values"),
        (["sv = 0.5"], "scale='none'"),
        (["v = 1", "sv = 1", "B = 1", "A = 0", "t0 = 0", "lapse = 0"], "from 1 to"),
    ],
)
def test_bad_fixings_are_explained(fixed, message):
    with pytest.raises(br.InputError, match=message):
        br.Model("logical", fixed=fixed).design(TRIALS)


def has_scale(formulas, fixed, architecture="logical"):
    try:
        br.Model(architecture, formulas=formulas, fixed=fixed, scale="none").design(TRIALS)
    except br.InputError as error:
        if "Nothing sets the scale: v, sv, B, A" in str(error):
            return False
        raise
    return True


BY_RULE = ["v ~ match * rule", "sv ~ match * rule", "B ~ rule", "A ~ rule"]


@pytest.mark.parametrize("architecture", ["logical", "coactive"])
@pytest.mark.parametrize(
    ("formulas", "fixed", "expected"),
    [
        ([], [], False),
        ([], ["A = 0"], False),
        ([], ["t0 = 0.2"], False),
        ([], ["v[match=False] = 0"], False),
        ([], ["v[match=False] = 1"], True),
        ([], ["A = 0.5"], True),
        ([], ["B[rule=AND] = 1"], True),
        (BY_RULE, ["B[rule=AND] = 1"], False),
        (BY_RULE, ["sv[match=True] = 1"], True),
        (["v ~ 0 + delay"], [], False),
        (["B ~ 0 + block"], [], True),
        ([], ["B[group=old] = 1"], False),
        ([], ["B[group=old] = 1", "A[group=young] = 1"], True),
    ],
)
def test_the_scale_check(architecture, formulas, fixed, expected):
    assert has_scale(formulas, fixed, architecture) == expected


FACTORS = st.sets(st.sampled_from(["accumulator", "rule", "present"]))


@settings(max_examples=30)
@given(st.fixed_dictionaries(dict.fromkeys(["v", "sv", "B", "A"], FACTORS)), st.booleans())
def test_one_fixed_cell_suffices_unless_all_parameters_share_a_factor(factors, no_start_range):
    factors["sv"] |= {"rule"}
    formulas = [f"{name} ~ {' * '.join(sorted(used)) or 1}" for name, used in factors.items()]
    cell = ", ".join(
        f"{name}={level}"
        for name, level in {"accumulator": "yes", "rule": "OR", "present": True}.items()
        if name in factors["sv"]
    )
    fixed = [f"sv[{cell}] = 1", *["A = 0"] * no_start_range]
    shared = set.intersection(*(x for name, x in factors.items() if f"{name} = 0" not in fixed))
    assert has_scale(formulas, fixed) == (not shared)
