"""Checks that a stored table keeps its declared key and links."""

import polars as pl

from traplake.lake.schema import Column, Table
from traplake.lake.step import Flow, Step
from traplake.lake.store import Lake


def describe(table: Table) -> str:
    links = [f"`{c.name}` occurs in `{c.refers_to}`" for c in table.columns if c.refers_to]
    return "; ".join([f"One row per {', '.join(table.key)}", *links]) + "."


def faults(lake: Lake, flow: Flow, step: Step, table: Table) -> list[str]:
    """What is wrong with a table's key, and with its links to and from the tables built before it.

    Each link is checked with the later of its two tables, so that both stem from the same run.
    """
    rows = lake.scan(table)
    found = []
    key = pl.struct(*table.key)
    # Hashes that all differ settle it in a third of the time.
    if repeated := _repeats(rows, key.hash()) and _repeats(rows, key):
        found.append(f"{repeated:,} rows of `{table.name}` repeat another's {', '.join(table.key)}.")
    built = {other.name: other for other in (*step.makes, *flow.upstream(step))}
    for source in built.values():
        for column in source.columns:
            target, _, target_column = (column.refers_to or "").partition(".")
            if target in built and (source == table or (target == table.name and source not in step.makes)):
                found += _dangling(lake, source, column, built[target], target_column)
    return found


def _repeats(rows: pl.LazyFrame, key: pl.Expr) -> int:
    return rows.select(pl.len() - key.n_unique()).collect().item()


def _dangling(lake: Lake, source: Table, column: Column, target: Table, target_column: str) -> list[str]:
    values = lake.scan(source).select(column.name).drop_nulls().unique()
    lost = values.join(lake.scan(target), left_on=column.name, right_on=target_column, how="anti").collect()
    if lost.is_empty():
        return []
    name, example = f"{source.name}.{column.name}", lost.to_series().min()
    return [f"{len(lost):,} values of `{name}`, such as {example!s}, are not in `{target.name}`."]
