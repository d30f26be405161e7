"""Seeding the global generators for one fitness call, so that its result is the same in any process and order.

Their `seed` functions take longer than a cheap fitness does, so a kernel writes random words directly to their states,
whose layouts are in generator_states.py.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.cpython.randomimpl import get_state_ptr
from numba.extending import intrinsic

from gp_base.callbacks.generator_states import PYTHON_GENERATOR, WORD_COUNT, clear_numpy_gaussian, get_shared_states
from gp_base.jit import Struct, call_step, inline, kernel, make_python_step
from gp_base.jit.bits import MIX_A, WORD, add_wrapping
from gp_base.jit.step import CallbackStep
from gp_base.rng import mix_words

PYTHON, NUMPY, NUMBA_PYTHON, NUMBA_NUMPY = 1, 2, 4, 8  # a set of generators is a mask of these bits
ALL_GENERATORS = PYTHON | NUMPY | NUMBA_PYTHON | NUMBA_NUMPY


def _make_state_getter(name: str) -> Any:
    """Return an intrinsic that returns the address of this thread's state of Numba's generator `name`."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        return builder.ptrtoint(get_state_ptr(context, builder, name), WORD)

    return intrinsic(lambda _: (types.int64(), generate))


_get_numba_python_address, _get_numba_numpy_address = map(_make_state_getter, ("py", "np"))


@intrinsic
def _cast_to_pointer(_: Any, address: Any) -> Any:
    pointer_type = types.CPointer(types.int32)
    return pointer_type(types.int64), lambda context, builder, signature, args: builder.inttoptr(
        args[0], context.get_value_type(pointer_type)
    )


class GlobalGenerators(Struct):
    """The generators that all threads share."""

    python_address: int  # of the position, which the words follow
    numpy_address: int  # of the words, which the position follows
    clear_gaussians: CallbackStep  # takes a generator mask


def _clear_gaussians(generator_mask: int, _: int) -> None:
    if generator_mask & PYTHON:
        PYTHON_GENERATOR.gauss_next = None
    if generator_mask & NUMPY:
        clear_numpy_gaussian()


@cache
def get_global_generators() -> GlobalGenerators:
    states = get_shared_states()
    return GlobalGenerators(
        python_address=ctypes.addressof(states.python),
        numpy_address=ctypes.addressof(states.numpy),
        clear_gaussians=make_python_step(_clear_gaussians),
    )


@inline
def _get_state_address(generators: GlobalGenerators, generator: int) -> int:
    if generator & (PYTHON | NUMPY):
        return generators.python_address if generator == PYTHON else generators.numpy_address
    return _get_numba_python_address() if generator == NUMBA_PYTHON else _get_numba_numpy_address()


@inline
def _get_position_index(generator: int) -> int:
    return WORD_COUNT if generator == NUMPY else 0


@kernel
def fill_states(generators: GlobalGenerators, seed: int, generator_mask: int) -> None:
    """Give each generator in `generator_mask` a state that depends only on `seed`, with the position 0."""
    for generator in PYTHON, NUMPY, NUMBA_PYTHON, NUMBA_NUMPY:
        if generator_mask & generator:
            state = _cast_to_pointer(_get_state_address(generators, generator))
            first_index = int(generator != NUMPY)
            counter = mix_words(seed, generator)
            for index in range(first_index, first_index + WORD_COUNT, 2):
                counter = add_wrapping(counter, MIX_A)
                bits = mix_words(counter, counter)
                state[index] = bits
                state[index + 1] = bits >> 32
            state[_get_position_index(generator)] = 0
            if generator >= NUMBA_PYTHON:
                state[1 + WORD_COUNT] = 0  # has_gauss
    if generator_mask & (PYTHON | NUMPY):
        call_step(generators.clear_gaussians, generators, generator_mask, 0)


@kernel
def _find_used_generators(generators: GlobalGenerators) -> int:
    """Return the mask of the generators that were drawn from or seeded since `fill_states`."""
    generator_mask = 0
    for generator in PYTHON, NUMPY, NUMBA_PYTHON, NUMBA_NUMPY:
        if _cast_to_pointer(_get_state_address(generators, generator))[_get_position_index(generator)] != 0:
            generator_mask |= generator
    return generator_mask


def seed_generators(seed: int, generator_mask: int = ALL_GENERATORS) -> None:
    """Seed the generators in `generator_mask` with `seed`. Consecutive seeds give unrelated streams."""
    fill_states(get_global_generators(), seed, generator_mask)


def call_seeded(function: Callable[[], None], seed: int) -> int:
    """Call `function` with all generators seeded with `seed`, and return the mask of those that it drew from."""
    seed_generators(seed)
    function()
    return _find_used_generators(get_global_generators())
