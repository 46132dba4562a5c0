"""What each further kind of likelihood costs, beside the closed form that it extends."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import bayesrace as br
from benchmarks import workloads
from benchmarks.measuring import measured_fit
from benchmarks.options import parser_for, seeds_up_to
from benchmarks.pymc_timing import seconds_per_call
from benchmarks.reporting import Table, heading, median_and_range, note

_BREAKING = br.Model("logical", rule_breaking=True)


def _study2_or(**reading):
    frame = workloads.study2()[1].subset("rule == 'OR'").frame
    if "withheld" in reading:
        said_yes = frame["response"] == "yes"
        frame = frame.assign(**{name: frame[name].where(said_yes) for name in ("rt", "response")})
    return br.read_trials(frame, channels=workloads.CHANNELS, **reading)


CASES = {
    "plain": lambda: (_BREAKING, _study2_or()),
    "window": lambda: (_BREAKING, _study2_or(window=(0.2, 2))),
    "deadline": lambda: (_BREAKING, _study2_or(deadline=1.0)),
    "settled": lambda: (replace(_BREAKING, settled=True), _study2_or()),
    "go-no-go": lambda: (_BREAKING, _study2_or(withheld="no", deadline=2.0)),
    "later": workloads.audiovisual,
}


def main():
    options = parser_for(__doc__, only=[*CASES, "channels"], seeds=3).parse_args()
    heading("Other likelihoods")
    note(
        "Study 2 under OR with default formulas; `later` is the audiovisual data. "
        f"Median (range) of {options.seeds} seeds."
    )
    table = Table(
        "Case", "Trials", "Wall s", "CPU s", "Against plain", "ESS per CPU s", "Converged"
    )
    plain = None
    for name in (name for name in CASES if name in options.only):
        model, trials = CASES[name]()
        fits = [measured_fit(model, trials, seed)[1] for seed in seeds_up_to(options.seeds)]
        wall, cpu, speed = np.transpose([(x.wall, x.cpu, x.ess_per_cpu_second) for x in fits])
        plain = cpu if name == "plain" else plain
        ratio = None if plain is None or name == "later" else median_and_range(cpu / plain)
        times, converged = map(median_and_range, (wall, cpu)), all(x.converged for x in fits)
        table.row(name, len(trials), *times, ratio, median_and_range(speed), converged)
    if "channels" in options.only:
        table = Table("Channels", "Value and gradient, ns per trial", "Per channel")
        for count in (2, 4, 8, 16):
            nanoseconds = _nanoseconds_per_trial(count)
            table.row(count, nanoseconds, nanoseconds / count)


def _nanoseconds_per_trial(n_channels, n_trials=8192):
    """With rule breaking, and signals that differ so that no channel stands for the rest."""
    signals = {f"c{i}": i % 2 for i in range(n_channels)}
    frame = pd.DataFrame({**signals, "response": "yes", "rt": np.linspace(0.3, 1.5, n_trials)})
    hierarchy = _BREAKING.hierarchy(br.read_trials(frame, channels=list(signals), rule="OR"))
    binding = hierarchy.design.binding
    values = binding.value_map(hierarchy.unpooled[0][None])[0]
    evaluate = partial(binding.likelihood.total_and_gradient, values)
    return min(seconds_per_call(evaluate) for _ in range(3)) * 1e9 / n_trials


if __name__ == "__main__":
    main()
