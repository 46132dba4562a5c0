"""Every feature's time, through Python and the command line, on a small and a large input."""

import io
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd

import bayesrace as br
from benchmarks.measuring import peak_gigabytes
from benchmarks.options import parser_for
from benchmarks.reporting import Table, heading, note

# Participants, and trials of each of the nine displays.
SIZES = {"small": (4, 25), "large": (60, 200)}
_CHANNELS = ("left", "right")
_FORMULAS = ["v ~ accumulator * signal", "sv ~ 1"]


def main():
    options = parser_for(__doc__, only=SIZES).parse_args()
    heading("Every feature")
    note("Wall seconds, on simulated double-factorial studies. Imports are not counted in Python.")
    matplotlib.use("Agg")
    warnings.simplefilter("ignore")
    # The first pass loads every library and kernel.
    _time_python(_study(2, 10))
    found = {name: _time_both(_study(*SIZES[name])) for name in options.only}
    table = Table("Feature", *(f"{SIZES[x][0]} x {9 * SIZES[x][1]:,} trials" for x in found))
    for feature, row in pd.DataFrame(found).iterrows():
        table.row(feature, *(f"{seconds:.2f}" for seconds in row))
    note(f"Python's peak memory was {peak_gigabytes():.1f} GB.")


def _study(n_people, repeats):
    rng, people = np.random.default_rng(7), [f"P{i}" for i in range(n_people)]
    levels = {"participant": people, **dict.fromkeys(_CHANNELS, (0, 1, 2))}
    design = pd.MultiIndex.from_product(levels.values(), names=levels).repeat(repeats)
    levels = {"participant": people, "accumulator": ["yes", "no"], "signal": [0, 1, 2]}
    v = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    v["value"] = np.tile([0.2, 2.2, 3.4, 3.2, 0.8, 0.1], n_people) + rng.normal(0, 0.3, len(v))
    own = {"B": 1.1, "A": 0.6, "t0": 0.22}
    values = {
        name: pd.DataFrame({"participant": people, "value": x * rng.lognormal(0, 0.15, n_people)})
        for name, x in own.items()
    }
    design = design.to_frame(index=False).assign(rule="OR")
    values |= {"v": v, "sv": 1, "lapse": 0.01}
    return br.Model("logical").simulate(design, values, seed=7, channels=_CHANNELS)


def _timed(times, name, function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    if hasattr(result, "savefig"):
        result.savefig(io.BytesIO(), format="png")
    times[name] = time.perf_counter() - start
    return result


def _time_python(study):
    times, model = {}, br.Model("logical", formulas=_FORMULAS)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        study.to_csv(folder / "trials.csv")
        trials = _timed(times, "read", br.read_trials, folder / "trials.csv", channels=_CHANNELS)
        _timed(times, "print trials", repr, trials)
        _timed(times, "build", model.build, trials)
        fit = _timed(times, "fit", model.fit, trials, seed=1, progress=False)
        _timed(times, "fit_ml", model.fit_ml, trials, seed=1, progress=False)
        _timed(times, "save", fit.save, folder / "fit.nc")
        again = _timed(times, "load", br.load, folder / "fit.nc")
        _timed(times, "waic", again.waic)
        for name in ("summary", "participants", "loo", "predict", "classify_trials"):
            _timed(times, name, getattr(fit, name))
        for name in ("plot_quantiles", "plot_accuracy", "plot_cdf", "plot_forest"):
            _timed(times, name, getattr(fit, name))
        for test in (br.race_bounds, br.miller_test, br.capacity, br.sic, br.nrpc):
            _timed(times, test.__name__, test, trials)
            _timed(times, f"{test.__name__}, plotted with a fit", lambda x=test: x(fit).plot())
        _timed(times, "report", fit.report, folder / "report.html")
    return times


def _time_both(study):
    times = _time_python(study)
    with tempfile.TemporaryDirectory() as folder:
        study.to_csv(Path(folder, "trials.csv"))
        Path(folder, "model.toml").write_text(f'architecture = "logical"\nformulas = {_FORMULAS}')
        data = ["trials.csv", "--channels", ",".join(_CHANNELS)]
        commands = {
            "check": ["check", *data],
            "fit": ["fit", *data, "--model", "model.toml", "--seed", "1", "--out", "fit"],
        }
        for name, arguments in commands.items():
            command = [sys.executable, "-m", "bayesrace", *arguments]
            options = {"cwd": folder, "capture_output": True, "check": True}
            _timed(times, f"`bayesrace {name}`", subprocess.run, command, **options)
    return times


if __name__ == "__main__":
    main()
