"""Dagster's SQLite event log, with its connections kept for the length of a run.

The stock class builds a new engine for each of a run's several thousand statements, which takes
longer than a small study's work. The files are the same, so the UI reads them with the stock class.
"""

import contextlib
from collections.abc import Iterator
from functools import cached_property

import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME


class PooledEventLog(SqliteEventLogStorage):
    @cached_property
    def _engines(self) -> dict[str, sqlalchemy.Engine]:
        return {}

    @contextlib.contextmanager
    def run_connection(self, run_id: str | None = None) -> Iterator[sqlalchemy.Connection]:
        shard = run_id or INDEX_SHARD_NAME
        if shard not in self._engines:
            with super().run_connection(shard):  # creates the tables
                pass
            engine = sqlalchemy.create_engine(self.conn_string_for_shard(shard), connect_args={"timeout": 30})
            # Safe in WAL mode: a power cut can lose the last events but cannot damage the file.
            sqlalchemy.event.listen(
                engine, "connect", lambda db, _: db.execute("PRAGMA synchronous = NORMAL")
            )
            self._engines[shard] = engine
        with self._engines[shard].begin() as connection:
            yield connection

    def index_connection(self) -> contextlib.AbstractContextManager[sqlalchemy.Connection]:
        return self.run_connection(INDEX_SHARD_NAME)

    def dispose(self) -> None:
        for engine in self._engines.values():
            engine.dispose()
        super().dispose()
