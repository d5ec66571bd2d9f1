"""How a study's numbers were made, in words, from what its tables record."""

import duckdb


def describe_inputs(connection: duckdb.DuckDBPyConnection) -> str:
    rows = connection.sql("SELECT name, value, digest FROM provenance WHERE section = 'inputs'").fetchall()
    return "; ".join(
        f"{name}: {value}" + (f" (SHA-256 {digest[:12]})" if digest else "") for name, value, digest in rows
    )


def describe_methods(connection: duckdb.DuckDBPyConnection) -> str:
    return " ".join(text for (text,) in connection.sql("SELECT description FROM calibration").fetchall())


def recorded_value(connection: duckdb.DuckDBPyConnection, section: str, name: str) -> str | None:
    query = "SELECT string_agg(value, ', ' ORDER BY value) FROM provenance WHERE section = ? AND name = ?"
    return connection.execute(query, [section, name]).fetchall()[0][0]


def recorded_primers(connection: duckdb.DuckDBPyConnection) -> tuple[str, str] | None:
    return None
