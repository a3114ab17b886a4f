"""Every random choice derives from one root seed and from what the choice is for."""

import copy
import secrets
from enum import IntEnum
from typing import Any

import numpy as np


class Purpose(IntEnum):
    FOLDS = 0
    ESTIMATOR = 1
    RESAMPLE = 2
    SHUFFLE = 3
    MEASURE = 4
    RACE = 5
    SHADOWS = 6
    SAMPLE = 7


def root_seed(random_state: Any) -> int:
    """Turn `random_state` into an integer, advancing no generator of the caller's."""
    if random_state is None:
        return secrets.randbits(31)
    if isinstance(random_state, int | np.integer) and random_state >= 0:
        return int(random_state)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(copy.deepcopy(random_state).bytes(4), "little") >> 1
    raise ValueError(
        "random_state must be None, an integer from 0 up or a NumPy random generator, "
        f"got {random_state!r}."
    )


def derive_seed(root: int, purpose: Purpose, *place: int) -> int:
    sequence = np.random.SeedSequence(root, spawn_key=(purpose, *place))
    return int(sequence.generate_state(1)[0] >> 1)


def generator(root: int, purpose: Purpose, *place: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(root, spawn_key=(purpose, *place)))
