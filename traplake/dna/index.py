"""A searchable set of named barcodes: for each word of twelve bases, the barcodes that hold it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from traplake.dna.alignment import DNA, LONGEST_QUERY, LONGEST_TARGET, compare, other_strand, roll, starts_of
from traplake.dna.bits import inline, kernel, unsigned
from traplake.lake.store import Lake
from traplake.sources.lineages import NAME_COLUMNS, names_frame

VERSION = 1

_WORD = 12
_WORDS = 1 << 2 * _WORD
_SHORTEST = 60
_MOST_POSTINGS = 350_000_000
"""A larger reference is indexed by a fixed part of all words."""
_CANDIDATES = 48
_LEAST_WORDS = 32
_ARRAYS = ("bases", "starts", "offsets", "postings", "lineage_of")


@inline
def _scramble(code: int) -> int:
    return (code ^ code >> 13) * 0x9E3779 & _WORDS - 1


@kernel
def _post(bases: Any, starts: Any, kept: int, shift: int, offsets: Any, postings: Any) -> None:
    """Without postings, count each bucket's. With them, fill the buckets from their ends."""
    for barcode in range(len(starts) - 1):
        code = known = 0
        for at in range(starts[barcode], starts[barcode + 1]):
            code, known = roll(code, known, bases[at], 2, _WORDS - 1)
            word = _scramble(code)
            if known >= _WORD and word < kept:
                if len(postings):
                    offsets[word >> shift] -= 1
                    postings[offsets[word >> shift]] = barcode
                else:
                    offsets[word >> shift] += 1


@inline
def _count_from(votes: Any, least: int) -> int:
    count = unsigned(0)
    for at in range(len(votes)):
        count = unsigned(count + (votes[at] >= np.uint16(least)))
    return count


@inline
def _take_best(votes: Any, out: Any) -> None:
    """Fills `out` with the barcodes that have most votes. Whole passes of vector code beat any list."""
    top = np.uint16(0)
    for barcode in range(len(votes)):
        top = max(top, votes[barcode])
    least, most = 1, int(top)
    while least < most:
        middle = (least + most + 1) // 2
        least, most = (middle, most) if _count_from(votes, middle) >= len(out) else (least, middle - 1)
    room, taken = len(out) - _count_from(votes, least + 1), 0
    for barcode in range(len(votes)):
        if votes[barcode] >= least and taken < len(out) and (room > 0 or votes[barcode] > least):
            room -= votes[barcode] == least
            out[taken] = barcode
            taken += 1


@kernel
def _shortlist(
    queries: Any,
    kept: int,
    shift: int,
    offsets: Any,
    postings: Any,
    budget: int,
    buckets: Any,
    votes: Any,
    out: Any,
) -> None:
    """The barcodes that share most of each query's rarer words. Common words cost most and say least."""
    for row in range(len(queries)):
        code = known = words = 0
        for at in range(queries.shape[1]):
            code, known = roll(code, known, queries[row, at], 2, _WORDS - 1)
            word = _scramble(code)
            if known >= _WORD and word < kept:
                buckets[words] = word >> shift
                words += 1
        for barcode in range(len(votes)):
            votes[barcode] = 0
        spent = used = smallest = 0
        while smallest <= len(postings) and (spent < budget or used < _LEAST_WORDS):
            largest = smallest + smallest // 2 + 8
            for bucket in buckets[:words]:
                if smallest < offsets[bucket + 1] - offsets[bucket] <= largest:
                    for at in range(offsets[bucket], offsets[bucket + 1]):
                        votes[unsigned(postings[unsigned(at)])] += 1
                    spent, used = spent + offsets[bucket + 1] - offsets[bucket], used + 1
            smallest = largest
        _take_best(votes, out[row])


@dataclass(frozen=True)
class Hits:
    """A row for each query. Places without a hit have identity 0."""

    lineages: np.ndarray
    identities: np.ndarray
    coverages: np.ndarray


@dataclass(frozen=True)
class Index:
    bases: np.ndarray
    starts: np.ndarray
    offsets: np.ndarray
    postings: np.ndarray
    lineage_of: np.ndarray
    lineages: pl.DataFrame
    """The distinct rows of NAME_COLUMNS."""
    kept: int
    shift: int
    skipped: int

    def __len__(self) -> int:
        return len(self.lineage_of)

    @classmethod
    def build(cls, batches: Iterable[pl.DataFrame]) -> "Index":
        """Batches have NAME_COLUMNS and `sequence`. Records without a name, and repeats, are left out."""
        bases, lengths, lineage_of, skipped = bytearray(), list[int](), list[int](), 0
        numbers: dict[tuple[str | None, ...], int] = {}
        seen: set[tuple[int, int]] = set()
        sequence = pl.col("sequence").str.strip_chars("N")
        named = pl.any_horizontal(pl.col(NAME_COLUMNS).is_not_null())
        for batch in batches:
            usable = batch.with_columns(sequence).filter(
                named, sequence.str.len_bytes().is_between(_SHORTEST, LONGEST_TARGET)
            )
            skipped += len(batch) - len(usable)
            fresh = []
            for names, text in zip(usable.select(NAME_COLUMNS).iter_rows(), usable["sequence"], strict=True):
                if (entry := (numbers.setdefault(names, len(numbers)), hash(text))) not in seen:
                    seen.add(entry)
                    fresh.append(text)
                    lineage_of.append(entry[0])
            lengths += map(len, fresh)
            bases += DNA.encode("".join(fresh)).data
        codes, starts = np.frombuffer(bases, np.uint8), starts_of(lengths)
        kept = _WORDS // (1 + len(codes) // _MOST_POSTINGS)
        shift = max(0, 2 * _WORD - len(codes).bit_length() - 2)
        offsets = np.zeros((kept >> shift) + 2, np.int32)
        _post(codes, starts, kept, shift, offsets, np.zeros(0, np.int32))
        postings = np.empty(np.cumsum(offsets, out=offsets)[-1], np.int32)
        if len(postings):
            _post(codes, starts, kept, shift, offsets, postings)
        lineages = names_frame(list(numbers))
        return cls(
            codes, starts, offsets, postings, np.array(lineage_of, np.int64), lineages, kept, shift, skipped
        )

    def save(self, lake: Lake, folder: str) -> None:
        for name in _ARRAYS:
            with lake.writing(f"{folder}/{name}.npy") as path, path.open("wb") as file:
                np.save(file, getattr(self, name))
        facts = {"kept": self.kept, "shift": self.shift, "skipped": self.skipped}
        with lake.writing(f"{folder}/lineages.parquet") as path:
            self.lineages.write_parquet(path, metadata={"traplake": json.dumps(facts)})

    @classmethod
    def load(cls, lake: Lake, folder: str) -> "Index | None":
        """A saved index, mapped and not read; None unless it is all there."""
        names = [f"{folder}/lineages.parquet", *(f"{folder}/{name}.npy" for name in _ARRAYS)]
        if not all(map(lake.exists, names)):
            return None
        table, *arrays = map(lake.local, names)
        # Copy-on-write makes the arrays writable like built ones, so the same compiled code serves both.
        mapped: dict[str, Any] = {
            name: np.asarray(np.load(path, mmap_mode="c")) for name, path in zip(_ARRAYS, arrays, strict=True)
        }
        facts = json.loads(pl.read_parquet_metadata(table)["traplake"])
        return cls(**mapped, lineages=pl.read_parquet(table, glob=False, hive_partitioning=False), **facts)

    def search(self, queries: np.ndarray) -> Hits:
        """The nearest barcodes to each row of bases. One that finds nothing near is tried reversed."""
        hits = self._search(queries)
        far = np.flatnonzero(hits.identities.max(axis=1) < 0.8)
        turned = self._search(other_strand(queries[far]))
        better = turned.identities.max(axis=1) > hits.identities[far].max(axis=1)
        for name, values in vars(hits).items():
            values[far[better]] = getattr(turned, name)[better]
        return hits

    def _search(self, queries: np.ndarray) -> Hits:
        pairs = np.full((len(queries), _CANDIDATES), -1, np.int64)
        scratch = np.zeros(LONGEST_QUERY, np.int64), np.zeros(len(self), np.uint16)
        budget = max(30_000, len(self) // 10)
        _shortlist(queries, self.kept, self.shift, self.offsets, self.postings, budget, *scratch, pairs)
        return Hits(self.lineage_of[pairs], *compare(queries, self.bases, self.starts, pairs, DNA))
