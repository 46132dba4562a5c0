"""Whether default fits converge, on real data and on designs drawn at random."""

from functools import partial

import numpy as np

from bayesrace.inference.diagnostics import (
    LEAST_ESS,
    MOST_DIVERGENT,
    MOST_LIKELIHOOD_ERROR,
    MOST_R_HAT,
)
from benchmarks import workloads
from benchmarks.measuring import in_processes, measured_fit
from benchmarks.options import parser_for, positive, seeds_up_to
from benchmarks.reporting import Table, heading, median_and_range, note
from benchmarks.simulation import random_study

_SAME_FOR_EVERY_SEED = {
    **{name: partial(workloads.study2, name) for name in workloads.PAPER_MODELS},
    "study1": partial(workloads.study1, by_salience=False),
    "study1-signal": partial(workloads.study1, by_salience=True),
    "forstmann": workloads.forstmann,
}
WORKLOADS = (*_SAME_FOR_EVERY_SEED, "study2-thinned", "random")
_FIGURES = ("R-hat", "Bulk ESS", "Tail ESS", "Divergences", "Runs", "Draws", "Likelihood error")


def main():
    parser = parser_for(__doc__, only=WORKLOADS, seeds=5, jobs=2)
    parser.add_argument("--designs", type=positive, default=10, help="how many random designs")
    parser.add_argument("--first-design", type=positive, default=1, help="the first one's seed")
    options = parser.parse_args()
    heading("Convergence of default fits")
    note(
        f"Target: every fit has R-hat ≤ {MOST_R_HAT}, bulk and tail ESS ≥ {LEAST_ESS}, at most "
        f"{MOST_DIVERGENT:.1%} divergences and likelihood error ≤ {MOST_LIKELIHOOD_ERROR}. The "
        f"paper's models are fitted to Study 2, untrimmed. Each fit has one core."
    )
    designs = range(options.first_design, options.first_design + options.designs)
    tasks = [
        (name, seed)
        for name in options.only
        for seed in (designs if name == "random" else seeds_up_to(options.seeds))
    ]
    table = Table("Work", "Seed", *_FIGURES, "Wall s", "Lowest ESS", "Met")
    fits = {name: [] for name in options.only}
    results = in_processes(_measure, tasks, options.jobs)
    for (name, seed), (label, fit) in zip(tasks, results, strict=True):
        table.row(label, seed, *_worst([fit]), fit.wall, fit.slowest, fit.converged)
        fits[name].append(fit)
    note("The worst over seeds, and the median (range) of wall time.")
    table = Table("Work", "Converged", *_FIGURES, "Wall s", "Met")
    for name, found in fits.items():
        count, wall = sum(fit.converged for fit in found), [fit.wall for fit in found]
        converged = f"{count} of {len(found)}"
        table.row(name, converged, *_worst(found), median_and_range(wall), count == len(found))


def _measure(name, seed):
    if name == "random":
        study, description = random_study(seed)
        label, workload = f"random: {description}", (study.model, study.trials)
    elif name == "study2-thinned":
        label, workload = name, workloads.study2_thinned(seed)
    else:
        label, workload = name, _SAME_FOR_EVERY_SEED[name]()
    return label, measured_fit(*workload, seed, cores=1)[1]


def _worst(fits):
    def each(name):
        return np.array([getattr(fit, name) for fit in fits])

    return (
        f"{each('r_hat').max():.4f}",
        *(each(name).min() for name in ("ess_bulk", "ess_tail")),
        *(each(name).max() for name in ("divergences", "runs", "draws", "likelihood_error")),
    )


if __name__ == "__main__":
    main()
