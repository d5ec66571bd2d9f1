"""The lake's files: tables, the record of each step, and per-file results."""

import contextlib
import hashlib
import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from traplake.lake import files
from traplake.lake.schema import Table


def key_of(*parts: Any) -> str:
    """A digest of JSON-like values, settings sections among them."""
    text = json.dumps(parts, sort_keys=True, default=lambda section: section.model_dump(mode="json"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def digest_of(location: str) -> str:
    with files.open_binary(location) as file:
        digest = hashlib.sha256()
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


class Lake:
    """Files below one root, named by their path from it."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._fetched: dict[str, Path] = {}
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def location(self, name: str) -> str:
        return files.join(self.root, name)

    def exists(self, name: str) -> bool:
        return files.stamp_of(self.location(name)) is not None

    def names(self, folder: str) -> list[str]:
        fs, path = files.filesystem(self.location(folder))
        return (
            [f"{folder}/{name}" for name in files.list_files(self.location(folder))] if fs.isdir(path) else []
        )

    def local(self, name: str) -> Path:
        """A local path to read a file from. A remote file is fetched once."""
        if not files.is_url(self.root):
            return Path(self.location(name))
        if name not in self._fetched:
            self._scratch = self._scratch or tempfile.TemporaryDirectory()
            target = Path(tempfile.mkdtemp(dir=self._scratch.name), Path(name).name)
            with files.reaching(self.location(name)) as (fs, path):
                fs.get_file(path, str(target))
            self._fetched[name] = target
        return self._fetched[name]

    def writing(self, name: str) -> contextlib.AbstractContextManager[Path]:
        """A local path whose content becomes `name` when the block ends without error."""
        self._fetched.pop(name, None)
        return files.written_aside(self.location(name))

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            self._fetched.pop(name, None)
            fs, path = files.filesystem(self.location(name))
            with contextlib.suppress(FileNotFoundError):
                fs.rm_file(path)

    def clear_partial_files(self) -> None:
        """Remove what a killed run left half written. Only the lock's holder may call this."""
        if not files.is_url(self.root):
            for path in Path(self.root).rglob(f".*{files.PARTIAL_SUFFIX}*"):
                if path.is_file():
                    path.unlink()

    def read_json(self, name: str) -> Any:
        """A JSON file's content, or None if it is not there."""
        return json.loads(files.read_bytes(self.location(name))) if self.exists(name) else None

    def write_json(self, name: str, content: Any) -> None:
        with self.writing(name) as path:
            path.write_text(json.dumps(content), "utf-8")

    def scan(self, table: Table) -> pl.LazyFrame:
        return pl.scan_parquet(self.local(table_file(table)), glob=False, hive_partitioning=False)

    def write(self, table: Table, frame: pl.DataFrame | pl.LazyFrame) -> str:
        """Store a table and return its digest. A lazy frame is streamed, in the order it has."""
        with self.writing(table_file(table)) as path:
            if isinstance(frame, pl.DataFrame):
                table.conform(frame).sort(table.key, maintain_order=True).rechunk().write_parquet(path)
            else:
                table.conform(frame).sink_parquet(path)
            return digest_of(str(path))


class Scratch(Lake):
    """A throwaway lake that can also read the per-file results of a study's own."""

    def __init__(self, root: str, kept: Lake) -> None:
        super().__init__(root)
        self.kept = kept

    def names(self, folder: str) -> list[str]:
        return [*super().names(folder), *self.kept.names(folder)]

    def local(self, name: str) -> Path:
        return super().local(name) if self.exists(name) else self.kept.local(name)


def table_file(table: Table) -> str:
    return f"tables/{table.name}.parquet"
