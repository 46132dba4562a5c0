"""Options that say where many fits run."""

from typing import Any


def add_executor_options(add: Any) -> None:
    add(
        "--workers",
        type=int,
        metavar="N",
        help="local processes; default: one per core, if the work repays starting them",
    )
    add("--scheduler", metavar="ADDRESS", help="run on a Dask cluster, such as tcp://HOST:8786")
