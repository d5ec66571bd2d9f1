"""A study's annotated photos, for training and scoring."""

from dataclasses import dataclass

import polars as pl

from traplake.lake.run import Run
from traplake.lake.tables.vision import ANNOTATED_IMAGES, ANNOTATIONS
from traplake.vision.detections import Detections
from traplake.vision.mask_rows import masks_in


@dataclass(frozen=True)
class AnnotatedPhoto:
    image_id: str
    sample_code: str | None
    split: str | None
    location: str
    digest: str
    animals: Detections
    """Arthropods only. Where `data["shape"]` is `box`, the mask is a filled box and not an outline."""
    others: Detections
    """Debris, edges and unidentifiable objects; see `data["coarse_class"]`."""


def annotated_photos(run: Run, image_ids: list[str] | None = None) -> list[AnnotatedPhoto]:
    """All, or those named, in the order of their ids. Needs ANNOTATED_IMAGES and ANNOTATIONS."""
    wanted = pl.lit(True) if image_ids is None else pl.col("image_id").is_in(image_ids)
    annotations = run.scan(ANNOTATIONS).filter(wanted).drop("polygons").collect()
    by_photo = annotations.partition_by("image_id", as_dict=True)
    photos = []
    for image in run.read(ANNOTATED_IMAGES).filter(wanted).iter_rows(named=True):
        rows = by_photo.get((image["image_id"],), annotations.clear())
        size, counted = (image["width_px"], image["height_px"]), pl.col("coarse_class") == "arthropod"
        photos.append(
            AnnotatedPhoto(
                image["image_id"],
                image["sample_code"],
                image["split"],
                run.locate(image["uri"]),
                image["digest"],
                masks_in(rows.filter(counted), size),
                masks_in(rows.filter(~counted), size),
            )
        )
    return photos
