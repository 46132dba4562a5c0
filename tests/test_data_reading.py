"""What read_trials and read_design make of a DataFrame's columns."""

import warnings
from inspect import signature

import numpy as np
import pandas as pd
import pytest

import bayesrace as br
from bayesrace.data import read_design, read_trials
from bayesrace.errors import ConvergenceWarning, DataWarning, InputError, listing

CHANNELS = ["lower", "upper"]


def dots(repeats=10):
    cells = [(who, a, b) for who in ("s10", "s2") for a in (0, 1) for b in (0, 1)] * repeats
    frame = pd.DataFrame(cells, columns=["participant", *CHANNELS]).assign(rule="OR")
    frame["response"] = np.where(frame.lower | frame.upper, "yes", "no")
    return frame.assign(rt=np.linspace(0.3, 0.9, len(frame)))


def motion():
    sides = ["left", "right"] * 20
    return pd.DataFrame({"stimulus": sides, "response": sides, "rt": np.linspace(0.3, 0.9, 40)})


def changed(frame, row, **cells):
    frame = frame.astype(dict.fromkeys(cells, object))
    frame.loc[row, list(cells)] = list(cells.values())
    return frame


def test_listing_counts_what_it_leaves_out():
    assert listing("abc") == "a, b, c"
    assert listing(range(10), limit=2) == "0, 1 and 8 more"


def test_rows_stay_aligned_under_a_gappy_duplicated_index():
    frame = dots().sample(frac=1, random_state=1).iloc[:67]
    frame.index = frame.index // 2
    before = frame.copy()
    trials = read_trials(frame, channels=CHANNELS)
    assert trials.frame.index.equals(pd.RangeIndex(67))
    assert trials.participants == ("s2", "s10")
    assert trials.responses == ("yes", "no")
    for name in frame:
        assert trials.frame[name].tolist() == frame[name].tolist()
    pd.testing.assert_frame_equal(frame, before)


def test_declared_orders_are_kept_without_unused_levels():
    frame = dots()
    frame["participant"] = pd.Categorical(frame.participant, ["s10", "gone", "s2"])
    frame["load"] = pd.Categorical(["low", "high"] * 40, ["low", "mid", "high"], ordered=True)
    trials = read_trials(frame, channels=CHANNELS)
    assert trials.participants == ("s10", "s2")
    assert trials.frame.load.dtype == pd.CategoricalDtype(["low", "high"], ordered=True)


@pytest.mark.parametrize("name", ["subject", "ID", "pp", "subj_idx", "Participant ID"])
def test_people_are_not_pooled_silently(name):
    frame = dots().rename(columns={"participant": name})
    with pytest.raises(InputError, match=f"participant='{name}'"):
        read_trials(frame, channels=CHANNELS)
    assert len(read_trials(frame, channels=CHANNELS, participant=name).participants) == 2
    assert read_trials(frame, channels=CHANNELS, participant=None).participants == ("1",)


def test_participants_are_found_in_a_named_index():
    assert read_trials(dots().set_index("participant"), channels=CHANNELS).participants == (
        "s2",
        "s10",
    )


@pytest.mark.parametrize(
    ("yes", "no"), [("Y", "n"), (True, False), (1, 0), (1.0, 0.0), (" YES", "No")]
)
def test_spellings_of_yes_and_no(yes, no):
    frame = dots()
    spelt = frame.assign(response=frame.response.map({"yes": yes, "no": no}), lower=frame.lower > 0)
    pd.testing.assert_frame_equal(
        read_trials(spelt, channels=CHANNELS).frame, read_trials(frame, channels=CHANNELS).frame
    )


def test_a_constant_rule_must_agree_with_the_column():
    trials = read_trials(dots().drop(columns="rule"), channels=CHANNELS, rule="or")
    assert set(trials.frame.rule) == {"OR"}
    with pytest.raises(InputError, match="contradicts"):
        read_trials(dots(), channels=CHANNELS, rule="AND")


@pytest.mark.parametrize("code", [-999, -1, 0, 99, 999, 9999, np.inf, 450])
def test_miss_codes_among_seconds_are_refused_by_row(code):
    with pytest.raises(InputError, match=r"row 5 .*rt and its response empty"):
        read_trials(changed(dots(), 5, rt=code), channels=CHANNELS)


@pytest.mark.parametrize(
    "cells",
    [
        {"rt": None},
        {"rt": "fast"},
        {"response": None},
        {"response": "maybe"},
        {"rule": "NAND"},
        {"lower": None},
        {"participant": None},
    ],
)
def test_a_bad_cell_is_refused_by_row(cells):
    with pytest.raises(InputError, match="row 5 "):
        read_trials(changed(dots(), 5, **cells), channels=CHANNELS)


def test_a_miss_is_kept():
    trials = read_trials(changed(dots(), 5, rt=None, response="None"), channels=CHANNELS)
    assert np.flatnonzero(trials.frame.rt.isna()).tolist() == [5]
    assert np.flatnonzero(trials.correct.isna()).tolist() == [5]


@pytest.mark.parametrize(
    ("scale", "unit", "message"),
    [
        (1000, None, "rt_unit='ms'"),
        (1000, "s", "rt_unit='ms'"),
        (1, "ms", "rt_unit='s'"),
        (15, "ms", "rt_unit='s'"),
        (0.001, None, "twice"),
        (1, "minutes", "'s' or 'ms'"),
    ],
)
def test_wrong_units_are_refused(scale, unit, message):
    with pytest.raises(InputError, match=message):
        read_trials(motion().assign(rt=motion().rt * scale), rt_unit=unit)


def test_slow_seconds_and_declared_milliseconds_are_read():
    slow = np.linspace(5, 15, 40)
    assert read_trials(motion().assign(rt=slow)).frame.rt.tolist() == slow.tolist()
    quick = changed(motion().assign(rt=180), 0, rt=999)
    assert read_trials(quick, rt_unit="ms").frame.rt[:2].tolist() == [0.999, 0.18]


@pytest.mark.parametrize(("rt", "message"), [(999, "code for a miss"), (0.45, "are they seconds")])
def test_odd_values_among_milliseconds_are_pointed_out(rt, message):
    with pytest.warns(DataWarning, match=message):
        read_trials(changed(motion().assign(rt=500), [1, 2, 3], rt=rt), rt_unit="ms")


def test_one_participants_swapped_keys_are_pointed_out():
    frame = dots()
    swapped = frame.response.map({"yes": "no", "no": "yes"})
    frame["response"] = swapped.where(frame.participant == "s2", frame.response)
    with pytest.warns(
        DataWarning, match=r"below chance \(50%\) for s2 under OR \(0%\)\."
    ) as caught:
        read_trials(frame, channels=CHANNELS)
    assert caught[0].filename == __file__


def test_correctness_taken_for_the_response_is_pointed_out():
    with pytest.warns(DataWarning, match="no signal"):
        read_trials(dots().assign(response=1), channels=CHANNELS)


def test_a_channel_coded_one_and_two_is_pointed_out():
    with pytest.warns(DataWarning, match="Only 0 means absent"):
        read_design(dots().assign(lower=dots().lower + 1), channels=CHANNELS)


def test_stimulus_and_response_share_levels():
    frame = motion().assign(response=motion().response.str.upper())
    trials = read_trials(frame.rename(columns={"stimulus": "side"}), stimulus="side")
    assert trials.responses == tuple(trials.frame.stimulus.cat.categories) == ("left", "right")
    assert trials.correct.all()
    assert read_trials(motion().drop(columns="stimulus")).correct is None


def test_labels_that_may_not_be_responses_are_pointed_out():
    frame = changed(motion(), 3, response="timeout")
    with pytest.warns(DataWarning, match="'timeout'"):
        read_trials(frame)
    with pytest.raises(InputError, match="'timeout' in row 3 "):
        read_trials(frame, responses=["right", "left"])
    with pytest.raises(InputError, match="share no label"):
        read_trials(motion().assign(response=["f", "j"] * 20))
    assert read_trials(changed(motion(), 3, response="Right")).correct.all()
    with pytest.raises(InputError, match="letter case"):
        read_trials(motion().assign(stimulus=["a", "A"] * 20, response=["a", "A"] * 20))


def test_other_columns_are_kept_for_formulas():
    frame = motion().assign(
        contrast=[0.5, 0.025] * 20, soa=[100, 50] * 20, match=[True, False] * 20, cue="none"
    )
    kept = read_trials(frame.assign(latency=0.5), rt="latency", factors=["contrast"]).frame
    assert kept.contrast.cat.categories.tolist() == [0.025, 0.5]
    assert kept.soa.dtype == "int64"
    assert kept.match.cat.categories.tolist() == [False, True]
    assert kept.cue.cat.categories.tolist() == ["none"]
    assert (kept.rt == 0.5).all()
    assert kept.rt_original.tolist() == frame.rt.tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"channels": ["lower", "top"]}, "no column 'top'.*'upper'"),
        ({"channels": CHANNELS, "participant": "who"}, "no column 'who'"),
        ({"channels": CHANNELS, "factors": ["lower"]}, "stay numbers"),
        ({"channels": CHANNELS, "stimulus": "lower"}, "not both"),
        ({"channels": CHANNELS, "response": "lower"}, "more than one role"),
        ({"rule": "OR"}, "channels="),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        read_trials(dots(), **arguments)


def test_a_design_takes_the_arguments_of_trials_but_for_outcomes():
    of_trials, of_design = (dict(signature(f).parameters) for f in (read_trials, read_design))
    for name in ("source", "keys", "correct", "misses"):
        del of_trials[name]
    del of_design["source"]
    assert of_design == of_trials


def test_a_design_has_no_outcomes():
    design = read_design(dots().drop(columns=["rt", "response"]), channels=CHANNELS)
    assert design.frame[["rt", "response"]].isna().all(axis=None)
    assert design.correct_response.tolist() == dots().response.tolist()
    pd.testing.assert_frame_equal(
        read_design(read_trials(dots(), channels=CHANNELS)).frame, design.frame
    )


def test_a_race_design_takes_its_responses_from_the_stimulus_unless_told():
    stimuli = motion()[["stimulus"]]
    assert read_design(stimuli).responses == ("left", "right")
    assert read_design(stimuli, responses=["up", "right", "left"]).responses == (
        "up",
        "right",
        "left",
    )
    with pytest.raises(InputError, match="responses="):
        read_design(pd.DataFrame({"participant": [1, 2]}))


@pytest.mark.parametrize(
    ("file", "channels", "count", "people"),
    [
        ("eidels2015_study2.csv", CHANNELS, 14_400, 9),
        ("eidels2015_study1.csv.gz", CHANNELS, 57_600, 9),
        ("forstmann2008.csv", (), 15_818, 19),
    ],
)
def test_real_data(data_dir, file, channels, count, people):
    trials = read_trials(data_dir / file, channels=channels)
    assert (len(trials), len(trials.participants)) == (count, people)
    plain = pd.read_csv(data_dir / file)
    as_plain = trials.frame.astype(plain.dtypes)[plain.columns]
    pd.testing.assert_frame_equal(as_plain, plain, rtol=1e-14, atol=0)


def test_a_rare_long_pause_is_kept_with_a_warning():
    rt = np.r_[np.linspace(0.3, 0.9, 999), 131.27]
    with pytest.warns(DataWarning, match="131.27.*was kept"):
        trials = read_trials(pd.DataFrame({"rt": rt, "response": ["a", "b"] * 500}))
    assert trials.frame["rt"].tolist() == rt.tolist()


def test_one_sided_participants_are_fitted_and_their_empty_cells_listed():
    design = pd.concat([dots(), dots().query("participant == 's2'").assign(rule="AND")])
    model = br.Model("logical", formulas=["v ~ match", "B ~ rule", "A ~ 1"])
    rates = pd.DataFrame({"match": [True, False], "value": [3.0, 0.5]})
    values = {"v": rates, "sv": 1, "B": 1, "A": 0.5, "t0": 0.2, "lapse": 0}
    trials = model.simulate(design, values, seed=1, channels=CHANNELS)
    trials = trials.subset(trials.correct | (trials.frame.participant == "s2"))
    assert "No trials for: s10 (rule=AND lower=0 upper=0)" in repr(trials)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        table = model.fit_ml(trials, seed=1, starts=2, progress=False).table
    assert table.participant.tolist() == ["s2", "s10"]
    assert np.isfinite(table.deviance).all()
