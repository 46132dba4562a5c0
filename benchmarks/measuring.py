"""Time fits, here or in other processes."""

import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context

import numpy as np

import bayesrace as br
from bayesrace.results.draws import recover_coefficients

_warmed = set()


@dataclass(frozen=True)
class Measurement:
    wall: float
    cpu: float
    converged: bool
    r_hat: float
    ess_bulk: float
    ess_tail: float
    divergences: int
    draws: int
    runs: int
    likelihood_error: float
    slowest: str

    @property
    def ess_per_cpu_second(self):
        return self.ess_bulk / self.cpu


def quiet_fit(model, trials, seed, **options):
    """Benchmarks report convergence in their tables, so the warning would only break those up."""
    with warnings.catch_warnings(action="ignore", category=br.ConvergenceWarning):
        return model.fit(trials, seed=seed, progress=False, **options)


def measured_fit(model, trials, seed, **options):
    """A fit and its `Measurement`, with the kernels already compiled and loaded."""
    _warm_up(model, trials)
    wall, cpu = time.perf_counter(), time.process_time()
    fit = quiet_fit(model, trials, seed, **options)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    found, record = fit.diagnostics, fit.datatree["sample_stats"].attrs
    slowest = found.table.sort_values("ess_bulk", na_position="first").iloc[0]
    return fit, Measurement(
        wall=wall,
        cpu=cpu,
        converged=found.converged,
        r_hat=found.max_r_hat,
        ess_bulk=found.min_ess_bulk,
        ess_tail=found.min_ess_tail,
        divergences=found.divergences,
        draws=found.n_draws,
        runs=int(record["runs"]),
        likelihood_error=float(record["likelihood_error"]),
        slowest=f"{slowest['variable']}[{slowest['element']}]".replace("|", "with"),
    )


def posterior_point(fit):
    """The values of `model.build`'s free variables at a fit's first draw."""
    design, posterior = fit.model.design(fit.trials), fit.datatree["posterior"].to_dataset()
    (coefficients,) = recover_coefficients(design, posterior, np.array([0]))
    mean, sd = (posterior[name].to_numpy()[0, 0] for name in ("group_mean", "group_sd"))
    offset = (coefficients - design.group_map @ mean) / sd[design.term_of_coefficient]
    return {"group_mean": mean, "group_sd": sd, "offset": offset}


def in_processes(function, tasks, jobs):
    """Yield `function(*task)` for each task in order, computed in `jobs` fresh processes."""
    pool = ProcessPoolExecutor(jobs, get_context("spawn"))
    try:
        for future in [pool.submit(function, *task) for task in tasks]:
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def peak_gigabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def _warm_up(model, trials):
    if model.accumulator in _warmed:
        return
    _warmed.add(model.accumulator)
    frame = trials.frame
    few = frame[frame["participant"].isin(trials.participants[:2])]
    with warnings.catch_warnings(action="ignore", category=br.DataWarning):
        few = br.read_trials(
            few.sample(min(len(few), 100), random_state=0),
            channels=trials.channels,
            responses=None if trials.channels else trials.responses,
            rt_unit="s",
        )
    quiet_fit(replace(model, formulas=()), few, 0, chains=2, draws=10, cores=1)
