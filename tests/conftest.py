"""Settings and fixtures for the whole suite."""

import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")

DATA = os.environ.get("BAYESRACE_DATA", "")
SKIPS_ARE_FAILURES = os.environ.get("CI", "").lower() == "true" and DATA and Path(DATA).is_dir()


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets, which are not part of the repository."""
    if not DATA:
        pytest.skip("set BAYESRACE_DATA to the folder of real data sets")
    return existing(Path(DATA).resolve())


@pytest.fixture(scope="session")
def reference_dir(data_dir):
    """The folder of independently computed values, beside the data."""
    return existing(data_dir.parent / "reference")


def existing(folder):
    if not folder.is_dir():
        pytest.fail(f"BAYESRACE_DATA is set, but {folder} is not a folder", pytrace=False)
    return folder


def fail_if_skipped(report):
    if SKIPS_ARE_FAILURES and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may skip in CI when the data are present. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))
