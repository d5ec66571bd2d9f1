"""FASTQ files as blocks of text with the place of each record, unpacked ahead on a thread of their own."""

import codecs
import contextlib
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from traplake import limits
from traplake.dna.bits import PADDING, bytes_matching, inline, kernel, lowest_one
from traplake.errors import DataError
from traplake.sources.fastq_files import open_fastq, record_too_long

NAME, BASES, LENGTH, QUALITIES = range(4)
"""The columns of a block's `records`."""
MOST_RECORDS = 8192

_BLOCK_BYTES = 2 * limits.FASTQ_RECORD_BYTES
_FAULTS = ("does not start with `@`", "has no `+` line", "has unequal numbers of bases and qualities")
_NEWLINE, _RETURN, _AT, _PLUS = b"\n\r@+"


@dataclass(frozen=True)
class Block:
    text: np.ndarray
    records: np.ndarray

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, part: slice) -> "Block":
        return Block(self.text, self.records[part])

    def name(self, at: int) -> str:
        return self._piece(self.records[at, NAME], self.records[at, BASES]).strip()[:100]

    def sequences(self) -> list[str]:
        spans = self.records[:, BASES : LENGTH + 1].tolist()
        return [self._piece(start, start + length).upper() for start, length in spans]

    def _piece(self, start: int, stop: int) -> str:
        return self.text[start:stop].tobytes().decode("latin-1")


@inline
def _line_end(text: Any, at: int, end: int) -> int:
    while at < end:
        found = bytes_matching(text, at, 0xFF, _NEWLINE)
        if found:
            return min(at + lowest_one(found), end)
        at += 64
    return end


@kernel
def _find_records(text: Any, at: int, end: int, records: Any) -> tuple[int, int, int]:
    """Returns the number of whole records, where the rest starts, and the number of a fault or -1."""
    count = 0
    while count < len(records):
        while at < end and text[at] in (_NEWLINE, _RETURN):
            at += 1
        if at < end and text[at] != _AT:
            return count, at, 0
        bases = _line_end(text, at, end) + 1
        plus = _line_end(text, bases, end) + 1
        if plus < end and text[plus] != _PLUS:
            return count, at, 1
        qualities = _line_end(text, plus, end) + 1
        last = _line_end(text, qualities, end)
        if last >= end:
            break
        length = plus - 1 - bases - (text[plus - 2] == _RETURN)
        if length != last - qualities - (text[last - 1] == _RETURN):
            return count, at, 2
        records[count, NAME], records[count, BASES] = at, bases
        records[count, LENGTH], records[count, QUALITIES] = length, qualities
        count, at = count + 1, last + 1
    return count, at, -1


def _blocks(location: str) -> Generator[Block]:
    """A block stays valid until the second one after it is asked for."""
    texts = [np.empty(_BLOCK_BYTES + PADDING, np.uint8) for _ in range(2)]
    rest, seen, ended = texts[0][:0], 0, False
    with open_fastq(location) as stream:
        while len(rest) or not ended:
            texts.reverse()
            text, end = texts[0], len(rest)
            text[:end] = rest
            while not ended and end < _BLOCK_BYTES:
                end += (size := stream.readinto(text[end:_BLOCK_BYTES]))
                if ended := not size:
                    text[end] = _NEWLINE
                    end += 1
            start = 3 if not seen and text[: min(3, end)].tobytes() == codecs.BOM_UTF8 else 0
            records = np.empty((MOST_RECORDS, 4), np.int64)
            count, stop, fault = _find_records(text, start, end, records)
            seen, rest = seen + count, text[stop:end]
            if fault >= 0 or (len(rest) and not count):
                raise _bad_record(location, seen + 1, fault, ended and len(rest) < _BLOCK_BYTES)
            if count:
                yield Block(text, records[:count])


def _bad_record(location: str, number: int, fault: int, ended: bool) -> DataError:
    if fault >= 0:
        return DataError(
            f"{location}: record {number:,} {_FAULTS[fault]}. The file is cut, damaged or not FASTQ."
        )
    if ended:
        return DataError(f"{location} is cut short in record {number:,}. Copy it again.")
    return record_too_long(location, number)


def read_blocks(location: str) -> Generator[Block]:
    """A block stays valid until the next one is asked for."""
    with contextlib.closing(_blocks(location)) as blocks, ThreadPoolExecutor(1) as ahead:
        coming = ahead.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = ahead.submit(next, blocks, None)
            yield block


def read_pairs(first: str, second: str | None) -> Iterator[tuple[Block, Block | None]]:
    """Blocks of equally many first and second reads."""
    with contextlib.ExitStack() as stack:
        readers = [stack.enter_context(contextlib.closing(read_blocks(at))) for at in (first, second) if at]
        if second is None:
            yield from ((block, None) for block in readers[0])
            return
        one, other = (next(reader, None) for reader in readers)
        while one and other:
            count = min(len(one), len(other))
            yield one[:count], other[:count]
            one, other = one[count:] or next(readers[0], None), other[count:] or next(readers[1], None)
    if one or other:
        short, long = (second, first) if one else (first, second)
        raise DataError(
            f"{short} has fewer reads than {long}: it is cut short, or not its mate. Copy both again."
        )
