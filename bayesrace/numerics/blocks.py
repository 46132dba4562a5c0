"""What happens before a block's rows and after them: from slots to racers' parameters, and back."""

from bayesrace.numerics.arrays import Indices
from bayesrace.numerics.compilation import inline
from bayesrace.numerics.lanes import ROW_BYTES, Lanes, Mask, full, load, sqrt, store, where
from bayesrace.numerics.racers import GRADIENT, PARAMETERS, part_of, prepare
from bayesrace.numerics.settings import N_SETTINGS, PLACE, Machine
from bayesrace.numerics.special import add_to


@inline
def _pool(slots: int, first: int, count: int, stride: int, power: int) -> Lanes:
    if count == 1 or power == 0:
        return load(slots, first)
    pooled = full(0.0)
    for member in range(count):
        value = load(slots, first + member * stride)
        pooled += value if power == 1 else value * value
    return pooled if power == 1 else sqrt(pooled)


@inline
def start(machine: Machine, racers: Indices, settings: Indices) -> tuple[Mask, Lanes]:
    """Returns the lanes in which eta leaves no SD, and what the channels' weights summed to."""
    n_units, noisy = settings[PLACE.n_units], settings[PLACE.noisy_parameter]
    impossible = full(0.0) > 0.0
    for racer in range(len(racers)):
        parameters = part_of(machine, racer, PARAMETERS)
        first, count, stride = racers[racer, 0], racers[racer, 1], racers[racer, 2]
        for j in range(machine.n_parameters):
            power = settings[N_SETTINGS + j]
            value = _pool(machine.slots, j * n_units + first, count, stride, power)
            if j == noisy:
                value += load(machine.slots, machine.first_shared + 1)
                impossible, value = impossible | (value <= 0.0), where(value <= 0.0, 1.0, value)
            store(parameters, j, value)
            store(part_of(machine, racer, GRADIENT), j, 0.0)
    prepare(machine, len(racers))

    weights, summed = machine.slots + (machine.first_probability + 1) * ROW_BYTES, full(0.0)
    for channel in range(settings[PLACE.n_weights]):
        summed += load(weights, channel)
    for channel in range(settings[PLACE.n_weights]):
        store(weights, channel, load(weights, channel) / summed)
    return impossible, summed


@inline
def finish(machine: Machine, racers: Indices, settings: Indices, summed_weight: Lanes) -> None:
    n_units, slots, by_slot = settings[PLACE.n_units], machine.slots, machine.by_slot
    for racer in range(len(racers)):
        first, count, stride = racers[racer, 0], racers[racer, 1], racers[racer, 2]
        for j in range(machine.n_parameters):
            power, by_pooled = settings[N_SETTINGS + j], load(part_of(machine, racer, GRADIENT), j)
            if j == settings[PLACE.noisy_parameter]:
                add_to(by_slot, machine.first_shared + 1, by_pooled)
            for member in range(count if power else 1):
                slot, gradient = j * n_units + first + member * stride, by_pooled
                if count > 1 and power == 2:
                    gradient *= load(slots, slot) / load(part_of(machine, racer, PARAMETERS), j)
                # The last derivative was by the decision time.
                add_to(by_slot, slot, gradient if j < machine.n_parameters - 1 else -gradient)

    first, average = machine.first_probability + 1, full(0.0)
    for slot in range(first, first + settings[PLACE.n_weights]):
        average += load(slots, slot) * load(by_slot, slot)
    for slot in range(first, first + settings[PLACE.n_weights]):
        store(by_slot, slot, (load(by_slot, slot) - average) / summed_weight)
