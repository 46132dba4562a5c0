"""Time any PyMC model. HSSM's environment runs this too, so it must not import bayesrace."""

import time
from contextlib import suppress

import arviz as az
import numpy as np
import nutpie
from pymc.blocking import DictToArrayBijection
from pymc.initial_point import make_initial_point_fn

CHAINS = 2
_MOST_DRAWS = 2000
_FEWEST_DRAWS = 10


def compile_gradient(model, values):
    """A function that computes the log density and its gradient at these variables' values."""
    point = make_initial_point_fn(model=model, overrides=values, jitter_rvs=set())(0)
    flat = DictToArrayBijection.map({v.name: point[v.name] for v in model.value_vars})
    function = model.logp_dlogp_function(ravel_inputs=True, initial_point=point)
    function.set_extra_values({})
    return lambda: function(flat)


def seconds_per_call(function, duration=0.1):
    function()
    calls, start = 0, time.process_time()
    while (elapsed := time.process_time() - start) < duration:
        # Reading this clock costs microseconds, so it is read once per batch.
        for _ in range(10):
            function()
        calls += 10
    return elapsed / calls


def sample_for(model, start, names, *, minutes, tune):
    """Run nutpie from `start` until time is up, and judge the named variables' draws."""
    compiled = nutpie.compile_pymc_model(
        model, initial_points=start, jitter_rvs=set(), var_names=names
    )
    cpu = time.process_time()
    sampler = nutpie.sample(
        compiled,
        chains=CHAINS,
        cores=CHAINS,
        tune=tune,
        draws=_MOST_DRAWS,
        seed=1,
        blocking=False,
        progress_bar=False,
    )
    trace = None
    try:
        with suppress(TimeoutError):
            trace = sampler.wait(timeout=60 * minutes)
    finally:
        cpu = time.process_time() - cpu
        trace = sampler.abort() if trace is None else trace
    return {"cpu": cpu} | _judge(trace, names)


def _judge(trace, names):
    statistics, warm_up = trace["sample_stats"], trace["warmup_sample_stats"]
    # Stopped chains differ in length and are padded. All are cut to the shortest.
    draws = int((statistics["n_steps"] > 0).sum("draw").min())
    if draws < _FEWEST_DRAWS:
        tuned = int((warm_up["n_steps"] > 0).sum())
        steps_per_draw = float(warm_up["n_steps"].sum()) / max(tuned, 1)
        return {"draws": 0, "tuned": tuned // CHAINS, "steps_per_draw": steps_per_draw}
    kept = {"draw": slice(draws)}
    posterior = trace["posterior"].to_dataset()[names].isel(kept)
    steps = float(statistics["n_steps"].isel(kept).sum())
    all_steps = float(statistics["n_steps"].sum() + warm_up["n_steps"].sum())
    return {
        "draws": draws * CHAINS,
        "ess_bulk": float(_flat(az.ess(posterior, method="bulk")).min()),
        "r_hat": float(_flat(az.rhat(posterior)).max()),
        "divergences": int(statistics["diverging"].isel(kept).sum()),
        "steps_per_draw": steps / (draws * CHAINS),
        "kept_share": steps / all_steps,
    }


def _flat(dataset):
    return np.concatenate([np.ravel(values) for values in dataset.data_vars.values()])
