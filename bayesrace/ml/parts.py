"""Split a design into parts that share no free parameter, and so can be maximised one by one.

A part is a participant or, if everything varies by rule, a participant under one rule.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from bayesrace.design.binding import Binding
from bayesrace.design.design import Design
from bayesrace.ml.axes import Axes
from bayesrace.ml.spread import Edge
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.links import FIXED
from bayesrace.numerics.parameters import EXTRA_NOISE


def slots_of(binding: Binding, name: str) -> Indices:
    """By condition and unit, the places of one parameter's values."""
    return binding.slots[:, binding.conditions.wiring.slots_of(name)]


def participant_of_condition(design: Design, binding: Binding) -> Indices:
    names = binding.conditions.frame["participant"].cat.set_categories(design.trials.participants)
    return names.cat.codes.to_numpy(np.int64)


def basis_rows(
    design: Design, binding: Binding, name: str, participant: int, places: Indices
) -> Floats:
    """How one participant's coefficients of one parameter make the values at these places."""
    first, span = participant * design.size, design.spans[name]
    return binding.value_map.matrix[places][:, first + span.start : first + span.stop].toarray()


def free_rows(
    design: Design, binding: Binding, name: str, participant: int, conditions: np.ndarray
) -> tuple[Indices, Floats]:
    """The places and `basis_rows` of the free values that these conditions use."""
    places = np.unique(slots_of(binding, name)[conditions])
    places = places[binding.value_map.links[places] != FIXED]
    return places, basis_rows(design, binding, name, participant, places)


class Part:
    """The log-likelihood of some of a participant's conditions, over coordinates within a box.

    The coordinates are those of the `moving` parameters. Any other free ones take their values from
    `held`, which has all of the binding's.
    """

    def __init__(
        self,
        design: Design,
        participant: int,
        conditions: Indices,
        moving: Collection[str],
        held: Floats | None = None,
    ) -> None:
        binding, whole = design.binding, design.binding.likelihood
        self.participant = participant
        self.trials = np.flatnonzero(np.isin(whole.condition, conditions))
        used, slots = np.unique(whole.slots[conditions], return_inverse=True)
        self.likelihood = replace(
            whole,
            slots=slots.reshape(len(conditions), -1),
            condition=np.searchsorted(conditions, whole.condition[self.trials]),
            case=whole.case[self.trials],
            rt=whole.rt[self.trials],
            weight=whole.weight[self.trials],
        )
        self.axes = [
            Axes.of(design.free[name].parameter, np.searchsorted(used, places), rows)
            for name, places, rows in _free_parameters(design, participant, conditions)
            if name in moving
        ]
        constants = binding.value_map.constants[used]
        self.latest_t0 = np.fmin.reduce(binding.latest_t0[self.trials], initial=np.inf)
        self._constants = constants if held is None else held[used]
        self._edge = None
        for axes in self.axes:
            self._constants[axes.places] = constants[axes.places]
            if axes.parameter == EXTRA_NOISE:
                self._edge = Edge(self.likelihood, axes.places)
        sizes = [axes.size for axes in self.axes]
        self.spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]))]
        self.lower = np.repeat([axes.lower for axes in self.axes], sizes)
        self.upper = np.repeat([axes.upper for axes in self.axes], sizes)

    def height(self, x: Floats) -> float:
        """The log-likelihood at one point: minus infinity wherever it is not a number."""
        values = self._values(x[None])[0][0]
        height = self.likelihood.total(values) - (self._edge.penalty(values) if self._edge else 0)
        return height if np.isfinite(height) else -np.inf

    def gradients(self, points: Floats) -> Floats:
        """By point and coordinate."""
        values, slopes = self._values(points)
        by_value = np.array([self.likelihood.total_and_gradient(row)[1] for row in values])
        by_value = slopes * (by_value - self._edge.slopes(values) if self._edge else by_value)
        return np.hstack([by_value[:, axes.places] @ axes.loadings for axes in self.axes])

    def on_edge(self, x: Floats) -> np.ndarray:
        """Which coordinates belong to an eta that leaves some rate next to no spread."""
        reached = self._edge.reached(self._values(x[None])[0][0]) if self._edge else ()
        return np.concatenate(
            [axes.loadings[np.isin(axes.places, reached)].any(axis=0) for axes in self.axes]
        )

    def _values(self, points: Floats) -> tuple[Floats, Floats]:
        values = np.tile(self._constants, (len(points), 1))
        slopes = np.zeros_like(values)
        for axes, span in zip(self.axes, self.spans, strict=True):
            own, slopes[:, axes.places] = axes.values(points[:, span])
            values[:, axes.places] += own
        return values, slopes


def split(design: Design) -> list[tuple[int, Indices]]:
    """Each part's participant and conditions."""
    owner = participant_of_condition(design, design.binding)
    return [
        (participant, conditions)
        for participant in range(len(design.trials.participants))
        for conditions in _connected(design, participant, np.flatnonzero(owner == participant))
    ]


def _free_parameters(
    design: Design, participant: int, conditions: Indices
) -> Iterator[tuple[str, Indices, Floats]]:
    for name in design.free:
        places, rows = free_rows(design, design.binding, name, participant, conditions)
        if len(places):
            yield name, places, rows


def _dependence(loadings: Floats) -> np.ndarray:
    """Which of a few values, enough to determine the rest, each value is made from.

    The loadings themselves are an arbitrary rotation, which can mix values that nothing ties.
    """
    chosen = linalg.qr(loadings.T, mode="r", pivoting=True)[1][: loadings.shape[1]]
    return np.abs(loadings @ np.linalg.inv(loadings[chosen])) > 1e-9


def _connected(design: Design, participant: int, conditions: Indices) -> list[Indices]:
    """Groups of a participant's conditions, such that no free value ties two groups."""
    reached: list[np.ndarray] = [np.zeros((len(conditions), 0), dtype=bool)]
    for name, places, rows in _free_parameters(design, participant, conditions):
        loads = _dependence(Axes.of(design.free[name].parameter, places, rows).loadings)
        slots = slots_of(design.binding, name)[conditions]
        position = np.searchsorted(places, slots).clip(max=len(places) - 1)
        reached.append((loads[position] & (places[position] == slots)[..., None]).any(axis=1))
    edges = sparse.csr_array(np.hstack(reached))
    graph = sparse.block_array([[None, edges], [edges.T, None]])
    group = connected_components(graph, directed=False)[1][: len(conditions)]
    return [conditions[group == label] for label in np.unique(group)]
