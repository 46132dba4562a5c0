"""Check that something sets the scale of evidence, which the data alone never do.

A rescaling multiplies each accumulator's evidence by a factor of its own. It goes unnoticed if
every parameter in units of evidence can follow it without leaving its formula.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesrace.design.levels import distinct
from bayesrace.design.parameter import ParameterDesign, is_between
from bayesrace.errors import InputError, listing
from bayesrace.numerics.arrays import Floats

_NEGLIGIBLE = 1e-7


def check_scale(parameters: Sequence[ParameterDesign], units: pd.DataFrame) -> None:
    """Refuse a design in which some accumulators' evidence could be rescaled without any effect."""
    scaled = [design for design in parameters if design.parameter.in_evidence_units]
    if not scaled:
        return
    fixed_by = {name for design in scaled for fixing in design.fixings for name, _ in fixing.where}
    # A value that is fixed in one group of participants sets no scale in another.
    group = distinct(units, [name for name in fixed_by if is_between(units, name)])[1]
    if any(_can_be_rescaled(scaled, rows) for _, rows in units.groupby(group)):
        raise InputError(
            f"Nothing sets the scale: {listing(design.name for design in scaled)} could all be "
            "multiplied by one number, in some or all cells, and predict the same. Use "
            "scale='match', or fix one of them, as in fixed=['sv[match=True] = 1']."
        )


def _can_be_rescaled(scaled: list[ParameterDesign], units: pd.DataFrame) -> bool:
    # A parameter that is never 0 has to follow every rescaling, so its coefficients describe them.
    leader = next(design for design in scaled if not design.parameter.may_be_zero)
    own_cells = distinct(units, leader.within_columns)[0]
    rescalings = _split_directions(leader.basis_and_fixed(own_cells)[0])[0]
    for design in sorted(scaled, key=lambda design: design.size):
        if not rescalings.size:
            return False
        cells = distinct(units, [*dict.fromkeys(leader.within_columns + design.within_columns)])[0]
        log_factors = leader.basis_and_fixed(cells)[0] @ rescalings
        rescalings = rescalings @ _split_directions(_shortfall(design, cells, log_factors))[1]
    return bool(rescalings.size)


def _shortfall(design: ParameterDesign, cells: pd.DataFrame, log_factors: Floats) -> Floats:
    """The part of each rescaling that this parameter's coefficients cannot follow."""
    basis, fixed = design.basis_and_fixed(cells)
    change = log_factors * (fixed != 0)[:, None]
    if design.parameter.link == "identity":
        # Any values without a special pattern give the same answer.
        arbitrary = basis @ np.random.default_rng(0).normal(size=design.size)
        change = change * np.where(np.isnan(fixed), arbitrary, fixed)[:, None]
    return change - basis @ np.linalg.lstsq(basis, change)[0]


def _split_directions(matrix: Floats) -> tuple[Floats, Floats]:
    """Columns that span the directions which a matrix keeps, and those which it sends to 0."""
    _, lengths, directions = np.linalg.svd(np.linalg.qr(matrix, mode="r"))
    rank = int((lengths > _NEGLIGIBLE * np.sqrt(len(matrix))).sum())
    return directions[:rank].T, directions[rank:].T
