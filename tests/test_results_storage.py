import subprocess
import sys

import arviz as az
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from test_results_draws import MODELS, known, make_known, refit, study

import bayesrace as br
from bayesrace.results import criteria

IN_A_NEW_PROCESS = """
import sys
import numpy as np
import bayesrace as br

fit = br.load(sys.argv[1])
np.savez(
    sys.argv[2],
    table=fit.participants()["mean"],
    rt=fit.predict(draws=3).rt,
    elpd=fit.loo().elpd_i,
    pymc="pymc" in sys.modules,
)
"""


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "fit.nc"
    refit(known("partial").fit).save(path)
    return path.read_bytes()


@pytest.fixture
def path(tmp_path, content):
    (tmp_path / "fit.nc").write_bytes(content)
    return tmp_path / "fit.nc"


@pytest.mark.parametrize("kind", MODELS)
def test_a_fit_comes_back_whole(kind, tmp_path):
    fit = known(kind).fit
    fit.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert isinstance(loaded.model, br.Model)
    assert loaded.model.to_dict() == fit.model.to_dict()
    assert repr(loaded) == repr(fit)
    xr.testing.assert_identical(loaded.datatree, fit.datatree)
    pd.testing.assert_frame_equal(loaded.trials.frame, fit.trials.frame)
    pd.testing.assert_frame_equal(loaded.diagnostics.table, fit.diagnostics.table)
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary(), check_exact=True)
    pd.testing.assert_frame_equal(loaded.participants(), fit.participants(), check_exact=True)


def test_a_new_process_gets_the_same_results_without_pymc(path):
    results = path.with_name("results.npz")
    subprocess.run([sys.executable, "-c", IN_A_NEW_PROCESS, path, results], check=True)
    fit = known("partial").fit
    with np.load(results) as found:
        np.testing.assert_array_equal(found["table"], fit.participants()["mean"])
        np.testing.assert_array_equal(found["rt"], fit.predict(draws=3).rt)
        np.testing.assert_array_equal(found["elpd"], fit.loo().elpd_i)
        assert not found["pymc"]


def test_a_sampled_fit_comes_back_with_its_verdict(tmp_path):
    with pytest.warns(br.ConvergenceWarning):
        fit = br.Model("logical").fit(study(), seed=1, chains=2, draws=20, progress=False)
    fit.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert loaded.diagnostics.advice == fit.diagnostics.advice
    xr.testing.assert_equal(loaded.datatree, fit.datatree)
    xr.testing.assert_identical(loaded.scores, fit.scores)
    np.testing.assert_array_equal(loaded.predict(draws=2).rt, fit.predict(draws=2).rt)


def test_scores_are_saved_once_computed(path, monkeypatch):
    fit = br.load(path)
    loo = fit.loo()
    fit.save(path, overwrite=True)
    monkeypatch.delattr(criteria, "score_trials")
    assert str(br.load(path).loo()) == str(loo)
    xr.testing.assert_identical(br.load(path).scores, fit.scores)


def test_a_fit_remembers_the_software_that_made_it(path):
    fit = br.load(path)
    assert fit.versions["NumPy"] == np.__version__
    fit.versions["bayesrace"] = "0.0.1"
    fit.save(path, overwrite=True)
    assert br.load(path).versions == fit.versions


def test_arviz_opens_the_file(path):
    with az.from_netcdf(path) as tree:
        assert tree.attrs["bayesrace_format"] == 1
        xr.testing.assert_equal(
            tree["posterior"]["v"], known("partial").fit.datatree["posterior/v"]
        )


def test_an_existing_file_is_kept_unless_asked(path, content):
    with pytest.raises(br.InputError, match="already exists"):
        known("none").fit.save(path)
    assert path.read_bytes() == content
    known("none").fit.save(path, overwrite=True)
    assert br.load(path).model.pooling == "none"


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(28, "No space left"), br.InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_only_the_old_file(path, content, monkeypatch, fault, raised):
    def fail(tree, target, **options):
        target.write_bytes(b"half")
        raise fault

    monkeypatch.setattr(xr.DataTree, "to_netcdf", fail)
    with pytest.raises(raised):
        known("none").fit.save(path, overwrite=True)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent/fit.nc", "no folder"), ("fit.nc/fit.nc", "no folder"), (".", "not a file")],
)
def test_unwritable_paths_are_refused(path, name, message):
    with pytest.raises(br.InputError, match=message):
        known("none").fit.save(path.parent / name, overwrite=True)


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
def test_a_truncated_file_is_refused(path, content, share):
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(br.InputError, match="cut short or damaged"):
        br.load(path)


def test_a_changed_number_is_noticed(path, content):
    with h5py.File(path) as file:
        place = file["posterior/v"].id.get_chunk_info(0).byte_offset
    path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
    with pytest.raises(br.InputError, match="damaged"):
        br.load(path)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("bayesrace_format", 2, "format 2 .* Upgrade"),
        ("model", '{"accumulator": "lba", "spin": 1}', "cannot use.*spin"),
        ("model", "{", "damaged"),
    ],
)
def test_a_header_that_cannot_be_used_is_refused(path, name, value, message):
    with h5py.File(path, "r+") as file:
        file.attrs[name] = value
    with pytest.raises(br.InputError, match=message):
        br.load(path)


def test_other_files_are_refused(tmp_path):
    study().to_csv(tmp_path / "trials.csv")
    make_known(br.Model("logical"), study(), (2, 20)).fit.datatree.to_netcdf(tmp_path / "tree.nc")
    for name, message in {
        "trials.csv": "not a netCDF-4 file",
        "tree.nc": "not written by fit.save",
        "absent.nc": "Cannot read",
        ".": "is a folder",
    }.items():
        with pytest.raises(br.InputError, match=message):
            br.load(tmp_path / name)
