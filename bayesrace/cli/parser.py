"""The commands and their options."""

import argparse
from typing import Any, NoReturn

from bayesrace.cli.options import check, compare, demo, fit, recover
from bayesrace.errors import InputError

_EXIT_STATUS = (
    "Exit status: 0 done, 2 bad input, 3 done but not converged, 4 a fit failed, 130 interrupted."
)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(
            allow_abbrev=False, argument_default=argparse.SUPPRESS, epilog=_EXIT_STATUS, **settings
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="bayesrace", description="Fit hierarchical Bayesian race models to response times."
    )
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    for name, purpose, add_options in (
        ("demo", "fit and compare two models on a small simulated study", demo.add_options),
        ("fit", "fit a model, and write its draws, tables and plots", fit.add_options),
        ("compare", "rank fits of the same trials", compare.add_options),
        ("check", "describe the data, and run the model-free tests that apply", check.add_options),
        ("recover", "test recovery and calibration on simulated data", recover.add_options),
    ):
        add_options(commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}."))
    return parser
