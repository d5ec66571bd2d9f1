"""A study's masks for review: drawn on the photos, or as files that labelling tools import."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from traplake.errors import DataError
from traplake.lake.query import PublishedLake
from traplake.progress import track
from traplake.sources.photos import read_photo
from traplake.vision.coco_writer import write_coco
from traplake.vision.detections import Detections, column
from traplake.vision.mask_rows import masks_in
from traplake.vision.overlays import write_overlay

if TYPE_CHECKING:
    from traplake.publish.formats import Request

_PHOTOS = """
    SELECT * FROM images
    WHERE annotation_file IS NOT NULL AND uri IS NOT NULL AND width_px IS NOT NULL
        OR image_id IN (SELECT image_id FROM image_detections WHERE count IS NOT NULL)
    ORDER BY image_id
"""


def write_overlays(request: Request) -> None:
    """A folder with a picture of each photo: detections in colours, annotated animals in green."""
    for photo, found, annotated in _photos(request):
        truth = annotated[annotated.data["coarse_class"] == "arthropod"]
        pixels = read_photo(request.study.locate(photo["uri"]))
        write_overlay(request.out, photo["image_id"], pixels, found, truth)


def write_for_cvat(request: Request) -> None:
    write_coco(request.out, _to_correct(request), polygons=True, scores=False)


def write_for_label_studio(request: Request) -> None:
    """Without the outlines' boxes, which Label Studio's converter would make objects of their own."""
    write_coco(request.out, _to_correct(request), polygons=True, scores=False, boxes=False)


def _to_correct(request: Request) -> Iterator[tuple[str, Detections]]:
    """Each photo's annotations, or its detections if it has none."""
    folders = [folder.rstrip("/") + "/" for folder in request.study.inputs.images]
    for photo, found, annotated in _photos(request):
        uri = photo["uri"]
        name = next((uri[len(f) :] for f in folders if uri.startswith(f)), posixpath.basename(uri))
        labels = zip(annotated.data["taxon"], annotated.data["coarse_class"], strict=True)
        labelled = annotated.with_data(label=[taxon or coarse_class for taxon, coarse_class in labels])
        yield name, labelled[labelled.areas > 0] if len(annotated) else found


def _photos(request: Request) -> Iterator[tuple[dict[str, Any], Detections, Detections]]:
    with PublishedLake(request.study.directory).connect() as lake:
        photos = lake.sql(_PHOTOS).pl()
        if photos.is_empty():
            raise DataError(f"{request.study.directory} has no photos to review. Add some to inputs.images.")
        for photo in track(photos.iter_rows(named=True), "photos", len(photos)):
            size, name = (photo["width_px"], photo["height_px"]), [photo["image_id"]]
            found = lake.sql("FROM detections WHERE image_id = ? ORDER BY detection_id", params=name).pl()
            annotated = lake.sql(
                "FROM annotations WHERE image_id = ? ORDER BY annotation_id", params=name
            ).pl()
            drawn = annotated["polygons"].to_list()
            yield photo, masks_in(found, size), masks_in(annotated, size).with_data(polygons=column(drawn))
