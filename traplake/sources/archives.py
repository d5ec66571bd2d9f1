"""Compressed files and archives, read within limits and unpacked only inside their folder."""

import contextlib
import gzip
import lzma
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import fsspec.compression
import fsspec.utils
from isal import igzip_lib

from traplake import limits
from traplake.errors import DataError
from traplake.lake import files

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_STREAMED = (".tsv", ".jsonl", ".csv", ".fasta", ".fas", ".fa", ".fna")
# zipfile raises the last three for encrypted members, unknown methods and garbled names.
_DAMAGE: tuple[Any, ...] = (
    *(OSError, EOFError, zipfile.BadZipFile, tarfile.TarError),
    *(zlib.error, igzip_lib.IsalError, lzma.LZMAError),
    *(RuntimeError, NotImplementedError, UnicodeDecodeError),
)


def is_archive(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def without_suffix(name: str) -> str:
    """An archive's name as that of its folder. Other names are unchanged."""
    return next((name[: -len(suffix)] for suffix in SUFFIXES if name.lower().endswith(suffix)), name)


def plain_name(name: str) -> str:
    """A service's name for a file as one visible name that every system accepts."""
    return re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", name).strip(". ")[-200:] or "_"


@contextlib.contextmanager
def reported(name: str) -> Iterator[None]:
    """Turns the many ways in which unpacking fails into one message."""
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno not in (None, 22):
            raise  # A full disk is no fault of the archive's.
        raise DataError(f"{name} is cut short or damaged ({error}). Copy it again.") from error


@contextlib.contextmanager
def opened(location: str) -> Iterator[IO[bytes]]:
    """A file to stream, unpacked if its name says so. Of an archive, the first table or FASTA file."""
    with files.open_binary(location) as raw, reported(location):
        if not is_archive(location):
            yield fsspec.compression.compr[fsspec.utils.infer_compression(location)](raw, mode="rb")
            return
        seen = []
        for name, member in members(raw, location):
            if name.lower().endswith(_STREAMED) and "/." not in f"/{name}".removeprefix("/."):
                yield member
                return
            seen.append(name)
    raise DataError(f"{location} holds no table or FASTA file among: {', '.join(seen[:20])}.")


def members(raw: IO[bytes], archive: str) -> Iterator[tuple[str, IO[bytes]]]:
    """The files of a zip or tar, each to be read before the next is asked for. Links are refused."""
    total = count = 0

    def admit(name: str, size: int, is_link: bool) -> None:
        nonlocal total, count
        total, count = total + size, count + 1
        if is_link:
            raise DataError(f"{archive} holds a link or device, {name!r}. Unpack it yourself.")
        if total > limits.ARCHIVE_BYTES or count > limits.ARCHIVE_FILES:
            most = f"{limits.ARCHIVE_BYTES:,} bytes or {limits.ARCHIVE_FILES:,} files"
            raise DataError(f"{archive} unpacks to over the limit of {most}. Unpack it yourself.")

    is_zip = raw.read(2) == b"PK"
    raw.seek(0)
    with reported(archive):
        if is_zip:
            packed = zipfile.ZipFile(raw)
            # zipfile never gives more than the size that a member declares.
            for entry in packed.infolist():
                admit(entry.filename, entry.file_size, stat.S_ISLNK(entry.external_attr >> 16))
            for entry in packed.infolist():
                if not entry.filename.endswith(("/", "\\")):
                    yield entry.filename, packed.open(entry)
            return
        with tarfile.open(fileobj=raw) as tar:
            for info in tar:
                admit(info.name, info.size, not (info.isfile() or info.isdir()))
                if member := tar.extractfile(info):
                    yield info.name, member


def unpack(archive: Path, folder: Path, name: str) -> None:
    """Replace a folder with all of an archive's files, or leave it as it is."""
    aside = folder.with_name(f".{folder.name}{files.PARTIAL_SUFFIX}")
    shutil.rmtree(aside, ignore_errors=True)
    aside.mkdir(parents=True)
    try:
        with archive.open("rb") as raw, reported(name):
            for inner, member in members(raw, name):
                parts = [part for part in re.split(r"[/\\]", inner) if part not in ("", ".")]
                if not parts or ".." in parts or re.match(r"[/\\]|[A-Za-z]:", inner):
                    raise DataError(f"{name} holds {inner!r}, which leads outside its folder. Do not use it.")
                target = aside.joinpath(*(re.sub(r'[\x00-\x1f<>:"|?*]', "_", part) for part in parts))
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as output:
                    shutil.copyfileobj(member, output, 2**20)
        shutil.rmtree(folder, ignore_errors=True)
        aside.rename(folder)
    finally:
        shutil.rmtree(aside, ignore_errors=True)


def is_whole(path: Path) -> bool:
    """False for a zip or gzip file that is cut short. Other files do not tell."""
    with path.open("rb") as raw:
        start = raw.read(4)
    if start.startswith(b"\x1f\x8b"):
        try:
            with gzip.open(path) as file:
                while file.read(2**22) and file.tell() <= limits.ARCHIVE_BYTES:
                    pass
        except _DAMAGE:
            return False
    return start != b"PK\x03\x04" or zipfile.is_zipfile(path)
