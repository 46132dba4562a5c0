"""The process that `startup` times: a minimal fit, which prints when it reached each stage."""

import json
import sys
import time
from unittest.mock import patch

from bayesrace import Model
from bayesrace.inference.progress import Progress
from benchmarks import workloads
from benchmarks.measuring import quiet_fit

_OTHER_FORMULAS = ["v ~ match + channel", "B ~ accumulator + lower", "t0 ~ n_present"]
WORKLOADS = {
    "usual": workloads.study2_or,
    "new data": lambda: workloads.study2_thinned(1),
    "new formulas": lambda: (
        Model.load(workloads.PAPER_MODEL, formulas=_OTHER_FORMULAS),
        workloads.study2_or()[1],
    ),
}


def main(workload):
    reached = {}

    def stage(progress, name):
        return lambda done, total: done and reached.setdefault(name, time.time())

    # The progress bar is the first to hear of a draw.
    with patch.object(Progress, "stage", stage):
        quiet_fit(*WORKLOADS[workload](), 1, draws=10)
    print(json.dumps({"first draw": min(reached.values()), "end": time.time()}))


if __name__ == "__main__":
    main(sys.argv[1])
