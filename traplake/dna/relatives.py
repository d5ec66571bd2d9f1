"""Variants that are alike: clusters at about species level, and daughters that follow a parent."""

from typing import Any

import numpy as np
import polars as pl

from traplake.dna.alignment import starts_of
from traplake.dna.bits import PADDING, bytes_differing, count_ones, first_bits, inline, kernel, straddle

_DAUGHTER_IDENTITY = 0.9
_LEAST_SAMPLES = 3
_LEAST_SKEW = 10
_WIDEST_RATIOS = 6
_SURELY_SEEN = 10


def _in_a_row(sequences: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    text = bytearray(sequences.str.join("").item().encode("ascii", "replace"))
    text += bytes(PADDING)
    return np.frombuffer(text, np.uint8), starts_of(sequences.str.len_chars().fill_null(0).to_numpy())


@inline
def _differences(text: Any, starts: Any, one: int, other: int, most: int) -> int:
    """Counted until they pass `most`, as they do for sequences of different lengths."""
    length = starts[one + 1] - starts[one]
    found = 0 if length == starts[other + 1] - starts[other] else most + 1
    for at in range(0, length, 64):
        if found > most:
            break
        found += count_ones(
            bytes_differing(text, starts[one] + at, text, starts[other] + at) & first_bits(length - at)
        )
    return found


@kernel
def _cluster(
    text: Any, starts: Any, species: Any, allowed: Any, heads: Any, links: Any, slots: Any, centres: Any
) -> None:
    """Two sequences with n differences share one of any n + 1 parts, so only those that do are compared.

    A part is every (n + 1)th base, which gives each its share of the gene's variable sites.
    """
    count = 0
    for row in range(len(centres)):
        most, length = allowed[row], starts[row + 1] - starts[row]
        centres[row], fewest = row, most + 1
        parts = most + 1 + ((most + 1) % 3 == 0) if length else 0
        for part in range(parts):
            code = length * 64 + part
            for at in range(starts[row] + part, starts[row + 1], parts):
                code = code * 1099511628211 + text[at]
            slots[part] = (straddle(code, code, 32) + code) * 0x2545F4914F6CDD1D >> 32 & len(heads) - 1
            link = heads[slots[part]]
            while link:
                centre, link = links[link, 0], links[link, 1]
                if centre == centres[row] or (
                    species[row] and species[centre] and species[row] != species[centre]
                ):
                    continue
                found = _differences(text, starts, row, centre, most)
                if found <= most and (found < fewest or (found == fewest and centre < centres[row])):
                    centres[row], fewest = centre, found
        for part in range(parts if centres[row] == row else 0):
            count += 1
            links[count, 0], links[count, 1] = row, heads[slots[part]]
            heads[slots[part]] = count


def find_centres(sequences: pl.Series, species: pl.Series, identity: float) -> np.ndarray:
    """For each sequence, the row of its cluster's centre: the nearest earlier one that is a centre.

    Sequences come most abundant first. Two that are named as different species are kept apart.
    """
    text, starts = _in_a_row(sequences)
    allowed = (np.diff(starts) * (1 - identity) + 1e-9).astype(np.int64)
    parts = int((allowed + 2).sum())
    scratch = np.zeros(1 << parts.bit_length(), np.int32), np.zeros((parts + 1, 2), np.int32)
    names = species.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    centres = np.zeros(len(sequences), np.int64)
    _cluster(text, starts, names, allowed, *scratch, np.zeros(allowed.max(initial=0) + 2, np.int64), centres)
    return centres


@inline
def _follows(seen: Any, firsts: Any, child: int, parent: int) -> bool:
    """Whether the child is a steady, small share of the parent: never without it, and seldom missing."""
    at, end, lowest, highest = firsts[child], firsts[child + 1], 1.0, 0.0
    for place in range(firsts[parent], firsts[parent + 1]):
        if at < end and seen[place, 0] >= seen[at, 0]:
            ratio = seen[at, 1] / seen[place, 1]
            if seen[place, 0] > seen[at, 0] or ratio * _LEAST_SKEW > 1:
                return False
            at, lowest, highest = at + 1, min(lowest, ratio), max(highest, ratio)
    if at < end or highest > _WIDEST_RATIOS * lowest:
        return False
    due = 0
    for place in range(firsts[parent], firsts[parent + 1]):
        due += seen[place, 1] * lowest >= _SURELY_SEEN
    return 3 * (end - firsts[child]) >= 2 * due


@kernel
def _parents(
    text: Any, starts: Any, seen: Any, firsts: Any, members: Any, member_firsts: Any, parents: Any
) -> None:
    """`seen` has each variant's samples and reads; `members` each sample's variants, most reads first."""
    for child in range(len(parents)):
        length = starts[child + 1] - starts[child]
        if firsts[child + 1] - firsts[child] < _LEAST_SAMPLES or not length:
            continue
        sample, most = seen[firsts[child], 0], int(length * (1 - _DAUGHTER_IDENTITY))
        for place in range(member_firsts[sample], member_firsts[sample + 1]):
            parent = members[place, 0]
            if members[place, 1] < _LEAST_SKEW * seen[firsts[child], 1]:
                break
            if _differences(text, starts, child, parent, most) <= most and _follows(
                seen, firsts, child, parent
            ):
                parents[child] = parent
                break


def find_parents(sequences: pl.Series, reads: pl.DataFrame) -> np.ndarray:
    """For each sequence, the row of the parent that it is a daughter of, or -1.

    `reads` has `read_count` by `variant`, a row of `sequences`, and by `sample`, a number from 0.
    """

    def grouped(by: str, order: list[pl.Expr], other: str, size: int) -> tuple[np.ndarray, np.ndarray]:
        rows = (
            reads.sort(by, *order)
            .select(other, "read_count")
            .cast(pl.Int64)
            .to_numpy(order="c", writable=True)
        )
        return rows, starts_of(np.bincount(reads[by].to_numpy(), minlength=size))

    parents = np.full(len(sequences), -1, np.int64)
    by_variant = grouped("variant", [pl.col("sample")], "sample", len(sequences))
    by_sample = grouped("sample", [-pl.col("read_count"), pl.col("variant")], "variant", 0)
    _parents(*_in_a_row(sequences), *by_variant, *by_sample, parents)
    return parents
