"""The command line, run in this process with very few draws."""

import signal
import subprocess
import sys

import pandas as pd
import pytest

import bayesrace as br
from bayesrace.cli import main, output
from bayesrace.cli.console import in_command_line_terms

PLOTS = {"quantiles.png", "accuracy.png", "cdf.png"}
RESULTS = {"fit.nc", "summary.csv", "participants.csv", "report.html", *PLOTS}
BRIEFLY = ["--chains", "2", "--draws", "60", "--cores", "1", "--seed", "3"]
LAB_COLUMNS = ["--participant", "who", "--rt", "ms", "--response", "key", "--stimulus", "shown"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A file with a lab's own column names, milliseconds, and an id that is a formula."""
    design = pd.MultiIndex.from_product(
        [["=1+1", "S2"], [1, 2], ["left", "right"]], names=["participant", "block", "stimulus"]
    )
    rates = pd.DataFrame({"match": [True, False], "value": [2.5, 1]})
    values = {"v": rates, "sv": 1, "B": 0.8, "A": 0.5, "t0": 0.25, "lapse": 0}
    frame = br.Model("race").simulate(design.repeat(25).to_frame(index=False), values, 1).frame
    names = {"participant": "who", "rt": "ms", "response": "key", "stimulus": "shown"}
    path = tmp_path_factory.mktemp("data") / "lab.csv"
    frame.assign(rt=frame["rt"] * 1000).rename(columns=names).to_csv(path, index=False)
    return path


def fit_command(data, out, *more):
    reading = [*LAB_COLUMNS, "--rt-unit", "ms"]
    model = [] if "--model" in more else ["--model", "lba"]
    return ["fit", str(data), *model, "--out", str(out), *reading, *BRIEFLY, *more]


@pytest.fixture(scope="module")
def fitted(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("fits") / "new" / "plain"
    assert main(fit_command(data, out, "--quiet")) == 3
    return out


@pytest.fixture
def no_sampling(monkeypatch):
    monkeypatch.setattr(br.Model, "fit", lambda *_, **__: pytest.fail("sampling started"))


@pytest.fixture
def instant_sampling(fitted, monkeypatch):
    monkeypatch.setattr(br.Model, "fit", lambda *_, **__: br.load(fitted / "fit.nc"))


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def refusal(arguments, capsys):
    assert main(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("bayesrace: error: ")
    return line


@pytest.mark.filterwarnings("ignore::bayesrace.ConvergenceWarning")
def test_fit_writes_the_numbers_of_the_saved_fit(fitted):
    assert names_in(fitted) == RESULTS
    fit = br.load(fitted / "fit.nc")
    for name, table in ("summary", fit.summary()), ("participants", fit.participants()):
        written = pd.read_csv(fitted / f"{name}.csv")
        assert list(written) == list(table)
        assert written["mean"].tolist() == pytest.approx(table["mean"].tolist(), rel=1e-12)
    assert set(written["participant"]) == {"'=1+1", "S2"}
    assert fit.trials.frame["rt"].median() < 1


def test_options_reach_the_model_and_a_failed_fit_says_so_once(data, tmp_path, capsys):
    options = ["--subset", "participant == 'S2'", "--factors", "block", "--pooling", "none"]
    options += ["--formula", "B ~ block", "--formula", "sv ~ 1", "--no-lapse"]
    assert main(fit_command(data, tmp_path, *options)) == 3
    out, err = capsys.readouterr()
    assert all(text in out for text in ("keeps 100 of 200", "NOT CONVERGED", "seed was 3", "r_hat"))
    assert err.count("bayesrace: warning: NOT CONVERGED") == 1
    assert ".py" not in err
    fit = br.load(tmp_path / "fit.nc")
    assert {"B ~ block", "sv ~ 1"} <= set(fit.model.formulas)
    assert (fit.model.lapse, fit.model.pooling, fit.trials.participants) == (False, "none", ("S2",))
    assert dict(fit.datatree["sample_stats"].sizes) == {"chain": 2, "draw": 60}


@pytest.mark.usefixtures("instant_sampling")
def test_overwrite_replaces_results_and_nothing_else(data, tmp_path, capsys):
    for name in ("summary.csv", "notes.txt"):
        (tmp_path / name).write_text("old")
    assert main(fit_command(data, tmp_path, "--overwrite", "--quiet")) == 3
    assert capsys.readouterr().out == ""
    assert names_in(tmp_path) == RESULTS | {"notes.txt"}
    assert (tmp_path / "summary.csv").read_text().startswith("parameter,")


@pytest.mark.usefixtures("instant_sampling")
def test_a_plot_that_is_too_large_costs_no_other_result(data, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("bayesrace.plots.layout.MOST_PANELS", 1)
    assert main(fit_command(data, tmp_path)) == 3
    assert names_in(tmp_path) == RESULTS - {"cdf.png"}
    assert "cdf.png was left out. That would take 2 panels" in capsys.readouterr().err
    assert "This plot was left out. That would take 2" in (tmp_path / "report.html").read_text(
        "utf-8"
    )


@pytest.fixture
def two_models(tmp_path_factory):
    flat = tmp_path_factory.mktemp("models") / "flat.toml"
    flat.write_text('architecture = "race"\nformulas = ["v ~ 1", "sv ~ 1"]')
    return ["--model", str(flat), "--model", "lba", "--workers", "1"]


@pytest.mark.filterwarnings("ignore::bayesrace.ConvergenceWarning")
def test_several_models_end_with_their_comparison(data, fitted, two_models, tmp_path, capsys):
    assert main(fit_command(data, tmp_path, *two_models)) == 3
    assert "Ranked by LOO" in capsys.readouterr().out
    assert names_in(tmp_path) == {"flat", "lba", "comparison.csv", "report.html"}
    assert names_in(tmp_path / "flat") == names_in(tmp_path / "lba") == RESULTS
    assert pd.read_csv(tmp_path / "comparison.csv")["model"].tolist() == ["lba", "flat"]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<h1>lba</h1>" in page
    assert "We compared 2 models (lba and flat)" in page
    assert (tmp_path / "lba/summary.csv").read_text() == (fitted / "summary.csv").read_text()
    assert "--overwrite" in refusal(fit_command(data, tmp_path, *two_models), capsys)


@pytest.mark.usefixtures("instant_sampling")
def test_each_fit_is_on_disk_before_the_next_and_before_loo(
    data, two_models, tmp_path, monkeypatch, capsys
):
    seen, sample = [], br.Model.fit

    def look():
        seen.append(sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*")))

    def fail(*_):
        look()
        raise br.InputError("No LOO today.")

    monkeypatch.setattr(br.Model, "fit", lambda *_, **__: look() or sample())
    monkeypatch.setattr("bayesrace.results.criteria.score_trials", fail)
    (tmp_path / "comparison.csv").write_text("from earlier fits")
    assert main(fit_command(data, tmp_path, *two_models, "--overwrite")) == 2
    assert seen == [["comparison.csv"], ["flat/fit.nc"], ["flat/fit.nc", "lba/fit.nc"]]
    assert "cannot be compared. No LOO today." in capsys.readouterr().err
    assert names_in(tmp_path / "flat") == names_in(tmp_path / "lba") == RESULTS


@pytest.mark.usefixtures("no_sampling")
def test_an_unusable_folder_is_refused_before_sampling(data, fitted, tmp_path, capsys):
    (tmp_path / "fit.nc").mkdir()
    assert "--overwrite" in refusal(fit_command(data, fitted), capsys)
    assert "is not a folder" in refusal(fit_command(data, data / "below"), capsys)
    assert "is not a file" in refusal(fit_command(data, tmp_path, "--overwrite"), capsys)
    assert "Cannot write" in refusal(fit_command(data, tmp_path / "a" / ("x" * 300)), capsys)
    assert "not a folder" in refusal(["demo", "--out", str(data)], capsys)
    assert names_in(tmp_path) == {"fit.nc"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "lab"], "The models are coactive-"),
        (["--rt", "latency"], "with --rt."),
        (["--rt-unit", "s"], "--rt-unit ms"),
        (["--subset", "who='S2'"], "\"who='S2'\""),
        (["--formula", "B ~ emphasis"], "'emphasis'"),
        (["--model", "logical-breaking-joint"], "columns with --channels."),
        (["--model", "lba", "--model", "mine/LBA.toml"], "share the folder LBA, lba"),
        (["--model", "lba", "--model", "logical-breaking-joint"], "logical-breaking-joint: The"),
        (["--accumulator", "spinner"], "accumulator is one of 'lba'"),
        (["--settled"], "Only 'logical' has channels"),
        (["--workers", "0"], "--workers must be"),
        (["--chains", "1"], "at least 2"),
        (["--draws", "many"], "'many'. See 'bayesrace fit --help'"),
        (["--channels", "a,,b"], "between commas"),
        (["--out", ""], "expected a folder"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(data, tmp_path, capsys, options, message):
    assert message in refusal(fit_command(data, tmp_path / "out", "--quiet", *options), capsys)
    assert not names_in(tmp_path)


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ("Pass rule='AND' or rule='OR', or", "Pass --rule AND or --rule OR, or"),
        ("Pass channels= or stimulus=, not", "Pass --channels or --stimulus, not"),
        (
            "Pass participant='Sub ID' or participant=None",
            "Pass --participant 'Sub ID' or --participant none",
        ),
        ("With lapse=False: window=(0.1, None).", "With --no-lapse: --window 0.1,inf."),
        ("Use window= or pass deadline=2.5.", "Use --window or pass --deadline 2.5."),
        ("Pass encoding='utf-16' or sheet='*'", "Pass --encoding utf-16 or --sheet '*'"),
        ("use omission=True (--omission).", "use --omission."),
        ("p[S1; rule=OR] and (stimulus=left rule=AND)", None),
        ("Cannot select by \"rt > 1 and rule='OR'\"", None),
    ],
)
def test_advice_names_options_and_leaves_labels_alone(python, shell):
    assert in_command_line_terms(python) == (shell or python)


def test_csv_text_stays_text_and_numbers_stay_numbers(tmp_path):
    labels = ["=1+1", "+a", "-2+3", "@x", " =1", "-0.5", "a=b", "<b>", "$x", None]
    output.write_csv(pd.DataFrame({"=c": pd.Categorical(labels), "x": -0.1}), tmp_path / "t.csv")
    expected = ["'=1+1", "'+a", "'-2+3", "'@x", "' =1", "-0.5", "a=b", "<b>", "$x", ""]
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert lines == ["'=c,x", *(f"{label},-0.1" for label in expected)]


@pytest.mark.usefixtures("instant_sampling")
def test_ctrl_c_while_plotting_keeps_the_draws_and_no_stale_table(data, tmp_path, monkeypatch):
    (tmp_path / "summary.csv").write_text("from an earlier fit")
    monkeypatch.setattr(br.Fit, "_bind", lambda *_: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert main(fit_command(data, tmp_path, "--overwrite")) == 130
    finally:
        signal.signal(signal.SIGINT, previous)
    assert names_in(tmp_path) == {"fit.nc"}
    assert len(br.load(tmp_path / "fit.nc").trials) == 200


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_while_fitting_leaves_nothing(data, tmp_path):
    with subprocess.Popen(
        [
            sys.executable,
            "-m",
            "bayesrace",
            *fit_command(data, tmp_path / "out", "--draws", "99999"),
        ],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as process:
        assert process.stdout.readline() == "Trials: 200\n"
        process.send_signal(signal.SIGINT)
        _, err = process.communicate()
    assert (process.returncode, names_in(tmp_path)) == (130, set())
    assert "Traceback" not in err


def test_compare_ranks_folders_and_files(data, fitted, tmp_path, capsys):
    assert main(fit_command(data, tmp_path, "--formula", "v ~ 1", "--quiet")) == 3
    assert main(["compare", str(tmp_path / "fit.nc"), str(fitted)]) == 3
    best, worst = capsys.readouterr().out.splitlines()[2:4]
    assert (best.split()[0], worst.split()[0]) == (str(fitted), str(tmp_path / "fit.nc"))
    main(["compare", str(tmp_path), str(fitted), "--criterion", "waic", "--by", "participant"])
    out = capsys.readouterr().out
    assert out.startswith("Ranked by WAIC")
    assert out.count(" S2 ") == 2
    assert "left out one at a time, not as a group" in out
    main(["compare", str(tmp_path), str(fitted), "--reference", str(tmp_path)])
    assert f"each model minus {tmp_path}," in capsys.readouterr().out


def test_compare_refuses_what_is_not_two_fits(data, fitted, tmp_path, capsys):
    assert "two or more" in refusal(["compare", str(fitted)], capsys)
    assert "two or more" in refusal(["compare", str(fitted), str(fitted / "fit.nc")], capsys)
    assert "Cannot read" in refusal(["compare", str(fitted), str(tmp_path)], capsys)
    assert "not a saved fit" in refusal(["compare", str(fitted), str(data)], capsys)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "bayesrace", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(text in result.stdout for text in ("--channels", "later-", "--scheduler"))
    assert not any(name in result.stderr for name in ("numpy", "pandas", "numba", "matplotlib"))


def test_the_example_is_simulated_and_repeats():
    frame = br.example_trials().frame
    assert set(frame["source"]) == {"simulated"}
    pd.testing.assert_frame_equal(frame, br.example_trials().frame)


def test_the_demo_finds_the_rule_breakers(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    assert "simulated data, logical-breaking-joint wins" in capsys.readouterr().out
    breakers = pd.read_csv(tmp_path / "rule-breaking.csv")
    assert breakers["verdict"].tolist() == breakers["truth"].tolist()
    assert breakers.query("verdict == 'broke'")["participant"].tolist() == ["S2", "S4", "S6"]
    assert names_in(tmp_path / "logical-breaking-joint") == RESULTS
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(text in page for text in ("SIMULATED", "logical-breaking-joint predicts best"))
    again = br.read_trials(tmp_path / "simulated-trials.csv", channels=["lower", "upper"])
    assert len(again) == len(br.example_trials())
    tables = [pd.read_csv(path) for path in tmp_path.rglob("*.csv")]
    assert [set(table["source"]) for table in tables] == [{"simulated"}] * 7


def test_a_fit_that_fails_gives_a_message_and_spares_the_others(
    data, fitted, tmp_path, monkeypatch, capsys
):
    def fit(model, *_, **__):
        if model.name == "broken":
            raise MemoryError("no room")
        return br.load(fitted / "fit.nc")

    monkeypatch.setattr(br.Model, "fit", fit)
    (tmp_path / "broken.toml").write_text('architecture = "race"')
    models = ["--model", str(tmp_path / "broken.toml"), "--model", "lba", "--workers", "1"]
    assert main(fit_command(data, tmp_path / "out", *models, "--quiet")) == 4
    error = "bayesrace: error: 1 of 2 fits failed.\n- broken: MemoryError: no room\n"
    assert capsys.readouterr().err == error
    assert names_in(tmp_path / "out" / "lba") == {"fit.nc"}


@pytest.mark.parametrize(
    ("stated", "flags", "expected"),
    [("false", ["--omission"], True), ("true", ["--no-omission"], False), ("true", [], True)],
)
def test_omissions_can_be_switched(data, tmp_path, monkeypatch, stated, flags, expected):
    def fit(model, *_, **__):
        raise SystemExit(model.omission)

    monkeypatch.setattr(br.Model, "fit", fit)
    (tmp_path / "own.toml").write_text(f'architecture = "race"\nomission = {stated}')
    with pytest.raises(SystemExit, match=str(expected)):
        main(fit_command(data, tmp_path, "--model", str(tmp_path / "own.toml"), *flags))


def test_a_lone_fit_that_fails_gives_a_message(data, tmp_path, monkeypatch, capsys):
    def fit(*_, **__):
        raise MemoryError("no room")

    monkeypatch.setattr(br.Model, "fit", fit)
    assert main(fit_command(data, tmp_path, "--quiet")) == 4
    assert capsys.readouterr().err.endswith("fit failed.\n- lba: MemoryError: no room\n")
