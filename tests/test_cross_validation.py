"""K-fold cross-validation."""

import numpy as np
import pandas as pd
import pytest
from studies import RACE, race_study
from test_results_draws import known, make_known, refit, study

import bayesrace as br
from bayesrace.results.folds import assign_folds


def test_folds_are_even_within_each_participant_and_condition():
    trials = br.example_trials()
    folds = assign_folds(trials, 7, 1)
    keys = [trials.frame[name] for name in ("participant", "rule", *trials.channels)]
    assert set(pd.crosstab(keys, folds).to_numpy().ravel()) == {150 // 7, 150 // 7 + 1}
    np.testing.assert_array_equal(folds, assign_folds(trials, 7, 1))
    assert (folds != assign_folds(trials, 7, 2)).any()


def test_it_agrees_with_a_reliable_loo():
    design = pd.DataFrame({"participant": "a", "stimulus": ["l", "r"] * 150})
    rates = pd.DataFrame({"match": [True, False], "value": [2.5, 1.0]})
    model = br.Model(
        "race", formulas=["B ~ 1", "sv ~ 1"], fixed=["A = 0.5", "t0 = 0.2"], lapse=False
    )
    trials = model.simulate(design, {"v": rates, "sv": 1, "B": 0.8, "A": 0.5, "t0": 0.2}, 1)
    fit, k = model.fit(trials, seed=1, progress=False), 4
    loo, result = fit.loo(), br.kfold(fit, k, progress=False)
    # Smaller training sets cost p / (2 (k - 1)), and p_kfold is a chi-square on p (k - 1) df.
    cost = loo.p / (2 * (k - 1))
    sd = (loo.p + cost) * np.sqrt(2 / (loo.p * (k - 1)))
    assert result.elpd == pytest.approx(loo.elpd - cost, abs=4 * sd)
    assert result.se == pytest.approx(loo.se, rel=0.1)
    assert np.corrcoef(result.elpd_i, loo.elpd_i)[0, 1] > 0.99
    assert "4-fold" in str(result)


@pytest.fixture
def refits(monkeypatch):
    """Stands in for the sampler, and records the trials that it was given."""
    seen = []

    def fit(model, trials, *, seed, draws=None, **options):
        seen.append(trials)
        return make_known(model, trials, converged=draws != 10).fit

    monkeypatch.setattr(br.Model, "fit", fit)
    return seen


def fresh(trials=None, **settings):
    return make_known(br.Model("logical", **settings), trials or study()).fit


def test_held_out_trials_are_scored_by_a_fit_that_never_saw_them(refits):
    fit = fresh()
    result, held = br.kfold(fit, 3), assign_folds(study(), 3, 0) == 1
    assert set(refits[1].frame["rt"]) == set(study().frame["rt"][~held])
    on_all_trials = refit(make_known(fit.model, refits[1]).fit, study())
    density = np.exp(on_all_trials.log_likelihood()).mean(["chain", "draw"])
    np.testing.assert_allclose(result.elpd_i[held], np.log(density[held]), atol=1e-8)


def test_the_result_is_kept_and_saved(refits, tmp_path):
    fit = fresh()
    result = br.kfold(fit, 2)
    fit.save(tmp_path / "fit.nc")
    assert br.kfold(br.load(tmp_path / "fit.nc"), 2).elpd == result.elpd
    assert len(refits) == 2
    br.kfold(fit, 2, seed=1)
    assert len(refits) == 4


def test_compare_gives_every_fit_the_same_folds(refits):
    shuffled = study().frame.sample(frac=1, random_state=0).reset_index(drop=True)
    fits = {"a": fresh(br.Trials(shuffled, study().channels), formulas=["B ~ 1"]), "b": fresh()}
    result = br.kfold(fits["b"], 2, seed=5)
    table = br.compare(fits, "kfold", by="rule")
    assert [set(t.frame["rt"]) for t in refits[:2]] == [set(t.frame["rt"]) for t in refits[2:]]
    assert table.xs("b", level="model")["elpd"].sum() == pytest.approx(result.elpd)
    assert table[["se", "dse", "weight", "high_k"]].notna().all(axis=None)


def test_failed_folds_are_named_until_they_are_redone(refits):
    fit = fresh()
    with pytest.warns(br.ConvergenceWarning, match="without folds 0, 1"):
        assert br.kfold(fit, 2, draws=10).warning
    with pytest.warns(br.ConvergenceWarning, match="a: NOT CONVERGED"):
        table = br.compare({"a": fit, "b": fresh()}, "kfold")
    assert table["converged"].to_dict() == {"a": False, "b": True}
    assert not br.kfold(fit, 2, draws=1000).warning


def test_refits_sample_as_the_fit_did(monkeypatch):
    fit, seen = fresh(), []
    fit.datatree["sample_stats"].attrs |= {"target_accept": 0.99, "likelihood_points": len(study())}

    def record(model, trials, **options):
        seen.append(options)
        return make_known(model, trials).fit

    monkeypatch.setattr(br.Model, "fit", record)
    br.kfold(fit, 2, executor=1, chains=6)
    kept = [(each["target_accept"], each["compress"], each["chains"]) for each in seen]
    assert kept == [(0.99, False, 6)] * 2


def test_a_checkpoint_saves_refitting(refits, tmp_path):
    first = br.kfold(fresh(), 3, checkpoint=tmp_path)
    (tmp_path / "fold-1.json").unlink()
    np.testing.assert_array_equal(br.kfold(fresh(), 3, checkpoint=tmp_path).elpd_i, first.elpd_i)
    assert len(refits) == 4
    with pytest.raises(br.InputError, match="folds"):
        br.kfold(fresh(), 3, seed=1, checkpoint=tmp_path)


def test_the_warning_about_pareto_k_names_it():
    with pytest.warns(br.ReliabilityWarning, match=r"br\.kfold"):
        make_known(br.Model("logical"), study(), spread=0.15).fit.loo()


@pytest.mark.parametrize(("k", "message"), [(1, "k must be"), (10_000, "only 168 trials")])
def test_an_impossible_k_is_refused(k, message):
    with pytest.raises(br.InputError, match=message):
        br.kfold(known("partial").fit, k)


def test_the_two_methods_are_not_mixed():
    model = br.Model("logical", formulas=["v ~ match", "B ~ 1", "sv ~ 1"], lapse=False)
    with pytest.raises(br.InputError, match="share no criterion"):
        br.compare([known("partial").fit, model.fit_ml(study(), seed=1, starts=1, progress=False)])


@pytest.mark.filterwarnings("ignore::bayesrace.ConvergenceWarning")
@pytest.mark.parametrize("asked", [{"draws": 30}, {"draws": 40, "compress": False}])
def test_refits_of_a_saved_fit_keep_what_was_asked_for(asked, tmp_path, monkeypatch):
    trials, seen = race_study(1, 120, seed=1)[0], []
    RACE.fit(trials, seed=1, chains=2, cores=1, progress=False, **asked).save(tmp_path / "fit.nc")

    def record(model, trials, **options):
        seen.append({name: options[name] for name in ("draws", "compress") if name in options})
        return make_known(model, trials).fit

    monkeypatch.setattr(br.Model, "fit", record)
    br.kfold(br.load(tmp_path / "fit.nc"), 2, executor=1)
    assert seen == [asked] * 2
