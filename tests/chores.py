"""Tasks for the runner's tests, in a module that a new worker imports quickly."""

import os
import signal

from threadpoolctl import threadpool_info


def square(number, cores):
    return number**2


def whereabouts(cores):
    return os.getpid(), cores, max((pool["num_threads"] for pool in threadpool_info()), default=1)


def fail(cores):
    raise ArithmeticError("no good")


def die(cores):
    os.kill(os.getpid(), signal.SIGKILL)


def once(mishap, marker, cores):
    if not marker.exists():
        marker.touch()
        mishap(cores)
    return "recovered"


def only_in(process, cores):
    return "at home" if os.getpid() == process else fail(cores)
