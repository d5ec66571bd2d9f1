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
    mirrored,
    straddle,
)
from traplake.dna.merging import Amplicons

CENTRE, COPY, ERROR, SUSPECT, CHIMERA = range(5)
"""A copy differs from its parent only where it is doubtful. A suspect may be an error or a rare variant."""
FIRM = 14.0
"""The evidence that makes a variant: a chance of about one in a million."""
NEVER = 1e-12

_WORTH_KEEPING = 3.0
_SUSPECT_DISTANCE, _OWN_DISTANCE, _FARTHEST = 3, 5, 12
_DOUBTFUL_RATE = 0.02
_INDEL_RATE = 0.002
# Errors come together in poor reads, so a further one is likelier than the first.
_FURTHER_RATE = 1e-3
_SLIPS = 2
"""Sure mismatches that a chimera may have with its parents."""
_LEAST_SKEW = 1.5
_MOST_LONE_CENTRES = 20_000
_ROW, _LENGTH, _COUNT = range(3)
_KIND, _PARENT = range(2)


def evidence(copies: Any, expected: Any) -> Any:
    """Minus the log of the chance of so many copies, given one, where errors should make `expected`.

    The count is taken as geometric, not Poisson, since error rates differ from site to site.
    """
    return (copies - 1) * np.log1p(1 / expected)


_evidence = inline(evidence)


@inline
def _sift(centres: Any, count: int, query: Any, side: int, span: int, distances: Any, into: int) -> None:
    """Each centre's sure mismatches in the first `span` (up to 64) bases from one end."""
    low, high = query[side, LOW, 0], query[side, HIGH, 0]
    sure = ~query[side, DOUBT, 0] & first_bits(span)
    lows, highs, found = centres[side, LOW, 0], centres[side, HIGH, 0], distances[into]
    for centre in range(count):
        found[centre] = count_ones(((lows[centre] ^ low) | (highs[centre] ^ high)) & sure)


@inline
def _differ(centres: Any, centre: int, query: Any, side: int, word: int) -> int:
    low = centres[side, LOW, word, centre] ^ query[side, LOW, word]
    return low | (centres[side, HIGH, word, centre] ^ query[side, HIGH, word])


@inline
def _reach(centres: Any, facts: Any, centre: int, query: Any, length: int, side: int, slips: int) -> int:
    """How far from one end the query follows a centre with at most `slips` sure mismatches."""
    length = min(length, facts[centre, _LENGTH])
    for word in range((length + 63) >> 6):
        sure = _differ(centres, centre, query, side, word) & ~query[side, DOUBT, word]
        while sure and slips:
            sure, slips = sure & (sure - 1), slips - 1
        if sure:
            return min(64 * word + lowest_one(sure), length)
    return length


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
            if facts[centre, _LENGTH] != length:
                continue
            sure, doubtful, kind = 0, 0, 0
            for word in range((length + 63) >> 6):
                differ = _differ(centres, centre, query, ahead, word)
                certain = differ & ~(query[0, DOUBT, word] | centres[0, DOUBT, word, centre])
                if certain and not sure:
                    at = lowest_one(certain)
                    kind = 8 * (centres[0, HIGH, word, centre] >> at & 1) + 4 * (
                        centres[0, LOW, word, centre] >> at & 1
                    )
                    kind += 2 * (query[0, HIGH, word] >> at & 1) + (query[0, LOW, word] >> at & 1)
                sure, doubtful = sure + count_ones(certain), doubtful + count_ones(differ & ~certain)
            if sure > min(_FARTHEST, fewest + 2):
                continue
            copies = facts[centre, _COUNT] * (rates[kind] * _FURTHER_RATE ** (sure - 1) if sure else 1.0)
            likelihood = copies * _DOUBTFUL_RATE**doubtful
            if likelihood > likeliest:
                parent, likeliest, fewest, change = centre, likelihood, sure, kind
                expected = max(copies * (_DOUBTFUL_RATE if doubtful else 1.0), NEVER)
    return parent, expected, fewest, change


@inline
def _pieced(
    centres: Any, facts: Any, count: int, query: Any, length: int, distances: Any, nearest: int, total: int
) -> tuple[int, float]:
    """The likeliest way to piece the query together from its two ends, and the copies that should give.

    Returns a centre if both ends are that one's, which means an insertion or a deletion; else -1.
    `nearest` is the number of differences that it takes to explain the query by errors alone.
    """
    parent, expected = -1, 0.0
    for side in range(2):
        for major in range(count):
            if distances[side, major] > _SLIPS and length >= 128:
                continue
            for slips in range(min(_SLIPS + 1, nearest)):
                reach = _reach(centres, facts, major, query, length, side, slips)
                if 2 * reach < length:
                    continue
                if facts[major, _LENGTH] != length:
                    other = _reach(centres, facts, major, query, length, 1 - side, _SLIPS - slips)
                    copies = facts[major, _COUNT] * _INDEL_RATE * _FURTHER_RATE**slips
                    if reach + other >= min(length, facts[major, _LENGTH]):
                        if copies > expected:
                            parent, expected = major, copies
                        break
                _sift(centres, count, query, 1 - side, length - reach, distances, np.int64(2))
                for more in range(min(_SLIPS + 1, nearest) - slips):
                    minor, other = _first_reaching(
                        centres, facts, count, query, length, 1 - side, length - reach, more, distances
                    )
                    if minor < 0 or minor == major:
                        continue
                    one, two = facts[major, _COUNT], facts[minor, _COUNT]
                    copies = min(one, two) / FIRM
                    # Close haplotypes often look like chimeras by chance. So these are held to what the
                    # parents' shares, and the places where they could have crossed, can account for.
                    if nearest - slips - more < 3:
                        copies = min(copies, 0.1 * one * two / total * (reach + other - length + 10) / length)
                    copies *= _FURTHER_RATE ** (slips + more)
                    if copies > expected:
                        parent, expected = -1, copies
                    break
    return parent, expected


@inline
def _first_reaching(
    centres: Any,
    facts: Any,
    count: int,
    query: Any,
    length: int,
    side: int,
    need: int,
    slips: int,
    distances: Any,
) -> tuple[int, int]:
    """The most abundant sifted centre that the query follows for `need` bases, and how far it does."""
    for block in range(0, count, 64):
        near = bytes_below(distances[2], block, slips + 1) & first_bits(count - block)
        while near:
            centre, near = block + lowest_one(near), near & (near - 1)
            reach = _reach(centres, facts, centre, query, length, side, slips)
            if reach >= need:
                return centre, reach
    return -1, 0


@inline
def _load(planes: Any, row: int, length: int, query: Any) -> None:
    """The query as seen from its start and from its end."""
    words = (length + 63) >> 6
    for plane in range(3):
        for word in range(words):
            query[0, plane, word] = planes[row, plane, word]
            at = length - 64 * (word + 1)
            low = planes[row, plane, at >> 6] if at >= 0 else 0
            query[1, plane, word] = mirrored(
                straddle(low, planes[row, plane, min((at >> 6) + 1, words - 1)], at)
            )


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
    count = elders = 0
    for row in order:
        length, copies = lengths[row], counts[row]
        _load(planes, row, length, query)
        for side in range(2):
            _sift(centres, count, query, side, length, distances, side)
        parent, expected, sure, change = _nearest(centres, facts, count, query, length, distances, rates)
        kind, aligned = ERROR, parent >= 0
        if sure >= _SUSPECT_DISTANCE or (copies > 1 and _evidence(copies, expected) >= _WORTH_KEEPING):
            while elders < count and facts[elders, _COUNT] >= _LEAST_SKEW * copies:
                elders += 1
            whole, pieced = _pieced(centres, facts, elders, query, length, distances, sure, total)
            if pieced > 10 * expected and _evidence(copies, pieced) < FIRM:
                parent, expected, aligned = whole, pieced, False
                kind = CHIMERA if whole < 0 else ERROR
            elif _evidence(copies, expected) >= FIRM or (
                sure >= _OWN_DISTANCE and count < _MOST_LONE_CENTRES
            ):
                kind = CENTRE
            else:
                kind = SUSPECT
        if kind == CENTRE:
            facts[count, _ROW], facts[count, _LENGTH], facts[count, _COUNT] = row, length, copies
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
        verdicts[row, _KIND], verdicts[row, _PARENT] = kind, facts[parent, _ROW] if parent >= 0 else -1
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
