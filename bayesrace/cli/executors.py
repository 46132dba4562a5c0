"""From `--workers` and `--scheduler` to the library's `executor`."""

from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from bayesrace.errors import InputError, check_whole


@contextmanager
def open_executor(options: Namespace) -> Iterator[Executor | int | None]:
    """What to pass as `executor`, for as long as the block lasts."""
    if "scheduler" not in options:
        if "workers" in options:
            check_whole("--workers", options.workers, 1)
        yield getattr(options, "workers", None)
        return
    if "workers" in options:
        raise InputError("A Dask cluster has workers of its own. Drop --workers or --scheduler.")
    # Dask would take an empty address as a request to start a cluster.
    if not options.scheduler.strip():
        raise InputError("--scheduler needs an address, such as tcp://HOST:8786.")
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install 'bayesrace[dask]'.") from error
    try:
        client = Client(options.scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {options.scheduler}: {error}") from error
    with client:
        yield client.get_executor(pure=False)
