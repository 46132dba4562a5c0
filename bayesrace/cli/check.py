"""`bayesrace check`."""

from argparse import Namespace
from pathlib import Path

from bayesrace.cli.console import in_command_line_terms, say
from bayesrace.cli.options.values import given
from bayesrace.cli.output import check_folder, staging, write_csv
from bayesrace.cli.reading import read_data
from bayesrace.errors import InputError, warn
from bayesrace.model_free.checking import TESTS, Checks, check_trials

_SUMMARY_FILE = "check.txt"
_ENDINGS = (".csv", "_group.csv", ".png")
_FILES = (_SUMMARY_FILE, *(name + ending for name in TESTS for ending in _ENDINGS))
_DOTS_PER_INCH = 200


def run(options: Namespace) -> bool:
    """Print, and write if asked to. There is nothing that could fail to converge."""
    if "out" in options:
        check_folder(options.out, _FILES, options.overwrite)
    checks = check_trials(read_data(options), **given(options, "by", "singles", "seed"))
    text = checks.summary(_reword)
    say(text)
    if "out" in options:
        _write(checks, text, options.out)
        say(f"Results are in {options.out}.")
    elif checks.results:
        say("Pass --out DIR for the plots and for each participant's results.")
    return True


def _reword(advice: str) -> str:
    for python, option in {
        "singles='OR'": "--singles OR",
        "without window=": "without --window",
        "history=True": "--history",
    }.items():
        advice = advice.replace(python, option)
    return in_command_line_terms(advice)


def _write(checks: Checks, text: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with staging(folder) as stage:
        (stage / _SUMMARY_FILE).write_text(f"{text}\n", encoding="utf-8")
        for name, result in checks.results.items():
            write_csv(result.table, stage / f"{name}.csv")
            write_csv(result.group, stage / f"{name}_group.csv")
            try:
                result.plot().savefig(stage / f"{name}.png", dpi=_DOTS_PER_INCH)
            except InputError as error:
                cause = str(error).partition(". ")[0]
                warn(f"{name}.png was left out. {cause}.")
        # An earlier run's results must never pass for those of a test that was skipped now.
        for name in _FILES:
            (folder / name).unlink(missing_ok=True)
