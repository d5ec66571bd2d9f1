"""Files fetched once, verified, and kept for every study on this machine."""

import datetime
import hashlib
import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import filelock
import platformdirs

from traplake import limits
from traplake.errors import DataError
from traplake.lake.files import written_aside
from traplake.sources.services.client import BadReply, Client, Refused, public, refuse_web_page

CACHE_VARIABLE = "TRAPLAKE_CACHE"


@dataclass(frozen=True)
class RemoteFile:
    url: str = field(repr=False)
    uri: str
    """Its place in a study."""
    source: str
    size: int | None = None
    md5: str | None = None
    licence: str | None = None
    version: str | None = None
    """Names the content, for a file that has no checksum and whose address does not name it."""
    verify: Callable[[Path], None] | None = None
    """Raises BadReply unless the file is whole."""
    key: Mapping[str, str] | None = field(default=None, repr=False)
    optional: bool = False
    """The run goes on without it: of thousands of photos, a few are always gone or broken."""

    @property
    def cached(self) -> Path:
        """Where the cache keeps it. A file appears there only once it is verified."""
        name = hashlib.sha256((self.md5 or self.version or self.url).encode()).hexdigest()[:40]
        return Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("traplake"), name[:2], name)


def this_month(name: str) -> str:
    """A version for what may be revised without notice, so that new studies do not get it stale for ever."""
    return f"{name} {datetime.date.today():%Y-%m}"


def md5_of(path: Path) -> str:
    with path.open("rb") as content:
        return hashlib.file_digest(content, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def is_copy(path: Path, file: RemoteFile) -> bool:
    try:
        _verify(path, file)
    except (BadReply, FileNotFoundError):
        return False
    return True


def _verify(path: Path, file: RemoteFile) -> None:
    size = path.stat().st_size
    if file.size is not None and size != file.size:
        raise BadReply(f"it sent {size:,} of {file.size:,} bytes")
    if file.md5 and md5_of(path) != file.md5:
        raise BadReply("the file does not have the checksum that the service lists")
    if not size and file.size is None:
        raise BadReply("it sent an empty file")
    if file.verify:
        file.verify(path)


def fetch(client: Client, file: RemoteFile) -> Path:
    """The file in the cache, downloaded if it is not there."""
    target = file.cached
    target.parent.mkdir(parents=True, exist_ok=True)
    part = target.with_suffix(".part")
    # One lock for each of the 256 folders, so that photos do not leave a lock file each.
    with filelock.FileLock(target.parent / ".lock"):
        while not is_copy(target, file):
            before = _size(part)
            try:
                client.retrying(file.url, lambda: _download(client, file, part))
            except DataError:
                # On a poor line a large file takes many attempts; they are free while it grows.
                if client.stopped.is_set() or _size(part) <= before:
                    raise
            else:
                part.replace(target)
                break
    return target


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _download(client: Client, file: RemoteFile, part: Path) -> None:
    if not file.md5:
        # Without a checksum, nothing would show that the rest belongs to the same file.
        part.unlink(missing_ok=True)
    try:
        if not part.exists() or _size(part) != file.size:
            _receive(client, file, part)
    except BaseException:
        if not file.md5:
            part.unlink(missing_ok=True)
        raise
    try:
        _verify(part, file)
    except BadReply:
        if not (file.md5 and _size(part) < (file.size or 0)):
            part.unlink()
        raise


def _receive(client: Client, file: RemoteFile, part: Path) -> None:
    start = _size(part)
    # Some servers label a .gz file as compressed in transit; it must still be stored as it is.
    as_sent = public(file.url).endswith("gz")
    headers = {"Accept-Encoding": "identity"} if file.md5 or as_sent else {}
    try:
        with client.stream(
            file.url, headers | ({"Range": f"bytes={start}-"} if start else {}), file.key
        ) as reply:
            if reply.status_code != 206:
                start = 0
            elif not reply.headers.get("Content-Range", "").startswith(f"bytes {start}-"):
                part.unlink(missing_ok=True)
                raise BadReply("it sent another part of the file than was asked for")
            part.touch()
            with part.open("r+b") as output:
                output.seek(start)
                for block in reply.iter_raw() if as_sent else reply.iter_bytes():
                    if not output.tell() and not file.uri.endswith((".html", ".htm")):
                        refuse_web_page(block)
                    output.write(block)
                    if client.stopped.is_set() or output.tell() > (file.size or limits.ARCHIVE_BYTES):
                        break
                output.truncate()
    except Refused as error:
        if not start or error.status not in (403, 416):
            raise
        part.unlink()
        raise BadReply("it refuses to resume") from None
    if client.stopped.is_set():
        raise BadReply("the run was stopped")
    if _size(part) > limits.ARCHIVE_BYTES:
        part.unlink()
        raise DataError(f"{public(file.url)} is over the limit of {limits.ARCHIVE_BYTES:,} bytes.")


def place(source: Path, target: Path) -> None:
    """Give a study its own name for a file, which takes no space where both are on one disk."""
    with written_aside(target) as aside:
        try:
            aside.hardlink_to(source)
        except OSError:
            shutil.copyfile(source, aside)
