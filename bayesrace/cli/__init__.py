"""The `bayesrace` command. Only a chosen command imports anything heavy, so `--help` is instant."""

import atexit
import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from bayesrace.cli.console import complain, plain_warnings
from bayesrace.cli.interrupts import INTERRUPTED, quitting_at_once
from bayesrace.cli.parser import build_parser
from bayesrace.errors import FitError, InputError

DONE, BAD_INPUT, NOT_CONVERGED, FIT_FAILED = 0, 2, 3, 4
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    try:
        with quitting_at_once(), plain_warnings(), _collecting_seldom():
            options = build_parser().parse_args(argv)
            converged = import_module(f"bayesrace.cli.{options.command}").run(options)
    except InputError as error:
        complain("error", str(error))
        return BAD_INPUT
    except FitError as error:
        complain("error", str(error))
        return FIT_FAILED
    except KeyboardInterrupt:
        complain("stopped", "interrupted while writing. Any file that was written is whole.")
        return INTERRUPTED
    return DONE if converged else NOT_CONVERGED


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Imports make many lasting objects, which Python would search for garbage again and again."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
