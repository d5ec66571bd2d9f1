"""How a table is declared. Schemas, checks, comments and the schema page all come from this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

TEXT = pl.String()
INTEGER = pl.Int64()
NUMBER = pl.Float64()
FLAG = pl.Boolean()
DATE = pl.Date()


@dataclass(frozen=True)
class Column:
    name: str
    type: pl.DataType
    description: str
    refers_to: str | None = None
    """`table.column` in which every value of this column must occur."""


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    key: tuple[str, ...]
    """Columns that identify a row. Null counts as a value."""
    columns: tuple[Column, ...]
    keeps_other_columns: bool = False

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({column.name: column.type for column in self.columns})

    def empty(self) -> pl.DataFrame:
        return pl.DataFrame(schema=self.schema)

    def from_rows(self, rows: Sequence[Mapping[str, object]]) -> pl.DataFrame:
        return pl.DataFrame(rows, schema=self.schema)

    def conform[Frame: (pl.DataFrame, pl.LazyFrame)](self, frame: Frame) -> Frame:
        """The declared columns, typed and in order; those that the frame lacks are null."""
        given, declared = frame.collect_schema(), self.schema
        others = [name for name in given if name not in declared] if self.keeps_other_columns else []
        return frame.with_columns(
            (pl.col(name) if name in given else pl.repeat(None, pl.len())).cast(dtype).alias(name)
            for name, dtype in declared.items()
        ).select(pl.selectors.by_name(*declared, *others))
