"""Explaining a sequence by its two ends: as a chimera, or as one parent with an insertion or deletion."""

from typing import Any

import numpy as np

from traplake.dna.bits import DOUBT, bytes_below, count_ones, inline, lowest_one
from traplake.dna.centres import COUNT, FIRM, FURTHER_RATE, LENGTH, differing, reach_of, sift

_INDEL_RATE = 0.002
_UNSEEN_PARENT_RATE = 5e-4
_SLIPS = 2
"""Sure mismatches that a chimera may have with its parents."""


@inline
def _next_within(distances: Any, row: int, centre: int, count: int, most: int) -> int:
    """The first centre from this one on that was sifted at `most` mismatches; `count` or more if none."""
    while centre < count:
        near = bytes_below(distances[row], centre, most + 1)
        centre += lowest_one(near)
        if near:
            break
    return centre


@inline
def _is_one_sided(
    centres: Any, facts: Any, centre: int, query: Any, length: int, side: int, reach: int
) -> bool:
    """Whether the query's differences from a centre crowd at one end, as no relative's would.

    It is then a chimera, though its other parent may be too rare to have been read.
    """
    if reach < 64 or facts[centre, LENGTH] != length:
        return False
    differences = 0
    for word in range((length + 63) >> 6):
        differences += count_ones(differing(centres, centre, query, side, word) & ~query[side, DOUBT, word])
    return differences * np.log1p(-reach / (length + 1)) < -FIRM * 0.75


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
    centre = _next_within(distances, np.int64(2), np.int64(0), count, slips)
    while centre < count:
        reach = reach_of(centres, facts, centre, query, length, side, slips)
        if reach >= need:
            return centre, reach
        centre = _next_within(distances, np.int64(2), centre + 1, count, slips)
    return -1, 0


@inline
def pieced_together(
    centres: Any, facts: Any, count: int, query: Any, length: int, distances: Any, nearest: int, total: int
) -> tuple[int, float]:
    """The likeliest way to piece the query together from its two ends, and the copies that should give.

    Returns a centre if both ends are that one's, which means an insertion or a deletion; else -1.
    `nearest` is the number of differences that it takes to explain the query by errors alone.
    """
    parent, expected = -1, 0.0
    for side in range(2):
        # One parent gives half of the query at least, and so all of the word that was sifted.
        most = _SLIPS if length >= 128 else 64
        major = _next_within(distances, side, np.int64(0), count, most)
        while major < count:
            for slips in range(min(_SLIPS + 1, nearest)):
                reach = reach_of(centres, facts, major, query, length, side, slips)
                if not slips and _is_one_sided(centres, facts, major, query, length, side, reach):
                    copies = facts[major, COUNT] * _UNSEEN_PARENT_RATE
                    if copies > expected:
                        parent, expected = -1, copies
                if 2 * reach < length:
                    continue
                if facts[major, LENGTH] != length:
                    other = reach_of(centres, facts, major, query, length, 1 - side, _SLIPS - slips)
                    copies = facts[major, COUNT] * _INDEL_RATE * FURTHER_RATE**slips
                    if reach + other >= min(length, facts[major, LENGTH]):
                        if copies > expected:
                            parent, expected = major, copies
                        break
                sift(centres, count, query, 1 - side, length - reach, distances, np.int64(2))
                for more in range(min(_SLIPS + 1, nearest) - slips):
                    minor, other = _first_reaching(
                        centres, facts, count, query, length, 1 - side, length - reach, more, distances
                    )
                    if minor < 0 or minor == major:
                        continue
                    one, two = facts[major, COUNT], facts[minor, COUNT]
                    copies = min(one, two) / FIRM
                    # Close haplotypes often look like chimeras by chance. So these are held to what the
                    # parents' shares, and the places where they could have crossed, can account for.
                    if nearest - slips - more < 3:
                        copies = min(copies, 0.1 * one * two / total * (reach + other - length + 10) / length)
                    copies *= FURTHER_RATE ** (slips + more)
                    if copies > expected:
                        parent, expected = -1, copies
                    break
            major = _next_within(distances, side, major + 1, count, most)
    return parent, expected
