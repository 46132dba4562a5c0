"""Check that something sets the scale of evidence, which the data alone never do."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesrace.design.fixing import fixed_values
from bayesrace.design.levels import distinct
from bayesrace.design.parameter import ParameterDesign
from bayesrace.errors import InputError, listing
from bayesrace.numerics.packing import Floats


def check_scale(parameters: Sequence[ParameterDesign], units: pd.DataFrame) -> None:
    """Refuse a design in which some accumulators' evidence could be rescaled without any effect."""
    scaled = [design for design in parameters if design.parameter.in_evidence_units]
    rows = distinct(units, list({name: 0 for design in scaled for name in design.within_columns}))[
        0
    ]
    # A rescaling is a log factor for each row, which every one of these parameters must absorb.
    spans = [_span(design, rows) for design in scaled]
    pairs = list(zip(scaled, spans, strict=True))
    candidates = next((span[0] for design, span in pairs if not design.parameter.may_be_zero), None)
    if candidates is None or not candidates.size:
        return
    generic = np.random.default_rng(0)
    misfits = []
    for design, (basis, is_zero) in pairs:
        change = candidates * ~is_zero[:, None]
        if design.parameter.link == "identity":
            values = basis @ generic.normal(size=design.size) + ~basis.any(axis=1)
            change = change * values[:, None]
        misfits.append(change - basis @ np.linalg.lstsq(basis, change)[0])
    if np.linalg.matrix_rank(np.vstack(misfits), tol=1e-7) < candidates.shape[1]:
        raise InputError(
            f"Nothing sets the scale: {listing(design.name for design in scaled)} could all be "
            "multiplied by one number, in some or all cells, and predict the same. Use "
            "scale='match', or fix one of them, as in fixed=['sv[match=True] = 1']."
        )


def _span(design: ParameterDesign, rows: pd.DataFrame) -> tuple[Floats, np.ndarray]:
    fixed = fixed_values(design.fixings, rows)
    basis = np.zeros((len(rows), design.size))
    basis[np.isnan(fixed)] = design.basis(rows[np.isnan(fixed)])
    return basis, fixed == 0
