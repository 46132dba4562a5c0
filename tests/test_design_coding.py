"""Designs span what their formulas say, and imply priors that do not depend on the coding."""

import tracemalloc
from itertools import product

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayesrace as br
from bayesrace.design import parameter

PRIOR = br.Prior(centre=2.0, sd=0.7, effect_sd=0.3, between_sd=0.2, between_effect_sd=0.1)


def study(seed=0):
    """Seven people in unequal groups, with a 2 x 3 design and a covariate at each level."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        product(range(7), ["a1", "a2"], ["b1", "b2", "b3"], ["left", "right"]),
        columns=["participant", "a", "b", "stimulus"],
    )
    return frame.assign(
        x=rng.normal(5, 2, len(frame)),
        group=np.array(list("ggggghh"))[frame.participant],
        age=rng.uniform(20, 60, 7)[frame.participant],
    )


def hierarchy(frame, right_side, **settings):
    model = br.Model("race", formulas=[f"B ~ {right_side}"], priors={"B": PRIOR}, **settings)
    return model.hierarchy(br.read_design(frame, stimulus="stimulus"))


def on_trials(design):
    """Log B of each trial's first accumulator, by participant coefficient and by group one."""
    binding, wiring = design.binding, design.wiring
    slot = [p.name for p in wiring.parameters].index("B") * wiring.n_units
    own = binding.value_map.matrix.toarray()[binding.slots[binding.conditions.of_trial, slot]]
    return own, own @ design.group_map.reshape(own.shape[1], -1)


def implied_prior(hierarchy):
    """The mean of those, and their covariance when group SDs are at their prior means."""
    design = hierarchy.design
    own, group = on_trials(design)
    sd = np.tile(hierarchy.between_sd[design.term_of_coefficient], len(design.trials.participants))
    covariance = (group * hierarchy.sd**2) @ group.T + (own * sd**2) @ own.T
    return np.column_stack([group @ hierarchy.mean, covariance])


def assert_same_span(first, second):
    ranks = [np.linalg.matrix_rank(x, tol=1e-7) for x in (first, second, np.c_[first, second])]
    assert len(set(ranks)) == 1, ranks


TERMS = st.sets(st.sampled_from(["a", "b", "x", "group", "age"]), min_size=1, max_size=3)
FORMULAS = st.builds(
    lambda start, terms: " + ".join([start, *(":".join(sorted(term)) for term in terms)]),
    st.sampled_from("01"),
    st.lists(TERMS, min_size=1, max_size=3),
)


def with_gaps(frame):
    """One cell is empty for everyone, and one participant lacks a level."""
    return frame.query("not (a == 'a2' and b == 'b3') and not (participant == 2 and a == 'a1')")


@settings(max_examples=40)
@given(FORMULAS, st.booleans())
def test_the_group_spans_what_formulaic_encodes(right_side, gaps):
    frame = with_gaps(study()) if gaps else study()
    expected = formulaic.model_matrix(right_side, frame, output="numpy")
    assert_same_span(on_trials(hierarchy(frame, right_side).design)[1], np.asarray(expected))


@settings(max_examples=15)
@given(FORMULAS, st.permutations(["b1", "b2", "b3"]), st.booleans())
def test_priors_ignore_level_order_and_units(right_side, order, gaps):
    frame = with_gaps(study()) if gaps else study()
    recoded = frame.assign(
        a=pd.Categorical(frame.a, ["a2", "a1"]),
        b=pd.Categorical(frame.b, order),
        group=pd.Categorical(frame.group, ["h", "g"]),
        x=frame.x * -1000,
        age=frame.age / 100,
    )
    first, second = (implied_prior(hierarchy(f, right_side)) for f in (frame, recoded))
    assert_allclose(first, second, atol=1e-8)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    "spellings",
    [
        ("b", "0 + b", "b - 1"),
        ("a * b", "b * a", "a:b", "0 + a:b", "a / b"),
        ("a * group", "0 + group:a"),
        ("a * x", "0 + a + a:x"),
    ],
)
def test_priors_ignore_how_a_formula_is_spelled(spellings, gaps):
    frame = with_gaps(study()) if gaps else study()
    first, *others = (implied_prior(hierarchy(frame, text)) for text in spellings)
    for other in others:
        assert_allclose(other, first, atol=1e-10)


def test_priors_ignore_a_covariates_origin():
    frame = study()
    moved = implied_prior(hierarchy(frame.assign(x=frame.x + 1e6), "a * x"))
    assert_allclose(moved, implied_prior(hierarchy(frame, "a * x")), atol=1e-7)


@pytest.mark.parametrize("factor", ["a", "group"])
def test_an_effect_is_half_the_difference_however_unbalanced(factor):
    frame = with_gaps(study())
    built = hierarchy(frame, factor)
    first, second = on_trials(built.design)[1][np.unique(frame[factor], return_index=True)[1]]
    assert np.linalg.norm((first - second) / 2 * built.sd) == pytest.approx(PRIOR.effect_sd)
    assert np.linalg.norm((first + second) / 2 * built.sd) == pytest.approx(PRIOR.sd)
    assert (first + second) / 2 @ built.mean == pytest.approx(np.log(PRIOR.centre))


@pytest.mark.parametrize("inner", ["Item", "item"])
@pytest.mark.parametrize("operator", "/+")
def test_nested_factors_work_under_any_name(inner, operator):
    frame = study()
    frame[inner] = frame.a + frame.b
    design = hierarchy(frame, f"a {operator} {inner}").design
    assert design.free["B"].within.terms == [(), ("a",), *[(inner,)] * 4]
    assert_same_span(on_trials(design)[1], pd.get_dummies(frame[inner]).to_numpy(float))


@pytest.mark.parametrize(("first", "second"), [("a", "copy"), ("x", "y"), ("group", "site")])
def test_confounded_columns_are_named(first, second):
    frame = study()
    frame = frame.assign(copy=frame.a + "!", y=2 * frame.x + 1, site=frame.group + "!")
    with pytest.raises(br.InputError, match=f"{second} is confounded with {first}"):
        hierarchy(frame, f"{first} + {second}")


def test_a_group_level_predictor_adds_nothing_to_a_participant():
    design = hierarchy(study(), "a * group + age").design.free["B"]
    assert (design.between_columns, design.size, len(design.group.names)) == (
        ["group", "age"],
        2,
        5,
    )


def test_one_participant_is_unpooled_and_has_no_groups():
    built = hierarchy(study().query("participant == 0"), "a * group + age")
    span = built.design.spans["B"]
    assert built.pooling == "none"
    assert_allclose(built.unpooled[1][span], [np.hypot(0.7, 0.2), np.hypot(0.3, 0.1)])


def test_a_covariate_is_reported_only_where_the_trials_can_tell():
    frame = study()
    frame["x"] = frame.x.where(frame.a == "a2", 0.0)
    design = hierarchy(frame, "a * x").design.free["B"]
    assert design.cells.a.tolist() == ["a1", "a2", "a2", "a2"]
    assert design.cells.x[0] == 0
    assert design.cell_basis.shape == (4, 3)


def test_a_group_of_one_is_reported_at_its_own_age():
    frame = study()
    frame["group"] = np.where(frame.participant == 0, "alone", "rest")
    groups = hierarchy(frame, "group * age").design.free["B"].groups
    assert groups.age[groups.group == "alone"].tolist() == [frame.age[0]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a": "a2", "b": "b3"}, "say nothing about B for a=a2, b=b3"),
        ({"b": "b9"}, "not fitted for b9"),
        ({"participant": 99}, "no estimates for participants 99"),
    ],
)
def test_other_trials_must_be_within_reach(change, message):
    design = hierarchy(with_gaps(study()), "a * b").design
    with pytest.raises(br.InputError, match=message):
        design.bind(br.read_design(study().assign(**change), stimulus="stimulus"))


@pytest.mark.parametrize(
    ("column", "message"),
    [("rt", "what the model explains"), ("colour", "not a column"), ("gappy", "rows 3 ")],
)
def test_unusable_columns_are_named(column, message):
    frame = study()
    with pytest.raises(br.InputError, match=message):
        hierarchy(frame.assign(gappy=frame.x.mask(frame.index == 3)), column)


@pytest.mark.parametrize("own_column", [{}, {"match": [True, False]}])
def test_without_a_stimulus_the_advice_works(own_column):
    trials = br.read_design(pd.DataFrame({"x": [1, 2]} | own_column), responses=["l", "r"])
    with pytest.raises(br.InputError, match=r"stimulus=.*'v ~ accumulator', 'sv ~ 1'"):
        br.Model("race").design(trials)
    assert br.Model("race", formulas=["v ~ accumulator", "sv ~ 1"]).count_parameters(trials) == 7


def test_a_channel_may_not_take_a_derived_name():
    frame = pd.DataFrame({"signal": [0, 1], "tone": [1, 0]})
    trials = br.read_design(frame, channels=["signal", "tone"], rule="OR")
    with pytest.raises(br.InputError, match="derives 'signal' itself"):
        br.Model("logical").design(trials)


@pytest.mark.parametrize("right_side", ["trial", "a * b * person"])
def test_an_identifier_is_refused(right_side):
    frame = pd.concat(
        [study().assign(participant=lambda f, i=i: f.participant + 7 * i) for i in range(15)]
    )
    frame = frame.assign(
        trial=[f"t{i}" for i in range(len(frame))], person=frame.participant.astype(str) + "p"
    )
    with pytest.raises(br.InputError, match="Is one of those an identifier"):
        hierarchy(frame, right_side)


def test_encoding_in_parts_changes_nothing(monkeypatch):
    whole = on_trials(hierarchy(study(), "a * x").design)[0]
    monkeypatch.setattr(parameter, "_CELLS_AT_ONCE", 50)
    assert_allclose(on_trials(hierarchy(study(), "a * x").design)[0], whole, atol=1e-12)


def test_a_trial_level_covariate_needs_little_memory_per_trial():
    frame = study().sample(20_000, replace=True, random_state=0)
    frame["x"] = np.random.default_rng(0).normal(size=len(frame))
    tracemalloc.start()
    try:
        hierarchy(frame, "a * b + x")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4000 * len(frame)
