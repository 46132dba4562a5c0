"""The plain PyMC model: non-centred participants, and the exact likelihood of every trial."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile.mode import Mode

from bayesrace.design.design import Design
from bayesrace.design.levels import describe_cells
from bayesrace.errors import InputError
from bayesrace.model.priors import SD_SHAPE, Hierarchy
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.links import LINKS
from bayesrace.numerics.taper import ONSET, WIDTH, Taper
from bayesrace.ops.distribution import RaceTrials

_MOST_REDRAWS = 50
_INVERSE_LINKS = {"identity": pt.as_tensor, "log": pt.exp, "logit": pt.sigmoid, "atanh": pt.tanh}


def group_mean_prior(mean: Any, sd: Any) -> Any:
    return pm.Normal.dist(mean, sd)


def group_sd_prior(mean: Any) -> Any:
    return pm.Gamma.dist(alpha=SD_SHAPE, beta=SD_SHAPE / mean)


def build_model(hierarchy: Hierarchy) -> pm.Model:
    design = hierarchy.design
    binding, frame = design.binding, design.trials.frame
    with _model_of_coefficients(hierarchy) as model:
        coefficients = model["coefficients"]
        for name, parameter in design.free.items():
            model.add_coord(f"{name}_cell", describe_cells(parameter.cells))
            on_link = coefficients[:, design.spans[name]] @ parameter.cell_basis.T
            natural = _INVERSE_LINKS[parameter.parameter.link](on_link)
            pm.Deterministic(name, natural, dims=("participant", f"{name}_cell"))
        if hierarchy.taper:
            pm.Potential("taper", _log_taper(hierarchy.taper, _values(design, coefficients)))
        model.add_coords({"trial": range(len(frame)), "outcome": ["rt", "response"]})
        # The distribution has one deadline per condition.
        by_trial = np.column_stack([binding.conditions.of_trial, design.trials.deadlines])
        pairs, condition = np.unique(by_trial, axis=0, return_inverse=True)
        original = pairs[:, 0].astype(int)
        RaceTrials(
            "trials",
            wiring=design.wiring,
            values=_values(design, coefficients),
            slots=binding.slots[original],
            condition=condition,
            rule=binding.conditions.rule[original],
            deadline=pairs[:, 1],
            observed=np.column_stack([frame["rt"].fillna(np.inf), frame["response"].cat.codes]),
            dims=("trial", "outcome"),
        )
    return model


def draw_coefficients(hierarchy: Hierarchy, draws: int, rng: np.random.Generator) -> Floats:
    """From the prior, by draw, participant and coefficient."""
    coefficients = _model_of_coefficients(hierarchy)["coefficients"]
    # Plain Python: compiling would take seconds, and rewriting the LKJ graph looks for a BLAS.
    mode, shape = Mode("py", optimizer="None"), hierarchy.design.group_map.shape[:2]
    tried, kept = np.zeros((0, *shape)), np.zeros((0, shape[0]), dtype=bool)
    for _ in range(_MOST_REDRAWS):
        drawn = np.reshape(
            pm.draw(coefficients, draws, random_seed=rng, mode=mode), (draws, *shape)
        )
        tried = np.concatenate([tried, drawn])
        kept = np.concatenate([kept, hierarchy.thin(drawn, rng)])
        if kept.sum(axis=0).min() >= draws:
            return tried[np.argsort(~kept, axis=0, stable=True)[:draws], np.arange(shape[0])]
    raise InputError("Under these priors sigma + eta is seldom clear of 0. Narrow eta's prior.")


def _model_of_coefficients(hierarchy: Hierarchy) -> pm.Model:
    design, dims = hierarchy.design, ("participant", "coefficient")
    coords = {
        "participant": design.trials.participants,
        "coefficient": design.coefficient_names,
        "group_coefficient": design.group_coefficient_names,
        "term": design.term_names,
    }
    shape = design.group_map.shape[:2]
    with pm.Model(coords=coords) as model:
        if hierarchy.pooling == "none":
            pm.Normal("coefficients", *hierarchy.unpooled, shape=shape, dims=dims)
            return model
        prior = group_mean_prior(hierarchy.mean, hierarchy.sd)
        mean = model.register_rv(prior, "group_mean", dims=("group_coefficient",))
        if np.array_equal(design.group_map, np.broadcast_to(np.eye(shape[1]), (*shape, shape[1]))):
            coefficients = pt.broadcast_to(mean, shape)
        else:
            coefficients = (design.group_map.reshape(-1, len(hierarchy.mean)) @ mean).reshape(shape)
        if hierarchy.pooling == "partial":
            sd = model.register_rv(group_sd_prior(hierarchy.between_sd), "group_sd", dims=("term",))
            offset = pm.Normal("offset", shape=shape, dims=dims)
            if hierarchy.correlated:
                factor = pm.LKJCorr("correlation_factor", n=shape[1], eta=hierarchy.lkj_shape)
                offset = offset @ factor.T
            coefficients = coefficients + offset * sd[design.term_of_coefficient]
        pm.Deterministic("coefficients", coefficients, dims=dims)
    return model


def _log_taper(taper: Taper, values: Any) -> Any:
    shares = 1 + values[taper.eta] / values[taper.sigma]
    # The gradient of `min` would count a repeated pair each time.
    least = shares[np.arange(len(taper.units)), shares.argmin(axis=1)]
    return -0.5 * ((pt.log(pt.clip(least / ONSET, 0, 1)) / WIDTH) ** 2).sum()


def _values(design: Design, coefficients: Any) -> Any:
    """The design's value map as a graph. Its rows are short, so they are padded to one length."""
    value_map = design.binding.value_map
    matrix, lengths = value_map.matrix, np.diff(value_map.matrix.indptr)
    used = np.arange(lengths.max()) < lengths[:, None]
    columns, weights = np.zeros(used.shape, dtype=np.int64), np.zeros(used.shape)
    columns[used], weights[used] = matrix.indices, matrix.data
    on_link = (coefficients.ravel()[columns] * weights).sum(axis=1)
    values = pt.as_tensor(value_map.constants)
    for code, link in enumerate(LINKS):
        chosen = np.flatnonzero(value_map.links == code)
        values = (
            values[chosen].inc(_INVERSE_LINKS[link](on_link[chosen])) if len(chosen) else values
        )
    return values
