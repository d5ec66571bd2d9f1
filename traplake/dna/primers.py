"""Primers: those known by name, and which ones a library's reads carry."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from Bio.Data.IUPACData import ambiguous_dna_values

from traplake.errors import DataError
from traplake.sources.fasta import is_dna, plain_sequence, reverse_complement

FORWARD = {
    "BF3": "CCHGAYATRGCHTTYCCHCG",
    "BF2": "GCHCCHGAYATRGCHTTYCC",
    "BF1": "ACWGGWTGRACWGTNTAYCC",
    "Ill_B_F": "CCNGAYATRGCNTTYCCNCG",
    "mlCOIintF": "GGWACWGGWTGAACWGTWTAYCCYCC",
    "fwhF2": "GGDACWGGWTGAACWGTWTAYCCHCC",
    "mlCOIintF-XT": "GGWACWRGWTGRACWNTNTAYCCYCC",
    "fwhF1": "YTCHACWAAYCAYAARGAYATYGG",
    "LCO1490": "GGTCAACAAATCATAAAGATATTGG",
    "ZBJ-ArtF1c": "AGATATTGGAACWTTATATTTTATTTTTGG",
}
REVERSE = {
    "BR2": "TCDGGRTGNCCRAARAAYCA",
    "BR1": "ARYATDGTRATDGCHCCDGC",
    "Fol-degen-rev": "TANACYTCNGGRTGNCCRAARAAYCA",
    "jgHCO2198": "TANACYTCNGGRTGNCCRAARAAYCA",
    "HCO2198": "TAAACTTCAGGGTGACCAAAAAATCA",
    "fwhR2n": "GTRATWGCHCCDGCTARWACWGG",
    "fwhR1": "ARTCARTTWCCRAAHCCHCC",
    "EPTDr2n": "CAAACAAATARDGGTATTCGDTY",
    "ZBJ-ArtR2c": "WACTAATCAATTWCCAAATCCTCC",
    "CO1-CFMRa": "GGWACTAATCAATTTCCAAATCC",
}
LONGEST_LEAD = 24
"""Spacer or tag bases that may stand before a primer."""

READS_INSPECTED = 400

_LENGTHS = range(12, 65)
_NAMED = {name.casefold(): sequence for name, sequence in (FORWARD | REVERSE).items()}
_PRESENT = 0.02
_ENOUGH_READS = 100

Primers = tuple[str, str]


@dataclass(frozen=True)
class Layout:
    """What a library's reads look like. A primer that was not found is empty; pairs need both or neither."""

    primers: Primers = ("", "")
    single_length: int = 0
    """The length to cut single-end reads to when they stop short of the far primer; else 0."""


def parse_primers(text: str) -> Primers:
    """`FWD,REV`, each a sequence or a known name. Inosine is read as N."""
    parts = [part for part in re.split(r"[\s,;/]+", text) if part]
    if len(parts) != 2:
        raise DataError(f"Primers `{text[:200]}`: give two, as FWD,REV.")
    forward, reverse = (_NAMED.get(part.casefold()) or plain_sequence(part) for part in parts)
    for part, primer in zip(parts, (forward, reverse), strict=True):
        if not is_dna(primer) or len(primer) not in _LENGTHS:
            raise DataError(
                f"Primer `{part[:200]}` is neither {_LENGTHS[0]} to {_LENGTHS[-1]} bases in IUPAC letters "
                f"nor one of: {', '.join(FORWARD | REVERSE)}."
            )
    return (
        (reverse, forward)
        if forward in REVERSE.values() and reverse in FORWARD.values()
        else (forward, reverse)
    )


@cache
def _pattern(primer: str) -> re.Pattern[str]:
    return re.compile("".join(f"[{ambiguous_dna_values[letter]}]" for letter in primer))


def _starts(primer: str, reads: Sequence[str], lead: int = LONGEST_LEAD) -> list[int]:
    search, reach = _pattern(primer).search, lead + len(primer)
    return [match.start() for read in reads if (match := search(read, 0, reach))]


def _recognise(known: Mapping[str, str], reads: Sequence[str], lead: int = LONGEST_LEAD) -> str:
    found = {primer: _starts(primer, reads, lead) for primer in known.values()}
    most = max(map(len, found.values()))
    if most < _PRESENT * len(reads):
        return ""
    # Primers for one site overlap. The one that starts first is the one that was used, not the template.
    likely = [primer for primer, starts in found.items() if len(starts) >= 0.9 * most]
    return min(likely, key=lambda primer: statistics.median_low(found[primer]))


def find_layout(
    first: Sequence[str], second: Sequence[str] | None, given: Primers | None, location: str
) -> Layout:
    """The layout of a library, from its first reads."""
    near = [*first, *(second or ())]
    # A single read shows the other primer only at its far end.
    far = [reverse_complement(read) for read in first] if second is None else []

    def carriers(primers: Primers, reads: Sequence[str], lead: int) -> int:
        # A slip at a primer's 5' end is common, in the oligo and in typing it, and does not move the cut.
        return sum(len(_starts(primer[-14:], reads, lead)) for primer in primers if primer)

    if given and carriers(given, near, 64) >= _PRESENT * len(first):
        primers = given
    else:
        seen = (_recognise(FORWARD, near), _recognise(REVERSE, near))
        if far and any(seen):
            seen = (seen[0] or _recognise(FORWARD, far, 200), seen[1] or _recognise(REVERSE, far, 200))
        # A blank has too few reads to judge by.
        if len(first) >= _ENOUGH_READS and (fault := _fault(first, given, seen, paired=not far)):
            raise DataError(f"{location}: {fault}. Give the right ones with --primers, or in study.toml.")
        primers = given if given and any(seen) else seen
    if not far or not any(primers) or 2 * carriers(primers, far, 1000) >= carriers(primers, near, 64):
        return Layout(primers)
    # The same for 250 and 251 cycles and for any spacer, so that libraries give the same variants.
    cycles = max(map(len, first)) // 10 * 10
    return Layout(primers, max(1, cycles - 10 - max(map(len, primers)) // 10 * 10))


def _fault(reads: Sequence[str], given: Primers | None, seen: Primers, paired: bool) -> str | None:
    """Why the primers would stay on the reads, if they would."""
    if given and (all(seen) or (any(seen) and not paired)):
        names = {primer: name for name, primer in reversed((FORWARD | REVERSE).items())}
        return f"the reads carry the primers {','.join(names[p] for p in seen if p)}, not {','.join(given)}"
    if not any(seen) and _start_varies(reads):
        which = f"other than {','.join(given)}" if given else "that are not known by name"
        return f"the reads seem to start with primers {which}"
    return None


def _start_varies(reads: Sequence[str]) -> bool:
    """Whether reads of one template start differently, as they do under a degenerate primer."""
    starts: dict[str, Counter[str]] = defaultdict(Counter)
    for read in reads:
        starts[read[32:96]][read[:24]] += 1
    groups = [group for rest, group in starts.items() if group.total() >= 5 and len(set(rest)) > 1]
    total = sum(group.total() for group in groups)
    return total >= _ENOUGH_READS / 2 and sum(max(group.values()) for group in groups) < total / 2
