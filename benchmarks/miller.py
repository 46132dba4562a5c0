"""How often Miller's test rejects: exactly at the bound, and under coactivation."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

import bayesrace as br
from benchmarks.options import parser_for, positive
from benchmarks.reporting import Table, heading, note

STUDIES_PER_CALL = 100
SCENARIOS = {
    "At the bound": {},
    "At the bound, 5 participants x 20 trials": {"people": 5, "n": 20},
    "At the bound, 10% guesses, 3% misses, catch trials": {"guesses": 0.1, "misses": 0.03},
    "At the bound, one signal 50 ms late": {"delay": 0.05},
    "Independent race": {"model": "independent"},
    "Coactivation": {"model": "coactive"},
}


def simulate(rng, studies, people=12, n=50, model="bound", guesses=0.0, misses=0.0, delay=0.0):
    """Detection studies of people whose channels differ in speed.

    At the bound, one channel is fast exactly when the other is slow. Under coactivation both feed
    one Poisson counter that needs 8 counts, and a variable residual time follows.
    """
    signals = [(1, 0), (0, 1), (1, 1), *([(0, 0)] if guesses else [])]
    shape = studies, people, len(signals), n
    study, person, signal, _ = np.indices(shape)
    present = np.moveaxis(np.array(signals)[signal], -1, 0)
    rates = rng.lognormal(np.log(50), 0.2, (2, studies, people, 1, 1))
    late = delay * present.all(axis=0)
    if model == "coactive":
        total = (rates * present).sum(axis=0)
        rt = rng.gamma(8, 1 / total) + rng.normal(0.2, 0.05, shape).clip(0.05)
    else:
        first = ndtri(rng.random(shape))
        second = -first if model == "bound" else rng.standard_normal(shape)
        finish = 0.2 + 8 / rates * np.exp(0.35 * np.array([first, second]))
        finish[1] += late
        rt = np.where(present, finish, np.inf).min(axis=0)
    rt[rng.random(shape) < misses] = np.inf
    rt = np.where(rng.random(shape) < guesses, rng.uniform(0.05, 0.4, shape), rt)
    columns = {"study": study, "participant": person, "a": present[0], "b": present[1]}
    columns |= {"late": late, "rt": np.where(np.isfinite(rt), rt, np.nan)}
    frame = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    return br.read_trials(frame, channels=["a", "b"], onsets={"b": "late"} if delay else None)


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--studies", type=positive, default=1000, help="for each process")
    calls = max(1, parser.parse_args().studies // STUDIES_PER_CALL)
    rng = np.random.default_rng(0)
    heading("Miller's test")
    note(f"Rejections at 5% in {calls * STUDIES_PER_CALL} studies of 12 participants x 50 trials.")
    table = Table("Process", "Group", "Single participants")
    for name, settings in SCENARIOS.items():
        studies = (simulate(rng, STUDIES_PER_CALL, **settings) for _ in range(calls))
        tests = [br.miller_test(trials, by="study") for trials in studies]
        group = np.mean([test.group["p"] <= 0.05 for test in tests])
        own = np.mean([test.table["p"] <= 0.05 for test in tests])
        table.row(name, f"{group:.1%}", f"{own:.1%}")


if __name__ == "__main__":
    main()
