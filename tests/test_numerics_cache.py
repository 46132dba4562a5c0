"""Machine code on disk is never reused for changed source."""

import runpy
import shutil
from pathlib import Path

import numba
import numpy as np
import pytest

from bayesrace.numerics import compilation
from bayesrace.numerics.accumulators import ACCUMULATORS
from bayesrace.numerics.kernel import likelihood_kernel
from bayesrace.numerics.packing import packer
from bayesrace.numerics.racers import racer_kernel

NUMERICS = Path(compilation.__file__).parent


def key_of_copy(folder, *others):
    return runpy.run_path(str(folder / "compilation.py"))["source_key"](*others)


@pytest.fixture
def copy(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(NUMERICS, tmp_path / "numerics", ignore=ignored)


def test_the_key_follows_every_source_file(copy):
    keys = [key_of_copy(copy)]
    assert keys == [key_of_copy(copy)]
    for path in copy.rglob("*.py"):
        path.write_text(path.read_text() + "# edited\n")
        keys.append(key_of_copy(copy))
    assert len(set(keys)) == len(keys) > 10


def test_the_key_follows_further_folders(copy, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    (other / "op.py").write_text("x = 1\n")
    before = key_of_copy(copy, other)
    (other / "op.py").write_text("x = 2\n")
    assert len({before, key_of_copy(copy, other), key_of_copy(copy)}) == 3


def test_source_that_changed_since_import_gets_no_key(copy):
    source_key = runpy.run_path(str(copy / "compilation.py"))["source_key"]
    (copy / "kernel.py").write_text("# upgraded\n")
    with pytest.raises(RuntimeError, match="Restart Python"):
        source_key()


def test_kernels_are_stored_under_the_key():
    for kernel in (packer(), likelihood_kernel(), *map(racer_kernel, ACCUMULATORS.values())):
        assert kernel.name.endswith(compilation.source_key())


def test_a_new_key_gives_new_code_to_python_and_to_linked_callers():
    def results(factor):
        body = compilation.allocating(lambda x: factor * x[0])
        key = f"{compilation.source_key()}_{factor}"
        kernel = compilation.Kernel("scaled", lambda: body, (compilation.VECTOR,), key)
        linked = kernel.linked
        return kernel(np.ones(1)), numba.njit(lambda x: 0 + linked(x))(np.ones(1))

    assert [results(2), results(3)] == [(2, 2), (3, 3)]
