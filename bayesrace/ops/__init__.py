"""PyTensor Ops over the numerics, and PyMC distributions on (rt, response)."""

import sysconfig
from pathlib import Path

import pytensor

# PyTensor needs no C compiler, but fails if it finds one that lacks Python's headers.
if not Path(sysconfig.get_path("include"), "Python.h").exists():
    pytensor.config.cxx = ""
