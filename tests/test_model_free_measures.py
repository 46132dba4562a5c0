"""Each model-free measure, against worked figures, reference values and known processes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from model_free_data import TOY, finish, race, rows, trials
from numpy.testing import assert_allclose
from scipy import stats

import bayesrace as br
from bayesrace.model_free.bounds import bound_quantiles

TOY_WITH_ERROR = TOY | {(1, 0): [0.28, -0.38, 0.42, 0.55]}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def only(result):
    (row,) = result.table.dropna(subset="n").to_dict("records")
    return row


def and_task(cells):
    """The single signals in an OR task, and the redundant ones in an AND task."""
    singles = {signals: rt for signals, rt in cells.items() if sum(signals) == 1}
    return trials(rows(singles), rows({(1, 1): cells[1, 1]}, rule="AND"))


def test_bounds_on_the_toy_data():
    singles = [np.array([TOY[1, 0]]), np.array([TOY[0, 1]])]
    miller, _, grice = bound_quantiles(singles, "OR", (np.arange(4) + 0.5) / 4)
    assert_allclose(miller[0], [0.28, 0.322857, 0.351429, 0.39], atol=5e-7)
    assert_allclose(grice[0], [0.28, 0.36, 0.42, 0.55])
    row = only(br.race_bounds(trials(rows(TOY))))
    assert_allclose([row["gain"], row["violation"]], [0.065, 0.0135714], atol=5e-8)


@pytest.mark.parametrize("k", [2, 3])
def test_bounds_on_uniform_times_have_their_closed_forms(k):
    p = np.array([0.1, 0.5, 0.9])
    singles = [1 + (np.arange(n)[None] + 0.5) / n for n in (400, 700, 500)[:k]]
    expected = {
        "OR": [p / k, 1 - (1 - p) ** (1 / k), p],
        "AND": [p, p ** (1 / k), (p + k - 1) / k],
    }
    for rule, quantiles in expected.items():
        assert_allclose(np.vstack(bound_quantiles(singles, rule, p)) - 1, quantiles, atol=1e-5)


RTS = st.lists(st.integers(1, 9).map(float) | st.just(np.inf), min_size=1, max_size=12)


@settings(max_examples=60)
@given(st.lists(RTS, min_size=2, max_size=3), st.sampled_from(["OR", "AND"]))
def test_bounds_are_ordered_and_rise_whatever_the_ties_and_misses(singles, rule):
    levels = np.linspace(0.03, 0.97, 11)
    found = np.vstack(bound_quantiles([np.sort([rt]) for rt in singles], rule, levels)).clip(0, 99)
    assert (np.diff(found, axis=1) >= -1e-9).all()
    assert (found[0] <= found[2] + 1e-9).all()
    assert found.min() >= np.concatenate(singles).clip(0, 99).min() - 1e-9


def test_a_miss_is_infinitely_slow():
    missed = TOY | {(1, 0): [*TOY[1, 0], np.nan]}
    curves = br.race_bounds(trials(rows(missed))).curves([0.4, 5]).set_index(["curve", "time"])
    assert curves["observed"]["a alone"].tolist() == [0.4, 0.8]
    assert_allclose(curves["observed"]["Raab's independent race"], [0.7, 1])


def test_an_independent_race_gains_what_raab_predicts(rng):
    for data in trials(rows(race(rng, 20_000))), and_task(race(rng, 20_000, np.maximum)):
        row = only(br.race_bounds(data, singles="OR"))
        # Each mean has a standard error of about 0.12 / sqrt(20,000).
        assert abs(row["gain"] - row["independent_gain"]) < 0.004 < abs(row["gain"]) / 10
        assert max(row["violation"], row["slow_violation"]) < 3e-4


def test_three_signals_get_a_row_for_each_set(rng):
    sets = [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (1, 1, 1)]
    data = trials(rows({s: finish(rng, (sum(s), 2000)).min(axis=0) for s in sets}))
    table = br.capacity(data).table
    assert table["signals"].tolist() == ["a + b + c", "a + c"]
    assert (table["z"].abs() < 3.5).all()
    assert br.race_bounds(data).table["gain"].is_monotonic_decreasing


def test_capacity_on_the_toy_data():
    for result, coefficient, z in (
        (br.capacity(trials(rows(TOY_WITH_ERROR))), 2.1666667, 0.7517564),
        (br.capacity(and_task(TOY_WITH_ERROR), singles="OR"), 2.8571429, 1.784824),
    ):
        assert result.curves(0.35)["observed"].item() == pytest.approx(coefficient, abs=5e-8)
        assert only(result)["z"] == pytest.approx(z, abs=5e-7)
        assert only(result)["p"] == pytest.approx(2 * stats.norm.sf(z), abs=1e-6)


def test_capacity_and_sic_match_the_sft_package(data_dir, reference_dir):
    data = br.read_trials(data_dir / "eidels2015_study1.csv.gz", channels=["lower", "upper"])
    keys = ["participant", "rule"]
    expected = pd.read_csv(reference_dir / "study1_sft.csv").set_index(keys)
    found = br.sic(data).table.assign(capacity_z=br.capacity(data).table["z"]).set_index(keys)
    assert_allclose(found.loc[expected.index, expected.columns], expected, rtol=0, atol=1e-6)


def test_capacity_is_standard_normal_in_a_race_with_a_delay_and_a_deadline(rng):
    def person(name):
        cells = race(rng, 60) | {(1, 1): np.minimum(finish(rng, 60), finish(rng, 60) + 0.1)}
        frame = rows({s: np.where(rt < 0.45, rt, np.nan) for s, rt in cells.items()})
        return frame.assign(participant=name, late=0.1 * frame["a"] * frame["b"])

    data = trials(*map(person, range(100)), onsets=(("b", "late"),), deadline=0.45)
    result = br.capacity(data)
    z = result.table["z"]
    assert abs(z.mean()) < 3.5 / np.sqrt(100)
    assert abs(z.std() - 1) < 3.5 / np.sqrt(200)
    assert result.group["z_p"].item() == pytest.approx(stats.ttest_1samp(z, 0).pvalue)


def factorial(rng, combine, levels=(1, 2), n=3000):
    return {(a, b): combine(rng, n, a, b) for a in levels for b in levels}


PROCESSES = {
    "serial OR": lambda rng, n, a, b: finish(rng, n, rng.choice([a, b], n)),
    "parallel OR": lambda rng, n, a, b: np.minimum(finish(rng, n, a), finish(rng, n, b)),
    "parallel AND": lambda rng, n, a, b: np.maximum(finish(rng, n, a), finish(rng, n, b)),
    "serial AND": lambda rng, n, a, b: finish(rng, n, a) + finish(rng, n, b),
    "coactive": lambda rng, n, a, b: rng.gamma(20, 0.03 / (a + b), n),
}


@pytest.mark.parametrize("name", PROCESSES)
def test_sic_points_to_the_architecture(rng, name):
    row = only(br.sic(trials(rows(factorial(rng, PROCESSES[name]))), alpha=0.001))
    assert (row["dominance"], row["architecture"]) == ("holds", name)


def test_sic_names_no_architecture_without_dominance(rng):
    for dominance, process in (
        ("weak", lambda rng, n, a, b: finish(rng, n)),
        ("violated", lambda rng, n, a, b: PROCESSES["parallel OR"](rng, n, 3 - a, 3 - b)),
    ):
        row = only(br.sic(trials(rows(factorial(rng, process))), alpha=0.001))
        assert (row["dominance"], row["architecture"]) == (dominance, "undetermined")


def test_a_deadline_hides_part_of_the_sic_but_does_not_bend_the_rest(rng):
    cells = factorial(rng, PROCESSES["serial AND"], n=300)
    cut = {signals: np.where(rt <= 0.7, rt, np.nan) for signals, rt in cells.items()}
    whole, result = br.sic(trials(rows(cells))), br.sic(trials(rows(cut), deadline=0.7))
    assert_allclose(*(own.curves([0.5, 0.6, 0.7])["observed"] for own in (whole, result)))
    assert np.isnan(only(result)["mic"])
    assert only(result)["architecture"] == "undetermined"


def chances(no, n=1000, rule="OR"):
    """Trials with these chances of no under OR, or of yes under AND."""
    sign = 1 if rule == "OR" else -1
    cells = zip([(0, 0), (1, 0), (0, 1), (1, 1)], no, strict=True)
    return rows(
        {s: sign * np.where(np.arange(n) < round(p * n), -1, 1) for s, p in cells}, rule=rule
    )


@pytest.mark.parametrize("rule", ["OR", "AND"])
@pytest.mark.parametrize(
    ("link", "no"),
    [
        ("log", [0.8, 0.4, 0.2, 0.1]),
        ("probit", [0.9, 0.5, 0.5, 0.1]),
        ("identity", [0.9, 0.3, 0.7, 0.1]),
    ],
)
def test_nrpc_is_zero_on_the_scale_of_the_true_model(link, no, rule):
    row = only(br.nrpc(trials(chances(no, rule=rule))))
    assert (row[link], row[f"{link}_p"]) == pytest.approx((0, 1), abs=1e-9)
    assert row["log"] == pytest.approx(np.log(no[0] * no[3] / no[1] / no[2]))
    assert row["probit"] == pytest.approx(stats.norm.ppf(no) @ [1, -1, -1, 1])


def test_nrpc_counts_withholding_as_no_and_leaves_out_time_outs():
    frame = chances([0.8, 0.4, 0.3, 0.1])
    said = frame["response"] == "yes"
    silent = frame.assign(rt=frame["rt"].where(said), response=frame["response"].where(said))
    expected = only(br.nrpc(trials(frame)))
    assert only(br.nrpc(trials(silent, withheld="no"))) == expected
    assert only(br.nrpc(trials(frame, rows({(1, 0): [np.nan] * 99})))) == expected


def test_nrpc_at_ceiling_is_blank_and_the_rest_are_not_tested_as_a_group():
    people = [chances([0.8, 0.4, 0.3, p]).assign(participant=p) for p in (0, 0.1, 0.2)]
    result = br.nrpc(trials(*people))
    assert result.table["log"].isna().tolist() == [True, False, False]
    assert result.group[["log_p", "identity_p"]].isna().to_numpy().tolist() == [[True, False]]


def sequence(rng, cost, n=3000):
    signals = np.array([(1, 0), (0, 1), (1, 1)])[rng.integers(3, size=n)]
    switched = np.r_[False, (signals[1:] != signals[:-1]).all(axis=1)]
    frame = pd.DataFrame({"trial": range(n), "a": signals[:, 0], "b": signals[:, 1]})
    frame["rt"] = np.where(rng.random(n) < 0.03, np.nan, finish(rng, n) + cost * switched)
    return br.read_trials(frame, channels=["a", "b"])


def test_history_effects_match_pandas(rng):
    data = sequence(rng, 0.1)
    frame = data.frame.iloc[1:].dropna(subset="rt").astype({"previous_a": str, "previous_b": str})
    frame = frame.astype({"previous_a": int, "previous_b": int})
    costs, shares = [], []
    for own, other in "ab", "ba":
        alone = frame[frame[other] == 0].sort_values("rt")
        means = alone.groupby([f"previous_{own}", f"previous_{other}"])["rt"].mean()
        costs.append(means[0, 1] - means[1, 0])
        edges = len(alone) * np.arange(1, 10) // 10
        parts = np.split(alone[["previous_a", "previous_b"]].to_numpy(), edges)
        shares.append([part[:, 0].sum() / part.sum() for part in parts])
    result = br.history_effects(data)
    row = only(result)
    assert_allclose([row["switch_cost_a"], row["switch_cost_b"]], costs)
    assert row["correlation"] == pytest.approx(np.corrcoef(shares)[0, 1])
    assert result.group["pooled_correlation"].item() == pytest.approx(row["correlation"])
    assert abs(row["switch_cost"] - 0.1) < 3.5 * 0.12 / np.sqrt(330)
    assert row["correlation"] < -0.7
    assert row["switch_cost_p"] < 1e-6 < only(br.history_effects(sequence(rng, 0)))["switch_cost_p"]
