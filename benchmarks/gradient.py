"""One value and gradient of the whole model: `model.build` beside a hand-written graph."""

from dataclasses import replace
from itertools import product

import numpy as np

from benchmarks import handwritten, workloads
from benchmarks.measuring import posterior_point, quiet_fit
from benchmarks.options import parser_for
from benchmarks.pymc_timing import compile_gradient, seconds_per_call
from benchmarks.reporting import Table, Target, heading, median_and_range, note

WORKLOADS = {"study2": workloads.study2, "study2-or": workloads.study2_or}
TARGETS = {
    "lba": Target("ratio", at_least=12),
    "lognormal": Target("ratio", at_least=8),
    "wald": Target("ratio", at_least=8),
}
# What takes the place of the LBA's formulas.
FORMULAS = {
    "lognormal": ["m ~ accumulator * present * rule", "s ~ rule"],
    "wald": ["v ~ accumulator * present * rule", "B ~ accumulator * rule"],
}
MOST_DISAGREEMENT = 1e-8


def main():
    parser = parser_for(__doc__, only=WORKLOADS, repeats=15)
    kinds = list(TARGETS)
    parser.add_argument("--accumulator", nargs="+", choices=kinds, default=kinds, help="which")
    options = parser.parse_args()
    heading("One value and gradient")
    note(f"At a posterior draw, in CPU time. Median (range) of {options.repeats} timings in turn.")
    table = Table(
        *("Accumulator", "Work", "Trials", "Ours, ns per trial", "Hand-written, ns per trial"),
        *("Ratio", "Difference in value", "Difference in gradient", "Target", "Met"),
    )
    for kind, name in product(options.accumulator, options.only):
        model, trials = WORKLOADS[name]()
        model, target = _with_accumulator(model, kind), TARGETS[kind]
        point = posterior_point(quiet_fit(model, trials, 1, chains=2, draws=10))
        priors = model.hierarchy(trials).priors
        graphs = model.build(trials), handwritten.build(trials, priors, kind)
        functions = [compile_gradient(graph, point) for graph in graphs]
        differences = _relative_differences(*functions)
        seconds = [[seconds_per_call(f) for f in functions] for _ in range(options.repeats)]
        ours, theirs = np.transpose(seconds) * 1e9 / len(trials)
        table.row(
            *(kind, name, len(trials), *map(median_and_range, (ours, theirs, theirs / ours))),
            *(*differences, target, target.is_met(np.median(theirs / ours))),
        )
        if not np.max(differences) <= MOST_DISAGREEMENT:
            raise SystemExit("The two models disagree, so their times cannot be compared.")


def _with_accumulator(model, kind):
    if kind == model.accumulator:
        return model
    shared = [str(model.all_formulas[name]) for name in ("t0", "p", "q", "lapse")]
    return replace(model, accumulator=kind, formulas=[*FORMULAS[kind], *shared])


def _relative_differences(ours, theirs):
    pairs = zip(ours(), theirs(), strict=True)
    return [float(np.max(np.abs(a - b) / np.maximum(np.abs(b), 1))) for a, b in pairs]


if __name__ == "__main__":
    main()
