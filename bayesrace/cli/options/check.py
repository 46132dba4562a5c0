"""Options of `bayesrace check`."""

import argparse

from bayesrace.cli.options.data import add_data_options
from bayesrace.cli.options.values import folder, names


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a file of trials, or a folder or quoted glob of files")
    add("--out", type=folder, metavar="DIR", help="also write the tables and plots there")
    add("--overwrite", action="store_true", default=False, help="replace results in DIR")
    add_data_options(parser.add_argument_group("data").add_argument)
    add = parser.add_argument_group("tests").add_argument
    add("--by", type=names, metavar="COLUMNS", help="test within each; 'stimulus' for salience")
    add("--singles", choices=("OR",), help="let the OR task's single signals serve an AND task")
    add("--seed", type=int, metavar="N", help="for the permutation test; default: 0")
