"""Default fits against the speed targets. Each workload runs in a fresh process."""

from functools import partial

import numpy as np

from benchmarks import workloads
from benchmarks.measuring import in_processes, measured_fit, peak_gigabytes
from benchmarks.options import parser_for, seeds_up_to
from benchmarks.reporting import Table, Target, heading, median_and_range, note
from benchmarks.simulation import two_choice_study

EFFICIENCY, WALL, MEMORY = "ESS per CPU s", "wall s", "peak GB"
REAL = {
    "study2-or": workloads.study2_or,
    "forstmann": workloads.forstmann,
    "forstmann-full": partial(workloads.forstmann, covariance="full"),
    "study2": workloads.study2,
}
SIMULATED = {
    f"{participants}x{trials}": (participants, trials)
    for participants, trials in [(20, 60), (1, 200), (20, 200), (20, 2000), (200, 200)]
}
TARGETS = {
    "study2-or": Target(EFFICIENCY, at_least=25),
    "forstmann": Target(EFFICIENCY, at_least=25),
    "forstmann-full": Target(EFFICIENCY, at_least=12),
    "study2": Target(WALL, at_most=30),
    "20x60": Target(WALL, at_most=10),
    "1x200": Target(WALL, at_most=5),
    "200x200": Target(MEMORY, at_most=2),
}
SCALINGS = {
    "Ten times the trials": ("20x2000", "20x200", Target("ratio", at_most=1.5)),
    "Ten times the participants": ("200x200", "20x200", Target("ratio", at_most=20)),
}


def main():
    options = parser_for(__doc__, only=REAL | SIMULATED, seeds=3).parse_args()
    heading("Speed of default fits")
    note(
        f"Median (range) of {options.seeds} seeds, on two cores, with the kernels loaded. Times "
        "are of all of `fit`. A target is met if the median meets it and every fit converged. "
        "Sizes are participants x trials each, simulated anew for each seed from the plain LBA."
    )
    table = Table(
        "Work", "Converged", "Draws", "Bulk ESS", "CPU s", WALL, EFFICIENCY, MEMORY, "Target", "Met"
    )
    fits = {}
    for name in options.only:
        ((fits[name], memory),) = in_processes(_measure, [(name, options.seeds)], 1)
        table.row(name, *_cells(fits[name], memory, TARGETS.get(name)))
    _report_scalings(fits)


def _measure(name, seeds):
    found = [measured_fit(*_workload(name, seed), seed, cores=2)[1] for seed in seeds_up_to(seeds)]
    return found, peak_gigabytes()


def _workload(name, seed):
    if name in REAL:
        return REAL[name]()
    study = two_choice_study(*SIMULATED[name], seed)
    return study.model, study.trials


def _cells(fits, memory, target):
    figures = {
        "draws": [fit.draws for fit in fits],
        "ess": [fit.ess_bulk for fit in fits],
        "cpu": [fit.cpu for fit in fits],
        WALL: [fit.wall for fit in fits],
        EFFICIENCY: [fit.ess_per_cpu_second for fit in fits],
        MEMORY: [memory],
    }
    converged = sum(fit.converged for fit in fits)
    met = target and target.is_met(np.median(figures[target.quantity])) and converged == len(fits)
    return f"{converged} of {len(fits)}", *map(median_and_range, figures.values()), target, met


def _report_scalings(fits):
    table = Table("Scaling", "Work", "Ratio of wall times, by seed", "Target", "Met")
    for name, (large, small, target) in SCALINGS.items():
        if large in fits and small in fits:
            ratios = [a.wall / b.wall for a, b in zip(fits[large], fits[small], strict=True)]
            converged = all(fit.converged for fit in fits[large] + fits[small])
            met = converged and target.is_met(np.median(ratios))
            table.row(name, f"{large} / {small}", median_and_range(ratios), target, met)


if __name__ == "__main__":
    main()
