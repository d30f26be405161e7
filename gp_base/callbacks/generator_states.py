"""The states of the global generators: those of `random`, `numpy.random` and Numba's versions of both.

All four are Mersenne Twisters. Their own accessors take longer than a cheap fitness does, and Numba's drop the cached
Gaussian value, so this module accesses their memory directly.
"""

import ctypes
import math
import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import _helperlib

from gp_base.errors import InputError

WORD_COUNT = 624  # of a Mersenne Twister
_Words = ctypes.c_uint32 * WORD_COUNT
PYTHON_GENERATOR: Any = random.seed.__self__  # type: ignore[attr-defined]


class _PythonState(ctypes.Structure):
    _fields_ = (("position", ctypes.c_int32), ("words", _Words))


class _NumpyState(ctypes.Structure):
    _fields_ = (("words", _Words), ("position", ctypes.c_int32))


class _NumbaState(ctypes.Structure):
    _fields_ = (*_PythonState._fields_, ("has_gauss", ctypes.c_int32), ("cached_gauss", ctypes.c_double))


class SharedStates(NamedTuple):
    """The generators that all threads share. Numba's are thread-local."""

    python: _PythonState
    numpy: _NumpyState
    bit_generator: np.random.MT19937  # owns `numpy`


def _get_python_state(generator: random.Random) -> _PythonState:
    return _PythonState.from_address(id(generator) + object.__basicsize__)


def _get_bit_generator(expected: np.random.MT19937 | None = None) -> np.random.MT19937:
    bit_generator = np.random.get_bit_generator()
    if not isinstance(bit_generator, np.random.MT19937) or bit_generator is not (expected or bit_generator):
        raise InputError("numpy.random must use its default bit generator; remove the call of set_bit_generator")
    return bit_generator


@cache
def get_shared_states() -> SharedStates:
    reference = random.Random(0)
    state = _get_python_state(reference)
    if (*state.words, state.position) != reference.getstate()[1]:
        raise RuntimeError("random.Random has an unknown memory layout in this version of Python")
    bit_generator = _get_bit_generator()
    numpy_state = _NumpyState.from_address(bit_generator.ctypes.state_address)
    return SharedStates(_get_python_state(PYTHON_GENERATOR), numpy_state, bit_generator)


def _get_all_states() -> list[Any]:
    _get_bit_generator(expected=get_shared_states().bit_generator)
    numba_addresses = _helperlib.rnd_get_py_state_ptr(), _helperlib.rnd_get_np_state_ptr()
    return [*get_shared_states()[:2], *map(_NumbaState.from_address, numba_addresses)]


def clear_numpy_gaussian() -> None:
    """Discard the cached Gaussian value of `numpy.random`, and leave its other state unchanged."""
    np.random.set_bit_generator(get_shared_states().bit_generator)


def read_states() -> np.ndarray:
    """Return a row per generator: its words, its position, and its cached Gaussian value or NaN."""
    states = _get_all_states()
    *_, has_gauss, numpy_gauss = np.random.get_state()
    gaussians = [PYTHON_GENERATOR.gauss_next, numpy_gauss if has_gauss else None]
    gaussians += [state.cached_gauss if state.has_gauss else None for state in states[2:]]
    rows = np.empty((len(states), WORD_COUNT + 2))
    for row, state, gaussian in zip(rows, states, gaussians, strict=True):
        row[:WORD_COUNT] = np.frombuffer(state.words, np.uint32)
        row[WORD_COUNT:] = state.position, math.nan if gaussian is None else gaussian
    return rows


def write_states(rows: np.ndarray) -> None:
    """Restore the generators from `rows`, which have the form that `read_states` returns."""
    states = _get_all_states()
    for row, state in zip(rows, states, strict=True):
        np.frombuffer(state.words, np.uint32)[:] = row[:WORD_COUNT]
        state.position = int(row[WORD_COUNT])
    python_gauss, numpy_gauss, *numba_gaussians = rows[:, -1].tolist()
    PYTHON_GENERATOR.gauss_next = None if math.isnan(python_gauss) else python_gauss
    clear_numpy_gaussian()
    if not math.isnan(numpy_gauss):
        np.random.set_state((*np.random.get_state()[:3], 1, numpy_gauss))
    for state, gaussian in zip(states[2:], numba_gaussians, strict=True):
        state.has_gauss = not math.isnan(gaussian)
        state.cached_gauss = gaussian


@contextmanager
def preserve_generators() -> Iterator[None]:
    """Restore the states of all generators after the block."""
    rows = read_states()
    try:
        yield
    finally:
        write_states(rows)
