"""Whole fits: the right posterior, by default, reproducibly."""

import _thread
import signal
import threading

import numpy as np
import nutpie
import pandas as pd
import pytest
import xarray as xr
from studies import RACE, race_study, with_rt

import bayesrace as br
from bayesrace.inference import policy
from bayesrace.inference.mixing import mixing
from bayesrace.inference.progress import Progress


def fit(model, trials, seed=1, **options):
    return model.fit(trials, seed=seed, progress=False, **options)


def assert_same_posterior(first, second):
    """Means and SDs of (chain, draw, ...) arrays agree within 4.5 Monte Carlo errors."""
    for moment in (lambda x: x, lambda x: (x - x.mean(axis=(0, 1))) ** 2):
        pair = [moment(np.asarray(x)).reshape(*x.shape[:2], -1) for x in (first, second)]
        variance = sum(x.var(axis=(0, 1)) / mixing(x)[:, 1] for x in pair)
        difference = pair[0].mean(axis=(0, 1)) - pair[1].mean(axis=(0, 1))
        assert (abs(difference) < 4.5 * np.sqrt(variance)).all()


# PyMC finds LKJCorr's first point with PyTensor's C backend.
@pytest.mark.filterwarnings("ignore:PyTensor could not link to a BLAS")
@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_the_posterior_is_that_of_the_plain_non_centred_model(covariance):
    formulas = ["v ~ match + group", "sv ~ 1", "B ~ 1"]
    model = br.Model("race", formulas=formulas, covariance=covariance, fixed=["lapse = 0.02"])
    trials = race_study(4, 40, seed=8)[0]
    ours = fit(model, trials).datatree["posterior"]
    graph = model.build(trials)
    starts = {"group_mean": model.hierarchy(trials).mean}
    compiled = nutpie.compile_pymc_model(graph, initial_points=starts, jitter_rvs={graph["offset"]})
    plain = nutpie.sample(
        compiled, chains=4, seed=1, target_accept=0.95, progress_bar=False
    ).posterior
    assert_same_posterior(ours["group_mean"], plain["group_mean"])
    assert_same_posterior(ours["v"], plain["v"])
    for name in ("group_sd", "B", "A", "t0"):
        assert_same_posterior(np.log(ours[name]), np.log(plain[name]))
    if covariance == "full":
        factor = plain["correlation_factor"].to_numpy()
        assert_same_posterior(
            ours["correlation"], (factor @ factor.mT)[:, :, *np.tril_indices(5, -1)]
        )


def test_cell_means_coding_gives_the_same_posterior():
    trials = race_study(5, 60, seed=9)[0]
    reordered = trials.frame["emphasis"].cat.reorder_categories(["speed", "accuracy"])
    first = fit(br.Model("race", formulas=["B ~ emphasis"]), trials).datatree["posterior"]
    other_trials = br.Trials(trials.frame.assign(emphasis=reordered))
    second = fit(br.Model("race", formulas=["B ~ 0 + emphasis"]), other_trials, 2).datatree[
        "posterior"
    ]
    for name in ("B", "B_group"):
        assert_same_posterior(*xr.align(np.log(first[name]), np.log(second[name])))


@pytest.mark.filterwarnings("ignore::bayesrace.errors.ConvergenceWarning")
def test_a_seed_gives_the_same_draws_on_any_number_of_cores():
    trials = race_study(3, 100, seed=10)[0]
    one, three = (fit(RACE, trials, cores=cores).datatree for cores in (1, 3))
    xr.testing.assert_identical(one, three)
    assert one["posterior"].sizes["chain"] == 4
    unseeded = fit(RACE, trials, None, draws=50).datatree
    again = fit(RACE, trials, int(unseeded["sample_stats"].attrs["seed"]), draws=50).datatree
    xr.testing.assert_identical(unseeded, again)
    assert not np.array_equal(one["posterior"]["t0"][:, :50], unseeded["posterior"]["t0"])


def test_one_anticipation_does_not_cap_t0():
    trials = with_rt(race_study(4, 200, seed=11)[0], [7], 0.014)
    result = fit(RACE, trials)
    assert result.diagnostics.converged
    assert (result.participants().query("parameter == 't0'")["lower"] > 0.014).all()
    with pytest.raises(br.InputError, match=r"row 7 \(participant S0, 0.014 s\)"):
        fit(br.Model("race", lapse=False), trials)


def test_slow_tasks_converge_and_recover_under_the_defaults():
    trials, truth = race_study(8, 200, seed=12, time_scale=16)
    assert 5 < trials.frame["rt"].median() < 15
    result = fit(RACE, trials)
    assert result.diagnostics.converged
    for name in ("B", "A", "t0"):
        found = result.participants().query("parameter == @name")
        assert (
            abs(found["mean"].to_numpy() - truth[name]["value"]) < 4 * found["sd"].to_numpy()
        ).all()


def test_a_group_difference_is_found_where_it_is():
    design, truth = race_study(12, 200, seed=13)
    slowed = truth["t0"].assign(value=truth["t0"]["value"] * np.tile([1, 2], 6))
    model = br.Model("race", formulas=["sv ~ 1", "B ~ 1", "t0 ~ group", "v ~ match + group"])
    posterior = fit(model, model.simulate(design, truth | {"t0": slowed}, seed=13)).datatree[
        "posterior"
    ]
    slower, faster = (
        posterior["group_mean"].sel(group_coefficient=f"{p}: group[old]") for p in ("t0", "v")
    )
    assert slower.quantile(0.001) > 0
    assert abs(faster.mean()) < 4 * faster.std()


@pytest.mark.parametrize(
    ("participants", "pooling"), [(1, "partial"), (3, "none"), (3, "complete")]
)
def test_every_kind_of_pooling_converges(participants, pooling):
    result = fit(br.Model("race", pooling=pooling), race_study(participants, 150, seed=14)[0])
    assert result.diagnostics.converged
    t0 = result.participants().query("parameter == 't0'")["mean"]
    assert t0.round(10).nunique() == (1 if pooling == "complete" else participants)


def test_people_without_errors_or_without_a_rule_are_fitted():
    trials = br.example_trials()
    frame = trials.frame
    errs = (frame["participant"] == "S1") & ~trials.correct.astype(bool)
    lacks = (frame["participant"] == "S2") & (frame["rule"] == "AND")
    result = fit(br.Model("logical"), trials.subset(~errs & ~lacks & (frame.index % 10 == 0)))
    assert result.diagnostics.converged
    assert set(result.participants().query("trials == 0")["participant"]) == {"S2"}


def test_a_fit_that_runs_out_of_budget_says_so(monkeypatch):
    monkeypatch.setattr(policy, "MOST_DRAWS", 1000)
    monkeypatch.setattr("bayesrace.inference.diagnostics.LEAST_ESS", 10**5)
    monkeypatch.setattr(policy, "LEAST_ESS", 10**5)
    with pytest.warns(br.ConvergenceWarning, match="NOT CONVERGED"):
        result = fit(RACE, race_study(1, 50, seed=15)[0])
    assert result.datatree["sample_stats"].attrs["runs"] == policy.MOST_RUNS


@pytest.fixture
def interruptible():
    # A shell tells its background jobs to ignore Ctrl-C.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("interruptible")
def test_an_interrupt_returns_no_partial_fit(monkeypatch):
    stage = Progress.stage

    def interrupt_sampling(self, name):
        if name == "Sampling":
            threading.Timer(0.05, _thread.interrupt_main).start()
        return stage(self, name)

    monkeypatch.setattr(Progress, "stage", interrupt_sampling)
    with pytest.raises(KeyboardInterrupt):
        fit(RACE, race_study(3, 100, seed=16)[0], draws=20_000)


def test_impossible_trials_are_refused_before_sampling():
    trials = race_study(2, 50, seed=17)[0]
    with pytest.raises(br.InputError, match="cannot produce some trials of S0, S1"):
        fit(br.Model("race", lapse=False, fixed=["t0 = 0.6"]), trials)
    codes = trials.frame["response"].cat.codes.mask(trials.frame.index == 3, -1)
    with pytest.raises(br.InputError, match="Rows 3 of the trials have no response"):
        fit(RACE, trials.with_outcomes(trials.frame["rt"], codes))


@pytest.mark.parametrize(
    "options", [{"chains": 1}, {"draws": 0}, {"cores": 0}, {"target_accept": 1}]
)
def test_bad_settings_are_named(options):
    with pytest.raises(br.InputError, match=next(iter(options))):
        fit(RACE, race_study(2, 50, seed=17)[0], **options)


def test_the_papers_rule_breaking_is_found_in_its_data(data_dir, reference_dir):
    trials = br.read_trials(data_dir / "eidels2015_study2.csv", channels=["lower", "upper"])
    result = fit(br.Model.load("logical-breaking-separate"), trials)
    assert result.diagnostics.converged
    p = (
        result.participants()
        .query("parameter == 'p'")
        .pivot(index="participant", columns="rule", values="mean")
    )
    # Bushmakin, Eidels & Heathcote (2017), Table 3.
    published = [0.79, 0.68, 0.88, 0.53, 0.54, 0.74, 0.61, 1, 0.84]
    published = pd.Series(published, ["BJ", "RS", "JS", "MB", "RM", "LB", "JG", "WY", "AW"])
    assert (abs(p["OR"] - published) < 0.1).sum() >= 8
    best = pd.read_csv(reference_dir / "study2_maximum_likelihood.csv").set_index("participant")
    best = best.query("drift == 'truncated' and architecture == 'logical' and breaking")
    assert (abs(p["AND"] - best.query("fit == 'AND'")["p"]) < 0.1).all()
