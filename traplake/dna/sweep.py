"""Explaining each sequence of a library by more abundant ones: as errors in one, or as a chimera of two.

Sequences are taken from the most abundant down. One that occurs far more often than its best
explanation predicts becomes a centre, and can explain later ones.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from traplake.dna.bits import (
    DOUBT,
    HIGH,
    LOW,
    PADDING,
    bytes_below,
    count_ones,
    first_bits,
    inline,
    kernel,
    lowest_one,
)
from traplake.dna.centres import (
    COUNT,
    FIRM,
    FURTHER_RATE,
    LENGTH,
    ROW,
    compiled_evidence,
    differing,
    load,
    sift,
)
from traplake.dna.chimeras import pieced_together
from traplake.dna.merging import Amplicons

CENTRE, COPY, ERROR, SUSPECT, CHIMERA = range(5)
"""A copy differs from its parent only where it is doubtful. A suspect may be an error or a rare variant."""
NEVER = 1e-12

_WORTH_KEEPING = 3.0
_SUSPECT_DISTANCE, _OWN_DISTANCE, _FARTHEST = 3, 5, 12
_DOUBTFUL_RATE = 0.02
_LEAST_SKEW = 1.5
_MOST_LONE_CENTRES = 20_000
_KIND, _PARENT = range(2)


@inline
def _nearest(
    centres: Any, facts: Any, count: int, query: Any, length: int, distances: Any, rates: Any
) -> tuple[int, float, int, int]:
    """The likeliest parent, the copies that it should give, the sure differences, and their kind."""
    parent, likeliest, expected, fewest, change, ahead = -1, 0.0, NEVER, _FARTHEST + 1, 0, np.int64(0)
    for block in range(0, count, 64):
        near = (
            bytes_below(distances[0], block, 5)
            & bytes_below(distances[1], block, 5)
            & first_bits(count - block)
        )
        while near:
            centre, near = block + lowest_one(near), near & (near - 1)
            if facts[centre, LENGTH] != length:
                continue
            sure, doubtful, kind = 0, 0, 0
            for word in range((length + 63) >> 6):
                differ = differing(centres, centre, query, ahead, word)
                certain = differ & ~(query[0, DOUBT, word] | centres[0, DOUBT, word, centre])
                if certain and not sure:
                    at = lowest_one(certain)
                    kind = 8 * (centres[0, HIGH, word, centre] >> at & 1) + 4 * (
                        centres[0, LOW, word, centre] >> at & 1
                    )
                    kind += 2 * (query[0, HIGH, word] >> at & 1) + (query[0, LOW, word] >> at & 1)
                sure, doubtful = sure + count_ones(certain), doubtful + count_ones(differ & ~certain)
                if sure > fewest + 2:
                    break
            if sure > min(_FARTHEST, fewest + 2):
                continue
            copies = facts[centre, COUNT] * (rates[kind] * FURTHER_RATE ** (sure - 1) if sure else 1.0)
            likelihood = copies * _DOUBTFUL_RATE**doubtful
            if likelihood > likeliest:
                parent, likeliest, fewest, change = centre, likelihood, sure, kind
                expected = max(copies * (_DOUBTFUL_RATE if doubtful else 1.0), NEVER)
    return parent, expected, fewest, change


@inline
def _polish(planes: Any, row: int, length: int, centres: Any, parent: int) -> bool:
    """Take the parent's base wherever only this row is doubtful. Says whether the two are then equal."""
    left = 0
    for word in range((length + 63) >> 6):
        low = planes[row, LOW, word] ^ centres[0, LOW, word, parent]
        high = planes[row, HIGH, word] ^ centres[0, HIGH, word, parent]
        settled = planes[row, DOUBT, word] & ~centres[0, DOUBT, word, parent]
        planes[row, LOW, word] ^= low & settled
        planes[row, HIGH, word] ^= high & settled
        planes[row, DOUBT, word] ^= settled
        left |= (low | high) & ~settled
    return left == 0


@kernel
def _sweep(
    planes: Any,
    lengths: Any,
    counts: Any,
    order: Any,
    rates: Any,
    total: int,
    centres: Any,
    facts: Any,
    query: Any,
    distances: Any,
    verdicts: Any,
    expectations: Any,
    changes: Any,
) -> None:
    count, elders = np.int64(0), np.int64(0)
    for row in order:
        length, copies = lengths[row], counts[row]
        load(planes, row, length, query)
        for side in range(2):
            sift(centres, count, query, side, length, distances, side)
        parent, expected, sure, change = _nearest(centres, facts, count, query, length, distances, rates)
        kind, aligned = ERROR, parent >= 0
        if sure >= _SUSPECT_DISTANCE or (
            copies > 1 and compiled_evidence(copies, expected) >= _WORTH_KEEPING
        ):
            while elders < count and facts[elders, COUNT] >= _LEAST_SKEW * copies:
                elders += 1
            whole, pieced = pieced_together(centres, facts, elders, query, length, distances, sure, total)
            if pieced > 10 * expected and compiled_evidence(copies, pieced) < FIRM:
                parent, expected, aligned = whole, pieced, False
                kind = CHIMERA if whole < 0 else ERROR
            elif compiled_evidence(copies, expected) >= FIRM or (
                sure >= _OWN_DISTANCE and count < _MOST_LONE_CENTRES
            ):
                kind = CENTRE
            else:
                kind = SUSPECT
        if kind == CENTRE:
            facts[count, ROW], facts[count, LENGTH], facts[count, COUNT] = row, length, copies
            for side in range(2):
                for plane in range(DOUBT if copies > 2 else DOUBT + 1):
                    for word in range((length + 63) >> 6):
                        centres[side, plane, word, count] = query[side, plane, word]
            count += 1
        elif aligned:
            if _polish(planes, row, length, centres, parent):
                kind = COPY
            elif sure == 1:
                changes[change] += copies
        verdicts[row, _KIND], verdicts[row, _PARENT] = kind, facts[parent, ROW] if parent >= 0 else -1
        expectations[row] = expected


@dataclass(frozen=True)
class Verdicts:
    kinds: np.ndarray
    parents: np.ndarray
    """The row of the likeliest parent, also for a centre; -1 where nothing is near."""
    expected: np.ndarray
    """The copies that errors in the parent should give."""
    changes: np.ndarray
    """Reads with one sure substitution, by the parent's base and the read's."""


def sweep(amplicons: Amplicons, rates: np.ndarray) -> Verdicts:
    """Judge every sequence under these substitution rates, and correct the doubtful bases in place."""
    planes, counts = amplicons.planes, amplicons.counts
    doubtful = np.bitwise_count(planes[:, DOUBT].view(np.uint64)).sum(axis=1, dtype=np.int64)
    order = np.argsort(doubtful - (counts << 16), kind="stable")
    # An odd stride keeps a centre's words from all falling into one set of the cache.
    room = min(len(counts), int((counts > 1).sum()) + _MOST_LONE_CENTRES) | 8
    scratch = (
        np.zeros((2, 3, planes.shape[2], room), np.int64),
        np.zeros((room, 3), np.int64),
        np.zeros((2, 3, planes.shape[2]), np.int64),
        np.zeros((3, room + PADDING), np.uint8),
    )
    verdicts, expected, changes = np.zeros((len(counts), 2), np.int64), np.zeros(len(counts)), np.zeros(16)
    _sweep(
        planes,
        amplicons.lengths,
        counts,
        order,
        rates.ravel(),
        counts.sum(),
        *scratch,
        verdicts,
        expected,
        changes,
    )
    return Verdicts(verdicts[:, _KIND], verdicts[:, _PARENT], expected, changes.reshape(4, 4))
