"""Options of `bayesrace check`."""

import argparse


def add_options(parser: argparse.ArgumentParser) -> None: ...
