"""Whether a marginal likelihood's stated error matches its spread over repeated fits."""

import time

import numpy as np

import bayesrace as br
from benchmarks import workloads
from benchmarks.options import parser_for, seeds_up_to
from benchmarks.reporting import Table, heading, median_and_range, note
from benchmarks.simulation import two_choice_study


def _simulated(participants, trials_each):
    study = two_choice_study(participants, trials_each, 1, "realistic")
    return study.model, study.trials


_CASES = {
    "study2-or": workloads.study2_or,
    "simulated-40": lambda: _simulated(40, 200),
    "study2": workloads.study2,
    "forstmann-full": lambda: workloads.forstmann(covariance="full"),
    "simulated-75": lambda: _simulated(75, 400),
}


def main():
    options = parser_for(__doc__, only=_CASES, seeds=10).parse_args()
    heading("Marginal likelihoods over repeated fits")
    note("Each seed is a new fit of the same trials. Times are CPU seconds.")
    table = Table(
        *("Data", "Size", "Estimates", "Refused", "Mean", "SD over fits", "Stated error (RMS)"),
        *("Time to fit", "Time to bridge"),
    )
    for name in options.only:
        model, trials = _CASES[name]()
        runs = np.array([_run(model, trials, seed) for seed in seeds_up_to(options.seeds)])
        log_ml, mcse, fitting, bridging = runs[np.isfinite(runs[:, 0])].T
        size = f"{len(trials.participants)} x {model.count_parameters(trials)}"
        table.row(
            *(name, size, len(log_ml), len(runs) - len(log_ml), f"{log_ml.mean():.2f}"),
            *(log_ml.std(ddof=1), np.sqrt(np.mean(mcse**2))),
            *map(median_and_range, (fitting, bridging)),
        )


def _run(model, trials, seed):
    start = time.process_time()
    fit = model.fit(trials, seed=seed, cores=1, progress=False)
    fitted = time.process_time()
    try:
        found = br.marginal_likelihood(fit)
    except br.InputError:
        return [np.nan] * 4
    return found.log_ml, found.mcse, fitted - start, time.process_time() - fitted


if __name__ == "__main__":
    main()
