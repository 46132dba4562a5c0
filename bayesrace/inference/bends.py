"""Find a design's bends: the sets of cells whose RTs its coefficients can rescale exactly.

`bayesrace.numerics.bending` says what they are for.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from bayesrace.design.conditions import UNIT_FACTORS
from bayesrace.design.design import Design
from bayesrace.design.levels import describe_cells, is_factor
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.bending import N_TERMS

_MOST_BENDS = 4
_LEAST_WEIGHT = 1e-4


@dataclass(frozen=True)
class Bends:
    """By bend, parameter and coefficient: `values` reads a log value, and `steps` adds 1 to it."""

    values: Floats
    steps: Floats

    def __post_init__(self) -> None:
        # The sampler's coordinates have a Jacobian of 1 only if this holds.
        moved = np.einsum("qjk,rk->jqr", self.values, self.directions)
        if not np.allclose(moved, np.eye(len(self.values)), rtol=0, atol=1e-8):
            raise AssertionError("A bend must raise its own log values by 1, and no others.")

    @classmethod
    def none(cls, size: int) -> "Bends":
        return cls(*np.zeros((2, 0, N_TERMS, size)))

    @classmethod
    def of(cls, design: Design) -> "Bends":
        names = [
            name
            for name, free in design.free.items()
            if (free.parameter.time_power, free.parameter.link) == (1, "log")
            and () in free.within.terms
        ][-N_TERMS:]
        if len(names) < 2:
            return cls.none(design.size)
        cells = [design.free[name].cells for name in names]
        shared = [
            name
            for name, column in cells[0].items()
            if is_factor(column) and name not in UNIT_FACTORS and all(name in c for c in cells)
        ]
        return cls._by(design, names, shared) or cls._by(design, names, []) or cls.none(design.size)

    @classmethod
    def _by(cls, design: Design, names: list[str], columns: list[str]) -> "Bends | None":
        """A bend for each combination of these columns, if each can be rescaled alone."""
        cells = [np.array(describe_cells(design.free[name].cells[columns])) for name in names]
        levels = np.unique(cells[0])
        if len(levels) > _MOST_BENDS or any(set(found) != set(levels) for found in cells):
            return None
        values, steps = np.zeros((2, len(levels), N_TERMS, design.size))
        for j, (name, found) in enumerate(zip(names, cells, strict=True)):
            basis, chosen = design.free[name].cell_basis, found[:, None] == levels
            step = np.linalg.lstsq(basis, chosen.astype(float))[0]
            if not np.allclose(basis @ step, chosen, rtol=0, atol=1e-10):
                return None
            values[:, j, design.spans[name]] = (chosen / chosen.sum(axis=0)).T @ basis
            steps[:, j, design.spans[name]] = step.T
        # A missing parameter's place is taken by a copy that does not step.
        values[:, len(names) :] = values[:, :1]
        return cls(_tidy(values), _tidy(steps))

    def for_group(self, group_map: Floats) -> "Bends":
        """The same bends in the group's coefficients; none if those cannot rescale everyone."""
        count, size, group_size = group_map.shape
        flat, wanted = group_map.reshape(count * size, group_size), np.tile(self.steps, count)
        steps = wanted @ np.linalg.pinv(flat).T
        if not np.allclose(steps @ flat.T, wanted, rtol=0, atol=1e-10):
            return Bends.none(group_size)
        return Bends(_tidy(self.values @ group_map.mean(axis=0)), _tidy(steps))

    @property
    def directions(self) -> Floats:
        return self.steps.sum(axis=1)

    def weights(self, curvature: Floats) -> Floats:
        """By unit, bend and parameter: its share in setting the time scale."""
        return _normalised(np.maximum(self._shares(curvature), _LEAST_WEIGHT))

    def reweigh(self, weights: Floats, bent_curvature: Floats, deviations: Floats) -> Floats:
        """Better weights: those whose average over draws has the slope that these ones missed."""
        y = np.einsum("qjk,dsk->dsqj", self.values, deviations)
        average = softmax(y + np.log(weights), axis=-1).mean(axis=0)
        missed = self._shares(bent_curvature) - weights
        return _normalised(weights * np.clip(1 + missed / average, 1 / 3, 3))

    def _shares(self, curvature: Floats) -> Floats:
        shares = np.einsum("qk,skl,qjl->sqj", self.directions, curvature, self.steps)
        return shares / np.maximum(shares.sum(axis=2, keepdims=True), 1e-12)

    def straighten(
        self, theta: Floats, gradient: Floats, centre: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """Coefficients (draw, unit, coefficient) and gradients by them, in bent coordinates."""
        y = np.einsum("qjk,dsk->dsqj", self.values, theta - centre)
        level = logsumexp(y, axis=-1, b=weights)
        gamma = np.einsum(
            "dsqj,qjk->dsqk", weights * (np.exp(y - level[..., None]) - 1), self.values
        )
        along = gradient @ self.directions.T
        return (
            theta + (level - np.vecdot(weights, y)) @ self.directions,
            gradient - np.einsum("dsq,dsqk->dsk", along, gamma),
        )


def _normalised(weights: Floats) -> Floats:
    return weights / weights.sum(axis=-1, keepdims=True)


def _tidy(array: Floats) -> Floats:
    return np.where(np.abs(array) > 1e-12, array, 0.0)
