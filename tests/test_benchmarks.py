"""The benchmarks are too slow to run here, but must keep up with the package's names."""

from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# HSSM is installed only in an environment of its own.
SCRIPTS = [
    path.stem
    for path in sorted(ROOT.glob("benchmarks/*.py"))
    if "__main__" in path.read_text() and path.stem != "hssm_lba"
]


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_benchmark_imports(name, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    assert callable(import_module(f"benchmarks.{name}").main)
