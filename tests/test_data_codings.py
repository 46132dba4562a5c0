"""Labs' own codings, in Python and on the command line, and the files of real experiments."""

import json

import numpy as np
import pandas as pd
import pytest

from bayesrace.cli.parser import build_parser
from bayesrace.cli.reading import read_data
from bayesrace.data import read_trials
from bayesrace.errors import DataWarning, InputError

MOTION = pd.DataFrame(
    {
        "stimulus": ["left", "right", "left", "right"],
        "response": ["left", "right", "right", None],
        "rt": [0.4, 0.5, 0.6, np.nan],
    }
)
KEYS = {"f": "left", "j": "right"}


@pytest.mark.parametrize(
    ("columns", "arguments"),
    [
        ({"response": ["f", "J", "j", "None"]}, {"keys": KEYS}),
        ({"response": ["f", "j", "j", None], "stimulus": list("fjfj")}, {"keys": KEYS}),
        ({"response": [1, 2, 2, np.nan]}, {"keys": {1: "left", 2: "right"}}),
        (
            {"response": ["['f']", "['j']", "['j']", "[]"], "rt": ["[0.4]", "[.5]", "[0.6]", "[]"]},
            {"keys": KEYS},
        ),
        ({"response": [1, 1, 0, 0]}, {"correct": "response"}),
        ({"response": ["Correct", "correct", "error", None]}, {"correct": "response"}),
        ({"rt": [0.4, 0.5, 0.6, -999]}, {"misses": -999}),
        (
            {"response": ["left", "right", "right", "TimeOut"], "rt": [0.4, 0.5, 0.6, 2]},
            {"misses": ["timeout"]},
        ),
        (
            {"response": [0, 1, 1, 0], "rt": [0.4, 0.5, 0.6, 0]},
            {"misses": [0], "keys": {0: "left", 1: "right"}},
        ),
        ({"response": ["left", "RIGHT", "right", None]}, {}),
    ],
)
def test_codings_give_the_same_trials(columns, arguments):
    coded = read_trials(MOTION.assign(**columns), **arguments)
    pd.testing.assert_frame_equal(coded.frame, read_trials(MOTION).frame)


def test_keys_that_swap_labels_leave_the_stimulus_alone():
    swapped = read_trials(MOTION, keys={"left": "right", "right": "left"})
    assert swapped.correct.tolist() == [False, False, True, pd.NA]


def test_correctness_alone_is_accuracy_coding():
    trials = read_trials(MOTION[["rt"]].assign(acc=[1, 1, 0, 0]), correct="acc")
    assert trials.responses == ("correct", "error")
    assert trials.correct.tolist() == [True, True, False, pd.NA]


def test_correctness_with_channels_follows_the_rule():
    frame = pd.DataFrame({"a": 1, "b": 0, "rule": ["AND", "OR"] * 2, "acc": [1, 1, 0, 0], "rt": 1})
    trials = read_trials(frame, channels=["a", "b"], correct="acc")
    assert trials.frame.response.tolist() == ["no", "yes", "yes", "no"]


@pytest.mark.parametrize(
    ("columns", "arguments", "message"),
    [
        ({"response": ["f", "j", "k", None]}, {"keys": KEYS}, "'k' in row 2 .*keys="),
        ({"acc": [1, 2, 0, 0]}, {"correct": "acc"}, "row 1 "),
        ({"acc": 1}, {"correct": "acc"}, "row 3 .*no RT"),
        ({"acc": 0, "stimulus": list("abca")}, {"correct": "acc"}, "only if there are two"),
        ({"acc": 0}, {"correct": "acc", "response": "stimulus"}, "not both"),
        ({"real": [1, 1, 0, 1]}, {"rows": "real"}, "real == 1"),
        ({"loop.n": 1}, {"rows": "loop.n > 0"}, "backticks"),
        (
            {"c": ["A", "V", None, "A"]},
            {"channels": ["a", "v"], "condition": "c", "rule": "OR"},
            "row 2 .*rows=",
        ),
        ({}, {"condition": "stimulus"}, "channels="),
    ],
)
def test_doubtful_codings_are_refused(columns, arguments, message):
    with pytest.raises(InputError, match=message):
        read_trials(MOTION.assign(**columns), **arguments)


def conditions(labels, channels, signals=None):
    frame = pd.DataFrame({"cond": labels, "response": "yes", "rt": 0.5})
    trials = read_trials(frame, channels=channels, condition="cond", signals=signals, rule="OR")
    return trials.frame[channels].to_numpy().tolist()


@pytest.mark.parametrize(
    ("labels", "channels", "signals"),
    [
        (["A", "v", "VA", "catch"], ["audio", "visual"], None),
        (["audio", "Visual", "audio+visual", "none"], ["audio", "visual"], None),
        (["LT", "UT", "DT", "NT"], ["lower", "upper"], None),
        (["UT", "LT", "DT", "NT"], ["upper", "lower"], None),
        (["V", "T", "VT", "NT"], ["visual", "touch"], None),
        ([4, 5, 3, 0], ["a", "b"], {4: (1, 0), "5": (0, 1), 3: (1, 1), 0: (0, 0)}),
        (
            ["Av", "aV", "AV", "av"],
            ["a", "b"],
            {"Av": (1, 0), "aV": (0, 1), "AV": (1, 1), "av": (0, 0)},
        ),
    ],
)
def test_a_condition_column_gives_the_signals(labels, channels, signals):
    assert conditions(labels, channels, signals) == [[1, 0], [0, 1], [1, 1], [0, 0]]


@pytest.mark.parametrize(
    ("labels", "channels", "signals"),
    [
        (["HH", "HL"], ["high", "low"], None),
        (["Av", "aV"], ["audio", "visual"], None),
        (["L", "LL"], ["left", "lower"], None),
        (["A", "V"], ["audio", "visual"], {"A": (1, 0)}),
        (["A"], ["audio", "visual"], {"A": 1}),
    ],
)
def test_unclear_conditions_are_not_guessed(labels, channels, signals):
    with pytest.raises(InputError, match="signals="):
        conditions(labels, channels, signals)


def test_sloppy_words_are_one_level_but_short_codes_are_not():
    frame = MOTION.assign(emphasis=["speed", "Speed", "speed", "speed."])
    with pytest.warns(DataWarning, match="were read as 'speed'"):
        assert set(read_trials(frame).frame.emphasis) == {"speed"}
    with pytest.warns(DataWarning, match="separate levels"):
        assert read_trials(MOTION.assign(pair=["Av", "aV"] * 2)).frame.pair.nunique() == 2


def test_the_command_line_takes_the_same_codings(tmp_path):
    (tmp_path / "a.csv").write_text(
        "phase,cond,key,ms,soa\nintro,,x,9000,\ntest,HL,f,400,50\ntest,N,j,90,\ntest,H,,-999,\n"
        "test,N,j,1600,\n"
    )
    flags = (
        "--channels a,b --condition cond --signals HL=2:1,H=2:0,N=0:0 --rule OR --response key "
        "--keys f=yes,j=no --rt ms --rt-unit ms --misses=-999 --window 0.1, --deadline 1.5 "
        "--onsets b=soa --rows phase=='test' --history --model lba --out out"
    )
    trials = read_data(build_parser().parse_args(["fit", str(tmp_path), *flags.split()]))
    assert trials.frame[["a", "b", "soa"]].to_numpy().tolist() == [[2, 1, 0.05], [2, 0, 0], [0] * 3]
    assert trials.frame.previous_response.tolist() == ["none", "no", "no response"]
    assert [count for _, count in (*trials.exclusions, *trials.recoded)] == [1, 1, 1, 1]
    assert (trials.window, trials.deadline) == ((0.1, np.inf), 1.5)


def test_psychopy(data_dir):
    trials = read_trials(
        data_dir / "raw/psychopy",
        rows="main_blocks_loop.thisN",
        participant="Pseudonym",
        stimulus="direction",
        response="dots_keyboard_response.keys",
        rt="dots_keyboard_response.rt",
        keys=KEYS,
    )
    assert trials.participants == ("VP1", "VP2", "VPN01", "VPN02")
    assert (len(trials), trials.exclusions[0][1]) == (640, 28)
    assert (trials.frame.rt.isna().sum(), trials.correct.sum()) == (14, 392)


def test_jspsych(data_dir):
    folder = data_dir / "raw/jspsych"
    trials = read_trials(
        folder, rows="task == 'response'", stimulus="correct_response", rt_unit="ms"
    )
    records = [
        row for n in range(1, 5) for row in json.loads((folder / f"run{n}.json").read_text())
    ]
    records = [row for row in records if row.get("task") == "response"]
    assert trials.participants == ("run1", "run2", "run3", "run4")
    assert trials.frame.rt.tolist() == [row["rt"] / 1000 for row in records]
    assert trials.correct.tolist() == [row["correct"] for row in records]


def test_eprime(data_dir):
    trials = read_trials(
        data_dir / "raw/eprime",
        rows="`Procedure[Block]` == 'CraveCall1'",
        participant="Subject",
        response="Crave.RESP",
        rt="Crave.RT",
        rt_unit="ms",
        misses=[0],
    )
    assert (len(trials), trials.participants) == (8, ("PILOT",))
    assert trials.recoded == (("with a miss code", 2),)
    assert {9.469, 2.365} <= set(trials.frame.rt)


def test_three_signals_in_one_column(data_dir):
    trials = read_trials(
        data_dir / "raw/trimodal",
        channels=["audio", "visual", "haptic"],
        condition="Stimulus",
        rt="ReactionTime_seconds",
        response=None,
    )
    assert trials.frame.groupby(["participant", *trials.channels]).size().tolist() == [10] * 21
    assert trials.frame.loc[0, [*trials.channels, "rt"]].tolist() == [0, 1, 1, 0.372]


def test_a_false_alarm_without_an_rt_does_not_pass_for_a_correct_rejection():
    frame = pd.DataFrame({"a": [1, 1, 0, 0], "b": 0, "rt": [0.4, None, None, 0.5]})
    options = {"channels": ["a", "b"], "withheld": "no", "correct": "acc"}
    trials = read_trials(frame.assign(acc=[1, 0, 1, 0]), **options)
    assert trials.correct.tolist() == [True, False, True, False]
    with pytest.raises(InputError, match="false alarm"):
        read_trials(frame.assign(acc=[1, 0, 0, 0]), **options)
