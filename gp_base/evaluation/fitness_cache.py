"""A direct-mapped cache of the evaluations of recent phenotypes.

A phenotype's hash selects a slot of one cache line, which holds the evaluation and the first HEAD_WORDS of the key. The
remaining words go to a ring buffer, where the newest overwrite the oldest. A lookup compares the key in full, so a
cached fitness is exact.
"""

from typing import Annotated

import numpy as np

from gp_base.evaluation.phenotype_key import PhenotypeKey, count_key_words
from gp_base.genomes.population import EVALUATED, Population
from gp_base.jit import Bytes, Longs, Struct, inline, make_array_type, make_record_type
from gp_base.jit.arrays import allocate_aligned
from gp_base.problems.problem import ProblemState

# Small enough to stay in the processor's cache.
SLOT_COUNT = 1 << 13
RING_WORDS = 1 << 16
HEAD_WORDS = 2  # most keys are no longer than this
MAX_KEY_WORDS = 1 << 12

CACHE_SLOT = make_record_type(
    fitness=np.float64,
    head_a=np.int64,
    head_b=np.int64,
    ring_position=np.int64,  # of the rest of the key
    cache_version=np.int32,
    level_index=np.int32,
    item_count=np.int32,
    size=np.int32,
    solved=np.int32,
    padding=np.int64,  # to a cache line
)
SlotArray = Annotated[np.ndarray, make_array_type(CACHE_SLOT)]


class FitnessCache(Struct):
    """An entry is valid for the level and cache version that `problem_state` had when it was stored."""

    problem_state: ProblemState
    tags: Bytes  # one byte of each slot's hash, which detects most misses without loading the slot
    slots: SlotArray
    ring: Longs
    ring_position: int = 0  # the total number of words written, so it does not wrap

    def __init__(self, problem_state: ProblemState) -> None:
        super().__init__(
            problem_state=problem_state,
            tags=np.zeros(SLOT_COUNT, np.uint8),
            slots=allocate_aligned((SLOT_COUNT,), CACHE_SLOT),
            ring=np.zeros(RING_WORDS + MAX_KEY_WORDS, np.int64),
        )


@inline
def _get_slot_index(cache: FitnessCache, phenotype: int) -> int:
    """Return the slot of `phenotype`. It depends on the level, so that entries survive a cycle of levels."""
    return (phenotype ^ cache.problem_state.level_index) & (SLOT_COUNT - 1)


@inline
def _get_tag(phenotype: int) -> int:
    return phenotype >> 32 & 255


@inline
def load_evaluation(cache: FitnessCache, population: Population, row: int, key: PhenotypeKey) -> bool:
    """Copy the evaluation of `key`, if cached, to `row`, whose `phenotype` is its hash. Return whether it was."""
    words = key.words
    word_count = count_key_words(key)
    member = population.metadata[row]
    slot_index = _get_slot_index(cache, member.phenotype)
    slot = cache.slots[slot_index]
    if cache.tags[slot_index] != _get_tag(member.phenotype):
        return False
    differences = (slot.head_a ^ words[0]) | (slot.head_b ^ words[1])
    if (
        differences
        | (slot.item_count ^ key.count)
        | (slot.cache_version ^ cache.problem_state.cache_version)
        | (slot.level_index ^ cache.problem_state.level_index)
    ):
        return False
    if word_count > HEAD_WORDS:
        ring_offset = (slot.ring_position & (RING_WORDS - 1)) - HEAD_WORDS
        for word_index in range(HEAD_WORDS, word_count):
            differences |= words[word_index] ^ cache.ring[ring_offset + word_index]
        if differences or cache.ring_position - slot.ring_position > RING_WORDS:
            return False
    member.fitness = slot.fitness
    member.solved = slot.solved
    member.size = slot.size
    member.status = EVALUATED
    return True


@inline
def store_evaluation(cache: FitnessCache, population: Population, row: int, key: PhenotypeKey) -> None:
    """Cache the evaluation of `row` under `key`, unless the key is inexact or longer than MAX_KEY_WORDS."""
    word_count = count_key_words(key)
    if key.is_exact and word_count <= MAX_KEY_WORDS:
        member = population.metadata[row]
        slot_index = _get_slot_index(cache, member.phenotype)
        cache.tags[slot_index] = _get_tag(member.phenotype)
        slot = cache.slots[slot_index]
        slot.fitness = member.fitness
        slot.solved = member.solved
        slot.size = member.size
        slot.cache_version = cache.problem_state.cache_version
        slot.level_index = cache.problem_state.level_index
        slot.head_a = key.words[0]
        slot.head_b = key.words[1]
        slot.item_count = key.count
        slot.ring_position = cache.ring_position
        ring_offset = (cache.ring_position & (RING_WORDS - 1)) - HEAD_WORDS
        for word_index in range(HEAD_WORDS, word_count):
            cache.ring[ring_offset + word_index] = key.words[word_index]
        cache.ring_position += max(word_count - HEAD_WORDS, 0)
