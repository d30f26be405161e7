import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba import njit
from scipy import stats

from gp_base.callbacks import call_seeding
from gp_base.callbacks.call_seeding import call_seeded, seed_generators
from gp_base.callbacks.generator_states import preserve_generators
from gp_base.errors import InputError


def draw_python_gaussian():
    return random.gauss(0, 1)


def draw_numpy_gaussian():
    return np.random.normal()


# One Gaussian value leaves a second in the generator's cache.
DRAW_FUNCTIONS = {
    call_seeding.PYTHON: draw_python_gaussian,
    call_seeding.NUMPY: draw_numpy_gaussian,
    call_seeding.NUMBA_PYTHON: njit(draw_python_gaussian),
    call_seeding.NUMBA_NUMPY: njit(draw_numpy_gaussian),
}


@pytest.fixture(autouse=True)
def restore_generators():
    with preserve_generators():
        yield


def draw_seeded(generator, seed, count):
    seed_generators(seed, generator)
    return [DRAW_FUNCTIONS[generator]() for _ in range(count)]


@pytest.mark.parametrize("generator", DRAW_FUNCTIONS)
def test_stream_depends_only_on_the_seed(generator):
    expected = draw_seeded(generator, 7, 1001)  # longer than a state
    assert draw_seeded(generator, 7, 1001) == expected
    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(draw_seeded, generator, 7, 1001).result() == expected
    assert stats.kstest(expected, "norm").pvalue > 0.001


@pytest.mark.parametrize("generator", DRAW_FUNCTIONS)
@pytest.mark.parametrize("count", [1, 2])
def test_preserved_generator_continues_its_stream(generator, count):
    expected = draw_seeded(generator, 7, count + 3)
    values = draw_seeded(generator, 7, count)
    with preserve_generators():
        draw_seeded(generator, 8, 701)
    assert values + [DRAW_FUNCTIONS[generator]() for _ in range(3)] == expected


def test_consecutive_seeds_and_generators_are_independent():
    values = np.array([[draw_seeded(generator, seed, 3) for generator in DRAW_FUNCTIONS] for seed in range(4000)])
    assert stats.kstest(values.ravel(), "norm").pvalue > 0.001
    correlations = np.corrcoef(values.reshape(2000, -1), rowvar=False)
    assert np.abs(np.triu(correlations, 1)).max() < 0.1


@pytest.mark.parametrize("generator", DRAW_FUNCTIONS)
def test_only_the_used_generator_is_reported(generator):
    assert call_seeded(DRAW_FUNCTIONS[generator], 1) == generator
    assert call_seeded(lambda: None, 1) == 0


@pytest.mark.parametrize("bit_generator_class", [np.random.PCG64, np.random.MT19937])
def test_replaced_bit_generator_is_rejected(bit_generator_class):
    original = np.random.get_bit_generator()
    np.random.set_bit_generator(bit_generator_class(1))
    try:
        with pytest.raises(InputError, match="set_bit_generator"), preserve_generators():
            pass
    finally:
        np.random.set_bit_generator(original)
