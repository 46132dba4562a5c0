"""The PyMC model that nutpie samples: the model of `Model.build`, in whitened coordinates.

Every size and prior is an input, so one compiled graph serves every fit.
"""

from typing import Any

import pymc as pm
import pytensor
import pytensor.tensor as pt

from bayesrace.model.graph import group_mean_prior, group_sd_prior
from bayesrace.ops.participants import WhitenedParticipants


def sampling_model(size: Any, arrays: list[Any]) -> pm.Model:
    with pm.Model(check_bounds=False) as model:
        prior_mean, prior_sd, between_sd, beta_shape = arrays[:4]
        centre, root, term, growth, floor, bend_values, bend_weights, bend_directions = arrays[4:12]
        position = pm.Flat("position", shape=(size,))
        first = prior_mean.shape[0]
        second = first + between_sd.shape[0]
        third = second + beta_shape.shape[0]

        log_sd = position[first:second]
        sd = pm.Deterministic("group_sd", pt.exp(log_sd))
        pm.Potential("sd_prior", pm.logp(group_sd_prior(between_sd), sd) + log_sd)

        # The more participants differ, the less sure their mean: widening it removes a funnel.
        stretch = pt.sqrt(growth * sd[term] ** 2 + floor)
        deviation = stretch * (root @ position[:first])
        # The group follows the same curved ridge as its participants.
        y = bend_values @ deviation
        bend = pt.log(bend_weights @ pt.exp(y)) - bend_weights @ y
        mean = pm.Deterministic("group_mean", centre + deviation - bend_directions @ bend)
        pm.Potential(
            "mean_prior", pm.logp(group_mean_prior(prior_mean, prior_sd), mean) + pt.log(stretch)
        )

        partial = pt.tanh(position[second:third])
        pm.Potential("lkj_prior", beta_shape * pt.log(1 - partial**2))

        outputs: Any = WhitenedParticipants()(mean, sd, partial, position[third:], *arrays[12:])
        pm.Potential("participants", outputs[0])
        pm.Deterministic("correlation", outputs[-2])
        pm.Deterministic("coefficients", outputs[-1])
    return model


def compile_sampling_model(array_types: tuple[Any, ...]) -> Any:
    """A Numba function from `(position, *arrays)` to what `Coordinates.evaluate` returns."""
    size = pt.lscalar("size")
    arrays = [pt.tensor(dtype=str(kind.dtype), shape=(None,) * kind.ndim) for kind in array_types]
    model = sampling_model(size, arrays)
    names = "group_mean", "group_sd", "correlation", "coefficients"
    density, (position,) = model.logp(), model.value_vars
    outputs: list[Any] = [
        density,
        pt.grad(density, position),
        *model.replace_rvs_by_values([model[n] for n in names]),
    ]
    mode = pytensor.compile.get_mode("NUMBA").including("local_remove_check_parameter")
    givens = {size: position.shape[0]}
    return pytensor.function([position, *arrays], outputs, mode=mode, givens=givens).vm.jit_fn
