"""The xoshiro256++ random number generator (Blackman and Vigna), with a state that Python and kernels share."""

import hashlib
import struct
from functools import lru_cache
from typing import Annotated

import numpy as np

from gp_base.jit import Floats, Struct, inline, kernel, make_array_type, make_record_type
from gp_base.jit.bits import (
    MIX_A,
    MIX_B,
    add_wrapping,
    multiply_high,
    multiply_wrapping,
    rotate_left,
    select_branchless,
    shift_right,
)


def derive_seed(*parts: int | str) -> int:
    """Hash `parts` to a seed. It has 48 bits, so spreadsheets represent it exactly."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:6], "little")


@inline
def mix_words(a: int, b: int) -> int:
    """Return a 64-bit hash of the words `a` and `b`."""
    return multiply_high(a ^ MIX_A, b ^ MIX_B) ^ multiply_wrapping(a ^ MIX_A, b ^ MIX_B)


class Rng(Struct):
    """The random number generator of one run, initialised from `seed`. Pass the same instance to every operator.

    >>> Rng(1).below(6) == Rng(1).below(6)
    True
    """

    s0: int = 0
    s1: int = 0
    s2: int = 0
    s3: int = 0
    # The pending gap of a BernoulliSampler. The field names are checkpoint keys.
    coin_rate: float = 0.0  # the success probability for which the gap was drawn
    misses: int = 0  # the remaining failures
    hit_follows: bool = False  # whether a success ends the gap

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.set_seed(seed)

    def set_seed(self, seed: int) -> None:
        """Restart the stream from `seed`."""
        self.s0, self.s1, self.s2, self.s3 = struct.unpack("<4q", hashlib.sha256(str(seed).encode()).digest())
        self.coin_rate = 0.0
        self.misses = 0
        self.hit_follows = False

    def below(self, count: int) -> int:
        """Return a uniform integer in [0, count)."""
        return _draw_integer_kernel(self, count)

    def uniform(self, count: int) -> np.ndarray:
        """Return an array of `count` uniform floats in [0, 1)."""
        values = np.empty(count)
        _fill_uniform(self, values)
        return values


@inline
def next_uint64(rng: Rng) -> int:
    """Advance `rng` and return 64 random bits, as an int64."""
    s0, s1, s2, s3 = rng.s0, rng.s1, rng.s2 ^ rng.s0, rng.s3 ^ rng.s1
    word = add_wrapping(rotate_left(add_wrapping(s0, rng.s3), 23), s0)
    rng.s0, rng.s1, rng.s2, rng.s3 = s0 ^ s3, s1 ^ s2, s2 ^ (s1 << 17), rotate_left(s3, 45)
    return word


@inline
def draw_integer(rng: Rng, count: int) -> int:
    """Return a uniform integer in [0, count) from `rng`."""
    return multiply_high(next_uint64(rng), count)


@inline
def draw_uniform(rng: Rng) -> float:
    """Return a uniform float in [0, 1) from `rng`."""
    return shift_right(next_uint64(rng), 11) * 2.0**-53


@kernel
def _draw_integer_kernel(rng: Rng, count: int) -> int:
    return draw_integer(rng, count)


@kernel
def _fill_uniform(rng: Rng, values: Floats) -> None:
    for index in range(len(values)):
        values[index] = draw_uniform(rng)


MAX_GAP = 255
GAP_BUCKET = make_record_type(threshold=np.int64, alias=np.int64)
GapTable = Annotated[np.ndarray, make_array_type(GAP_BUCKET)]


@lru_cache(maxsize=64)
def _build_gap_table(rate: float) -> np.ndarray:
    """Return Walker's alias table for the number of failures before a success of probability `rate`.

    The last outcome, MAX_GAP, means that many failures without a success.
    """
    weights = []
    tail_weight = float(MAX_GAP + 1)
    for _ in range(MAX_GAP):
        weights.append(tail_weight * rate)
        tail_weight *= 1 - rate
    weights.append(tail_weight)
    buckets = [(2**56, gap) for gap in range(len(weights))]
    small = [gap for gap, weight in enumerate(weights) if weight < 1]
    large = [gap for gap, weight in enumerate(weights) if weight >= 1]
    while small and large:
        gap = small.pop()
        alias_gap = large.pop()
        buckets[gap] = int(weights[gap] * 2**56), alias_gap
        weights[alias_gap] -= 1 - weights[gap]
        (small if weights[alias_gap] < 1 else large).append(alias_gap)
    return np.array(buckets, GAP_BUCKET)


class BernoulliSampler(Struct):
    """Bernoulli trials with success probability `rate`. Geometric skips cost one draw from `rng` per success."""

    rng: Rng
    rate: float
    gap_table: GapTable

    def __init__(self, rng: Rng, rate: float) -> None:
        super().__init__(rng=rng, rate=rate, gap_table=_build_gap_table(rate))


@inline
def sample_next_success(sampler: BernoulliSampler, start: int, stop: int) -> int:
    """Return the first position in [start, stop) whose trial succeeds, or `stop` if there is none.

    The trial sequence continues across calls, so the successes do not depend on how genomes are batched.
    """
    rng = sampler.rng
    if rng.coin_rate != sampler.rate:
        rng.coin_rate = sampler.rate
        rng.misses = 0
        rng.hit_follows = False
    position = start + rng.misses
    while position < stop:
        is_success = rng.hit_follows
        word = next_uint64(rng)
        bucket = sampler.gap_table[word & MAX_GAP]
        gap = select_branchless(shift_right(word, 8) < bucket.threshold, word & MAX_GAP, bucket.alias)
        rng.misses, rng.hit_follows = gap, gap < MAX_GAP
        if is_success:
            return position
        position += gap
    rng.misses = position - stop
    return stop
