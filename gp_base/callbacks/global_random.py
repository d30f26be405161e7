"""The global generators of Python, NumPy and Numba, from which users' code and DEAP's operators draw."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gp_base.callbacks.generator_states import preserve_generators, read_states, write_states

# The states of `random` and `numpy.random` are shared by all threads, so concurrent runs alternate by slice.
GLOBAL_RANDOM_LOCK = threading.RLock()


class GlobalRandom:
    """A run's private states of the global generators, derived from `seed`, which isolate it from its process."""

    def __init__(self, seed: int) -> None:
        self.states = np.array([[*random.Random(f"{seed} {row}").getstate()[1], np.nan] for row in range(4)])

    @contextmanager
    def activate_streams(self) -> Iterator[None]:
        """Install `states` in the global generators, and exclude the runs of other threads meanwhile."""
        with GLOBAL_RANDOM_LOCK, self.swap_states():
            yield

    @contextmanager
    def swap_states(self) -> Iterator[None]:
        """Install `states` without the lock, which a thread started by a plugin would wait for indefinitely."""
        with preserve_generators():
            write_states(self.states)
            try:
                yield
            finally:
                self.states = read_states()
