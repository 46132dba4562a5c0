"""HSSM's hierarchical `lba2` on the Forstmann data. `peers` runs this in HSSM's environment.

It is HSSM's nearest model, and a simpler one than ours: it has no t0, and every sv is 0.1.
"""

import json
import sys
from importlib.metadata import version

import hssm
import numpy as np
import pandas as pd

from benchmarks.pymc_timing import compile_gradient, sample_for, seconds_per_call

# Typical values in HSSM's units, which centre the priors and start the chains.
_TYPICAL = {"A": 0.08, "b": 0.3, "v0": 0.5, "v1": 0.5}
_EFFECTS = {"A": [], "b": ["neutral", "accuracy"], "v0": ["left"], "v1": ["left"]}
_STARTING_SD = 0.1


def main(path, minutes, tune):
    frame = pd.read_csv(path)
    model = hssm.HSSM(
        data=_coded(frame), model="lba2", include=[_regression(name) for name in _TYPICAL]
    ).pymc_model
    start = {variable.name: _start(variable) for variable in model.free_RVs}
    seconds = seconds_per_call(compile_gradient(model, start), duration=1)
    names = [
        variable.name
        for variable in model.free_RVs + model.deterministics
        if variable.name not in _TYPICAL and not variable.name.endswith("_offset")
    ]
    found = sample_for(model, start, names, minutes=minutes, tune=tune)
    print(json.dumps(found | {"ns": seconds * 1e9 / len(frame), "version": version("hssm")}))


def _coded(frame):
    return frame[["participant", "rt"]].assign(
        response=(frame["response"] == "right").astype(int),
        left=np.where(frame["stimulus"] == "left", 1.0, -1.0),
        neutral=(frame["emphasis"] == "neutral").astype(float),
        accuracy=(frame["emphasis"] == "accuracy").astype(float),
    )


def _regression(name):
    terms = ["1", *_EFFECTS[name]]
    scatter = {"name": "Normal", "mu": 0, "sigma": {"name": "Gamma", "alpha": 3, "beta": 15}}
    priors = {"Intercept": {"name": "Normal", "mu": np.log(_TYPICAL[name]), "sigma": 1}}
    priors |= {effect: {"name": "Normal", "mu": 0, "sigma": 0.5} for effect in _EFFECTS[name]}
    priors |= {f"{term}|participant": dict(scatter) for term in terms}
    return {
        "name": name,
        "formula": f"{name} ~ {' + '.join(terms)} + ({' + '.join(terms)} | participant)",
        "link": "log",
        "prior": priors,
        # HSSM's own bound of 0.2 on b would cut through the fastest participants' thresholds.
        "bounds": (0.0, np.inf),
    }


def _start(variable):
    parameter, _, term = variable.name.partition("_")
    if term.endswith("_sigma"):
        value = _STARTING_SD
    elif term.startswith("Intercept"):
        value = np.log(_TYPICAL[parameter])
    else:
        value = {"v0_left": 0.2, "v1_left": -0.2}.get(variable.name, 0.0)
    return np.full(variable.shape.eval(), value)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), int(sys.argv[3]))
