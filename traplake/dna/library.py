"""The heavy work on one library: from its FASTQ files to a short list of candidate variants."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from traplake.dna import sweep
from traplake.dna.bits import DOUBT, HIGH, LOW
from traplake.dna.centres import FIRM, evidence
from traplake.dna.fastq import Block, read_pairs
from traplake.dna.merging import Amplicons, Merger
from traplake.dna.primers import READS_INSPECTED, Layout, Primers, find_layout
from traplake.dna.tally import Tally, words_of
from traplake.errors import DataError
from traplake.sources.fasta import reverse_complement, sequence_id

VERSION = 1
CANDIDATES = pl.Schema(
    {
        "key": pl.UInt64(),
        "parent": pl.UInt64(),
        "reads": pl.Int64(),
        "copies": pl.Int64(),
        "expected": pl.Float64(),
        "sequence": pl.String(),
    }
)
"""`reads` includes a candidate's errors, `copies` does not. Unless the study confirms a candidate, its
reads go to `parent`, in which errors should give `expected` copies of it. Keys come from the sequence."""

# Small enough that the allocator reuses its memory: fresh pages cost more than the counting does.
_BATCH = 160_000
_MOST_TENTATIVE = 1000
_FIRST_RATE, _LEAST_RATE, _HIGHEST_RATE = 3e-4, 1e-4, 3e-3


def denoise_library(
    locations: Sequence[str], mates: bytes, primers: Primers | None
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """A library's CANDIDATES, and the fate of its reads. `mates` has the number of files in each lane."""
    paths = iter(locations)
    lanes = [(next(paths), next(paths) if count == 2 else None) for count in mates]
    pairs = itertools.chain.from_iterable(itertools.starmap(read_pairs, lanes))
    try:
        head = next(pairs, None)
        merger = Merger(_layout(*head, primers, locations[0]) if head else Layout())
        blocks = itertools.chain([head] if head else [], pairs)
        distinct, rates = _polished(itertools.starmap(merger.merge, blocks))
    except DataError as error:
        if any(location in str(error) for location in locations):
            raise
        raise DataError(f"{' and '.join(filter(None, lanes[0]))}: {error}") from error
    candidates, losses = _candidates(distinct, rates, orient=not any(merger.layout.primers))
    return candidates, {
        "primers": ",".join(merger.layout.primers) if any(merger.layout.primers) else None,
        "paired": mates[0] == 2,
        "raw_reads": merger.reads,
        "reversed_reads": merger.reversed_reads,
        "losses": merger.losses | losses,
    }


def _layout(first: Block, second: Block | None, primers: Primers | None, location: str) -> Layout:
    spread = slice(None, None, 1 + len(first) // READS_INSPECTED)
    return find_layout(
        first[spread].sequences(), second[spread].sequences() if second else None, primers, location
    )


def _batches(blocks: Iterator[Amplicons]) -> Iterator[Amplicons]:
    """Distinct sequences, in batches that bound the memory however deep the library is."""
    tally, words = None, 1
    for amplicons in blocks:
        if tally is None or not tally.has_room(amplicons):
            if tally is not None:
                yield tally.result()
            words = max(words, words_of(amplicons))
            tally = Tally(_BATCH, _BATCH // 4, words)
        tally.add(amplicons)
    if tally is not None:
        yield tally.result()


def _polished(blocks: Iterator[Amplicons]) -> tuple[Amplicons, np.ndarray]:
    """Distinct sequences once doubtful bases are corrected, and the rates of the errors that remain."""
    parts, changes, bases = [], np.zeros((4, 4)), np.zeros(4)
    for batch in _batches(blocks):
        verdicts = sweep.sweep(batch, np.full((4, 4), _FIRST_RATE))
        changes += verdicts.changes
        parts.append(_distinct([batch]))
        bases += _composition(parts[-1])
        # Joining them whenever they have doubled keeps both the memory and the work small.
        if sum(map(len, parts[1:])) > max(len(parts[0]), _BATCH):
            parts = [_distinct(parts)]
    # A thousand imagined bases of each kind keep a small library's rates near the first guess.
    rates = (changes + 1000 * _FIRST_RATE) / (bases[:, None] + 1000)
    return parts[0] if len(parts) == 1 else _distinct(parts), rates.clip(_LEAST_RATE, _HIGHEST_RATE)


def _distinct(parts: Sequence[Amplicons]) -> Amplicons:
    tally = Tally(size := sum(map(len, parts)), size // 2, max(map(words_of, parts), default=1))
    for part in parts:
        tally.add(part)
    found = tally.result()
    return Amplicons(found.planes.copy(), found.lengths, found.counts)


def _composition(amplicons: Amplicons) -> np.ndarray:
    low, high = (amplicons.planes[:, plane].view(np.uint64) for plane in (LOW, HIGH))
    c, t, g = (
        np.bitwise_count(bits).sum(axis=1, dtype=np.int64) for bits in (low & ~high, high & ~low, low & high)
    )
    return np.stack([amplicons.lengths - c - t - g, c, t, g]) @ amplicons.counts


def _candidates(distinct: Amplicons, rates: np.ndarray, orient: bool) -> tuple[pl.DataFrame, dict[str, int]]:
    doubtful = np.bitwise_count(distinct.planes[:, DOUBT].view(np.uint64)).sum(axis=1, dtype=np.int64)
    verdicts = sweep.sweep(distinct, rates)
    kinds, parents, counts, size = verdicts.kinds, verdicts.parents, distinct.counts, len(distinct)
    is_copy = kinds == sweep.COPY
    copies = counts + np.bincount(parents[is_copy], counts[is_copy], size).astype(np.int64)
    firm = (kinds == sweep.CENTRE) & (evidence(copies, verdicts.expected) >= FIRM)
    tentative = np.flatnonzero(np.isin(kinds, (sweep.CENTRE, sweep.SUSPECT)) & ~firm)
    listed = firm.copy()
    listed[tentative[np.lexsort((doubtful[tentative], -copies[tentative]))[:_MOST_TENTATIVE]]] = True

    rows = np.flatnonzero(listed)
    owners = _first_ancestor(np.arange(size), parents, listed)
    reads = np.bincount(owners[owners >= 0], counts[owners >= 0], size).astype(np.int64)
    chimeric = int(counts[kinds == sweep.CHIMERA].sum())
    losses = {"chimera": chimeric, "unconfirmed": int(counts[owners < 0].sum()) - chimeric}

    sequences = distinct.sequences(rows)
    if orient:
        sequences = _oriented(sequences)
    keys = np.zeros(size, np.uint64)
    keys[rows] = [int(sequence_id(sequence)[:16], 16) for sequence in sequences]
    heirs = _first_ancestor(parents[rows], parents, firm)
    parent_keys = pl.Series(keys[heirs]).set(pl.Series(heirs < 0), None)
    columns = [keys[rows], parent_keys, reads[rows], copies[rows], verdicts.expected[rows], sequences]
    return pl.DataFrame(dict(zip(CANDIDATES, columns, strict=True)), CANDIDATES), losses


def _first_ancestor(rows: np.ndarray, parents: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Each row itself if it is wanted, or else its first wanted ancestor, or -1."""
    rows = rows.copy()
    while len(moving := np.flatnonzero((rows >= 0) & ~wanted[rows])):
        rows[moving] = parents[rows[moving]]
    return rows


def _oriented(sequences: list[str]) -> list[str]:
    """Without primers, only the protein tells a read's direction; failing that, both get the same one."""
    from traplake.dna.protein import read_proteins

    proteins, present = read_proteins(sequences), set(sequences)

    def forward(sequence: str, is_coi: bool, is_reversed: bool) -> str:
        other = reverse_complement(sequence)
        return other if (is_reversed if is_coi else other in present and other < sequence) else sequence

    return list(map(forward, sequences, proteins["resembles"].is_not_null(), proteins["reversed"]))
