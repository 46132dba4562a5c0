"""The command-line options that benchmarks share."""

import argparse


def parser_for(description, *, only=(), seeds=None, repeats=None, jobs=None):
    """A parser with those of the shared options that are given choices or a default."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    if only:
        parser.add_argument(
            "--only", nargs="+", choices=list(only), default=list(only), help="what to run"
        )
    for name, default, meaning in (
        ("--seeds", seeds, "how many seeds, counted from 1"),
        ("--repeats", repeats, "how many timings"),
        ("--jobs", jobs, "how many fits at once, on one core each"),
    ):
        if default:
            parser.add_argument(name, type=positive, default=default, help=meaning)
    return parser


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def seeds_up_to(count):
    return range(1, count + 1)
