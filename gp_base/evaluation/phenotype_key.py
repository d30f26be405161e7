"""The identity of a phenotype: a sequence of small integers, packed into 64-bit words."""

import numpy as np

from gp_base.jit import Longs, Struct, inline
from gp_base.jit.bits import multiply_wrapping, rotate_left
from gp_base.rng import mix_words


class PhenotypeKey(Struct):
    """A buffer for the key of one phenotype, of at most `max_items` items of `bits` bits each."""

    words: Longs
    bits: int  # per item; a power of two
    factor: int  # 2**bits modulo 2**64, which shifts a word left by one item
    is_exact: bool  # whether every item fits in `bits` bits
    count: int = 0

    def __init__(self, max_items: int, bits: int) -> None:
        width = min(1 << (max(bits, 1) - 1).bit_length(), 64)
        words = np.zeros(max_items * width // 64 + 4, np.int64)
        super().__init__(words=words, bits=width, factor=2**width % 2**64, is_exact=bits <= 64)


@inline
def pack_key_item(key: PhenotypeKey, packed: int, index: int, item: int) -> int:
    """Write `item` at `index` of `key`, and return its word. `packed` is the result of the previous call."""
    packed = multiply_wrapping(packed, key.factor) | item
    key.words[index * key.bits >> 6] = packed
    return packed


@inline
def count_key_words(key: PhenotypeKey) -> int:
    return (key.count * key.bits + 63) >> 6


@inline
def hash_key(key: PhenotypeKey) -> int:
    """Return the hash of `key`. Zeroes the word after its last, so that words can be read in pairs."""
    words = key.words
    word_count = count_key_words(key)
    words[word_count] = 0
    digest = mix_words(words[0], words[1] ^ key.count << 48)
    word_index = 2
    while word_index < word_count:
        digest = rotate_left(digest, 23) ^ mix_words(words[word_index], words[word_index + 1])
        word_index = word_index + 2
    return digest
