"""Simulating participants who differ."""

import numpy as np
import pandas as pd
import pytest

import bayesrace as br

MODEL = br.Model("race")
RATES = pd.DataFrame({"match": [True, False], "value": [3.0, 0.5]})
VALUES = {"v": RATES, "sv": 1, "B": 0.8, "A": 0, "t0": 0.2, "lapse": 0}


def test_people_are_normal_on_the_link_scale_around_the_values():
    n, sds = 4000, {"v": 0.5, "B": 0.2, "A": 1, "lapse": 1}
    values = MODEL.vary(VALUES, n, sds, correlation=0.6, seed=1)
    rates = values["v"]["value"].to_numpy().reshape(n, 2)
    z = np.column_stack([(rates - [3, 0.5]) / 0.5, np.log(values["B"]["value"] / 0.8) / 0.2])
    np.testing.assert_allclose(z.mean(axis=0), 0, atol=4 / n**0.5)
    expected = [[1, 0.6, 0], [0.6, 1, 0], [0, 0, 1]]
    np.testing.assert_allclose(np.cov(z.T), expected, atol=4 * (2 / n) ** 0.5)
    assert not values["A"]["value"].any()
    assert not values["lapse"]["value"].any()
    assert values["t0"] == 0.2


def test_a_design_without_participants_goes_to_each_one_named():
    values = MODEL.vary(VALUES | {"t0": 100}, ["b", "a", "c"], {"t0": 1}, seed=1)
    design = pd.DataFrame({"stimulus": ["left", "right"] * 20})
    people = MODEL.simulate(design, values, seed=1).frame.groupby("participant")["rt"]
    assert people.size().to_dict() == dict.fromkeys("abc", 40)
    t0 = values["t0"].set_index("participant")["value"]
    assert people.min().to_dict() == pytest.approx(t0.to_dict(), abs=0.5)
    assert MODEL.simulate(design.assign(Participant="a"), values).participants == ("a",)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"participants": 0}, "at least 1"),
        ({"participants": ["a", "a"]}, "distinct names"),
        ({"participants": "abc"}, "distinct names"),
        ({"between_sd": 0.2}, "dicts by parameter"),
        ({"between_sd": {"b": 0.2}}, "but not 'b'"),
        ({"between_sd": {"B": -1}}, "0 or more"),
        ({"correlation": 2}, "from 0 to 1"),
        ({"values": VALUES | {"B": -1}}, "B must be above 0"),
        ({"values": {"B": RATES.assign(participant="a")}}, "already has participants"),
    ],
)
def test_bad_requests_are_refused(changes, message):
    with pytest.raises(br.InputError, match=message):
        MODEL.vary(**{"values": VALUES, "participants": 3, "between_sd": {"B": 0.2}} | changes)


def test_parameters_varied_in_turn_with_one_seed_are_as_if_varied_at_once():
    at_once = MODEL.vary(VALUES, 5, {"B": 0.2, "t0": 0.2}, seed=1)
    in_turn = MODEL.vary(MODEL.vary(VALUES, 5, {"B": 0.2}, seed=1), 5, {"t0": 0.2}, seed=1)
    for name in ("B", "t0"):
        pd.testing.assert_frame_equal(in_turn[name], at_once[name])


@pytest.mark.parametrize("weights", [[0.9, 0.5, 1], [2, 3, 1]])
def test_the_weights_of_three_channels_vary_on_the_log_scale(weights):
    n, q = 2000, pd.DataFrame({"channel": list("abc"), "value": weights})
    varied = br.Model("logical", rule_breaking=True).vary({"q": q}, n, {"q": 0.3}, seed=1)["q"]
    z = np.log(varied["value"].to_numpy().reshape(n, 3) / weights) / 0.3
    np.testing.assert_allclose(np.cov(z.T), np.eye(3), atol=4 * (2 / n) ** 0.5)


def test_a_design_that_names_its_people_some_other_way_is_not_given_to_everyone():
    values = MODEL.vary(VALUES, ["a", "b"], {"B": 0.2}, seed=1)
    design = pd.DataFrame({"participant": list("aabb"), "stimulus": ["left", "right"] * 2})
    assert len(MODEL.simulate(design.set_index("participant"), values)) == 4
    with pytest.raises(br.InputError, match="'subject' may say who"):
        MODEL.simulate(design.rename(columns={"participant": "subject"}), values)


def test_a_named_index_goes_to_everyone_with_its_rows():
    values = MODEL.vary(VALUES, 2, {"B": 0.2}, seed=1)
    design = pd.DataFrame({"stimulus": ["left", "right"], "cue": ["x", "y"]}).set_index("cue")
    assert list(MODEL.simulate(design, values).frame["cue"]) == ["x", "y"] * 2
