"""How long a fresh process takes to help and to draw, and what makes it compile."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.options import parser_for
from benchmarks.reporting import Table, Target, heading, median_and_range, note

_TIMEOUT = 600


def main():
    options = parser_for(__doc__, only=("help", "fit"), repeats=3).parse_args()
    heading("Start-up")
    note(
        "From the start of the process. The fit is of Study 2's OR trials with `draws=10`; its "
        "first draw is the pilot's. Cold means empty Numba and PyTensor caches, and is timed once."
    )
    table = Table("Work", "Measured", "Target", "Met")

    def report(work, values, target=None):
        table.row(
            work, median_and_range(values), target, target and target.is_met(np.median(values))
        )

    if "help" in options.only:
        report("`--help`", [_time_help() for _ in range(options.repeats)], Target("s", at_most=0.5))
    if "fit" not in options.only:
        return
    with TemporaryDirectory() as folder:
        cache = Path(folder)
        for state, repeats, limit in (("cold", 1, 60), ("warm", options.repeats, 6)):
            first, end = zip(*(_time_fit("usual", cache) for _ in range(repeats)), strict=True)
            report(f"First draw, {state}", first, Target("s", at_most=limit))
            report(f"End of the fit, {state}, s", end)
        for workload in ("new data", "new formulas"):
            before = _files(cache)
            if not before:
                raise SystemExit("The cold fit wrote nothing here, so it used some other cache.")
            _time_fit(workload, cache)
            written = len(_files(cache) - before)
            report(f"Cache files written for {workload}", [written], Target("files", at_most=0))


def _run(module, argument, **environment):
    command = [sys.executable, "-m", module, argument]
    return subprocess.check_output(command, env=os.environ | environment, timeout=_TIMEOUT)


def _time_help():
    start = time.perf_counter()
    _run("bayesrace", "--help")
    return time.perf_counter() - start


def _time_fit(workload, cache):
    flags = os.environ.get("PYTENSOR_FLAGS", "") + f",base_compiledir={cache / 'pytensor'}"
    start = time.time()
    output = _run(
        "benchmarks.first_fit", workload, NUMBA_CACHE_DIR=str(cache / "numba"), PYTENSOR_FLAGS=flags
    )
    reached = json.loads(output)
    return reached["first draw"] - start, reached["end"] - start


def _files(folder):
    return {(path, path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


if __name__ == "__main__":
    main()
