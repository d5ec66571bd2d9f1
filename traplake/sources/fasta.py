"""FASTA files of any size: compressed or not, wrapped or not, in any editor's encoding and line ends."""

import codecs
import contextlib
import hashlib
import io
from collections.abc import Iterable, Iterator
from typing import IO

from traplake import limits
from traplake.errors import DataError
from traplake.sources.archives import opened

IUPAC = "ACGTRYSWKMBDHVN"

_PLAIN = str.maketrans(IUPAC.lower() + "UuIiXx?", IUPAC + "TTNNNNN", "-.~*\t\n ")
_WITHOUT_BASES = str.maketrans("", "", IUPAC)
_COMPLEMENT = str.maketrans(IUPAC, "TGCAYRSWMKVHDBN")


def plain_sequence(text: str) -> str:
    """Upper-case DNA without alignment gaps or spaces."""
    return text.translate(_PLAIN)


def is_dna(sequence: str) -> bool:
    return bool(sequence) and not sequence.translate(_WITHOUT_BASES)


def reverse_complement(sequence: str) -> str:
    return sequence.translate(_COMPLEMENT)[::-1]


def sequence_id(sequence: str) -> str:
    """The MD5 of a sequence, by which QIIME 2 and GBIF know it too."""
    return hashlib.md5(sequence.encode(), usedforsecurity=False).hexdigest()


@contextlib.contextmanager
def open_text(location: str) -> Iterator[IO[str]]:
    """A file as a stream of text, unpacked if its name says that it is compressed."""
    with opened(location) as unpacked:
        stream = io.BufferedReader(unpacked, 2**20)  # type: ignore[type-var]
        wide = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        encoding, errors = ("utf-16", "replace") if wide else ("utf-8-sig", "surrogateescape")
        yield io.TextIOWrapper(stream, encoding, errors)


def is_fasta(location: str) -> bool:
    with open_text(location) as file:
        return file.read(4096).lstrip().startswith((">", ";"))


def read_fasta(location: str) -> Iterator[tuple[str, str]]:
    """Each record's header, without `>`, and its plain sequence, which may be empty."""
    header, start, size = None, 0, 0
    parts: list[str] = []
    with open_text(location) as file:
        for number, line in enumerate(iter(lambda: file.readline(limits.LINE_BYTES + 1), ""), 1):
            size = len(line) if line[0] == ">" else size + len(line)
            if size > limits.LINE_BYTES:
                raise DataError(
                    f"{location}, line {number}: a record is over the limit of {limits.LINE_BYTES:,} bytes. "
                    "Give barcodes, not genomes."
                )
            if line[0] == ">":
                if header is not None:
                    yield header, _sequence(parts, location, start)
                header, start, parts = _header(line), number, []
            elif line[0] != ";" and not line.isspace():
                if header is None:
                    raise DataError(f"{location}, line {number}: a FASTA file starts with a `>` line.")
                parts.append(line)
    if header is not None:
        yield header, _sequence(parts, location, start)


def _header(line: str) -> str:
    text = line[1:].strip()
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode(errors="surrogateescape").decode("cp1252", errors="replace")
    return text


def _sequence(parts: list[str], location: str, line: int) -> str:
    sequence = plain_sequence("".join(parts))
    if others := sequence.translate(_WITHOUT_BASES):
        raise DataError(
            f"{location}, line {line}: the sequence holds {others[0]!r}, which is not a base. Correct it."
        )
    return sequence


def fasta_text(records: Iterable[tuple[str, str]]) -> str:
    """Records as FASTA. White space in a header is collapsed, so that no name can start a new record."""
    return "".join(f">{' '.join(header.split())}\n{sequence}\n" for header, sequence in records)
