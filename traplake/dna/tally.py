"""Counting equal amplicons. A base of the result is doubtful if it is so in most of the copies."""

from typing import Any

import numpy as np

from traplake.dna.bits import DOUBT, HIGH, LOW, kernel, lowest_one, straddle
from traplake.dna.merging import Amplicons

_MOST_VOTERS = 31
_MIXER = 0x2545F4914F6CDD1D
_LENGTH, _COUNT, _VOTERS, _BALLOT = range(4)


@kernel
def _add(
    planes: Any, lengths: Any, counts: Any, slots: Any, kept: Any, facts: Any, votes: Any, sizes: Any
) -> None:
    for row in range(len(lengths)):
        code = lengths[row]
        words = (code + 63) >> 6
        for word in range(words):
            mixed = (code ^ planes[row, LOW, word]) * _MIXER + planes[row, HIGH, word] * (2 * word + 3)
            code = straddle(mixed, mixed, 29) + mixed
        slot = code * _MIXER >> 32
        while True:
            slot = (slot + 1) & (len(slots) - 1)
            at = slots[slot] - 1
            if at < 0:
                break
            differ = facts[at, _LENGTH] ^ lengths[row]
            for word in range(words):
                differ |= kept[at, LOW, word] ^ planes[row, LOW, word]
                differ |= kept[at, HIGH, word] ^ planes[row, HIGH, word]
            if not differ:
                break
        if at < 0:
            at = sizes[0]
            slots[slot], sizes[0] = at + 1, at + 1
            facts[at, _LENGTH], facts[at, _COUNT], facts[at, _VOTERS] = lengths[row], 0, 0
            for plane in range(3):
                for word in range(kept.shape[2]):
                    kept[at, plane, word] = planes[row, plane, word] if word < words else 0
        facts[at, _COUNT] += counts[row]
        voters = facts[at, _VOTERS]
        if voters == _MOST_VOTERS:
            continue
        facts[at, _VOTERS] += 1
        # Most sequences are seen once, so a row of votes is opened only for the second copy.
        if voters == 1:
            facts[at, _BALLOT] = sizes[1]
            for place in range(votes.shape[1]):
                votes[sizes[1], place] = 0
            sizes[1] += 1
        for word in range(words if voters else 0):
            for doubt in (planes[row, DOUBT, word], kept[at, DOUBT, word] if voters == 1 else 0):
                while doubt:
                    votes[facts[at, _BALLOT], 64 * word + lowest_one(doubt)] += 1
                    doubt &= doubt - 1


def words_of(amplicons: Amplicons) -> int:
    return -(-int(amplicons.lengths.max(initial=1)) // 64)


class Tally:
    """Room for `capacity` different sequences of up to `words` × 64 bases, `repeated` of them seen again."""

    def __init__(self, capacity: int, repeated: int, words: int) -> None:
        self._slots = np.zeros(1 << (3 * capacity // 2).bit_length(), np.int32)
        self._planes = np.empty((capacity, 3, words), np.int64)
        self._facts = np.empty((capacity, 4), np.int64)
        self._votes = np.empty((repeated, 64 * words), np.uint8)
        self._sizes = np.zeros(2, np.int64)

    def has_room(self, amplicons: Amplicons) -> bool:
        capacity, _, words = self._planes.shape
        fits = all(self._sizes + len(amplicons) <= (capacity, len(self._votes)))
        return fits and words_of(amplicons) <= words

    def add(self, amplicons: Amplicons) -> None:
        given = amplicons.planes, amplicons.lengths, amplicons.counts
        _add(*given, self._slots, self._planes, self._facts, self._votes, self._sizes)

    def result(self) -> Amplicons:
        planes, facts = self._planes[: self._sizes[0]], self._facts[: self._sizes[0]]
        rows = np.flatnonzero(facts[:, _VOTERS] > 1)
        doubtful = self._votes[facts[rows, _BALLOT]] > (facts[rows, _VOTERS, None] // 2).astype(np.uint8)
        planes[rows, DOUBT] = np.packbits(doubtful, axis=1, bitorder="little").view(np.int64)
        return Amplicons(planes, facts[:, _LENGTH].copy(), facts[:, _COUNT].copy())
