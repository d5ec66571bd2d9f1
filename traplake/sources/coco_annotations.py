"""A study's COCO files as rows of `annotations`, tied to its photos."""

import posixpath
from dataclasses import dataclass

import numpy as np
import polars as pl

from traplake.errors import Problem
from traplake.lake.run import Notes, Run, Task
from traplake.lake.store import key_of
from traplake.lake.tables.vision import ANNOTATIONS
from traplake.sources.coco import read_coco
from traplake.sources.coco_masks import masks_of, outline_areas
from traplake.sources.codes import listed
from traplake.sources.photo_files import annotation_files
from traplake.sources.photo_names import FileNames
from traplake.sources.photo_trays import Photo
from traplake.sources.photos import oriented_masks
from traplake.vision.detections import Detections, Size
from traplake.vision.mask_rows import masks_in, rows_of, with_millimetres
from traplake.vision.overlaps import box_areas, box_overlaps

_VERSION = 1
_LABELS = ("coarse_class", "taxon", "taxon_rank", "tentative_taxa", "shape", "crowd", "polygons")
_SAME_BOX_IOU = 0.9


@dataclass(frozen=True)
class Annotated:
    photo: Photo
    rows: pl.DataFrame


def attach_annotations(run: Run, photos: list[Photo]) -> list[Annotated]:
    """Find each annotated photo, and add those that have no file. A later COCO file replaces an earlier."""
    splits = annotation_files(run)
    tasks = [Task(uri, None, (uri,)) for uri in splits]
    names, absent = FileNames([photo.name for photo in photos]), dict[str, int]()
    annotated: dict[int, Annotated] = {}
    for result in run.per_file("annotations", _parse, tasks, key=_VERSION).done:
        source, notes, frame = result.task.name, result.notes(), result.frame()
        run.problems += [Problem("warning", f"{source}: {message}") for message in notes["warnings"]]
        replaced, start = [], 0
        for file_name, size, stated, count in notes["images"]:
            rows, start = frame.slice(start, count), start + count
            fitting = _fitting(names, photos, file_name, source, splits[source])
            if not fitting and file_name not in absent:
                absent[file_name] = len(photos)
                width, height = size if stated else (None, None)
                photos.append(
                    Photo(file_name, None, None, width, height, px_per_mm=run.settings.vision.px_per_mm)
                )
            photo = photos[at := fitting[0] if fitting else absent[file_name]]
            fault = f"could be any of {listed(photos[each].name for each in fitting)}. Give its folder too."
            framed = fault if len(fitting) > 1 else _framed(rows, tuple(size), stated, photo)
            if isinstance(framed, str):
                run.problems.append(Problem("error", f"{source}: {file_name} {framed}"))
                continue
            if at in annotated:
                replaced.append(file_name)
                if framed.is_empty():
                    continue
            annotated[at] = Annotated(photo, framed)
            photo.annotation_file, photo.split = source, splits[source] or photo.split
            photo.annotation_digest = key_of(result.file, start, count, photo.digest)
        if replaced:
            message = f"{source} lists {listed(replaced)} again. The later annotations and split are used."
            run.problems.append(Problem("warning", message))
    if absent:
        message = f"Annotated photos without a file cannot be scored or learnt from: {listed(absent)}."
        run.problems.append(Problem("warning", f"{message} Add their folder to inputs.images."))
    return list(annotated.values())


def annotation_table(annotated: list[Annotated]) -> pl.LazyFrame:
    """Once the photos have their ids and samples. Lazy, since it is in order already and may be large."""
    if not annotated:
        return ANNOTATIONS.empty().lazy()
    annotated = sorted(annotated, key=lambda each: each.photo.image_id)
    photos = pl.DataFrame(
        [(each.photo.image_id, each.photo.sample_code, each.photo.px_per_mm) for each in annotated],
        schema={"image_id": pl.String, "sample_code": pl.String, "px_per_mm": pl.Float64},
        orient="row",
    )
    owners = np.repeat(np.arange(len(annotated)), [len(each.rows) for each in annotated])
    return with_millimetres(
        pl.concat([each.rows for each in annotated], rechunk=True).with_columns(*photos[owners])
    ).lazy()


def _fitting(
    names: FileNames, photos: list[Photo], file_name: str, source: str, split: str | None
) -> list[int]:
    """Where photos share a name, the COCO file's own folder, and then its split, tell which is meant."""
    fitting = names.best(file_name)
    if len(fitting) > 1:
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(source), file_name))
        hint = split or posixpath.splitext(posixpath.basename(source))[0]
        fitting = [at for at in fitting if posixpath.normpath(photos[at].name) == beside] or fitting
        fitting = [at for at in fitting if f"/{hint}" in f"/{photos[at].name}"] or fitting
    return fitting[:1] if len({photos[at].digest for at in fitting}) == 1 else fitting


def _framed(rows: pl.DataFrame, size: Size, stated: bool, photo: Photo) -> pl.DataFrame | str:
    """The rows in the frame of the photo as displayed, or why they cannot be."""
    if not (photo.uri and photo.width_px and photo.height_px) or size == (photo.width_px, photo.height_px):
        return rows
    displayed, orientation = (photo.width_px, photo.height_px), photo.orientation or 1
    if not stated:
        return rows.with_columns(rows_of(masks_in(rows, size).moved(0, 0, displayed))["mask"])
    if orientation > 4 and size[::-1] == displayed:
        turned = rows_of(oriented_masks(masks_in(rows, size), orientation)).drop("area_px")
        return rows.with_columns(*turned, polygons=pl.lit(None, rows.schema["polygons"]))
    return (
        f"was annotated at {size[0]}×{size[1]} pixels, but {photo.name} is {displayed[0]}×{displayed[1]}. "
        "Its annotations are not used. Give the photo that they were drawn on."
    )


def _parse(locations: list[str]) -> tuple[pl.DataFrame, Notes]:
    coco = read_coco(locations[0])
    frames, images, twins = [ANNOTATIONS.empty()], [], 0
    for image in coco.images:
        masks = _without_twin_boxes(masks_of(coco, image))
        twins += len(image.entries) - len(masks)
        images.append((image.file_name, masks.size, image.size is not None, len(masks)))
        areas, repaired = outline_areas(masks)
        labels = [pl.Series(name, masks.data[name].tolist(), ANNOTATIONS.schema[name]) for name in _LABELS]
        rows = rows_of(masks).with_columns(
            *labels,
            annotation_id=np.arange(len(masks)) + 1,
            area_px=pl.Series(np.where(masks.data["shape"] == "none", np.nan, areas), nan_to_null=True),
            repaired=repaired,
            stated_area_px=masks.data["area"],
        )
        frames.append(ANNOTATIONS.conform(rows))
    frame = pl.concat(frames)
    found = {
        "polygon(s) cross themselves and were repaired; see `annotations.repaired`.": frame["repaired"].sum(),
        "annotation(s) cover no pixel but are counted. Remove any that is no animal.": frame[
            "length_px"
        ].null_count(),
        "annotation(s) are crowds, so the detector counts their photos.": frame["crowd"].sum(),
        "box(es) repeat an outline and are left out.": twins,
    }
    warnings = [f"{count:,} {what}" for what, count in found.items() if count]
    if empty := [name for name, _, _, count in images if not count]:
        warnings.append(
            f"nothing is marked on {listed(empty)}. They are taken as not yet counted, not as empty."
        )
    return frame, {"images": images, "warnings": warnings}


def _without_twin_boxes(masks: Detections) -> Detections:
    """Label Studio's importer gives each object both a polygon and a box, and exports the two apart."""
    boxed, outlined = (np.flatnonzero(masks.data["shape"] == shape) for shape in ("box", "polygon"))
    box, polygon, shared = box_overlaps(masks.boxes[boxed], masks.boxes[outlined])
    areas = box_areas(masks.boxes)
    twins = boxed[box[shared >= _SAME_BOX_IOU * (areas[boxed[box]] + areas[outlined[polygon]] - shared)]]
    return masks[np.setdiff1d(np.arange(len(masks)), twins)]
