"""Maximise every participant's likelihood, and label the result."""

from collections import defaultdict
from collections.abc import Sequence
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
from bayesrace.ml.steps import TwoStepDesign, doubt_second_step
from bayesrace.numerics.arrays import Floats
from bayesrace.tasks.running import Workers, run_tasks


class _Found(NamedTuple):
    part: int
    participant: int
    solved: list[Solved]
    parameters: int
    converged: bool


def maximise(
    design: Design, seed: int, starts: int, progress: bool, executor: Workers = 1
) -> xr.Dataset:
    """The `estimates` group of a saved fit, which docs/results.md describes."""
    groups, two_step = split(design), isinstance(design, TwoStepDesign)
    solve = partial(_solve_all, design, seed, starts, progress, executor)
    if isinstance(design, TwoStepDesign):
        found = solve([design.first_step(*group) for group in groups], "First step")
        values = design.binding.value_map(_by_participant(design, found).coefficients[None])[0]
        found += solve([design.second_step(*group, values) for group in groups], "Second step")
    else:
        found = solve([Part(design, *group, design.free) for group in groups], "Maximising")
    of_condition = np.empty(len(design.binding.slots), dtype=np.int64)
    for index, (_, conditions) in enumerate(groups):
        of_condition[conditions] = index
    parameters, converged = np.zeros(len(groups), dtype=np.int64), np.ones(len(groups), dtype=bool)
    for each in found:
        parameters[each.part] += each.parameters
        converged[each.part] &= each.converged
    cells = _by_participant(design, found)
    return xr.Dataset(
        {
            "coefficients": (("participant", "coefficient"), cells.coefficients),
            **{name: (("participant", "cell"), getattr(cells, name)) for name in Cells._fields[1:]},
            "deviance": ("trial", trial_deviances(design, cells.coefficients)),
            "part_of_trial": ("trial", of_condition[design.binding.conditions.of_trial]),
            "parameters": ("part", parameters),
            "converged": ("part", converged),
        },
        {"participant": list(design.trials.participants), "coefficient": design.coefficient_names},
        {"seed": str(seed), "starts": starts} | ({"two_step": 1} if two_step else {}),
    )


def trial_deviances(design: Design, coefficients: Floats) -> Floats:
    binding = design.binding
    return -2 * binding.likelihood.pointwise(binding.value_map(coefficients[None])[0])


def _solve_all(
    design: Design,
    seed: int,
    starts: int,
    progress: bool,
    executor: Workers,
    parts: Sequence[Part | None],
    label: str,
) -> list[_Found]:
    present = {index: part for index, part in enumerate(parts) if part}
    found = run_tasks(
        {index: partial(_solve, part, index, starts, seed) for index, part in present.items()},
        executor,
        prepare=partial(load_kernels, [design.wiring.accumulator], sampling=False),
        label=label,
        progress=progress,
    ).complete(
        lambda index: f"Participant {design.trials.participants[present[index].participant]}"
    )
    return [found[index] for index in present]


def _solve(part: Part, index: int, starts: int, seed: int, cores: int) -> _Found:
    rng = np.random.default_rng([seed, index])
    # A step may overshoot into overflow, and is then simply not taken.
    with np.errstate(all="ignore"):
        summit = _summit(part, starts, rng)
        solved = list(examine(part, summit)) if part.axes else []
        parameters = _count_parameters(part, summit, rng)
    return _Found(index, part.participant, solved, parameters, summit.promise < SETTLED)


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


def _by_participant(design: Design, found: list[_Found]) -> Cells:
    """Each field by participant, with the parameters end to end."""
    solved: dict[tuple[int, str], list[Solved]] = defaultdict(list)
    for part in found:
        for each in part.solved:
            solved[part.participant, each.axes.parameter.name].append(each)
    people = []
    for participant in range(len(design.trials.participants)):
        cells = {name: gather(design, name, solved[participant, name]) for name in design.free}
        if isinstance(design, TwoStepDesign):
            cells = doubt_second_step(cells)
        people.append([np.concatenate(field) for field in zip(*cells.values(), strict=True)])
    return Cells(*map(np.array, zip(*people, strict=True)))
