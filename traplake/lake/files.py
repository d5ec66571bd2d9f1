"""Files on any fsspec filesystem. A location is a local path or a URL."""

import contextlib
import io
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import fsspec

from traplake.errors import DataError

PARTIAL_SUFFIX = ".partial"
_CREDENTIALS = re.compile(
    r"://[^/:@]*:(?!\d+/)[^@]*@|[?&][\w-]*(signature|sig|token|key|secret)=", re.IGNORECASE
)


def is_url(location: str) -> bool:
    return "://" in location


def filesystem(location: str) -> tuple[Any, str]:
    """The filesystem of a location and the path within it. Wildcards in a name are plain text."""
    if not is_url(location):
        return fsspec.filesystem("file"), Path(location).absolute().as_posix()
    if _CREDENTIALS.search(location):
        # A location is copied into study.toml, tables and logs, so this message does not repeat it.
        raise DataError(
            f"A {location.partition('://')[0]} URL holds a password or a signature, which a study must not "
            "store. Take it out, and give it through the environment or fsspec's configuration."
        )
    try:
        return fsspec.core.url_to_fs(location, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise DataError(f"{location}: {error}. For s3:// URLs, install traplake[s3].") from error


@contextlib.contextmanager
def reaching(location: str) -> Iterator[tuple[Any, str]]:
    """As `filesystem`, and a server's refusal or silence becomes a message that names the location."""
    try:
        yield filesystem(location)
    except Exception as error:
        # Each of fsspec's backends raises its own client's classes.
        if isinstance(error, DataError | FileNotFoundError) or not is_url(location):
            raise
        raise DataError(
            f"{location}: {error}. Check the address, the network and your credentials."
        ) from error


def open_binary(location: str) -> IO[bytes]:
    """Open a file for reading, as it is stored."""
    try:
        with reaching(location) as (fs, path):
            return io.BufferedReader(fs.open(path, "rb")) if is_url(location) else Path(path).open("rb")
    except OSError as error:
        reason = error.strerror or "no such file"
        raise DataError(f"{location}: cannot be read ({reason}). Check the path.") from error


def read_bytes(location: str) -> bytes:
    with open_binary(location) as file:
        return file.read()


@contextlib.contextmanager
def local_copy(location: str) -> Iterator[Path]:
    """A local path with the file's content and name, for libraries that take nothing else."""
    if not is_url(location):
        open_binary(location).close()
        yield Path(location)
        return
    with tempfile.TemporaryDirectory() as folder, open_binary(location) as source:
        path = Path(folder, location.rsplit("/", 1)[-1])
        with path.open("wb") as target:
            shutil.copyfileobj(source, target, 2**22)
        yield path


def stamp(info: dict[str, Any]) -> str:
    """What changes when a file does, short of reading it: its size, and its ETag or time."""
    return f"{info['size']}:{info.get('ETag') or info.get('mtime') or info.get('created')}"


def stamp_of(location: str) -> str | None:
    """A file's stamp, or None if it is not there."""
    try:
        with reaching(location) as (fs, path):
            return stamp(fs.info(path))
    except (FileNotFoundError, NotADirectoryError):
        return None


def list_files(location: str) -> dict[str, str]:
    """The stamp of every visible file below a folder, by its path there, in order.

    A single file is listed under the empty name.
    """
    with reaching(location) as (fs, root):
        root = root.rstrip("/")
        if not fs.isdir(root):
            if (single := stamp_of(location)) is None:
                raise DataError(f"{location}: no such file or folder. Correct the path, or remove it.")
            return {"": single}
        if is_url(location):
            found = {path[len(root) + 1 :]: stamp(info) for path, info in fs.find(root, detail=True).items()}
        else:
            found = dict(_walk(root, "", frozenset()))
    return {name: found[name] for name in sorted(found) if name and "/." not in f"/{name}"}


def _walk(folder: str, prefix: str, above: frozenset[str]) -> Iterator[tuple[str, str]]:
    # fsspec's own walk does not enter linked folders, which is how sequencing runs are often gathered.
    if (real := os.path.realpath(folder)) in above:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                yield from _walk(entry.path, f"{prefix}{entry.name}/", above | {real})
            else:
                status = entry.stat(follow_symlinks=entry.is_file())
                yield prefix + entry.name, stamp({"size": status.st_size, "mtime": status.st_mtime})


def join(location: str, name: str) -> str:
    return f"{location.rstrip('/')}/{name}" if name else location


@contextlib.contextmanager
def written_aside(target: str | Path) -> Iterator[Path]:
    """Yield a local path to write; the file replaces `target` whole, or not at all.

    Local files are renamed into place. Object stores have no rename, but show an upload only once
    it is complete.
    """
    if is_url(str(target)):
        with tempfile.TemporaryDirectory() as folder:
            yield (aside := Path(folder, "upload"))
            with reaching(str(target)) as (fs, path):
                fs.put_file(str(aside), path)
        return
    target = Path(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    aside = target.with_name(f".{uuid.uuid4().hex[:12]}{PARTIAL_SUFFIX}")
    try:
        yield aside
        with aside.open("rb+") as file:
            os.fsync(file.fileno())
        aside.replace(target)
    finally:
        aside.unlink(missing_ok=True)


def write_bytes(target: str | Path, content: bytes) -> None:
    with written_aside(target) as path:
        path.write_bytes(content)
