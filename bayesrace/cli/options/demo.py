"""Options of `bayesrace demo`."""

import argparse

from bayesrace.cli.options.values import folder


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=folder, default="demo-results", metavar="DIR", help="default: demo-results")
    add("--overwrite", action="store_true", default=False, help="replace results in DIR")
