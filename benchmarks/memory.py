"""Peak memory and CPU time of LOO, WAIC and predictions, as trials and draws grow."""

import multiprocessing
import tempfile
import time
import warnings
from pathlib import Path

import bayesrace as br
from benchmarks.measuring import in_processes, peak_gigabytes, quiet_fit
from benchmarks.options import parser_for
from benchmarks.reporting import Table, Target, heading, note
from benchmarks.workloads import study1

TARGET = Target("peak GB", at_most=1.5)
CHAINS, DRAWS = 4, 4000
# The step between the trials that are kept, and the number of draws.
SIZES = {"fewer-trials": (4, DRAWS), "fewer-draws": (1, DRAWS // 4), "full": (1, DRAWS)}


def save_fits(folder):
    """One posterior, under each size. Only cost is measured, so it need not be each one's own."""
    model, trials = study1(by_salience=False)
    fit = quiet_fit(model, trials.subset(trials.frame.index % 16 == 0), 1, draws=DRAWS // CHAINS)
    for step, draws in SIZES.values():
        hierarchy = model.hierarchy(trials.subset(trials.frame.index % step == 0))
        tree = fit.datatree.isel(draw=slice(draws // CHAINS))
        br.Fit(model, hierarchy, tree, fit.diagnostics).save(folder / f"{step}-{draws}.nc")


def measure(path, draws):
    """In one fresh process, so each peak includes the imports, the fit and the steps before."""
    warnings.simplefilter("ignore", UserWarning)
    # Scoring uses threads only in a main process, and they add to the peak.
    multiprocessing.current_process().name = "MainProcess"
    fit, rows = br.load(path), []
    for name, call in (
        ("LOO and WAIC", lambda: (fit.loo(), fit.waic())),
        ("predictions", lambda: fit.predict(draws=draws)),
    ):
        start = time.process_time()
        call()
        cpu, size = time.process_time() - start, len(fit.trials) * draws
        rows.append((name, len(fit.trials), draws, cpu, 1e9 * cpu / size, peak_gigabytes()))
    return rows


def main():
    options = parser_for(__doc__, only=SIZES).parse_args()
    heading("Memory after the fit")
    table = Table("step", "trials", "draws", "CPU s", "ns per trial and draw", "peak GB", TARGET)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        list(in_processes(save_fits, [(folder,)], 1))
        for step, draws in map(SIZES.get, options.only):
            (rows,) = in_processes(measure, [(folder / f"{step}-{draws}.nc", draws)], 1)
            for row in rows:
                table.row(*row, TARGET.is_met(row[-1]))
    note("The trials are Study 1's, and the model is logical-breaking-separate.")


if __name__ == "__main__":
    main()
