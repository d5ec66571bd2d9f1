"""docs/schema.md, written from the declarations."""

from traplake.lake.snapshot import queries
from traplake.lake.step import Flow
from traplake.lake.tables.samples import PROBLEMS

_SQL_TYPES = {"String": "text", "Int64": "integer", "Float64": "number", "Boolean": "boolean", "Date": "date"}

_OPENING = """\
# Schema

`make docs` writes this page from the table declarations. The same descriptions are comments in
`lake.duckdb` and column docs in Dagster. Units are suffixes: `_px`, `_mm`, `_g`. Key columns are bold.
"""


def schema_page(flow: Flow) -> str:
    lines = [_OPENING, "## Views\n", "| View | Holds |", "|---|---|"]
    lines += [
        f"| [`{v.name}`](../sql/views/{v.name}.sql) | {_cell(v.description)} |" for v in queries("views")
    ]
    lines += ["\n## Example questions\n"]
    lines += [
        f"- [{query.name}](../sql/examples/{query.name}.sql): {query.description}"
        for query in queries("examples")
    ]
    lines += ["\n## Tables"]
    for table in sorted([*flow.tables, PROBLEMS], key=lambda table: table.name):
        lines += [
            f"\n### {table.name}\n",
            f"{table.description}\n",
            "| Column | Type | Meaning |",
            "|---|---|---|",
        ]
        for column in table.columns:
            name = f"**`{column.name}`**" if column.name in table.key else f"`{column.name}`"
            kind = _SQL_TYPES.get(str(column.type), str(column.type.base_type()).lower())
            link = f" Joins `{column.refers_to}`." if column.refers_to else ""
            lines.append(f"| {name} | {kind} | {_cell(column.description)}{link} |")
    return "\n".join(lines) + "\n"


def _cell(text: str) -> str:
    return text.replace("|", "\\|")
