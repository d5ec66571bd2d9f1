"""The report's checks. Each is a query and how to show it; one with no rows is left out."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from traplake.lake.snapshot import queries
from traplake.publish.methods import Lake

_MOST_POINTS = 1500


@dataclass(frozen=True)
class Panel:
    query: str
    """The name of a file in sql/report/, whose comment is the panel's note."""
    title: str
    kind: Literal["table", "points", "rows", "columns"] = "table"
    """`points` are rows of name, x, y and maybe lower and upper; bars are rows of name, value and text."""


SECTIONS = {
    "Estimates against truth": (
        Panel("held_out_estimates", "Sorted samples, each left out of the fit", "points"),
        Panel("method_scores", "The methods compared"),
    ),
    "Reads": (
        Panel("read_fates", "What became of the reads", "rows"),
        Panel("poorest_libraries", "Libraries that kept least"),
    ),
    "Photos": (
        Panel("detector_counts", "The detector against annotations", "points"),
        Panel("detector_scores", "The detector's scores"),
        Panel("classifier_scores", "Sorting detections into groups"),
    ),
    "Validation": (
        Panel("masks_by_sample", "Masks against specimens", "points"),
        Panel("masks_without_springtails", "Without springtails", "points"),
        Panel("masks_by_order", "By order"),
        Panel("label_ranks", "How far the labels reach"),
        Panel("mask_sizes", "Sizes of the masks", "columns"),
        Panel("taxa_found", "Taxa found by reads and by sorting"),
        Panel("paper_figures", "Against the MassID45 paper"),
    ),
    "Leaderboard": (Panel("leaderboard", "Detectors compared"),),
}


def sections(lake: Lake) -> dict[str, list[dict[str, Any]]]:
    return {name: list(_filled(lake, panels)) for name, panels in SECTIONS.items()}


def _filled(lake: Lake, panels: tuple[Panel, ...]) -> Iterator[dict[str, Any]]:
    files = {query.name: query for query in queries("report")}
    for panel in panels:
        query = files[panel.query]
        if (rows := lake.sql(query.sql).pl()).is_empty():
            continue
        shown = {
            "id": panel.query,
            "title": panel.title,
            "note": query.description,
            "table": None,
            "chart": None,
        }
        if panel.kind == "table":
            yield shown | {"table": _table(rows)}
        elif panel.kind == "points":
            if rows.height > _MOST_POINTS:
                shown["note"] = f"{query.description} A random {_MOST_POINTS:,} of {rows.height:,} are shown."
                rows = rows.sample(_MOST_POINTS, seed=0)
            points = rows.with_columns(pl.selectors.numeric().cast(pl.Float64).round(1)).rows()
            yield shown | {"chart": {"points": points, "x": rows.columns[1], "y": rows.columns[2]}}
        else:
            bars = [{"name": name, "value": float(value), "text": text} for name, value, text in rows.rows()]
            yield shown | {"chart": {panel.kind: bars, "title": panel.title, "unit": rows.columns[1]}}


def _table(rows: pl.DataFrame) -> dict[str, Any]:
    """Columns without any value are dropped. A title that ends in % marks shares."""
    rows = rows.select(column for column in rows if column.null_count() < rows.height)

    def text(title: str, value: Any) -> str:
        if value is None or isinstance(value, str):
            return value or "–"
        if title.endswith("%"):
            return f"{100 * value:.1f}"
        return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"

    return {
        "titles": rows.columns,
        "numeric": [dtype.is_numeric() for dtype in rows.dtypes],
        "rows": [[text(*cell) for cell in row.items()] for row in rows.iter_rows(named=True)],
    }
