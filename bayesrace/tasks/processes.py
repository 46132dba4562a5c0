"""Local worker processes, which need no main guard and never outlive their parent."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

import loky
from tqdm import tqdm


@contextmanager
def local_processes(count: int) -> Iterator[Executor]:
    pool = loky.ProcessPoolExecutor(count, initializer=_follow, initargs=(os.getpid(),))
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Its usual lock is a semaphore, which a stopped worker would be warned for leaking.
    tqdm.set_lock(threading.RLock())
    threading.Thread(target=watch, daemon=True).start()
