"""Maximise every participant's likelihood, and label the result."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from bayesrace.design.design import Design
from bayesrace.errors import InputError
from bayesrace.inference.warming import load_kernels
from bayesrace.ml.boundaries import Cells, Solved, examine, gather
from bayesrace.ml.newton import Summit
from bayesrace.ml.parts import Part, split
from bayesrace.ml.search import SETTLED, draw_start, search
from bayesrace.numerics.packing import Floats
from bayesrace.tasks.running import Workers, run_tasks


class _Found(NamedTuple):
    solved: list[Solved]
    parameters: int
    converged: bool


def maximise(
    design: Design, seed: int, starts: int, progress: bool, executor: Workers = 1
) -> xr.Dataset:
    """The `estimates` group of a saved fit, which docs/results.md describes."""
    parts, people = split(design), design.trials.participants
    found = run_tasks(
        {index: partial(_solve, part, starts, [seed, index]) for index, part in enumerate(parts)},
        executor,
        prepare=partial(load_kernels, [design.wiring.accumulator], sampling=False),
        label="Maximising",
        progress=progress,
    ).complete(lambda index: f"Participant {people[parts[index].participant]}")
    solved: dict[tuple[int, str], list[Solved]] = defaultdict(list)
    of_trial = np.empty(len(design.trials), dtype=np.int64)
    for index, part in enumerate(parts):
        of_trial[part.trials] = index
        for each in found[index].solved:
            solved[part.participant, each.axes.parameter.name].append(each)
    cells = _by_participant(design, solved)
    return xr.Dataset(
        {
            "coefficients": (("participant", "coefficient"), cells.coefficients),
            **{name: (("participant", "cell"), getattr(cells, name)) for name in Cells._fields[1:]},
            "deviance": ("trial", trial_deviances(design, cells.coefficients)),
            "part_of_trial": ("trial", of_trial),
            "parameters": ("part", [each.parameters for each in found.values()]),
            "converged": ("part", [each.converged for each in found.values()]),
        },
        {"participant": list(design.trials.participants), "coefficient": design.coefficient_names},
        {"seed": str(seed), "starts": starts},
    )


def trial_deviances(design: Design, coefficients: Floats) -> Floats:
    binding = design.binding
    return -2 * binding.likelihood.pointwise(binding.value_map(coefficients[None])[0])


def _solve(part: Part, starts: int, seed: list[int], cores: int) -> _Found:
    rng = np.random.default_rng(seed)
    # A step may overshoot into overflow, and is then simply not taken.
    with np.errstate(all="ignore"):
        summit = _summit(part, starts, rng)
        solved = list(examine(part, summit)) if part.axes else []
        return _Found(solved, _count_parameters(part, summit, rng), summit.promise < SETTLED)


def _summit(part: Part, starts: int, rng: np.random.Generator) -> Summit:
    nothing = np.zeros(0)
    summit = search(part, starts, rng) if part.axes else Summit(nothing, part.height(nothing), 0.0)
    if summit.height == -np.inf:
        raise InputError(
            "The model cannot produce some trials from any start. Check the fixed values, or use "
            "lapse=True."
        )
    return summit


def _count_parameters(part: Part, summit: Summit, rng: np.random.Generator) -> int:
    """Leave out any that can have no effect, such as q where p is fixed at 1."""
    if not part.axes:
        return 0
    gradients = part.gradients(np.array([summit.x, *(draw_start(part, rng) for _ in range(3))]))
    return int((gradients != 0).any(axis=0).sum())


def _by_participant(design: Design, solved: dict[tuple[int, str], list[Solved]]) -> Cells:
    """Each field by participant, with the parameters end to end."""
    people = []
    for participant in range(len(design.trials.participants)):
        cells = [gather(design, name, solved[participant, name]) for name in design.free]
        people.append([np.concatenate(field) for field in zip(*cells, strict=True)])
    return Cells(*map(np.array, zip(*people, strict=True)))
