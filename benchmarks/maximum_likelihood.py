"""The eight models of Bushmakin et al. (2017) on Study 2, against an independent fit."""

import time

import bayesrace as br
from benchmarks import workloads
from benchmarks.options import parser_for, seeds_up_to
from benchmarks.reporting import Table, Target, heading, note

EXCESS, WALL = Target("excess", at_most=0.5), Target("wall s", at_most=45)


def main():
    options = parser_for(__doc__, only=("truncated", "untruncated"), seeds=1).parse_args()
    heading("Maximum likelihood beside an independent fit")
    note("Excess is a participant's deviance less that of the independent fit.")
    reference = workloads.reference("study2_maximum_likelihood.csv")
    # The independent fit deleted these trials too, and made no allowance for that.
    trials = workloads.study2()[1].subset("rt >= 0.2 and rt <= 2")
    totals = []
    table = Table("Drift", "Seed", "Model", "Deviance", "AIC", "BIC", "Least excess", "Most excess")
    for drift in options.only:
        for seed in seeds_up_to(options.seeds):
            own = reference[reference["drift"] == drift]
            totals.append((drift, seed, *_fit_all(trials, own, drift, seed, table)))
    table = Table("Drift", "Seed", "Most excess", "Wall s", "CPU s", "Target", "Met")
    for drift, seed, excess, wall, cpu in totals:
        met = EXCESS.is_met(excess) and WALL.is_met(wall)
        table.row(drift, seed, excess, wall, cpu, f"{EXCESS}, {WALL}", met)


def _fit_all(trials, reference, drift, seed, table):
    """The largest excess, and the wall and CPU time."""
    wall, cpu, excesses = time.perf_counter(), time.process_time(), []
    for name in workloads.PAPER_MODELS:
        model = br.Model.load(name, lapse=False, drift=drift)
        fit = model.fit_ml(trials, seed=seed, progress=False)
        rows = reference[
            (reference["architecture"] == model.architecture)
            & (reference["breaking"] == model.rule_breaking)
            & ((reference["fit"] == "joint") == name.endswith("joint"))
        ]
        expected = rows.groupby("participant")["deviance"].sum()
        excess = fit.table["deviance"].to_numpy() - expected[list(trials.participants)].to_numpy()
        excesses.append(excess.max())
        criteria = (f"{value:.1f}" for value in (fit.deviance, fit.aic, fit.bic))
        table.row(drift, seed, name, *criteria, f"{excess.min():+.2f}", f"{excess.max():+.2f}")
    return max(excesses), time.perf_counter() - wall, time.process_time() - cpu


if __name__ == "__main__":
    main()
