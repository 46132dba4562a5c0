"""The manual's code: `python` blocks run, `py` blocks compile, and command lines parse."""

import re
import shlex
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import pymc as pm
import pytest

import bayesrace as br
from bayesrace import example
from bayesrace.cli.parser import build_parser
from bayesrace.numerics.accumulators import ACCUMULATORS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SHARED_MODELS = (br.Model("logical"), br.Model("logical", rule_breaking=True))
real_fit, real_fit_ml = br.Model.fit, br.Model.fit_ml


def blocks(page, language):
    """Each block, padded so that a traceback gives the page's own line numbers."""
    text = page.read_text(encoding="utf-8")
    fences = re.finditer(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, fence.start(1)) + fence[1] for fence in fences]


def commands(page):
    """Lines that call bayesrace, in `sh` blocks or indented ones."""
    indented = re.findall(r"^    (bayesrace .*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines() + indented
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("bayesrace ")]


def pages_with(find):
    return pytest.mark.parametrize("page", list(filter(find, PAGES)), ids=lambda page: page.name)


@cache
def example_trials():
    with mock.patch.object(example, "TRIALS_PER_CONDITION", 50):
        return example.example_trials()


@cache
def shared_fit(model):
    fit = real_fit(model, example_trials(), seed=1)
    assert fit.diagnostics.converged
    return fit


def cheap_fit(model, trials, **options):
    """The two fits that most pages begin with are made once, in full. Others are cut short."""
    usual = model in SHARED_MODELS and not model.name and options == {"seed": 1}
    if usual and trials.frame.equals(example_trials().frame):
        return shared_fit(model)
    return real_fit(model, trials, **options | {"chains": 2, "draws": 20})


def cheap_fit_ml(model, trials, **options):
    return real_fit_ml(model, trials, **options | {"starts": 3})


@pytest.fixture
def less_work(monkeypatch):
    monkeypatch.setitem(vars(br), "example_trials", example_trials)
    monkeypatch.setattr(br.Model, "fit", cheap_fit)
    monkeypatch.setattr(br.Model, "fit_ml", cheap_fit_ml)
    monkeypatch.setattr(pm, "sample", partial(pm.sample, tune=50, draws=20))
    # Worker processes would fit in full.
    monkeypatch.setattr("bayesrace.tasks.running.usable_cores", lambda: 1)


@pages_with(lambda page: blocks(page, "python"))
@pytest.mark.usefixtures("less_work")
@pytest.mark.filterwarnings("ignore::bayesrace.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::bayesrace.ReliabilityWarning")
def test_python_blocks_run_in_order(page, tmp_path, monkeypatch, request):
    code = blocks(page, "python")
    if "br.datasets." in "".join(code):
        monkeypatch.setenv("BAYESRACE_DATA", str(request.getfixturevalue("data_dir")))
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": "__main__"}
    with mock.patch.dict(ACCUMULATORS):
        for block in code:
            exec(compile(block, page, "exec"), scope)


@pages_with(lambda page: blocks(page, "py"))
def test_blocks_with_placeholders_compile(page):
    for block in blocks(page, "py"):
        compile(block, page, "exec")


@pages_with(commands)
def test_command_lines_parse(page):
    for arguments in commands(page):
        assert build_parser().parse_args(arguments).command == arguments[0]


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert set(br.__all__) <= set(re.findall(r"^\.\. auto\w+:: bayesrace\.(\w+)", page, re.M))


def test_the_citation_names_this_version():
    assert f"\nversion: {version('bayesrace')}\n" in (ROOT / "CITATION.cff").read_text()
