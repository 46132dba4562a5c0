"""What the kernel is told of a wiring, and the memory in which it works."""

from typing import NamedTuple


class Settings(NamedTuple):
    """These travel as one array of integers, followed by each unit parameter's `coactivation`."""

    truncated: int
    independent: int
    n_units: int
    n_responses: int
    # Those that are not withheld.
    n_overt: int
    # A racer's, counting its non-decision time, and the rows of its state.
    n_parameters: int
    state_size: int
    # Which of them eta adds to, or -1.
    noisy_parameter: int
    # The last slots are probabilities. Of those, the ones from the second on may be weights.
    n_probabilities: int
    n_weights: int
    n_joint: int
    # If so, both responses share a circuit, and so a strip and its integrals.
    settled: int


N_SETTINGS = len(Settings._fields)
PLACE = Settings(*range(N_SETTINGS))


class Machine(NamedTuple):
    """Addresses, of the racers' compiled code and of rows of lanes, and then sizes."""

    racer_code: int
    slots: int
    by_slot: int
    states: int
    registers: int
    # The registers' log scales, when a row is done on logarithms.
    scales: int
    joint: int
    panels: int
    truncated: int
    n_overt: int
    n_parameters: int
    state_size: int
    # The slots of rho and eta follow the units', and come before the probabilities.
    first_shared: int
    first_probability: int
    n_probabilities: int
    # In the registers.
    first_joint: int
    first_racer: int
