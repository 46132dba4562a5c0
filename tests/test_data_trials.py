"""Selecting, simulating into, printing and storing trials."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesrace.data import Trials, read_design, read_trials
from bayesrace.errors import InputError


@pytest.fixture
def trials():
    frame = pd.DataFrame(
        {
            "participant": [1, 1, 1, 3, 3],
            "rule": ["AND", "AND", "OR", "OR", "OR"],
            "lower": [2, 0, 0, 0, 1],
            "upper": [1, 1, 1, 0, 1],
            "response": ["yes", "yes", "yes", "no", None],
            "rt": [0.4, 0.5, 0.6, 0.7, np.nan],
            "dot contrast": [0.025, "high contrast", 0.025, 0.025, 0.025],
        }
    )
    return read_trials(frame, channels=["lower", "upper"])


def test_correctness_follows_the_rule(trials):
    assert trials.correct_response.tolist() == ["yes", "no", "yes", "no", "yes"]
    assert trials.correct.tolist() == [True, False, True, True, pd.NA]


@pytest.mark.parametrize(
    ("query", "rts"),
    [
        ("participant != 3", [0.4, 0.5, 0.6]),
        ("participant in ['1'] & rt > 0.45", [0.5, 0.6]),
        ("`dot contrast` == 0.025 and rule == 'AND'", [0.4]),
        ("`dot contrast` == 'high contrast' | 0.6 < rt < 1", [0.5, 0.7]),
    ],
)
def test_queries(trials, query, rts):
    assert trials.subset(query).frame.rt.tolist() == rts


def test_a_subset_drops_unused_levels_but_not_responses(trials):
    errors = trials.subset(~trials.correct)
    assert errors.frame.index.tolist() == [0]
    assert errors.participants == ("1",)
    assert errors.frame.rule.cat.categories.tolist() == ["AND"]
    assert errors.responses == ("yes", "no")


def test_a_race_subset_keeps_stimulus_and_response_levels_equal():
    race = read_trials(pd.DataFrame({"stimulus": ["a", "b"], "response": ["a", "b"], "rt": 0.5}))
    assert race.subset([False, True]).correct.tolist() == [True]


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ("participant != 2", "not a level"),
        ("speed > 1", "columns are"),
        ("rt >", "Cannot select"),
        ("rt > 9", "no trials"),
        ([0, 1, 0, 1, 1], "True or False"),
        ([True], "True or False"),
        (pd.Series(True, index=[4, 3, 2, 1, 0]), "line up"),
    ],
)
def test_doubtful_selections_are_refused(trials, selection, message):
    with pytest.raises(InputError, match=message):
        trials.subset(selection)


def test_outcomes_are_replaced_in_a_copy(trials):
    simulated = trials.with_outcomes([1, np.inf, 3, 4, 5], [1, -1, 0, 0, 0])
    assert simulated.frame.rt.fillna(0).tolist() == [1, 0, 3, 4, 5]
    assert simulated.frame.response.cat.codes.tolist() == [1, -1, 0, 0, 0]
    assert trials.frame.rt[0] == 0.4
    for rt, codes in [([1], [0]), ([1] * 5, [2] * 5), ([np.nan] * 5, [0] * 5)]:
        with pytest.raises(InputError):
            trials.with_outcomes(rt, codes)


def test_printing_shows_conditions_and_empty_cells(trials):
    text = " ".join(repr(trials).split())
    assert "Participants: 2 (1, 3), 2 to 3 trials each" in text
    assert "AND 0 1 1 0 0.0 0.5 0.5 0.5" in text
    assert "3 (rule=AND lower=0 upper=1)" in text
    assert "accuracy" not in repr(read_design(trials))


def test_netcdf_round_trip_is_exact(tmp_path):
    count = 6000  # enough labels to pass HDF5's 64 kB limit on a fixed-size attribute
    frame = pd.DataFrame(
        {
            "participant": pd.Categorical(["007", "Zoë"] * (count // 2), ["Zoë", "007"]),
            "response": ["b", None, "a"] * (count // 3),
            "rt": [0.1 + 0.2, np.nan, 0.5] * (count // 3),
            "trial": np.arange(count) + 2**60,
            "a/b [ms]": [0.025, np.nan] * (count // 2),
            "level": [0.025, 1.0, np.nan] * (count // 3),
            "block": [2, 10] * (count // 2),
            "cued": [True, False, None] * (count // 3),
            "size": pd.Categorical(["s", "l"] * (count // 2), ["s", "l"], ordered=True),
            "word": [f"stimulus word {n}" for n in range(count)],
            "note": None,
        }
    )
    trials = read_trials(frame, factors=["level", "block"])
    trials.frame["added later"] = "text"
    trials.to_dataset().to_netcdf(tmp_path / "trials.nc", engine="h5netcdf")
    restored = Trials.from_dataset(xr.load_dataset(tmp_path / "trials.nc", engine="h5netcdf"))
    pd.testing.assert_frame_equal(restored.frame, trials.frame, check_exact=True)


# Too few trials for the plausibility checks, which random responses would set off.
simulated_rows = st.lists(
    st.fixed_dictionaries(
        {
            "participant": st.sampled_from(["007", "7", "s10", "Zoë", 'a "b", c']),
            "rule": st.sampled_from(["AND", "OR"]),
            "lower": st.sampled_from([0, 1, 2]),
            "upper": st.sampled_from([0, 0.025, 1.125]),
            "stimulus": st.sampled_from(["1", "2", "none"]),
            "cued": st.booleans(),
            "soa": st.floats(allow_infinity=False),
            "seconds": st.floats(0.05, 15),
            "code": st.integers(-1, 1),
        }
    ),
    min_size=1,
    max_size=8,
).filter(lambda rows: any(row["code"] >= 0 for row in rows))


@settings(max_examples=25)
@given(rows=simulated_rows, race=st.booleans())
def test_simulated_trials_survive_csv_and_dataset(tmp_path_factory, rows, race):
    frame = pd.DataFrame(rows)
    rt, codes = frame.pop("seconds"), frame.pop("code")
    if race:
        arguments = {"responses": ["none", "2", "1"]}
    else:
        arguments, frame = {"channels": ["lower", "upper"]}, frame.drop(columns="stimulus")
    trials = read_design(frame, **arguments).with_outcomes(rt, codes)
    path = tmp_path_factory.getbasetemp() / "simulated.csv"
    trials.to_csv(path)
    for restored in (read_trials(path, **arguments), Trials.from_dataset(trials.to_dataset())):
        pd.testing.assert_frame_equal(restored.frame, trials.frame, check_exact=True)
        assert restored.channels == trials.channels


@settings(max_examples=25)
@given(st.lists(st.integers(0, 500), min_size=1, max_size=8))
def test_participants_sort_naturally_and_rows_do_not(numbers):
    labels = [f"s{number}" for number in numbers]
    trials = read_trials(pd.DataFrame({"participant": labels, "response": "a", "rt": 0.5}))
    assert trials.participants == tuple(f"s{number}" for number in sorted(set(numbers)))
    assert trials.frame.participant.tolist() == labels
