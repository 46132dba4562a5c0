"""Running many tasks: every one is accounted for, wherever it runs."""

import json
import multiprocessing
import os
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import chores
import numpy as np
import pytest
from distributed import LocalCluster
from studies import RACE, race_study, with_rt

import bayesrace as br
from bayesrace.cli.executors import open_executor
from bayesrace.tasks import running
from bayesrace.tasks.checkpoints import Checkpoint
from bayesrace.tasks.running import run_tasks

SQUARES = {number: partial(chores.square, number) for number in range(4)}
MODELS = {"plain": RACE, "biased": replace(RACE, formulas=["sv ~ 1", "B ~ accumulator"])}
QUICK = {"method": "ml", "starts": 1, "progress": False}


def run(tasks, executor, **options):
    options = {"prepare": os.getpid, "label": "", "progress": False} | options
    return run_tasks(tasks, executor, **options)


@pytest.fixture(scope="module")
def trials():
    return race_study(2, 60, seed=1)[0]


@pytest.mark.parametrize("threads", [False, True])
def test_a_failure_is_retried_and_then_reported_with_the_rest(threads, tmp_path):
    tasks = {"bad": chores.fail, "flaky": partial(chores.once, chores.fail, tmp_path / "x")}
    ended = {}
    with ThreadPoolExecutor(2) as pool:
        outcome = run(tasks | SQUARES, pool if threads else 1, finished=ended.__setitem__)
    assert list(outcome.results.items()) == [("flaky", "recovered"), *enumerate([0, 1, 4, 9])]
    assert ended == outcome.results
    with pytest.raises(br.FitError, match=r"1 of 6 fits failed.\n- bad: ArithmeticError: no good"):
        outcome.complete()


def test_a_task_that_kills_its_process_takes_no_other_with_it():
    outcome = run({"fatal": chores.die} | SQUARES | {"where": chores.whereabouts}, 2)
    assert list(outcome.failures) == ["fatal"]
    assert list(outcome.results) == [*SQUARES, "where"]
    process, cores, threads = outcome.results["where"]
    assert process != os.getpid()
    assert (cores, threads) == (max(running.usable_cores() // 2, 1), 1)


def test_a_users_pool_that_breaks_reports_every_unfinished_task():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        outcome = run({"first": SQUARES[3], "fatal": chores.die} | SQUARES, pool)
    assert outcome.results == {"first": 9}
    assert list(outcome.failures) == ["fatal", *SQUARES]


def test_by_default_only_slow_work_leaves_this_process(monkeypatch):
    tasks = dict.fromkeys(range(3), chores.whereabouts)
    assert {found[0] for found in run(tasks, None).results.values()} == {os.getpid()}
    monkeypatch.setattr(running, "_START_SECONDS", -np.inf)
    found = run(tasks | {"homely": partial(chores.only_in, os.getpid())}, None).complete()
    assert found.pop("homely") == "at home"
    assert [place[0] == os.getpid() for place in found.values()] == [True, False, False]


def test_kernels_are_prepared_once_and_before_any_task():
    order = []
    with ThreadPoolExecutor(3) as pool:
        run(dict.fromkeys(range(3), order.append), pool, prepare=lambda: order.append("prepared"))
    assert order == ["prepared", 1, 1, 1]


@pytest.mark.parametrize("executor", [0, -1, 1.5, True, "dask"])
def test_what_is_no_executor_is_refused(executor):
    with pytest.raises(br.InputError, match="executor is a number"):
        run(SQUARES, executor)


def test_dask_survives_a_lost_worker_and_gives_the_same_fits(trials, tmp_path):
    cluster = LocalCluster(
        host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address=None
    )
    with cluster, open_executor(Namespace(scheduler=cluster.scheduler_address)) as executor:
        outcome = run({"unlucky": partial(chores.once, chores.die, tmp_path / "x")}, executor)
        assert outcome.complete() == {"unlucky": "recovered"}
        there = RACE.fit_ml(trials, seed=1, starts=1, executor=executor, progress=False)
        sampling = {"seed": 1, "chains": 2, "draws": 20, "progress": False}
        with pytest.warns(br.ConvergenceWarning, match="plain: NOT CONVERGED"):
            sampled = br.fit_models({"plain": RACE}, trials, executor=executor, **sampling)
    assert there.estimates.identical(
        RACE.fit_ml(trials, seed=1, starts=1, progress=False).estimates
    )
    with pytest.warns(br.ConvergenceWarning):
        here = RACE.fit(trials, cores=2, **sampling)
    assert sampled["plain"].datatree["posterior"].equals(here.datatree["posterior"])


def test_a_stopped_batch_resumes_with_its_own_seed(trials, tmp_path, monkeypatch):
    def stop(name, fit):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        br.fit_models(MODELS, trials, checkpoint=tmp_path, on_fit=stop, **QUICK)
    seed = int(json.loads((tmp_path / "checkpoint.json").read_text())["seed"])
    fitted, fit_ml = [], br.Model.fit_ml
    monkeypatch.setattr(
        br.Model, "fit_ml", lambda *given, **more: fitted.append(given[0]) or fit_ml(*given, **more)
    )
    fits = br.fit_models(MODELS, trials, checkpoint=tmp_path, **QUICK)
    assert [model.name for model in fitted] == ["biased"]
    for name, model in MODELS.items():
        alone = fit_ml(model, trials, seed=seed, starts=1, progress=False)
        assert (fits[name].name, fits[name].deviance) == (name, alone.deviance)


def test_a_batch_does_not_resume_after_a_change(trials, tmp_path):
    call = {"models": {"plain": RACE}, "trials": trials, "seed": 1, "checkpoint": tmp_path, **QUICK}
    br.fit_models(**call)
    for named, change in [
        ("models", {"models": {"plain": replace(RACE, priors={"B": {"sd": 2}})}}),
        ("data", {"trials": with_rt(trials, 7, 0.77)}),
        ("data", {"trials": replace(trials, window=(0.0, 1e9))}),
        ("settings", {"starts": 2}),
        ("seed", {"seed": 2}),
    ]:
        with pytest.raises(br.InputError, match=f"since it was begun: {named}\\."):
            br.fit_models(**call | change)


def test_a_folder_of_other_files_is_no_checkpoint(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(br.InputError, match=r"holds thesis\.tex"):
        Checkpoint(tmp_path, 1, {})


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([RACE, RACE], {}, "Two models are called race"),
        ([RACE, "logical-breaking-joint"], {}, "logical-breaking-joint: The logical"),
        ([RACE], {"starts": 3}, "no option starts"),
        ([RACE], {"chains": 1}, "chains must be"),
        (RACE, {}, "list of models"),
    ],
)
def test_bad_input_is_refused_before_any_fit(trials, models, options, message):
    with pytest.raises(br.InputError, match=message):
        br.fit_models(models, trials, **options)
