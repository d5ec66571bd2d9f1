"""Comparing two protein-coding sequences, as DNA or as protein.

COI has few insertions and deletions. So instead of filling a matrix, shared words vote for diagonals,
and the alignment is the best path along the three with the most votes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from traplake.dna.bits import inline, kernel, unsigned

UNKNOWN = 255
LONGEST_QUERY, LONGEST_TARGET = 2000, 25_000

_WIDEST_GAP = 30
_LEAST_VOTES = 3


@dataclass(frozen=True)
class Alphabet:
    letters: str
    bits: int
    word: int
    gap: int
    """The differences that an insertion or deletion counts for."""

    def encode(self, text: str) -> np.ndarray:
        table = bytes(self.letters.find(chr(byte)) % 256 for byte in range(256))
        return np.frombuffer(bytearray(text.encode("ascii", "replace").translate(table)), np.uint8)

    def matrix(self, sequences: Sequence[str]) -> np.ndarray:
        """A row of codes for each sequence, filled up with UNKNOWN."""
        width = min(max(map(len, sequences), default=0), LONGEST_QUERY)
        text = "".join(sequence[:width].ljust(width, "?") for sequence in sequences)
        return self.encode(text).reshape(len(sequences), width)


DNA = Alphabet("ACGT", bits=2, word=8, gap=3)
PROTEIN = Alphabet("ACDEFGHIKLMNPQRSTVWY*", bits=5, word=3, gap=2)


def other_strand(bases: np.ndarray) -> np.ndarray:
    return np.where(bases == UNKNOWN, bases, bases ^ 3)[:, ::-1].copy()


def starts_of(lengths: Any) -> np.ndarray:
    """Where sequences of these lengths start when they are put in a row, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


@inline
def roll(code: int, known: int, letter: int, bits: int, mask: int) -> tuple[int, int]:
    """A word's code, and the letters since the last unknown one, after one more letter."""
    return (code << bits | letter & ~(-1 << bits)) & mask, known + 1 if letter != UNKNOWN else 0


@inline
def _diagonals(votes: Any, best: int, size: int) -> tuple[int, int]:
    """The two runners-up beside the best diagonal, or that one again."""
    second = third = best
    second_votes = third_votes = _LEAST_VOTES - 1
    for at in range(max(0, best - _WIDEST_GAP), min(size, best + _WIDEST_GAP + 1)):
        if at != best and votes[at] > third_votes:
            third, third_votes = at, votes[at]
            if third_votes > second_votes:
                second, third, second_votes, third_votes = third, second, third_votes, second_votes
    return second, third


@inline
def _best_diagonal(target: Any, places: Any, stamp: int, width: int, bits: int, word: int, votes: Any) -> int:
    for at in range(len(target) + width):
        votes[at] = 0
    code = known = best = most = 0
    for at in range(len(target)):
        code, known = roll(code, known, target[at], bits, (1 << bits * word) - 1)
        place = places[unsigned(code)] - stamp
        if place >= 0 and known >= word:
            diagonal = at - place + width
            count = votes[unsigned(diagonal)] + 1
            votes[unsigned(diagonal)] = count
            if count > most:
                best, most = diagonal, count
    return best


@inline
def _along_one(query: Any, target: Any, shift: int) -> tuple[int, int]:
    """The differences, and the letters compared. It has no branch, so it compiles to vector code."""
    ours, theirs = query[max(0, -shift) :], target[max(0, shift) :]
    differences = overlap = 0
    for at in range(min(len(ours), len(theirs))):
        known = (ours[at] != UNKNOWN) & (theirs[at] != UNKNOWN)
        differences += known & (ours[at] != theirs[at])
        overlap += known
    return differences, overlap


@inline
def _along_three(query: Any, target: Any, best: int, second: int, third: int, gap: int) -> tuple[int, int]:
    one = two = three = overlap = 0
    size = len(target)
    for at in range(max(0, -best), min(len(query), size - best)):
        letter = query[at]
        if letter == UNKNOWN or target[at + best] == UNKNOWN:
            continue
        overlap += 1
        switch = min(one, min(two, three)) + gap
        one = min(one, switch) + (letter != target[at + best])
        two = min(two, switch) + (not 0 <= at + second < size or letter != target[at + second])
        three = min(three, switch) + (not 0 <= at + third < size or letter != target[at + third])
    return min(one, min(two, three)), overlap


@kernel
def _compare(
    queries: Any,
    targets: Any,
    starts: Any,
    pairs: Any,
    bits: int,
    word: int,
    gap: int,
    places: Any,
    votes: Any,
    out: Any,
) -> None:
    width, mask = queries.shape[1], (1 << bits * word) - 1
    for row in range(len(queries)):
        query, stamp = queries[row], row * LONGEST_QUERY + 1
        code = known = 0
        for at in range(width):
            code, known = roll(code, known, query[at], bits, mask)
            if known >= word:
                places[code] = stamp + at
        for column in range(pairs.shape[1]):
            if pairs[row, column] < 0:
                continue
            target = targets[starts[pairs[row, column]] : starts[pairs[row, column] + 1]]
            best = _best_diagonal(target, places, stamp, width, bits, word, votes)
            second, third = _diagonals(votes, best, len(target) + width)
            if second == best:
                found = _along_one(query, target, best - width)
            else:
                found = _along_three(query, target, best - width, second - width, third - width, gap)
            out[0, row, column], out[1, row, column] = found


def compare(
    queries: np.ndarray, targets: np.ndarray, starts: np.ndarray, pairs: np.ndarray, alphabet: Alphabet
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's identity to the targets in its row of `pairs`, and the share of it that they cover.

    A pair of -1 is left out. The identity is 0 where the two overlap in less than half of the query.
    """
    out = np.zeros((2, *pairs.shape), np.int64)
    scratch = (
        np.zeros(1 << alphabet.bits * alphabet.word, np.int32),
        np.zeros(LONGEST_QUERY + LONGEST_TARGET, np.int16),
    )
    _compare(queries, targets, starts, pairs, alphabet.bits, alphabet.word, alphabet.gap, *scratch, out)
    differences, overlap = out
    coverage = overlap / (queries != UNKNOWN).sum(axis=1, keepdims=True).clip(1)
    return np.where(coverage >= 0.5, 1 - differences / overlap.clip(1), 0), coverage
