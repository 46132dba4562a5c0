"""Detection and go/no-go data, windows, deadlines, onsets and trial history."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesrace.data import Trials, read_design, read_trials
from bayesrace.errors import DataWarning, InputError
from bayesrace.results.designs import _read as read_like

CHANNELS = ["audio", "visual"]


def detection(repeats=10, rule="OR"):
    frame = pd.DataFrame([(1, 0), (0, 1), (1, 1), (0, 0)] * repeats, columns=CHANNELS)
    go = frame.any(axis=1) if rule == "OR" else frame.all(axis=1)
    return frame.assign(rt=np.where(go, np.linspace(0.2, 0.6, len(frame)), np.nan))


def read(frame, **arguments):
    return read_trials(frame, channels=CHANNELS, **arguments)


def settings_of(trials):
    return trials.channels, trials.withheld, trials.window, trials.deadline, trials.onsets


def test_no_response_column_means_detection(tmp_path):
    frame = detection().assign(cued=["yes", "no"] * 20)
    frame.loc[3, "rt"] = 0.3
    trials = read(frame)
    assert (trials.responses, trials.withheld) == (("yes", "no"), "no")
    assert set(trials.frame.rule) == {"OR"}
    assert (trials.frame.response == "yes").tolist() == frame.rt.notna().tolist()
    assert np.flatnonzero(~trials.correct).tolist() == [3]
    trials.to_csv(tmp_path / "a.csv")
    restored = read(tmp_path / "a.csv")
    assert restored.withheld == "no"
    pd.testing.assert_frame_equal(restored.frame, trials.frame)


def test_the_and_task_is_read_quietly():
    assert read(detection(rule="AND"), rule="AND").correct.all()
    assert read(detection(rule="AND").assign(rule="and")).correct.all()
    with pytest.raises(InputError, match="rule='task'"):
        read(detection(rule="AND").assign(task="AND"))


def test_a_lost_response_column_is_not_taken_for_detection():
    frame = detection().assign(rt=0.5, respnose=["f", "f", "f", "j"] * 10)
    for choices in (frame, frame.iloc[:7].assign(audio=1)):
        with pytest.raises(InputError, match="response='respnose'"):
            read(choices)
    with pytest.raises(InputError, match="100% of 10 trials"):
        read(frame.drop(columns="respnose"))
    with pytest.raises(InputError, match="no column 'answer'"):
        read(detection(), response="answer")
    assert read(frame.assign(audio=1), response=None).withheld == "no"


@pytest.mark.parametrize(("yes", "no"), [("yes", "no"), ("Y", None), (1, 0)])
def test_go_no_go_with_a_response_column(yes, no):
    frame = detection().assign(response=[yes, yes, yes, no] * 10)
    pd.testing.assert_frame_equal(read(frame, withheld="no").frame, read(detection()).frame)


def test_withholding_that_does_not_add_up_is_pointed_out():
    frame = detection().assign(response=["yes", "yes", "yes", None] * 10)
    with pytest.warns(DataWarning, match="withheld='no'"):
        read(frame, rule="OR")
    timed = frame.fillna({"response": "no", "rt": 2})
    with pytest.raises(InputError, match="deadline="):
        read(timed, withheld="no")
    assert read(timed, withheld="no", deadline=2).correct.all()


def test_go_no_go_in_a_plain_race():
    frame = pd.DataFrame({"stimulus": ["go", "nogo"] * 30, "rt": [0.4, np.nan] * 30})
    for source in (frame, frame.assign(response=["go", None] * 30)):
        trials = read_trials(source, withheld="NoGo")
        assert (trials.responses, trials.withheld) == (("go", "nogo"), "nogo")
        assert trials.correct.all()
    with pytest.raises(InputError, match="none of"):
        read_trials(frame, withheld="stop")


def test_xor_needs_two_channels():
    design = read_design(detection(1), channels=CHANNELS, rule="xor")
    assert design.correct_response.tolist() == ["yes", "yes", "no", "no"]
    with pytest.raises(InputError, match="two channels"):
        read_design(detection().assign(touch=0), channels=[*CHANNELS, "touch"], rule="XOR")


@settings(max_examples=30)
@given(
    times=st.lists(st.sampled_from([100, 200, 500, 1000, 1500, np.nan]), max_size=8),
    high=st.sampled_from([1, np.inf]),
    deadline=st.sampled_from([None, 0.8, 1, 1.2]),
)
def test_windows_and_deadlines_account_for_every_trial(times, high, deadline):
    frame = pd.DataFrame({"audio": 1, "visual": 0, "rt": [400, *times]})
    trials = read(frame, rt_unit="ms", window=(0.2, high), deadline=deadline)
    end = deadline or np.inf
    censored = [ms / 1000 if ms / 1000 < end else None for ms in frame.rt]
    kept = [rt for rt in censored if (end <= high if rt is None else 0.2 <= rt <= high)]
    np.testing.assert_array_equal(trials.frame.rt, np.array(kept, dtype=float))
    assert sum(count for _, count in trials.exclusions) == len(frame) - len(kept)
    assert sum(count for _, count in trials.recoded) == (frame.rt / 1000 >= end).sum()


@pytest.fixture
def timed():
    frame = pd.DataFrame(
        {
            "audio": [1, 1, 1, 1, 0],
            "visual": [0, 1, 1, 1, 1],
            "rt": [400, 90, 900, 900, 300],
            "limit": [1000, 1000, 800, None, 800],
            "SOA": [None, 50, 100, 0, 0],
            "trial": range(5),
        }
    )
    return read(frame, rt_unit="ms", window=(0.1, 2), deadline="limit", onsets={"visual": "soa"})


def test_timing_is_stored_in_seconds_and_reported(timed):
    assert timed.deadlines.tolist() == [1, 0.8, np.inf, 0.8]
    assert timed.frame.soa.tolist() == [0, 0.1, 0, 0]
    assert timed.frame.response.isna().tolist() == [False, True, False, False]
    assert "Left out: 1 faster than 0.1 s" in repr(timed)
    assert "1 at or beyond the deadline" in repr(timed)


def test_a_lone_signal_that_starts_late_is_pointed_out(timed):
    assert "starts late" not in repr(timed)
    trials = read(detection().assign(soa=0.05), onsets={"visual": "soa"})
    assert trials.delays[:4].tolist() == [[0, 0], [0, 0.05], [0, 0.05], [0, 0]]
    assert "every signal starts late: 10." in repr(trials)


def test_timing_survives(timed, tmp_path):
    restored = Trials.from_dataset(timed.to_dataset())
    assert repr(restored) == repr(timed)
    assert timed.subset("audio == 1").exclusions[1] == ("outside the subset (audio == 1)", 1)
    for derived in (restored, timed.subset("audio == 1"), read_design(timed)):
        assert settings_of(derived) == settings_of(timed)
    timed.to_csv(tmp_path / "a.csv")
    again = read(tmp_path / "a.csv", deadline="limit", onsets={"visual": "soa"})
    pd.testing.assert_frame_equal(again.frame, timed.frame)


def test_a_new_design_inherits_timing_but_may_change_the_rule(timed):
    people = timed.frame[["participant"]].head(1)
    frame = pd.DataFrame({"audio": [1, 0], "visual": 1, "limit": 1, "soa": 0.05, "trial": [1, 2]})
    design = read_like(timed, frame.assign(rule="AND"), people)
    assert settings_of(design) == settings_of(timed)
    assert design.correct_response.tolist() == ["yes", "no"]
    assert design.frame.previous_audio.tolist() == ["none", "1"]
    with pytest.raises(InputError, match="no column 'soa'"):
        read_like(timed, frame.drop(columns="soa"), people)
    both = read(detection(rule="AND").assign(rule=["AND", "AND", "OR", "OR"] * 10))
    with pytest.raises(InputError, match="rule column"):
        read_like(both, frame, people)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"window": (200, 2000)}, r"\(0.2, 2\)"),
        ({"window": (0, 1500)}, "milliseconds"),
        ({"window": (2, 0.2)}, "later time"),
        ({"window": 2}, "two times"),
        ({"window": (3, 4)}, "No response falls"),
        ({"window": (0.3, 2), "deadline": 0.25}, "no time to respond"),
        ({"deadline": 1500}, "1.5"),
        ({"deadline": -1}, "positive"),
        ({"deadline": 0.1}, "Every RT"),
        ({"deadline": "ms"}, "cannot be a deadline in seconds"),
        ({"onsets": {"visual": "ms"}}, "cannot be a delay in seconds"),
        ({"onsets": {"visual": "lead"}}, "0 or more"),
        ({"onsets": {"visual": "gap"}}, "only where 'visual' is absent"),
        ({"onsets": {"touch": "gap"}}, "channels are"),
        ({"history": ["cue"]}, "can use"),
    ],
)
def test_impossible_timing_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        read(detection().assign(ms=150, lead=-0.1, gap=np.nan), **arguments)


@settings(max_examples=15)
@given(st.permutations(range(16)))
def test_history_follows_trial_numbers_and_precedes_the_window(order):
    frame = detection(4).assign(
        participant=np.repeat(["a", "b"], 8), block=np.repeat([1, 2, 1, 2], 4), rt=0.4
    )
    frame = frame.assign(trial=[1, 2, 3, 4] * 4, rt=[0.3, 0.01, 0.4, np.nan] * 4).iloc[order]
    kept = read(frame, window=(0.1, None)).frame
    expected = {1: ("none", "none"), 3: ("0", "1"), 4: ("1", "1")}
    pairs = zip(kept.previous_audio, kept.previous_visual, strict=True)
    assert list(pairs) == [expected[number] for number in kept.trial]


def test_history_skips_other_rows_but_does_not_bridge_deleted_trials():
    frame = detection(2).assign(trial=range(8), kind=["test"] * 2 + ["pause"] + ["test"] * 5)
    assert read(frame, rows="kind == 'test'").frame.previous_audio[2] == "0"
    assert read(frame.drop(index=2)).frame.previous_audio[2] == "none"


def test_an_unclear_order_gives_no_history():
    frame = detection(2).assign(trial=[1, 2, 3, 4] * 2, run=np.repeat([1, 2], 4))
    with pytest.warns(DataWarning, match="block="):
        assert "previous_audio" not in read(frame).frame
    with pytest.raises(InputError, match="block="):
        read(frame, history=True)
    assert read(frame, block="run").frame.previous_audio.tolist() == ["none", "1", "0", "1"] * 2


def test_history_of_any_column_has_no_gaps():
    frame = pd.DataFrame(
        {
            "stimulus": list("abab"),
            "response": ["a", None, "b", "b"],
            "rt": [0.25, None, 0.5, 0.75],
            "cue": ["none", "left"] * 2,
        }
    )
    added = read_trials(frame, history=["response", "rt", "correct", "cue"]).frame
    assert added.previous_response.tolist() == ["none", "a", "no response", "b"]
    assert added.previous_rt.tolist() == [0.5, 0.25, 0.5, 0.5]
    assert added.previous_correct.tolist() == ["none", "True", "no response", "False"]
    assert added.previous_cue.tolist() == ["no trial", "none", "left", "none"]
    default = read_trials(frame, history=True).frame
    assert list(default.filter(like="previous_")) == ["previous_stimulus", "previous_response"]


def test_real_detection_data(data_dir):
    plain = pd.read_csv(data_dir / "crosse2022_adults.csv.gz")
    trials = read(data_dir / "crosse2022_adults.csv.gz")
    assert (len(trials), trials.frame.response.isna().sum()) == (74_627, 1_940)
    before = plain.groupby(["participant", "block"]).audio.shift().map({0: "0", 1: "1"})
    assert trials.frame.previous_audio.tolist() == before.fillna("none").tolist()
