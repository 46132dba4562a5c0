"""`log_likelihood` and `simulate` at values that the user gives."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import bayesrace as br

VALUES = {"v": 2.0, "sv": 1.0, "B": 0.8, "A": 0.5, "t0": 0.2, "lapse": 0.0}
RACE = br.Model("race")


def table(values, **columns):
    return pd.DataFrame(columns | {"value": values})


def race_trials(**columns):
    frame = pd.DataFrame({"rt": [0.5, 0.6], "response": ["l", "r"], "stimulus": ["l", "r"]})
    return br.read_trials(frame.assign(**columns), stimulus="stimulus")


def reference_values(rows):
    """Tables that give each row of the reference its own values, by the column `row`."""

    def by(factors, cells):
        return pd.concat(
            table(values, row=rows.row, **dict(zip(factors, levels, strict=True)))
            for levels, values in cells.items()
        )

    rates = product(["yes", "no"], [(True, "present"), (False, "absent")])
    return {name: table(rows[name], row=rows.row) for name in ("A", "t0", "p", "q")} | {
        "v": by(["accumulator", "present"], {(a, p): rows[f"v_{a}_{w}"] for a, (p, w) in rates}),
        "sv": by(["match"], {(True,): rows.sv_match, (False,): 1.0}),
        "B": by(["accumulator"], {("yes",): rows.B_yes, ("no",): rows.B_no}),
    }


@pytest.mark.filterwarnings("ignore::bayesrace.errors.DataWarning")
def test_every_reference_row_in_input_order(reference_dir):
    reference = pd.read_csv(reference_dir / "integration_models.csv")
    reference = reference.assign(row=reference.index, participant=reference.index % 3)
    checked = 0
    shuffled = reference.sample(frac=1, random_state=0)
    for (architecture, drift), rows in shuffled.groupby(["architecture", "drift"]):
        columns = ["participant", "rule", "lower", "upper", "response", "rt", "row"]
        trials = br.read_trials(rows[columns], channels=["lower", "upper"])
        model = br.Model(architecture, drift=drift, rule_breaking=True, lapse=False)
        error = model.log_likelihood(trials, reference_values(rows)) - rows.log_likelihood
        checked += (error.abs() <= 1e-8 * np.maximum(1, rows.log_likelihood.abs())).sum()
    assert checked == len(reference) > 0


@pytest.mark.parametrize(
    ("column", "in_trials", "in_table"),
    [
        ("x", [1, 2], [1.0, 2.0]),
        ("x", [1.0, 2.0], ["1", "2"]),
        ("x", [0.025, 0.05], [0.025, 0.05]),
        ("x", ["0.025", "high contrast"], [0.025, "high contrast"]),
        ("x", [True, False], [True, False]),
        ("x", [True, False], ["True", "False"]),
        ("x", [2**53, 2**53 + 1], [2**53, 2**53 + 1]),
        ("participant", [10, 2], [10, 2]),
        ("participant", ["007", "7"], ["007", 7]),
    ],
)
def test_levels_are_matched_by_value(column, in_trials, in_table):
    trials = race_trials(**{column: in_trials})
    thresholds = table([0.6, 1.1], **{column: in_table})[::-1]
    expected = [RACE.log_likelihood(trials, VALUES | {"B": B})[i] for i, B in enumerate([0.6, 1.1])]
    assert_allclose(RACE.log_likelihood(trials, VALUES | {"B": thresholds}), expected, rtol=1e-12)


def test_rows_stay_aligned_under_a_gappy_duplicated_index():
    rng = np.random.default_rng(0)
    who = rng.permutation(["b"] * 37 + ["a"] * 200)
    side, rt = rng.choice(["l", "r"], 237), rng.uniform(0.3, 1, 237)
    frame = pd.DataFrame(
        {"participant": who, "rt": rt, "response": side}, index=rng.integers(50, size=237) * 3
    )
    # With A = 0 and no truncation, the rate B/t is normal.
    from_mean = 0.8 / (rt - 0.2) - np.where(who == "a", 1.0, 3.0)
    expected = norm.logpdf(from_mean) + np.log(0.8 / (rt - 0.2) ** 2) + norm.logcdf(from_mean)
    values = VALUES | {"A": 0, "v": table([1.0, 3.0], participant=["a", "b"])}
    actual = br.Model("race", drift="untruncated").log_likelihood(br.read_trials(frame), values)
    assert_allclose(actual, expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"B": table([1], accumulator=["l"])}, r"no value for \(accumulator=r\)"),
        ({"B": table([1, 2], match=[1, 0])}, r"Its table has \(match=1\)"),
        ({"B": table([1, 2, 3], accumulator=list("lrr"))}, "more than one value for accumulator=r"),
        ({"B": table([1, 2])}, "more than one value"),
        ({"B": table([1], colour=["red"])}, "'colour', which is not a column"),
        ({"B": table(pd.array([None], dtype="Float64"))}, "B must be above 0"),
        ({"B": pd.DataFrame({"mean": [1]})}, "'value' column"),
        ({"B": [1, 2]}, "as a number, or as a DataFrame"),
        ({"sv": 0}, "sv must be above 0"),
        ({"v": np.nan}, "finite"),
        ({"lapse": table([0, 0], accumulator=list("lr"))}, "whole trial"),
        ({"p": 1}, "has no p"),
    ],
)
def test_bad_values_are_explained(change, message):
    with pytest.raises(br.InputError, match=message):
        RACE.log_likelihood(race_trials(), VALUES | change)


def test_no_value_has_a_default():
    with pytest.raises(br.InputError, match="values lacks lapse"):
        RACE.log_likelihood(race_trials(), {k: x for k, x in VALUES.items() if k != "lapse"})


def test_coactive_channels_share_a_threshold():
    design = pd.DataFrame({"a": [0, 1], "b": [1, 0], "rule": "OR"})
    values = VALUES | {"B": table([1, 2], channel=["a", "b"])}
    with pytest.raises(br.InputError, match="B cannot differ"):
        br.Model("coactive").simulate(design, values, channels=["a", "b"])


def test_a_simulated_frame_follows_its_rules_and_its_seed():
    design = pd.DataFrame(
        product([2, 1], ["OR", "AND"], [1, 0], [0, 1]), columns=["participant", "rule", "a", "b"]
    )
    values = VALUES | {
        "v": table([50, 0.01], match=[True, False]),
        "sv": 0.001,
        "t0": table([0.2, 1.2], participant=[1, 2]),
    }
    first, again, other = (
        br.Model("logical").simulate(design, values, seed, channels=["a", "b"]).frame
        for seed in (1, 1, 2)
    )
    yes = np.where(design.rule == "OR", design.a | design.b, design.a & design.b)
    assert ((first.response == "yes") == yes).all()
    assert (first.rt - design.participant + 0.8).between(0.8 / 51, 1.3 / 49).all()
    assert first.equals(again)
    assert not first.equals(other)
