"""Dagster's SQLite event log, with its connections kept for the length of a run.

The stock class builds a new engine for each of a run's several thousand statements, which takes
longer than a small study's work. The files are the same, so the UI reads them with the stock class.
"""

import contextlib
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage


class PooledEventLog(SqliteEventLogStorage):
    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "PooledEventLog":
        return cls(inst_data=inst_data, **config_value)

    @cached_property
    def _engines(self) -> dict[str, sqlalchemy.Engine]:
        return {}

    @contextlib.contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        if shard not in self._engines:
            with super()._connect(shard):  # creates the tables
                pass
            engine = sqlalchemy.create_engine(self.conn_string_for_shard(shard), connect_args={"timeout": 30})
            # Safe in WAL mode: a power cut can lose the last events but cannot damage the file.
            sqlalchemy.event.listen(
                engine, "connect", lambda db, _: db.execute("PRAGMA synchronous = NORMAL")
            )
            self._engines[shard] = engine
        with self._engines[shard].begin() as connection:
            yield connection

    def has_table(self, table_name: str) -> bool:
        with self.index_connection() as connection:
            return sqlalchemy.inspect(connection).has_table(table_name)

    def dispose(self) -> None:
        for engine in self._engines.values():
            engine.dispose()
        super().dispose()
