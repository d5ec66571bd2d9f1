"""A study's detections as the classifier sees them: features by sample, read only when asked for."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from traplake.lake.run import Result, Run
from traplake.lake.tables.vision import DETECTIONS, IMAGES
from traplake.models.classifier import crops
from traplake.models.classifier.features import rescaled
from traplake.vision.mask_rows import BOX_COLUMNS

OWNER = pl.coalesce("sample_code", "image_id").alias("owner")
"""What is left out together: a sample, or an annotated photo that belongs to none."""


@dataclass(frozen=True)
class Photo:
    image_id: str
    owner: str
    counted: bool
    size: tuple[int, int]
    scale: float
    detection_ids: np.ndarray
    boxes: np.ndarray
    stored: Result


def describe_photos(run: Run) -> dict[str, list[Photo]]:
    """By owner, the counted or annotated photos that hold a detection. Only new photos are opened."""
    counted = (pl.col("role") == "tray") & pl.col("sample_code").is_not_null()
    images = (
        run.read(IMAGES)
        .filter(counted | pl.col("annotation_file").is_not_null())
        .with_columns(OWNER, counted=counted)
    )
    # Sizes in millimetres and in pixels cannot be mixed.
    scale = 1 / pl.col("px_per_mm") if images["px_per_mm"].null_count() == 0 else pl.lit(1.0)
    found = run.scan(DETECTIONS).select("image_id", "detection_id", *BOX_COLUMNS).collect()
    found = found.sort("image_id", "detection_id")
    ids, boxes = found["detection_id"].to_numpy(), found.select(BOX_COLUMNS).to_numpy()
    spans = found.with_row_index().group_by("image_id").agg(start=pl.col("index").min(), count=pl.len())
    rows: dict[str, dict[str, Any]] = {
        row["image_id"]: row | {"span": slice(row["start"], row["start"] + row["count"])}
        for row in images.with_columns(scale=scale).join(spans, "image_id").sort("image_id").to_dicts()
    }
    tasks = [crops.tray_task(name, r["sample_code"], r["uri"], boxes[r["span"]]) for name, r in rows.items()]
    backbone = run.settings.classifier.backbone
    photos = defaultdict(list)
    for result in run.per_file(
        "crops", crops.describe_tray, tasks, backbone, key=(crops.VERSION, backbone)
    ).done:
        row = rows[result.task.name]
        size, span = (row["width_px"], row["height_px"]), row["span"]
        photos[row["owner"]].append(
            Photo(
                row["image_id"],
                row["owner"],
                row["counted"],
                size,
                row["scale"],
                ids[span],
                boxes[span],
                result,
            )
        )
    return dict(photos)


def features_of(photos: Iterable[Photo]) -> np.ndarray:
    return np.concatenate([rescaled(crops.features_of(photo.stored), photo.scale) for photo in photos])
