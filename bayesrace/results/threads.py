"""Spread array work over the cores. NumPy and the kernels let go of the interpreter's lock."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from bayesrace.inference.cores import usable_cores

# Each thread holds its own working arrays.
_MOST_THREADS = 4
# On shorter arrays, threads spend longer waiting for the lock than they save.
_LEAST_TRIALS = 4000


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], n_trials: int
) -> Iterator[Result]:
    """`map`, for work on this many trials. Only a few results are made before they are needed."""
    n_threads = min(usable_cores(), _MOST_THREADS) if n_trials >= _LEAST_TRIALS else 1
    if n_threads == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(n_threads) as pool:
        started: deque[Future[Result]] = deque()
        for item in items:
            started.append(pool.submit(function, item))
            if len(started) > n_threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
