"""Publishing: the Parquet tables and the views become one DuckDB file, swapped in whole."""

import itertools
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib import resources

import duckdb

from traplake.lake.query import identifier, literal
from traplake.lake.schema import Table
from traplake.lake.step import Flow, Record, Step
from traplake.lake.store import Lake, key_of, table_file
from traplake.lake.tables.samples import PROBLEMS
from traplake.layout import SNAPSHOT_FILE

_RECORD = "state/snapshot.json"
_LARGE_ROWS = 500_000


@dataclass(frozen=True)
class Query:
    """A file of sql/: comment lines that say what it is, then one SELECT."""

    name: str
    description: str
    sql: str


def queries(folder: str) -> list[Query]:
    found = []
    for file in sorted((resources.files("traplake") / "sql" / folder).iterdir(), key=lambda f: f.name):
        if file.name.endswith(".sql"):
            text = file.read_text("utf-8")
            comment = itertools.takewhile(lambda line: line.startswith("--"), text.splitlines())
            found.append(Query(file.name[:-4], " ".join(line[2:].strip() for line in comment), text))
    return found


def _snapshot_key(records: Mapping[Step, Record]) -> str:
    return key_of([asdict(r) for r in records.values()], [asdict(view) for view in queries("views")])


def is_published(lake: Lake, flow: Flow) -> bool:
    return lake.exists(SNAPSHOT_FILE) and lake.read_json(_RECORD) == _snapshot_key(flow.records(lake))


def publish(lake: Lake, flow: Flow) -> bool:
    """Publish the lake's tables, unless they are published already."""
    if is_published(lake, flow):
        return False
    records = flow.records(lake)
    digests = {table: record.made[table.name] for step, record in records.items() for table in step.makes}
    problems = [{"step": s.name, **asdict(p)} for s, record in records.items() for p in record.problems]
    digests[PROBLEMS] = lake.write(
        PROBLEMS, PROBLEMS.from_rows([{"position": at, **row} for at, row in enumerate(problems)])
    )
    lake.remove([_RECORD])
    with lake.writing(SNAPSHOT_FILE) as path:
        if lake.exists(SNAPSHOT_FILE):
            shutil.copyfile(lake.local(SNAPSHOT_FILE), path)
        with duckdb.connect(config={"memory_limit": "3GB"}) as connection:
            connection.execute(f"ATTACH {literal(path)} AS lake (TYPE duckdb); USE lake")
            _replace_tables(connection, lake, digests)
            _replace_views(connection)
            connection.execute("CHECKPOINT lake")
    lake.write_json(_RECORD, _snapshot_key(records))
    return True


def _replace_tables(connection: duckdb.DuckDBPyConnection, lake: Lake, digests: dict[Table, str]) -> None:
    connection.execute("CREATE SCHEMA IF NOT EXISTS meta")
    connection.execute("CREATE TABLE IF NOT EXISTS meta.digests (name VARCHAR, digest VARCHAR)")
    held = dict(connection.execute("FROM meta.digests").fetchall())
    wanted = {table.name: digest for table, digest in digests.items()}
    sources = {
        table.name: _source(lake, table) for table in digests if held.get(table.name) != digests[table]
    }
    for name in held:
        if name in sources and _extend(connection, identifier(name), sources[name]):
            del sources[name]
        elif held[name] != wanted.get(name):
            connection.execute(f"DROP TABLE IF EXISTS {identifier(name)}")
    connection.execute("CHECKPOINT lake; BEGIN")
    for table in digests:
        name = identifier(table.name)
        if table.name in sources:
            connection.execute(f"CREATE OR REPLACE TABLE {name} AS FROM {sources[table.name]}")
        comments = [f"COMMENT ON TABLE {name} IS {literal(table.description)}"]
        comments += [
            f"COMMENT ON COLUMN {name}.{identifier(column.name)} IS {literal(column.description)}"
            for column in table.columns
        ]
        connection.execute(";".join(comments))
    connection.execute("DELETE FROM meta.digests")
    connection.execute(
        "INSERT INTO meta.digests SELECT unnest(?), unnest(?)", [[*wanted], [*wanted.values()]]
    )
    connection.execute("COMMIT")


def _source(lake: Lake, table: Table) -> str:
    # Brackets keep DuckDB from reading wildcards in the path as a pattern.
    path = "".join(f"[{c}]" if c in "*?[" else c for c in str(lake.local(table_file(table))))
    return f"read_parquet({literal(path)}, hive_partitioning = false)"


def _extend(connection: duckdb.DuckDBPyConnection, table: str, source: str) -> bool:
    """Append to a large table that has only gained rows. Hashing takes a tenth as long as compressing."""
    old, new = (connection.sql(f"FROM {rows}") for rows in (table, source))
    if (old.columns, old.types) != (new.columns, new.types) or len(old) < _LARGE_ROWS:
        return False
    hashed = "(SELECT *, hash(*COLUMNS(*)) AS row_hash FROM {})".format
    connection.execute(
        "CREATE OR REPLACE TEMP TABLE gained AS "
        f"SELECT row_hash FROM {hashed(source)} ANTI JOIN {hashed(table)} USING (row_hash)"
    )
    if len(old) + len(connection.sql("FROM temp.gained")) != len(new):
        return False
    connection.execute(
        f"INSERT INTO {table} SELECT * EXCLUDE (row_hash) "
        f"FROM {hashed(source)} SEMI JOIN temp.gained USING (row_hash)"
    )
    return True


def _replace_views(connection: duckdb.DuckDBPyConnection) -> None:
    for (name,) in connection.execute("SELECT view_name FROM duckdb_views() WHERE NOT internal").fetchall():
        connection.execute(f"DROP VIEW {identifier(name)}")
    for view in queries("views"):
        connection.execute(f"CREATE VIEW {identifier(view.name)} AS\n{view.sql}")
        connection.execute(f"COMMENT ON VIEW {identifier(view.name)} IS {literal(view.description)}")
