"""Progress bars."""

import sys
from collections.abc import Callable
from typing import Any

from tqdm import tqdm


def progress_bar(label: str, shown: bool, **options: Any) -> tqdm:
    """It leaves no trace on a terminal, and writes seldom to a log."""
    interval = 0.25 if sys.stderr.isatty() else 2
    return tqdm(desc=label, disable=not shown, leave=False, mininterval=interval, **options)


class Progress:
    """One bar, which each stage of a fit takes over in turn."""

    def __init__(self, shown: bool) -> None:
        self._bar = progress_bar("Preparing", shown, unit=" draws")

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: Any) -> None:
        self._bar.close()

    def stage(self, name: str) -> Callable[[int, int], None]:
        self._bar.set_description_str(name, refresh=False)
        self._bar.total = None
        self._bar.reset()

        def report(done: int, total: int) -> None:
            self._bar.total = total
            self._bar.update(done - self._bar.n)

        return report
