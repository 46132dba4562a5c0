"""Every feature's time, through Python and the command line, on a small and a large input."""

import io
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import matplotlib
import pandas as pd

import bayesrace as br
from bayesrace.cli import DONE, NOT_CONVERGED
from benchmarks.measuring import peak_gigabytes
from benchmarks.options import parser_for
from benchmarks.reporting import Table, heading, note
from benchmarks.workloads import study2

# Participants, and trials of each of the nine displays.
SIZES = {"small": (4, 25), "large": (60, 200)}
_CHANNELS = ("left", "right")
_FORMULAS = ["v ~ accumulator * signal", "sv ~ 1"]


def main():
    options = parser_for(__doc__, only=[*SIZES, "study2"]).parse_args()
    heading("Every feature")
    note(
        "Wall seconds, on simulated double-factorial studies. Imports are not counted in Python. "
        "Plots are also rendered. A fit's plots and tests share one simulation, which the first "
        "plot's time includes, and each report's."
    )
    matplotlib.use("Agg")
    warnings.simplefilter("ignore")
    # The first pass loads every library and kernel.
    with tempfile.TemporaryDirectory() as folder:
        _time_python((2, 10), Path(folder))
    if found := {name: _time_both(SIZES[name]) for name in options.only if name in SIZES}:
        table = Table("Feature", *(f"{SIZES[x][0]} x {9 * SIZES[x][1]:,} trials" for x in found))
        for feature, row in pd.DataFrame(found).iterrows():
            table.row(feature, *(f"{seconds:.2f}" for seconds in row))
    if "study2" in options.only:
        _time_study2()
    note(f"Python's peak memory was {peak_gigabytes():.1f} GB.")


def _study(n_people, repeats):
    levels = dict.fromkeys(_CHANNELS, (0, 1, 2))
    design = pd.MultiIndex.from_product(levels.values(), names=levels).repeat(repeats)
    design = design.to_frame(index=False).sample(frac=1, random_state=7)
    design = design.assign(rule="OR", trial=range(len(design)))
    rates = {"accumulator": ["yes"] * 3 + ["no"] * 3, "signal": [0, 1, 2] * 2}
    v = pd.DataFrame(rates).assign(value=[0.2, 2.2, 3.4, 3.2, 0.8, 0.1])
    values = {"v": v, "sv": 1, "B": 1.1, "A": 0.6, "t0": 0.22, "lapse": 0.01}
    model, spread = br.Model("logical"), {"v": 0.3, "B": 0.15, "A": 0.15, "t0": 0.15}
    people = model.vary(values, n_people, spread, seed=7)
    return model.simulate(design, people, seed=7, channels=_CHANNELS)


def _timed(times, name, function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    if hasattr(result, "savefig"):
        result.savefig(io.BytesIO(), format="png")
    times[name] = time.perf_counter() - start
    return result


def _time_python(size, folder):
    times, model = {}, br.Model("logical", formulas=_FORMULAS)
    timed, path = partial(_timed, times), folder / "fit.nc"
    timed("simulate", _study, *size).to_csv(folder / "trials.csv")
    trials = timed("read", br.read_trials, folder / "trials.csv", channels=_CHANNELS, history=True)
    timed("print trials", repr, trials)
    timed("build", model.build, trials)
    fit = timed("fit", model.fit, trials, seed=1, progress=False)
    timed("fit_ml", model.fit_ml, trials, seed=1, progress=False)
    timed("save", fit.save, path)
    again = timed("load", br.load, path)
    timed("contrast", fit.contrast, "v", signal=(2, 1), by="accumulator")
    for name in ("summary", "participants", "loo", "predict", "classify_trials"):
        timed(name, getattr(fit, name))
    timed("waic, without loo's work", again.waic)
    timed("compare, after loo", br.compare, [fit, again])
    timed("prior_predictive", model.prior_predictive, trials, seed=1)
    timed("the first plot (plot_quantiles)", fit.plot_quantiles)
    for name in ("plot_quantiles", "plot_accuracy", "plot_cdf", "plot_forest"):
        timed(name, getattr(fit, name))
    for test in (br.race_bounds, br.miller_test, br.capacity, br.sic, br.nrpc, br.history_effects):
        timed(f"{test.__name__}, plotted", timed(test.__name__, test, trials).plot)
        timed(f"{test.__name__}, plotted with a fit", lambda x=test: x(fit).plot())
    timed("check_trials", br.check_trials, trials)
    timed("report", again.report, folder / "report.html")
    return times


def _time_commands(folder):
    """On the files that `_time_python` left."""
    (folder / "model.toml").write_text(f'architecture = "logical"\nformulas = {_FORMULAS}')
    data = f"trials.csv --channels {','.join(_CHANNELS)}"
    fit = f"fit {data} --model model.toml --seed 1"
    commands = {
        "--help": "--help",
        "check": f"check {data}",
        "check --out": f"check {data} --history --out checks",
        "fit": f"{fit} --out bayes",
        "fit --method ml": f"{fit} --method ml --out ml",
        "compare": "compare bayes fit.nc",
    }
    times = {}
    for name, arguments in commands.items():
        command = [sys.executable, "-m", "bayesrace", *arguments.split()]
        ended = _timed(
            times, f"`bayesrace {name}`", subprocess.run, command, cwd=folder, capture_output=True
        )
        if ended.returncode not in (DONE, NOT_CONVERGED):
            raise SystemExit(ended.stderr.decode())
    return times


def _time_both(size):
    with tempfile.TemporaryDirectory() as folder:
        return _time_python(size, Path(folder)) | _time_commands(Path(folder))


def _time_study2():
    """Everything that follows sampling should take less than it did."""
    times, (model, trials) = {}, study2()
    fit = _timed(times, "sampling", model.fit, trials, seed=1, progress=False)
    with tempfile.TemporaryDirectory() as folder:
        for name in ("summary", "participants", "loo", "waic", "plot_forest"):
            _timed(times, name, getattr(fit, name))
        _timed(times, "save", fit.save, Path(folder, "fit.nc"))
        _timed(times, "report", fit.report, Path(folder, "report.html"))
    sampling = times.pop("sampling")
    steps = ", ".join(f"{name} {seconds:.1f}" for name, seconds in times.items())
    note(f"Study 2: sampling {sampling:.1f}, and after it {sum(times.values()):.1f} ({steps}).")


if __name__ == "__main__":
    main()
