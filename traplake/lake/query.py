"""Queries on a study's published snapshot."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from traplake.errors import DataError
from traplake.layout import DEFAULT_LAKE, SNAPSHOT_FILE, lake_location, read_study_file

if TYPE_CHECKING:
    import polars as pl


def literal(text: str | os.PathLike[str]) -> str:
    """Text as an SQL string, for the few statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class PublishedLake:
    """A study's tables and views as its last finished run left them."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = Path(directory).resolve()
        self._lake = lake_location(self.directory, read_study_file(self.directory).get("lake", DEFAULT_LAKE))

    def sql(self, query: str, parameters: Sequence[Any] | Mapping[str, Any] | None = None) -> pl.DataFrame:
        """Run a query on the newest snapshot. `?` and `$name` stand for parameters."""
        import polars as pl

        with self.connect() as connection:
            rows = connection.sql(query, params=parameters)
            return pl.DataFrame() if rows is None else rows.pl()

    @contextlib.contextmanager
    def connect(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """A read-only connection that stays on one snapshot, whatever later runs publish."""
        # DuckDB caches databases by path, so the file is attached to a fresh in-memory one.
        with duckdb.connect() as connection:
            connection.execute(f"ATTACH {literal(self._snapshot())} AS lake (READ_ONLY); USE lake")
            yield connection

    def _snapshot(self) -> Path:
        path = self._fetch() if "://" in self._lake else Path(self._lake, SNAPSHOT_FILE)
        if path is None or not path.exists():
            raise DataError(f"{self.directory} has no tables yet. Build them with `traplake run`.")
        return path

    def _fetch(self) -> Path | None:
        """A local copy of a remote snapshot, renewed when the remote one changes."""
        from traplake.lake import files
        from traplake.lake.store import key_of

        remote = files.join(self._lake, SNAPSHOT_FILE)
        if (stamp := files.stamp_of(remote)) is None:
            return None
        copy = self.directory / ".snapshots" / f"{key_of(remote, stamp)}.duckdb"
        if not copy.exists():
            with files.written_aside(copy) as aside, files.reaching(remote) as (fs, path):
                fs.get_file(path, str(aside))
            for old in set(copy.parent.glob("*.duckdb")) - {copy}:
                with contextlib.suppress(OSError):
                    old.unlink()
        return copy
