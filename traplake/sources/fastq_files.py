"""Opening a FASTQ file, whatever it is packed with."""

import contextlib
from collections.abc import Iterator
from typing import Any

from isal import isal_zlib
from xopen import xopen

from traplake import limits
from traplake.errors import DataError
from traplake.lake import files
from traplake.sources.archives import reported


@contextlib.contextmanager
def open_fastq(location: str) -> Iterator[Any]:
    """A binary stream. The packing is known by the file's first bytes; gzip is unpacked by ISA-L."""
    with files.open_binary(location) as raw, reported(location):
        try:
            with xopen(raw, "rb", threads=0) as stream:
                yield stream
        except isal_zlib.error as error:  # type: ignore[misc]
            raise EOFError(error) from error


def record_too_long(location: str, number: int) -> DataError:
    return DataError(
        f"{location}: record {number:,} is over the limit of {limits.FASTQ_RECORD_BYTES:,} bytes. "
        "Give amplicon reads, with four lines to a record."
    )
