"""Run tasks in this process, in local ones or on any executor, and account for every one."""

import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from bayesrace.custom.definition import own_accumulators
from bayesrace.errors import ConvergenceWarning, FitError, InputError
from bayesrace.inference.cores import usable_cores
from bayesrace.inference.progress import progress_bar
from bayesrace.tasks.processes import local_processes

# An executor; a number of local processes, where 1 is this one; or None to choose.
type Workers = Executor | int | None
# It is told how many cores it may use, which must not change its result.
type Task[Result] = Callable[[int], Result]

# What new processes spend on imports and on loading the kernels.
_START_SECONDS = 5.0


@dataclass
class Outcome[Key, Result]:
    """Every task is in one of these, in the order in which the tasks were given."""

    results: dict[Key, Result] = field(default_factory=dict)
    failures: dict[Key, BaseException] = field(default_factory=dict)

    def complete(self, name: Callable[[Key], str] = str) -> dict[Key, Result]:
        """The results, if there is one for every task."""
        if not self.failures:
            return self.results
        errors = list(self.failures.values())
        if all(isinstance(error, InputError) for error in errors):
            raise InputError(f"{name(next(iter(self.failures)))}: {errors[0]}") from errors[0]
        lines = [f"{name(key)}: {describe_error(error)}" for key, error in self.failures.items()]
        heading = f"{len(errors)} of {len(errors) + len(self.results)} fits failed."
        raise FitError("\n- ".join([heading, *lines]), self.results, self.failures) from errors[0]


def describe_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def check_workers(executor: object) -> None:
    counted = isinstance(executor, Integral) and not isinstance(executor, bool)
    if not (executor is None or isinstance(executor, Executor) or (counted and executor >= 1)):  # type: ignore[operator]
        raise InputError(
            "executor is a number of processes, from 1, or a concurrent.futures executor such as "
            f"a Dask client's get_executor(pure=False), but got {executor!r}."
        )


def run_tasks[Key, Result](
    tasks: Mapping[Key, Task[Result]],
    executor: Workers,
    *,
    prepare: Callable[[], object],
    label: str,
    progress: bool,
    known: Mapping[Key, Result] | None = None,
    finished: Callable[[Key, Result], object] = lambda key, result: None,
) -> Outcome[Key, Result]:
    """Run each task that has no `known` result. One that fails gets a second try.

    `prepare` runs once before any task, so that workers find their kernels compiled. `finished`
    runs in this process as each task ends. Tasks give no `ConvergenceWarning`: the caller must.
    """
    check_workers(executor)
    results = {key: known[key] for key in tasks if known and key in known}
    bar = progress_bar(label, progress, total=len(tasks), initial=len(results))
    run = _Run(tasks, Outcome(results), finished, bar)
    with bar, threadpool_limits(1):
        if isinstance(executor, Executor):
            run.on_executor(executor, prepare)
        elif run.waiting:
            prepare()
            run.locally(executor)
            # Workers that no one asked for must not fail what would work in this process.
            run.waiting.extend(run.second_tries)
            run.locally(executor or 1)
    failures = run.outcome.failures
    return Outcome(
        {key: results[key] for key in tasks if key in results},
        {key: failures[key] for key in tasks if key in failures},
    )


class _Run[Key, Result]:
    def __init__(
        self,
        tasks: Mapping[Key, Task[Result]],
        outcome: Outcome[Key, Result],
        finished: Callable[[Key, Result], object],
        bar: tqdm,
    ) -> None:
        self.tasks, self.outcome, self.finished, self.bar = tasks, outcome, finished, bar
        self.waiting = deque(key for key in tasks if key not in outcome.results)
        self.second_tries: list[Key] = []

    def on_executor(self, executor: Executor, prepare: Callable[[], object]) -> None:
        if not self.waiting:
            return
        # Threads restore each other's warning filters, so those must already be the same.
        with _unwarned():
            # If this fails then so will the tasks, which are reported.
            wait([_submit(executor, prepare)])
            lost = self._drain(executor, 1, len(self.waiting))
            self.waiting.extend(self.second_tries)
            lost = lost or self._drain(executor, 1, len(self.waiting))
        for key in (*lost, *self.waiting):
            self._fail(key, lost.get(key) or next(iter(lost.values())))

    def locally(self, processes: int | None) -> None:
        cores = usable_cores()
        if processes is None:
            self._here(cores, leave_if_slow=True)
        elif processes == 1 or len(self.waiting) == 1:
            self._here(cores, leave_if_slow=False)
        while self.waiting:
            count = min(processes or cores, len(self.waiting))
            with local_processes(count) as pool:
                lost = self._drain(pool, max(cores // count, 1), count)
            self._retry_alone(list(lost), cores)

    def _here(self, cores: int, leave_if_slow: bool) -> None:
        """Work in this process, perhaps only until new ones would repay their start."""
        wall_start, cpu_start, done = time.perf_counter(), time.process_time(), 0
        while self.waiting:
            key = self.waiting.popleft()
            self._settle(key, _call_now(self.tasks[key], cores))
            done, left = done + 1, len(self.waiting)
            wall, cpu = time.perf_counter() - wall_start, time.process_time() - cpu_start
            saved = (min(wall, cpu) - cpu / max(min(cores, left), 1)) * left / done
            if leave_if_slow and saved > _START_SECONDS:
                return

    def _drain(self, executor: Executor, cores: int, at_once: int) -> dict[Key, BaseException]:
        """Run what is waiting. If the executor breaks, stop, and return the tasks that it held."""
        running: dict[Future[Result], Key] = {}
        lost: dict[Key, BaseException] = {}
        try:
            while running or (self.waiting and not lost):
                while self.waiting and not lost and len(running) < at_once:
                    key = self.waiting.popleft()
                    running[_submit(executor, _call, self.tasks[key], cores)] = key
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    key = running.pop(future)
                    if isinstance(error := _error_of(future), BrokenExecutor):
                        lost[key] = error
                    else:
                        self._settle(key, future)
        finally:
            for future in running:
                future.cancel()
        return lost

    def _retry_alone(self, keys: list[Key], cores: int) -> None:
        """One dead process breaks a whole pool. Alone, only the task that killed it fails again."""
        others, self.waiting = self.waiting, deque(keys)
        while self.waiting:
            with local_processes(1) as pool:
                for key, error in self._drain(pool, cores, 1).items():
                    self._fail(key, error)
        self.waiting = others

    def _settle(self, key: Key, future: Future[Result]) -> None:
        error = _error_of(future)
        if error is None:
            self.outcome.results[key] = future.result()
            self.finished(key, future.result())
            self.bar.update()
        elif key in self.second_tries or isinstance(error, InputError):
            self._fail(key, error)
        else:
            self.second_tries.append(key)

    def _fail(self, key: Key, error: BaseException) -> None:
        self.outcome.failures[key] = error
        self.bar.set_postfix(failed=len(self.outcome.failures), refresh=False)
        self.bar.update()


@contextmanager
def _unwarned() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


def _call[Result](task: Task[Result], cores: int) -> Result:
    # BLAS's threads would oversubscribe the cores, and their number can change its rounding.
    with threadpool_limits(1), _unwarned():
        return task(cores)


def _call_now[Result](task: Task[Result], cores: int) -> Future[Result]:
    future: Future[Result] = Future()
    try:
        with _unwarned():
            future.set_result(task(cores))
    except Exception as error:  # noqa: BLE001
        future.set_exception(error)
    return future


def _after_defining(accumulators: object, function: Callable[..., Any], *arguments: Any) -> Any:
    """Unpickling the user's accumulators has defined them in this worker."""
    return function(*arguments)


def _submit(executor: Executor, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    try:
        return executor.submit(_after_defining, own_accumulators(), function, *arguments)
    except BrokenExecutor as error:
        future: Future[Any] = Future()
        future.set_exception(error)
        return future


def _error_of(future: Future[Any]) -> BaseException | None:
    if future.cancelled():
        return BrokenExecutor("The executor cancelled it, as Dask does when its scheduler is lost.")
    return future.exception()
