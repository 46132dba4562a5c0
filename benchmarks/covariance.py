"""A diagonal against a full covariance: recovery, LOO on real data, and time."""

import warnings
from dataclasses import replace
from itertools import islice

import numpy as np

import bayesrace as br
from benchmarks import recovery, workloads
from benchmarks.measuring import in_processes, measured_fit
from benchmarks.options import parser_for, positive, seeds_up_to
from benchmarks.recovery import Resampled, recover, with_error
from benchmarks.reporting import Table, heading, median_and_range, note
from benchmarks.simulation import two_choice_study

COVARIANCES = ("diagonal", "full")
TRUTHS = {"independent": "realistic", "correlated": "correlated"}
REAL = {"study2": workloads.study2, "forstmann": workloads.forstmann}


def main():
    parser = parser_for(__doc__, only=TRUTHS | REAL, seeds=30, jobs=2)
    parser.add_argument("--trials", type=positive, default=200, help="for each participant")
    recovery.add_options(parser, draws=1000)
    options = parser.parse_args()
    heading("Diagonal against full covariance")
    if truths := [name for name in options.only if name in TRUTHS]:
        _report_recovery(truths, options)
    if real := [name for name in options.only if name in REAL]:
        _report_real(real, options.jobs)


def _report_recovery(truths, options):
    note(f"{recovery.describe(options)} Each participant has {options.trials} trials.")
    tasks = [(truth, seed, options) for truth in truths for seed in seeds_up_to(options.seeds)]
    results = in_processes(_recover, tasks, options.jobs)
    table = Table("Truth", "Measure", *COVARIANCES, "full / diagonal")
    for truth in truths:
        both = [Resampled(found) for found in zip(*islice(results, options.seeds), strict=True)]
        for cells in _recovery_rows(*both):
            table.row(truth, *cells)


def _recover(truth, seed, options):
    study = two_choice_study(options.participants, options.trials, seed, TRUTHS[truth])
    models = [replace(study.model, covariance=covariance) for covariance in COVARIANCES]
    return [recover(study, model, seed, options.draws) for model in models]


def _recovery_rows(diagonal, full):
    both = diagonal, full
    errors = {"participants (geometric mean)": [r.overall_rmse() for r in both]}
    for name in (*full.parameters, "group_mean", "group_sd"):
        errors[name] = [r.rmse(name) for r in both]
    for name, (first, second) in errors.items():
        yield f"RMSE, {name}", *map(with_error, (first, second, second / first))
    for level in ("participant", "group_mean", "group_sd"):
        yield f"Coverage, {level}", *(with_error(r.coverage(level)) for r in both), None
    pairs = full.scores[full.scores["level"] == "correlation"]
    truth, estimate = pairs["truth"], pairs["estimate"]
    assuming_zero = f"{np.sqrt((truth**2).mean()):.3f} (assumes 0)"
    yield "RMSE, correlation", assuming_zero, with_error(full.rmse("correlation")), None
    yield "Coverage, correlation", None, with_error(full.coverage("correlation")), None
    if truth.any():
        yield (
            "Slope of estimated on true correlations",
            None,
            np.polyfit(truth, estimate, 1)[0],
            None,
        )
    for label, name in (("CPU s", "cpu"), ("ESS per CPU s", "ess_per_cpu_second")):
        figures = np.array([[getattr(found, name) for found in r.measurements] for r in both])
        yield label, *map(median_and_range, (*figures, figures[1] / figures[0]))
    yield "Fits", *(r.poorly_mixed() for r in both), None


def _report_real(names, jobs):
    note("Default fits of real data, on one core. LOO leaves out one trial at a time.")
    table = Table(
        *("Data", "Covariance", "Converged", "CPU s", "ESS per CPU s", "elpd", "p"),
        *("Difference from the best", "Its SE", "Trials with high k"),
    )
    for rows in in_processes(_compare, [(name,) for name in names], jobs):
        for cells in rows:
            table.row(*cells)


def _compare(name):
    fits, found = {}, {}
    for kind in COVARIANCES:
        fits[kind], found[kind] = measured_fit(*REAL[name](covariance=kind), 1, cores=1)
    with warnings.catch_warnings():
        # The table shows both.
        warnings.simplefilter("ignore", br.ConvergenceWarning)
        warnings.simplefilter("ignore", br.ReliabilityWarning)
        ranking = br.compare(fits)
    return [
        (
            *(name, kind, fit.converged, fit.cpu, fit.ess_per_cpu_second),
            *ranking.loc[kind, ["elpd", "p", "elpd_diff", "dse", "high_k"]],
        )
        for kind, fit in found.items()
    ]


if __name__ == "__main__":
    main()
