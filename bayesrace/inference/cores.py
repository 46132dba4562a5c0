"""How many processors this process should keep busy."""

import multiprocessing

import loky


def usable_cores() -> int:
    """Those that this process may use. In someone's worker that is one: the rest have their own."""
    return loky.cpu_count() if multiprocessing.current_process().name == "MainProcess" else 1
