"""What Ctrl-C does: end the process, or first let a write clean up after itself."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

INTERRUPTED = 130


def quitting_at_once() -> AbstractContextManager[None]:
    """Imports and Numba's callbacks can swallow a KeyboardInterrupt, so raise none."""
    return _handling(_quit)


def cleaning_up_first() -> AbstractContextManager[None]:
    """Raise KeyboardInterrupt as usual, so that temporary files are removed."""
    return _handling(signal.default_int_handler)


def _quit(*_: object) -> None:
    with suppress(OSError):
        os.write(2, b"\nbayesrace: stopped: interrupted.\n")
    os._exit(INTERRUPTED)


@contextmanager
def _handling(handler: Callable[..., Any]) -> Iterator[None]:
    previous = signal.getsignal(signal.SIGINT)
    # A shell tells its background jobs to ignore Ctrl-C.
    if previous is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
