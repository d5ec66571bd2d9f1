"""Masks as rows of `annotations` and `detections`, and back."""

import polars as pl

from traplake.vision import rle
from traplake.vision.detections import Detections, Size
from traplake.vision.outlines import lengths_and_widths

BOX_COLUMNS = ("left_px", "top_px", "right_px", "bottom_px")

_KEPT = {name: name for name in ("crowd", "shape", "coarse_class", "taxon", "detection_id")} | {
    "annotation_id": "annotation_id",
    "stated_area_px": "area",
}


def rows_of(masks: Detections) -> pl.DataFrame:
    """The sizes in pixels, the box and the run lengths of each mask."""
    length, width = lengths_and_widths(masks).T
    columns = {"area_px": masks.areas.astype(float), "length_px": length, "width_px": width}
    columns |= dict(zip(BOX_COLUMNS, masks.boxes.T, strict=True))
    return pl.DataFrame(columns, nan_to_null=True).with_columns(
        mask=pl.Series(rle.encode(masks), dtype=pl.String)
    )


def masks_in(rows: pl.DataFrame, size: Size) -> Detections:
    """One photo's rows as masks, with their scores, ids and labels as `data`."""
    masks = rle.decode(size, rows["mask"].to_list(), rows["score"].to_numpy() if "score" in rows else None)
    data = {name: rows[column].to_numpy() for column, name in _KEPT.items() if column in rows}
    if BOX_COLUMNS[0] in rows:
        data["box"] = rows.select(BOX_COLUMNS).to_numpy()
    return masks.with_data(**data)


def with_millimetres(rows: pl.DataFrame) -> pl.DataFrame:
    """From the sizes in pixels and a column `px_per_mm`."""
    scale = pl.col("px_per_mm")
    return rows.with_columns(
        area_mm2=pl.col("area_px") / scale**2,
        length_mm=pl.col("length_px") / scale,
        width_mm=pl.col("width_px") / scale,
    )
