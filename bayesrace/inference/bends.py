"""Find a design's bends: the sets of cells whose RTs its coefficients can rescale exactly.

`bayesrace.numerics.bending` says what they are for.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from bayesrace.design.conditions import UNIT_FACTORS
from bayesrace.design.design import Design
from bayesrace.design.levels import describe_cells, is_factor
from bayesrace.numerics.bending import N_TERMS
from bayesrace.numerics.packing import Floats

_MOST_BENDS = 4
_LEAST_WEIGHT = 0.02


@dataclass(frozen=True)
class Bends:
    """By bend, parameter and coefficient: `values` reads that log value, and `steps` raises it by 1."""

    values: Floats
    steps: Floats

    @classmethod
    def of(cls, design: Design) -> "Bends":
        timed = [p for p in design.free.values() if p.parameter.per_second and () in p.within.terms]
        timed = timed[-N_TERMS:]
        if len(timed) < 2:
            return cls(*np.zeros((2, 0, N_TERMS, design.size)))
        shared = [
            name
            for name, column in timed[0].cells.items()
            if is_factor(column)
            and name not in UNIT_FACTORS
            and all(name in p.cells for p in timed)
        ]
        return cls._by(design, [p.name for p in timed], shared) or cls._by(
            design, [p.name for p in timed], []
        )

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
        return cls(*(np.where(np.abs(x) > 1e-12, x, 0.0) for x in (values, steps)))

    def for_group(self, group_map: Floats) -> "Bends":
        """The same bends in the group's coefficients, which begin with the participants' own."""
        average = group_map.mean(axis=0)
        steps = np.zeros((*self.steps.shape[:2], average.shape[1]))
        size = min(self.steps.shape[2], steps.shape[2])
        steps[..., :size] = self.steps[..., :size]
        return Bends(self.values @ average, steps)

    @property
    def directions(self) -> Floats:
        return self.steps.sum(axis=1)

    def weights(self, curvature: Floats) -> Floats:
        """By unit, bend and parameter: its share in setting the time scale."""
        shares = np.einsum("qk,skl,qjl->sqj", self.directions, curvature, self.steps)
        shares = np.maximum(shares, _LEAST_WEIGHT * shares.sum(axis=2, keepdims=True) + 1e-12)
        return shares / shares.sum(axis=2, keepdims=True)

    def straighten(
        self, theta: Floats, gradient: Floats, centre: Floats, weights: Floats
    ) -> tuple[Floats, Floats]:
        """Coefficients (draw, unit, coefficient), and gradients by them, in the bent coordinates."""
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
