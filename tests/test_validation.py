"""Recovery and calibration studies. The long ones are in benchmarks/validation.py."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from studies import RACE, race_study
from test_results_draws import make_known

import bayesrace as br
from bayesrace.cli import main
from bayesrace.model.priors import LKJ_SHAPE, SD_SHAPE
from bayesrace.validation.calibration import fractional_ranks
from bayesrace.validation.scoring import true_values
from bayesrace.validation.sizing import plans
from bayesrace.validation.sources import Source, draw_prior
from bayesrace.validation.uniformity import UniformityTest, counts_below, holm

CHOICES = br.read_design(pd.DataFrame({"participant": "a", "stimulus": ["left", "right"]}))
RATES = pd.DataFrame({"match": [True, False], "value": [3.0, 1.0]})
SMALL = replace(RACE, fixed=["A = 0.5", "t0 = 0.2"], lapse=False, name="plain")
BIASED = replace(SMALL, formulas=["sv ~ 1", "B ~ accumulator"], name="biased")
QUIET = {"seed": 1, "executor": 1, "progress": False}
SEARCH = {"starts": 1, **QUIET}
TRIALS = race_study(4, 12, seed=1)[0]


def truths(origin, design, count, values=None, **sizes):
    source = Source.of(origin, design, values)
    (plan,) = plans([source.design], sizes.get("participants"), sizes.get("trials"))
    return source.truths(plan, count, 1)


def test_the_uniformity_test_has_its_stated_size_and_agrees_with_its_band():
    test, repeats = UniformityTest(40), 20_000
    low, high = test.band(0.05)
    ranks = np.random.default_rng(1).random((repeats, 40))
    counts = np.array([counts_below(row) for row in ranks])
    outside = ((counts < low) | (counts > high)).any(axis=1)
    size = max(test.p_value(row) for row in ranks[outside][:150])
    assert 0.04 < size <= 0.05
    assert outside.mean() == pytest.approx(size, abs=4 * np.sqrt(0.05 * 0.95 / repeats))
    assert min(test.p_value(row) for row in ranks[~outside][:50]) > 0.05


@pytest.mark.parametrize(("shift", "scale"), [(0.5, 1), (0, 1.6), (0, 0.5)])
def test_biased_narrow_and_wide_posteriors_fail(shift, scale):
    ranks = stats.norm.cdf(np.random.default_rng(1).normal(shift, scale, 200))
    assert UniformityTest(200).p_value(ranks) < 0.05 / 46


def test_ranks_are_uniform_even_with_few_draws_and_ties():
    rng = np.random.default_rng(1)
    truth, *draws = rng.integers(3, size=(5, 20_000))
    assert stats.kstest(fractional_ranks(truth, np.array(draws), rng), "uniform").pvalue > 1e-3


def test_holm_agrees_with_a_worked_example():
    np.testing.assert_allclose(holm(np.array([0.01, 0.04, 0.03, 0.005])), [0.03, 0.06, 0.06, 0.02])


def test_prior_draws_have_the_stated_distributions():
    hierarchy, rng = replace(SMALL, covariance="full").hierarchy(TRIALS), np.random.default_rng(1)
    mean, sd, correlation, people = map(
        np.array, zip(*(draw_prior(hierarchy, rng) for _ in range(1500)), strict=True)
    )
    shape = LKJ_SHAPE - 1 + hierarchy.design.size / 2
    offsets = (people[:, 0] - mean) / sd[:, hierarchy.design.term_of_coefficient]
    r = correlation[:, 0]
    for sample, law in [
        (mean[:, 1], stats.norm(hierarchy.mean[1], hierarchy.sd[1])),
        (sd[:, 0], stats.gamma(SD_SHAPE, scale=hierarchy.between_sd[0] / SD_SHAPE)),
        (r, stats.beta(shape, shape, -1, 2)),
        ((offsets[:, 1] - r * offsets[:, 0]) / np.sqrt(1 - r**2), stats.norm),
    ]:
        assert stats.kstest(sample, law.cdf).pvalue > 1e-3


GROUPED = replace(RACE, formulas=["sv ~ 1", "B ~ emphasis + group"])
GROUPED_DESIGN = GROUPED.design(TRIALS)


@settings(max_examples=15)
@given(st.integers(2, 15), st.integers(4, 50))
def test_any_size_keeps_groups_and_conditions_balanced(participants, trials):
    frame = plans([GROUPED_DESIGN], participants, trials)[0].trials.frame
    cells = frame.groupby(["participant", "stimulus", "emphasis"], observed=False).size()
    groups = frame.groupby("group", observed=False)["participant"].nunique()
    assert cells.groupby("participant").sum().tolist() == [trials] * participants
    assert max(np.ptp(cells), np.ptp(groups)) <= 1
    assert groups.sum() == participants


def test_given_values_are_the_truth_and_simulate_as_the_model_does():
    bounds = pd.DataFrame({"participant": TRIALS.participants, "value": [0.5, 0.6, 0.7, 0.8]})
    values = {"v": RATES, "sv": 1, "B": bounds, "A": 0, "t0": 0.2, "lapse": 0}
    (truth,) = truths(RACE, TRIALS, 1, values, participants=8, trials=400)
    true = true_values(truth).sort_index()
    np.testing.assert_allclose(true["participant", "B"], bounds["value"].repeat(2))
    assert true["group", "v", "match=False", ""] == pytest.approx(1)
    assert "group_sd" not in true
    ours = truth.simulate().subset("participant == 'S8'")
    direct = RACE.simulate(ours, values | {"B": 0.8}, seed=2)
    assert stats.ks_2samp(ours.frame["rt"], direct.frame["rt"]).pvalue > 1e-3


def test_a_fit_gives_new_people_from_a_posterior_draws_population():
    fit = make_known(GROUPED, TRIALS).fit
    (truth,) = truths(fit, None, 1, {"t0": 0.25}, participants=300, trials=4)
    posterior, found = fit.datatree["posterior"], truth.labelled()
    distance = abs(posterior["B_group"] - found["B_group"][0, 0]).max("B_group_cell")
    draw = distance.argmin(...)
    assert distance[draw] < 1e-9
    sd, design = posterior["group_sd"][draw].to_numpy(), truth.hierarchy.design
    scatter = truth.parameters.coefficients - design.group_map @ truth.parameters.group_mean
    ratios = (scatter.std(axis=0) / sd[design.term_of_coefficient])[design.spans["B"]]
    np.testing.assert_allclose(ratios, 1, atol=4 / np.sqrt(2 * 300))
    np.testing.assert_allclose(found["t0"], 0.25)


@pytest.mark.parametrize("pooling", ["none", "complete"])
def test_a_fit_without_a_population_lends_its_people_even_with_a_covariate(pooling):
    frame = TRIALS.frame.assign(load=np.tile([0.0, 1, 5, 2, 9, 3], 8))
    model = replace(RACE, formulas=["sv ~ 1", "B ~ load"], pooling=pooling)
    fit = make_known(model, replace(TRIALS, frame=frame)).fit
    fewer = fit.trials.subset("load < 3")
    found = truths(fit, fewer, 1)[0].labelled()["B"][0, 0].to_numpy()
    fitted, design = fit.datatree["posterior"]["B"].to_numpy(), model.design(fit.trials)
    # On the link scale B is a line in load, so it can be read off at 0, 1 and 2.
    loads = design.free["B"].cells["load"]
    slope, level = np.polyfit(loads, np.log(fitted).reshape(-1, len(loads)).T, 1)
    lines = np.exp(level[:, None] + slope[:, None] * [0, 1, 2]).reshape(-1, 4, 3)
    assert np.abs(lines - found).max(axis=(1, 2)).min() < 1e-9


def detection(**timing):
    cells = pd.DataFrame({"participant": "a", "A": [1, 0, 1], "V": [0, 1, 1], "soa": [0, 0, 0.05]})
    return br.read_design(cells, channels=["A", "V"], withheld="no", **timing)


def test_draws_that_the_model_cannot_simulate_are_redrawn():
    model = br.Model.load("later-rho-eta", priors={"eta": {"centre": -0.5, "sd": 1}})
    for truth in truths(model, detection(), 10, participants=3):
        found = truth.labelled()
        assert (found["sigma"].min("sigma_cell") + found["eta"] > 0).all()


def test_simulated_data_keep_the_window_deadline_and_onsets():
    model = br.Model.load("later-rho-eta")
    values = {"mu": 3, "sigma": 2, "eta": -1.5, "rho": -0.3, "lapse": 0}
    design = detection(window=(0.25, np.inf), deadline=0.5, onsets={"V": "soa"})
    (truth,) = truths(model, design, 1, values, trials=600)
    trials = truth.simulate()
    assert trials.frame["rt"].dropna().between(0.25, 0.5).all()
    assert trials.frame["rt"].isna().any()
    binding = truth.hierarchy.design.bind(trials)
    at_truth = binding.value_map(truth.parameters.coefficients[None])[0]
    omission = float(truth.labelled()["omission"].item())
    expected = model.log_likelihood(trials, values | {"omission": omission})
    np.testing.assert_allclose(binding.likelihood.pointwise(at_truth), expected, atol=1e-8)


def test_the_fit_uses_the_priors_that_made_the_truth():
    source = Source.of(RACE, CHOICES)
    simulated = truths(RACE, CHOICES, 1, trials=20)[0]
    refitted = source.model.hierarchy(simulated.simulate())
    np.testing.assert_array_equal(refitted.unpooled[0], simulated.hierarchy.unpooled[0])


def test_errors_shrink_with_the_root_of_the_trials():
    values = {"v": RATES, "B": 0.8}
    sizes = {"participants": 8, "trials": [100, 1600], "datasets": 2}
    found = br.recover_parameters(SMALL, CHOICES, values=values, method="ml", **sizes, **SEARCH)
    few, many = found.summary().query("parameter == 'B'")["rmse"]
    # The log of a ratio of two RMSEs, each of 16 errors, has an SD of a quarter.
    assert np.log(few / many) == pytest.approx(np.log(4), abs=3 / 4)
    assert len(found.plot().axes) == 3


def test_bayesian_recovery_reports_intervals_and_counts_unconverged_fits():
    options = {"participants": 2, "trials": 200, "datasets": 2, "chains": 2, "draws": 50}
    with pytest.warns(br.ConvergenceWarning, match="2 did not, and are included"):
        found = br.recover_parameters(SMALL, CHOICES, values={"B": 0.8}, **options, **QUIET)
    rows = found.estimates.query("level == 'participant' and parameter == 'B'")
    summary = found.summary("participant").set_index("parameter").loc["B"]
    assert summary["bias"] == pytest.approx(rows["estimate"].mean() - 0.8)
    assert summary["coverage"] == ((rows["lower"] < 0.8) & (rows["upper"] > 0.8)).mean()
    assert found.power("B", below=100)["power"].tolist() == [1]
    assert found.power("B", above=100)["power"].tolist() == [0]


@pytest.mark.filterwarnings("ignore::bayesrace.ConvergenceWarning")
def test_a_wrong_likelihood_fails_calibration_and_the_right_one_passes():
    options = {"trials": 300, "datasets": 8, "chains": 2, "draws": 100, **QUIET}
    right = br.calibrate(SMALL, CHOICES, **options)
    early = replace(SMALL, fixed=["A = 0.5", "t0 = 0.01"])
    wrong = br.calibrate(early, CHOICES, simulate_from=SMALL, **options)
    assert right.passed
    assert not wrong.table.set_index("parameter")["passed"]["log_likelihood"]
    assert "NOT CALIBRATED" in str(wrong)
    assert len(wrong.plot().axes) == len(wrong.table)


def test_models_are_told_apart_and_a_failed_fit_is_shown_and_redone(tmp_path, monkeypatch):
    fit_ml, fitted = br.Model.fit_ml, []

    def counted(model, trials, **options):
        fitted.append(model.name)
        if len(fitted) in (1, 9):
            raise MemoryError("out of it")
        return fit_ml(model, trials, **options)

    monkeypatch.setattr(br.Model, "fit_ml", counted)
    bounds = pd.DataFrame({"accumulator": ["left", "right"], "value": [0.6, 1.2]})
    data = BIASED.simulate(
        CHOICES.frame.sample(2000, replace=True, random_state=1),
        {"v": RATES, "sv": 1, "B": bounds, "A": 0.5, "t0": 0.2},
        seed=1,
    )
    fits = [fit_ml(model, data, **SEARCH) for model in (SMALL, BIASED)]
    options = {"criterion": "bic", "datasets": 2, "checkpoint": tmp_path, **SEARCH}
    with pytest.warns(br.ConvergenceWarning, match="1 FAILED.*MemoryError: out of it"):
        found = br.recover_models(fits, **options)
    assert found.confusion().to_numpy().tolist() == [[0.5, 0, 0.5], [0, 1, 0]]
    resumed = br.recover_models(fits, **options)
    assert len(fitted) == 10
    np.testing.assert_array_equal(resumed.confusion(), np.eye(2))
    assert len(resumed.plot().axes) == 1
    with pytest.raises(br.InputError, match="begun: values"):
        br.recover_models(fits, values={"v": RATES}, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"values": {"A": 1}}, "fixes A at 0.5"),
        ({"values": {"B": RATES}}, "'B ~ 1' cannot give"),
        ({"values": {"p": 0.9}}, "has no p"),
        ({"trials": [10, 0]}, "trials must be"),
        ({"trials": 10**9}, "at most 2,000,000"),
        ({"interval": 90}, "interval is a probability"),
    ],
)
def test_bad_input_is_refused(options, message, tmp_path):
    with pytest.raises(br.InputError, match=message):
        br.recover_parameters(SMALL, CHOICES, checkpoint=tmp_path / "new", **options)
    assert not (tmp_path / "new").exists()


def test_a_size_that_loses_conditions_is_refused():
    with pytest.raises(br.InputError, match="too few to hold every condition"):
        br.recover_parameters(GROUPED, TRIALS, participants=1)


def test_the_command_writes_resumes_and_refuses(tmp_path, capsys):
    CHOICES.frame[["participant", "stimulus"]].to_csv(tmp_path / "design.csv", index=False)
    RATES.to_csv(tmp_path / "rates.csv", index=False)
    (tmp_path / "m.toml").write_text(
        'architecture = "race"\nformulas = ["sv ~ 1", "B ~ 1"]\nfixed = ["A = 0.5", "t0 = 0.2"]'
    )
    command = ["recover", f"{tmp_path}/design.csv", "--model", f"{tmp_path}/m.toml"]
    command += ["--value", f"v={tmp_path}/rates.csv", "--out", f"{tmp_path}/out", "--quiet"]
    command += ["--method", "ml", "--starts", "1", "--trials", "300", "--seed", "1"]
    assert main([*command, "--datasets", "2"]) == 0
    estimates = pd.read_csv(tmp_path / "out/estimates.csv").query("parameter == 'v'")
    np.testing.assert_allclose(estimates["truth"], [3, 1, 3, 1])
    assert (tmp_path / "out/recovery.png").is_file()
    for extra, message in [
        (["--value", "B=1"], "Cannot resume"),
        (["--criterion", "aic"], "no use for --criterion"),
        (["--workers", "2", "--scheduler", "tcp://127.0.0.1:1"], "Drop --workers"),
    ]:
        assert main(command + extra) == 2
        assert message in capsys.readouterr().err
