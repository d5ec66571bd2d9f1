"""From raw pairs to amplicons: find the primers and the orientation, merge the mates, and filter."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from Bio.Data.IUPACData import ambiguous_dna_values

from traplake import limits
from traplake.dna.bits import (
    DOUBT,
    HIGH,
    LETTERS,
    LOW,
    bytes_below,
    bytes_matching,
    count_ones,
    first_bits,
    inline,
    kernel,
    mirrored,
    straddle,
)
from traplake.dna.fastq import BASES, LENGTH, NAME, QUALITIES, Block
from traplake.dna.primers import LONGEST_LEAD, Layout
from traplake.errors import DataError

LOSSES = ("no_primer", "poly_g", "unmerged", "too_short", "too_long", "low_quality")
_NO_PRIMER, _POLY_G, _UNMERGED, _TOO_SHORT, _TOO_LONG, _LOW_QUALITY, _REVERSED, _SIDE, _LAST_LENGTH = range(9)

_SURE_QUALITY = ord("!") + 20
_MOST_DOUBT = 0.15
_SHORTEST = 60
_LONGEST = limits.AMPLICON_BASES
_LEAST_OVERLAP = 12
_CONVINCING_OVERLAP = 24
_TAIL = 16
_UNKNOWN = 3
"""A read's fourth plane: its N's."""
_TURNED = 2
"""Where the reverse complement of the read with the reverse primer is kept, after the two mates."""


@inline
def _word(reads: Any, read: int, plane: int, at: int) -> int:
    """64 bits of a plane, from any base. A plane starts with a spare word, so `at` may be negative."""
    word = max(at + 64, 0) >> 6
    return straddle(reads[read, plane, word], reads[read, plane, word + 1], at)


@inline
def _pack(text: Any, records: Any, record: int, reads: Any, read: int) -> None:
    for word in range((records[record, LENGTH] + 63) >> 6):
        at = records[record, BASES] + 64 * word
        a, c = bytes_matching(text, at, 0xDF, 65), bytes_matching(text, at, 0xDF, 67)
        g, t = bytes_matching(text, at, 0xDF, 71), bytes_matching(text, at, 0xDF, 84)
        unknown = ~(a | c | g | t)
        poor = bytes_below(text, records[record, QUALITIES] + 64 * word, _SURE_QUALITY)
        reads[read, LOW, word + 1], reads[read, HIGH, word + 1] = c | g, t | g
        reads[read, DOUBT, word + 1], reads[read, _UNKNOWN, word + 1] = poor | unknown, unknown


@inline
def _turn(reads: Any, read: int, length: int, target: int) -> None:
    for plane in range(4):
        for word in range((length + 63) >> 6):
            bits = mirrored(_word(reads, read, plane, length - 64 * (word + 1)))
            reads[target, plane, word + 1] = ~bits if plane == HIGH else bits


@inline
def _primer_end(reads: Any, read: int, length: int, primers: Any, primer: int, lead: int) -> int:
    """Where the primer ends in the read, or -1. `primers` has a mask for each base, then the length."""
    size = primers[primer, 4]
    if not size:
        return -1
    # A search of the whole read has more chances to go wrong, so it is stricter.
    fewest, end = (size // 6 if lead == LONGEST_LEAD else size // 10) + 1, -1
    for start in range(min(lead, length - size) + 1):
        for shift in (start, -start):
            low, high = _word(reads, read, LOW, shift), _word(reads, read, HIGH, shift)
            fits = (primers[primer, 0] & ~low & ~high) | (primers[primer, 1] & low & ~high)
            fits |= (primers[primer, 2] & ~low & high) | (primers[primer, 3] & low & high)
            wrong = (~fits | first_bits(-shift)) & first_bits(size)
            # Oligos often lack a base. If it is near the 5' end, the rest still shows where to cut.
            misses = min(count_ones(wrong), 2 + 2 * count_ones(wrong & ~first_bits(size - 13)))
            if misses < fewest and shift > -4:
                fewest, end = misses, shift + size
        if fewest == 0:
            break
    return end


@inline
def _ends_in_g(reads: Any, read: int, length: int) -> bool:
    """Two-colour sequencers read darkness as G, at full quality."""
    g = _word(reads, read, LOW, length - _TAIL) & _word(reads, read, HIGH, length - _TAIL)
    return length >= _TAIL and count_ones(g & first_bits(_TAIL)) >= _TAIL - 1


@inline
def _merged_length(reads: Any, ahead: int, cut: int, front: int, back: int, guess: int) -> int:
    """The amplicon's length at which the mates agree best, or 0. The search spreads out from `guess`.

    The mates have `front` and `back` bases after their primers. An amplicon shorter than either was
    read through, and what lies past its end is not compared.
    """
    longest = front + back - _LEAST_OVERLAP
    guess = max(min(guess, longest), _LEAST_OVERLAP)
    best, best_length = _LEAST_OVERLAP - 1, 0
    for step in range(2 * max(guess - _LEAST_OVERLAP, longest - guess) + 1):
        length = guess + (step + 1 >> 1 if step & 1 else -(step >> 1))
        at, stop = max(0, length - back), min(front, length)
        score = stop - at
        while at < stop and score > best:
            there = at + back - length
            differ = _word(reads, ahead, LOW, cut + at) ^ _word(reads, _TURNED, LOW, there)
            differ |= _word(reads, ahead, HIGH, cut + at) ^ _word(reads, _TURNED, HIGH, there)
            differ &= first_bits(stop - at)
            doubt = _word(reads, ahead, DOUBT, cut + at) | _word(reads, _TURNED, DOUBT, there)
            score -= 3 * count_ones(differ) + 3 * count_ones(differ & ~doubt)
            at += 64
        if score > best:
            best, best_length = score, length
            if score >= _CONVINCING_OVERLAP:
                break
    return best_length


@inline
def _join(reads: Any, ahead: int, cut: int, front: int, back: int, length: int, out: Any, row: int) -> bool:
    """Write the amplicon, and say whether it is good enough. A sure base overrules a doubtful one."""
    doubtful, unknown = 0, 0
    for word in range(out.shape[2]):
        at, there = 64 * word + cut, 64 * word + back - length
        inside = first_bits(length - 64 * word)
        first, second = first_bits(front - 64 * word) & inside, ~first_bits(-there) & inside
        first &= ~_word(reads, ahead, _UNKNOWN, at)
        second &= ~_word(reads, _TURNED, _UNKNOWN, there)
        first_sure = first & ~_word(reads, ahead, DOUBT, at)
        second_sure = second & ~_word(reads, _TURNED, DOUBT, there)
        from_first, differ = first_sure | (first & ~second_sure), 0
        for plane in range(DOUBT):
            one, other = _word(reads, ahead, plane, at), _word(reads, _TURNED, plane, there)
            out[row, plane, word] = (one & from_first) | (other & second & ~from_first)
            differ |= one ^ other
        out[row, DOUBT, word] = inside & (~(first_sure | second_sure) | (first_sure & second_sure & differ))
        doubtful += count_ones(out[row, DOUBT, word])
        unknown |= inside & ~(first | second)
    return unknown == 0 and doubtful <= _MOST_DOUBT * length


@inline
def _are_mates(text: Any, at: int, mate_text: Any, mate_at: int) -> bool:
    """Names agree up to the first space, but for lone digits or letters such as the mate's number."""
    while text[at] > 32 and mate_text[mate_at] > 32:
        if text[at] != mate_text[mate_at] and (48 <= text[at - 1] <= 57 or 48 <= text[at + 1] <= 57):
            return False
        at, mate_at = at + 1, mate_at + 1
    return True


@kernel
def _merge(
    text: Any,
    records: Any,
    mate_text: Any,
    mate_records: Any,
    primers: Any,
    single_length: int,
    reads: Any,
    state: Any,
    out: Any,
    lengths: Any,
) -> int:
    """Returns the number of amplicons, or minus the number of the first pair that are not mates."""
    paired, bare, kept = len(mate_records) > 0, primers[0, 4] + primers[1, 4] == 0, np.int64(0)
    for record in range(len(records)):
        size = records[record, LENGTH]
        mate_size = mate_records[record, LENGTH] if paired else size
        if paired and not _are_mates(text, records[record, NAME], mate_text, mate_records[record, NAME]):
            return -record - 1
        if max(size, mate_size) > _LONGEST:
            state[_TOO_LONG] += 1
            continue
        first, second = np.int64(0), np.int64(1)
        _pack(text, records, record, reads, first)
        if paired:
            _pack(mate_text, mate_records, record, reads, second)
        else:
            _turn(reads, first, size, second)
        dark, mate_dark = _ends_in_g(reads, first, size), paired and _ends_in_g(reads, second, mate_size)

        # The side is the mate that has the forward primer. It is most likely the same as last time.
        side, cut, mate_cut, found = state[_SIDE], 0, 0, bare
        for _ in range(0 if bare else 2):
            cut = _primer_end(reads, first, size, primers, side, np.int64(LONGEST_LEAD))
            if cut >= 0:
                lead = LONGEST_LEAD if paired else size
                mate_cut = _primer_end(reads, second, mate_size, primers, 1 - side, lead)
                found = mate_cut >= 0 or single_length > 0
                if found:
                    break
            side = 1 - side
        if not found:
            state[_POLY_G if dark or mate_dark else _NO_PRIMER] += 1
            continue
        state[_SIDE] = side
        state[_REVERSED] += side

        rest, mate_rest = size - cut, mate_size - mate_cut if paired else 0
        front, back = (mate_rest, rest) if side else (rest, mate_rest)
        start = max(mate_cut, 0) if side else cut
        _turn(reads, 1 - side, size if side else mate_size, np.int64(_TURNED))
        if paired:
            length = _merged_length(reads, side, start, front, back, state[_LAST_LENGTH])
        else:
            length = rest - mate_cut if mate_cut >= 0 else single_length
        if (dark and not 0 < length <= rest - _TAIL) or (mate_dark and not 0 < length <= mate_rest - _TAIL):
            state[_POLY_G] += 1
        elif paired and not length:
            state[_UNMERGED] += 1
        elif not _SHORTEST <= length <= front + back:
            state[_TOO_SHORT] += 1
        elif length > _LONGEST:
            state[_TOO_LONG] += 1
        elif _join(reads, side, start, front, back, length, out, kept):
            lengths[kept] = state[_LAST_LENGTH] = length
            kept += 1
        else:
            state[_LOW_QUALITY] += 1
    return int(kept)


@dataclass(frozen=True)
class Amplicons:
    """Sequences as planes of bits (sequence, plane, word), each with its length and its reads."""

    planes: np.ndarray
    lengths: np.ndarray
    counts: np.ndarray

    def __len__(self) -> int:
        return len(self.lengths)

    def sequences(self, rows: np.ndarray) -> list[str]:
        bits = np.unpackbits(self.planes[rows, :DOUBT].view(np.uint8), axis=2, bitorder="little")
        letters = np.frombuffer(LETTERS.encode(), np.uint8)[bits[:, LOW] + 2 * bits[:, HIGH]]
        return [
            row[:length].tobytes().decode() for row, length in zip(letters, self.lengths[rows], strict=True)
        ]


class Merger:
    """Turns one library's blocks into amplicons, and counts what it drops."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.reads = layout, 0
        self._primers = np.array([_masks(primer) for primer in layout.primers], np.uint64).view(np.int64)
        self._scratch = np.zeros((3, 4, 2 * _LONGEST // 64 + 4), np.int64)
        self._state = np.zeros(_LAST_LENGTH + 1, np.int64)

    @property
    def losses(self) -> dict[str, int]:
        return dict(zip(LOSSES, self._state.tolist(), strict=False))

    @property
    def reversed_reads(self) -> int:
        return int(self._state[_REVERSED])

    def merge(self, first: Block, second: Block | None) -> Amplicons:
        mates = second or first[:0]
        longest = min(sum(block.records[:, LENGTH].max(initial=1) for block in (first, mates)), _LONGEST)
        planes = np.empty((len(first), 3, -(-longest // 64)), np.int64)
        lengths = np.empty(len(first), np.int64)
        blocks = (first.text, first.records, mates.text, mates.records)
        kept = _merge(
            *blocks, self._primers, self.layout.single_length, self._scratch, self._state, planes, lengths
        )
        if kept < 0:
            raise DataError(
                f"read {self.reads - kept:,} is `{first.name(-kept - 1)}` in one file and "
                f"`{mates.name(-kept - 1)}` in the other, so they are not mates in the same order. "
                "Give the files as the sequencer wrote them; rename them if they are two libraries."
            )
        self.reads += len(first)
        return Amplicons(planes[:kept], lengths[:kept], np.ones(kept, np.int64))


def _masks(primer: str) -> list[int]:
    """For each base, the places in the primer that allow it; then the primer's length."""
    allowed = [ambiguous_dna_values[letter] for letter in primer]
    return [
        *(sum(1 << at for at, some in enumerate(allowed) if base in some) for base in LETTERS),
        len(primer),
    ]
