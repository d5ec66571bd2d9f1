"""Comparing a sequence, the query, with the centres that a library has so far.

`query` is (side, plane, word) and `centres` (side, plane, word, centre). Side 0 runs from the start
and side 1 from the end, so that sequences of different lengths line up at both. `facts` has each
centre's row, length and count.
"""

from typing import Any

import numpy as np

from traplake.dna.bits import DOUBT, HIGH, LOW, count_ones, first_bits, inline, lowest_one, mirrored, straddle

ROW, LENGTH, COUNT = range(3)
FIRM = 14.0
"""The evidence that makes a variant: a chance of about one in a million."""
FURTHER_RATE = 1e-3
"""Errors come together in poor reads, so a further one is likelier than the first."""


def evidence(copies: Any, expected: Any) -> Any:
    """Minus the log of the chance of so many copies, given one, where errors should make `expected`.

    The count is taken as geometric, not Poisson, since error rates differ from site to site.
    """
    return (copies - 1) * np.log1p(1 / expected)


compiled_evidence = inline(evidence)


@inline
def load(planes: Any, row: int, length: int, query: Any) -> None:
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
def sift(centres: Any, count: int, query: Any, side: int, span: int, distances: Any, into: int) -> None:
    """Each centre's sure mismatches in the first `span` (up to 64) bases from one end."""
    low, high = query[side, LOW, 0], query[side, HIGH, 0]
    sure = ~query[side, DOUBT, 0] & first_bits(span)
    lows, highs, found = centres[side, LOW, 0], centres[side, HIGH, 0], distances[into]
    for centre in range(count):
        found[centre] = count_ones(((lows[centre] ^ low) | (highs[centre] ^ high)) & sure)


@inline
def differing(centres: Any, centre: int, query: Any, side: int, word: int) -> int:
    low = centres[side, LOW, word, centre] ^ query[side, LOW, word]
    return low | (centres[side, HIGH, word, centre] ^ query[side, HIGH, word])


@inline
def reach_of(centres: Any, facts: Any, centre: int, query: Any, length: int, side: int, slips: int) -> int:
    """How far from one end the query follows a centre with at most `slips` sure mismatches."""
    length = min(length, facts[centre, LENGTH])
    for word in range((length + 63) >> 6):
        sure = differing(centres, centre, query, side, word) & ~query[side, DOUBT, word]
        while sure and slips:
            sure, slips = sure & (sure - 1), slips - 1
        if sure:
            return min(64 * word + lowest_one(sure), length)
    return length
