"""What `traplake check` learns from the first reads: files that are not FASTQ, and wrong primers."""

import codecs
import io
from collections.abc import Sequence

import dnaio

from traplake import limits
from traplake.dna.primers import READS_INSPECTED, find_layout, parse_primers
from traplake.errors import DataError, Problem
from traplake.lake.run import Run
from traplake.sources.codes import listed
from traplake.sources.fastq_files import open_fastq, record_too_long
from traplake.sources.fastq_names import Library

_MOST_LIBRARIES = 200


def inspect_reads(run: Run, libraries: Sequence[Library]) -> list[Problem]:
    given = parse_primers(text) if (text := run.settings.dna.primers) else None
    problems, seen = [], set()
    readable = [library for library in libraries if not library.problem]
    for library in readable[:: 1 + len(readable) // _MOST_LIBRARIES]:
        first, second = (uri and run.locate(uri) for uri in library.files[0])
        try:
            if reads := _first_reads(str(first)):
                layout = find_layout(reads, _first_reads(second) if second else None, given, str(first))
                seen.add(",".join(layout.primers))
        except DataError as error:
            problems.append(Problem("error", str(error), library.sample_code))
    if seen and not given:
        found = listed(sorted(primers.strip(",") or "none" for primers in seen))
        problems.append(Problem("note", f"Primers recognised in the reads: {found}."))
    return problems


def _first_reads(location: str) -> list[str]:
    """Read with dnaio, since a check should not wait for the compiler."""
    with open_fastq(location) as stream:
        text, goes_on = stream.read(limits.FASTQ_RECORD_BYTES), bool(stream.read(1))
    lines = [line for line in io.BytesIO(text.removeprefix(codecs.BOM_UTF8)) if line.strip()]
    if goes_on and not (lines := lines[: (len(lines) - 1) // 4 * 4]):
        raise record_too_long(location, 1)
    try:
        with dnaio.FastqReader(io.BytesIO(b"".join(lines[: 4 * READS_INSPECTED]))) as records:
            return [record.sequence.upper() for record in records]
    except dnaio.FileFormatError as error:
        raise DataError(f"{location} is cut, damaged or not FASTQ ({str(error)[:200]})") from error
