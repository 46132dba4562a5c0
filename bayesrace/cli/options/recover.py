"""Options of `bayesrace recover`."""

import argparse


def add_options(parser: argparse.ArgumentParser) -> None: ...
