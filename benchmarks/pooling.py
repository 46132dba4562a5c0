"""How much partial pooling cuts participants' errors, and whether 90% intervals cover 90%."""

from dataclasses import replace
from itertools import islice, product

from benchmarks import recovery
from benchmarks.measuring import in_processes
from benchmarks.options import parser_for, positive, seeds_up_to
from benchmarks.recovery import INTERVAL, Resampled, recover, with_error
from benchmarks.reporting import Table, heading, note
from benchmarks.simulation import two_choice_study

# Coverage counts as about 90% if it is this close.
_TOLERANCE = 0.03
_LEVELS = ("participant", "group_mean", "group_sd")


def main():
    parser = parser_for(__doc__, only=("realistic", "prior"), seeds=20, jobs=2)
    parser.add_argument("--trials", type=positive, nargs="+", default=[20, 50, 200], help="each")
    recovery.add_options(parser, draws=500)
    options = parser.parse_args()
    heading("Partial pooling against separate fits")
    note(f"{recovery.describe(options)} Only truths from the prior must give exact coverage.")
    cases = list(product(options.only, options.trials))
    tasks = [(*case, seed, options) for case in cases for seed in seeds_up_to(options.seeds)]
    results, pooled = in_processes(_recover, tasks, options.jobs), {}
    table = Table(
        *("Truth", "Trials", "Parameter", "RMSE, pooled", "RMSE, separate", "Ratio"),
        *("Coverage, pooled", "Coverage, separate", "Fits"),
    )
    for case in cases:
        both = [Resampled(found) for found in zip(*islice(results, options.seeds), strict=True)]
        for cells in _error_rows(*both):
            table.row(*case, *cells)
        pooled[case] = both[0]
    note(f"Coverage of {INTERVAL:.0%} intervals under partial pooling.")
    table = Table("Truth", "Trials", "Level", "Coverage", "Target", "Met")
    for case, level in product(cases, _LEVELS):
        coverage = pooled[case].coverage(level)
        met = abs(coverage[0] - INTERVAL) <= _TOLERANCE
        table.row(*case, level, with_error(coverage), f"{INTERVAL} ± {_TOLERANCE}", met)


def _recover(truth, trials_each, seed, options):
    study = two_choice_study(options.participants, trials_each, seed, truth)
    models = study.model, replace(study.model, pooling="none")
    return [recover(study, model, seed, options.draws) for model in models]


def _error_rows(pooled, separate):
    def cells(errors, coverages):
        return map(with_error, (*errors, errors[0] / errors[1], *coverages))

    both = pooled, separate
    for name in pooled.parameters:
        yield name, *cells([r.rmse(name) for r in both], [r.coverage_of(name) for r in both]), None
    yield (
        "**all** (geometric mean)",
        *cells([r.overall_rmse() for r in both], [r.coverage("participant") for r in both]),
        f"pooled: {pooled.poorly_mixed()}; separate: {separate.poorly_mixed()}",
    )


if __name__ == "__main__":
    main()
