"""`traplake sql`."""

from __future__ import annotations

import enum
import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from traplake.cli.app import StudyDirectory, app, say
from traplake.errors import DataError

if TYPE_CHECKING:
    import duckdb

_OVERVIEW = """
SELECT table_name AS name, estimated_size AS rows, comment FROM duckdb_tables() WHERE schema_name = 'main'
UNION ALL SELECT view_name, NULL, comment FROM duckdb_views() WHERE NOT internal ORDER BY name
"""


class Format(enum.StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


@app.command()
def sql(
    directory: StudyDirectory,
    query: Annotated[
        str | None, typer.Argument(help="Without one: a shell on a terminal, else standard input.")
    ] = None,
    format: Annotated[Format, typer.Option(help="How rows are printed.")] = Format.table,
) -> None:
    """Query the study's tables in DuckDB's SQL."""
    from traplake.lake.query import PublishedLake

    lake = PublishedLake(directory)

    def answer(text: str) -> None:
        with lake.connect() as connection:
            print_rows(connection, text, format)

    if query or not sys.stdin.isatty():
        answer(query or sys.stdin.read().strip() or _OVERVIEW)
        return
    answer(_OVERVIEW)
    say("End a query with a semicolon, and leave with `exit`.")
    text = ""
    while True:
        try:
            text += input("   ...> " if text.strip() else "traplake> ") + "\n"
        except EOFError:
            return
        if text.strip().rstrip(";").lower() in ("exit", "quit", ".exit", ".quit"):
            return
        if text.rstrip().endswith(";"):
            try:
                answer(text)
            except DataError as error:
                say(f"error: {error}")
            text = ""


def print_rows(connection: duckdb.DuckDBPyConnection, query: str, format: Format = Format.table) -> None:
    import duckdb

    try:
        if (rows := connection.sql(query)) is None:
            return
        if format is Format.table:
            rows.show(max_rows=100, max_width=None if sys.stdout.isatty() else 10_000)
        elif format is Format.csv:
            _print_csv(rows)
        else:
            _print_json(rows)
    except duckdb.Error as error:
        raise DataError(str(error)) from error


def _print_csv(rows: duckdb.DuckDBPyRelation) -> None:
    import csv

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(rows.columns)
    writer.writerows(rows.select("COLUMNS(*)::VARCHAR").iter_rows())


def _print_json(rows: duckdb.DuckDBPyRelation) -> None:
    objects = rows.set_alias("traplake_row").select("to_json(traplake_row)::VARCHAR")
    opening = "["
    for (text,) in objects.iter_rows():
        sys.stdout.write(opening + _strict(text))
        opening = ",\n"
    sys.stdout.write("[]\n" if opening == "[" else "]\n")


def _strict(text: str) -> str:
    """JSON has no NaN or Infinity, which DuckDB writes bare."""
    if "NaN" in text or "Infinity" in text:
        return json.dumps(json.loads(text, parse_constant=lambda _: None))
    return text
