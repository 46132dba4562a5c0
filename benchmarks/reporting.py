"""Markdown tables that print as results arrive, and the machine that they came from."""

import os
import platform
import re
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

_PACKAGES = ("bayesrace", "pymc", "pytensor", "nutpie", "numba")


def heading(title):
    packages = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    note(f"## {title}")
    note(
        f"{_processor()}, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f} at the "
        f"start; {platform.system()}, Python {platform.python_version()}, {packages}."
    )


def note(text):
    print(f"\n{text}", flush=True)


class Table:
    def __init__(self, *columns):
        print()
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells):
        print("| " + " | ".join(map(shown, cells)) + " |", flush=True)


def shown(value):
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "NO"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return "" if value is None else str(value)


def median_and_range(values):
    low, middle, high = map(shown, np.quantile(np.asarray(values, float), [0, 0.5, 1]))
    return middle if low == high else f"{middle} ({low} to {high})"


@dataclass(frozen=True)
class Target:
    quantity: str
    at_least: float = -np.inf
    at_most: float = np.inf

    def __str__(self):
        bound = f"≥ {self.at_least:g}" if np.isfinite(self.at_least) else f"≤ {self.at_most:g}"
        return f"{self.quantity} {bound}"

    def is_met(self, value):
        return bool(self.at_least <= value <= self.at_most)


def _processor():
    source = Path("/proc/cpuinfo")
    details = source.read_text() if source.exists() else ""
    name = re.search(r"model name\s*: (.*)", details)
    return (name[1] if name else platform.machine()) + " with AVX-512" * ("avx512f" in details)
