"""Seeds that are kept with a result, so that it can be repeated."""

import secrets
from collections.abc import Sequence

import numpy as np

from bayesrace.errors import check_seed


def given_or_new(seed: int | None) -> int:
    check_seed(seed)
    return secrets.randbits(32) if seed is None else seed


def derived_seed(entropy: Sequence[int], purpose: bytes) -> int:
    """It shares no random numbers with another purpose's, or with the entropy's own."""
    return int(np.random.SeedSequence([*entropy, *purpose]).generate_state(1)[0])
