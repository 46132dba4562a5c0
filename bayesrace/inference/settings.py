"""What a user can set about sampling, and the progress bar."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

from bayesrace.errors import InputError, check_whole


@dataclass(frozen=True)
class Settings:
    """The arguments of `Model.fit`, which documents them."""

    seed: int
    chains: int
    draws: int | None
    cores: int
    target_accept: float | None
    compress: bool
    progress: bool

    def __post_init__(self) -> None:
        # R-hat needs two chains, and halves of at least a few draws.
        for name, least in (("seed", 0), ("chains", 2), ("draws", 10), ("cores", 1)):
            if getattr(self, name) is not None:
                check_whole(name, getattr(self, name), least)
        if self.target_accept is not None and not 0 < self.target_accept < 1:
            raise InputError(f"target_accept must lie between 0 and 1, not {self.target_accept!r}.")


class Progress:
    """One bar, which each stage of a fit takes over in turn."""

    def __init__(self, shown: bool) -> None:
        self._bar = tqdm(
            desc="Preparing",
            unit=" draws",
            disable=not shown,
            leave=False,
            mininterval=0.25 if sys.stderr.isatty() else 2,
        )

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
