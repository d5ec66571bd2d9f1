"""Compressed files and archives, read within limits and unpacked only inside their folder."""

import contextlib
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

import fsspec.compression
import fsspec.utils

from traplake.errors import DataError
from traplake.lake import files

DAMAGE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


@contextlib.contextmanager
def opened(location: str) -> Iterator[IO[bytes]]:
    """A file to stream, unpacked if its name says that it is compressed."""
    with files.open_binary(location) as raw:
        try:
            yield fsspec.compression.compr[fsspec.utils.infer_compression(location)](raw, mode="rb")
        except DAMAGE as error:
            raise DataError(f"{location} is cut short or damaged ({error}). Copy it again.") from error
