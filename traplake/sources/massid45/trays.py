"""Trays cropped to their animals, with one COCO file for each published split."""

import json
import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import shapely
from PIL import Image, PngImagePlugin

from traplake.errors import DataError, Problem
from traplake.lake.executor import execute
from traplake.lake.files import write_bytes, written_aside
from traplake.lake.run import Run
from traplake.lake.store import key_of
from traplake.lake.tables.downloads import TRAY_MASKS_LEFT_OUT, TRAYS
from traplake.progress import track
from traplake.settings import downloads as places
from traplake.sources.codes import listed
from traplake.sources.massid45 import dataset, patches
from traplake.sources.massid45.labels import confident_and_tentative
from traplake.sources.massid45.patches import LeftOut, Mask
from traplake.sources.photos import read_header, read_photo
from traplake.sources.toras import COARSE_CLASSES
from traplake.taxonomy.tree import Taxonomy
from traplake.vision.polygons import boxes_of, outer_rings
from traplake.vision.tile_masks import paper_masks
from traplake.vision.tiles import tile_grid

MARGIN_PX = 200
_CLASSES = list(COARSE_CLASSES.values())

Box = tuple[int, int, int, int]


def prepare_trays(
    run: Run, uris: Sequence[str], taxonomy_of: Callable[[Collection[str]], Taxonomy]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Write the crops and their COCO files from the raw files. Returns `trays` and the masks left out."""
    left_out: LeftOut = Counter()
    photos = _photos([uri for uri in uris if not uri.lower().endswith((".json", ".npy"))])
    masks = _masks(run, uris, photos, left_out)
    taxonomy = taxonomy_of({label.name for own in masks.values() for mask in own for label in mask.labels})
    labelled = cache(lambda labels: confident_and_tentative(labels, taxonomy))
    if masks and (bare := sorted(set(photos) - set(masks))):
        run.problems.append(Problem("warning", f"Trays without annotations are not cropped: {listed(bare)}."))

    documents: dict[str, dict[str, list[Any]]] = defaultdict(lambda: {"images": [], "annotations": []})
    folder, rows, crops = run.study.directory / places.TRAYS, [], []
    for tray, uri in sorted(photos.items()):
        box = _crop_box(masks.get(tray, []), *read_header(run.locate(uri)).size, uri)
        width, height = box[2] - box[0], box[3] - box[1]
        inside = _moved_into(box, tray, masks.get(tray, []), left_out)
        annotations = _annotations(inside, labelled)
        if tray in masks:
            _add_image(documents[dataset.split_of(tray)], f"{tray}.png", width, height, annotations)
        animals = [item["segmentation"] for item in annotations if item["category_id"] == 1]
        split_count = sum(mask.part_count > 1 and mask.coarse_class == "arthropod" for mask in inside)
        grid, digest = tile_grid(width, height), key_of(run.files.digest(uri), box)
        counts = (len(animals), split_count, len(grid), len(paper_masks(animals, grid).masks))
        rows.append((tray, dataset.split_of(tray), *box[:2], width, height, *counts, digest))
        crops.append((run.locate(uri), box, folder / "images" / f"{tray}.png", digest))

    for _, outcome in track(execute(_write_crop, crops), "Cropping trays", len(crops)):
        if isinstance(outcome, DataError):
            raise outcome
    categories = [{"id": number, "name": name} for number, name in enumerate(_CLASSES, 1)]
    for split, document in documents.items():
        write_bytes(
            run.locate(places.split_file(split)), json.dumps({**document, "categories": categories}).encode()
        )
    kept = {crop[2] for crop in crops} | {folder / f"{split}.json" for split in documents}
    for path in {*folder.glob("images/*.png"), *folder.glob("*.json")} - kept:
        path.unlink()
    reasons = [(*key, count) for key, count in left_out.items()]
    return (
        pl.DataFrame(rows, TRAYS.schema, orient="row"),
        pl.DataFrame(reasons, TRAY_MASKS_LEFT_OUT.schema, orient="row"),
    )


def _photos(uris: Sequence[str]) -> dict[str, str]:
    by_tray = defaultdict(list)
    for uri in uris:
        by_tray[Path(uri).stem].append(uri)
    photos = {}
    for tray, found in by_tray.items():
        if len(edited := [uri for uri in found if "edited" in uri.lower()] or found) > 1:
            raise DataError(f"Tray {tray} has several photos: {listed(edited)}. Keep the edited one.")
        photos[tray] = edited[0]
    return photos


def _exports(run: Run, uris: Sequence[str]) -> list[patches.Export]:
    """Beside the authors' export the others add only debris and the like, so they may fail."""
    documents = [uri for uri in uris if uri.lower().endswith(".json")]
    published = [uri for uri in documents if posixpath.basename(uri) == dataset.AUTHORS_EXPORT]
    exports, others = [], []
    for uri in documents:
        try:
            export = patches.read_export(run.locate(uri))
        except DataError as error:
            if not published or uri in published:
                raise
            run.problems.append(Problem("warning", f"Left out: {str(error).replace(run.locate(uri), uri)}"))
            continue
        if not export:
            others.append(uri)
            continue
        exports.append(export)
        if export.unread:
            message = (
                f"{uri}: labels that are no taxon's name are left off their masks: {listed(export.unread)}."
            )
            run.problems.append(Problem("warning", message))
    if others:
        message = f"Not read, since they are no TORAS COCO export with `toras_path`: {listed(others)}."
        run.problems.append(Problem("note" if exports else "warning", message))
    return exports


def _masks(
    run: Run, uris: Sequence[str], photos: Mapping[str, str], left_out: LeftOut
) -> dict[str, list[Mask]]:
    taken, by_patch = set(run.settings.downloads.samples or dataset.SAMPLES), {}
    for patch, masks in patches.merged(_exports(run, uris), left_out).items():
        if dataset.sample_of(patch[0]) in taken:
            by_patch[patch] = masks
        else:
            left_out.update((patch[0], mask.coarse_class, "sample not taken") for mask in masks)
    positions = {
        posixpath.basename(uri).removesuffix(patches.POSITIONS_SUFFIX): run.locate(uri) for uri in uris
    }
    # A sample with one of its two trays missing would be counted by half.
    for present, what in ((photos, "photo"), (positions, f"TRAY{patches.POSITIONS_SUFFIX}")):
        if lacking := sorted({tray for tray, _ in by_patch} - set(present)):
            raise DataError(
                f"Annotated trays have no {what}: {listed(lacking)}. Take {dataset.PHOTO_ARCHIVE} and "
                f"{dataset.PATCH_ARCHIVE} in downloads.zenodo_files, or set downloads.tray_files."
            )
    return patches.on_trays(by_patch, positions)


def _crop_box(masks: Sequence[Mask], width: int, height: int, uri: str) -> Box:
    if not (animals := [mask.shape for mask in masks if mask.coarse_class == "arthropod"]):
        return 0, 0, width, height
    bounds = shapely.total_bounds(animals)
    if not shapely.intersects(animals, shapely.box(0, 0, width, height)).all():
        raise DataError(
            f"{uri} is {width} × {height} pixels, but its masks reach {bounds[2]:.0f}, {bounds[3]:.0f}. "
            "Give the edited photo at its full size."
        )
    box = np.clip(bounds + MARGIN_PX * np.array([-1, -1, 1, 1]), 0, [width, height, width, height])
    return int(box[0]), int(box[1]), int(box[2]), int(box[3])


def _moved_into(box: Box, tray: str, masks: Sequence[Mask], left_out: LeftOut) -> list[Mask]:
    """By the crop's whole-pixel corner. The authors' code moves by the fraction, up to a pixel too far."""
    inside, frame = [], shapely.box(*box)
    for mask in masks:
        if frame.intersects(mask.shape):
            mask.shape = shapely.transform(mask.shape, lambda points: points - box[:2])
            inside.append(mask)
        else:
            left_out[tray, mask.coarse_class, "outside the crop"] += 1
    return inside


def _annotations(masks: Sequence[Mask], labelled: Callable[..., Any]) -> list[dict[str, Any]]:
    shapes = np.array([mask.shape for mask in masks], object)
    annotations = []
    for mask, (ring,), box in zip(masks, outer_rings(shapes), boxes_of(shapes).tolist(), strict=True):
        label, tentative = labelled(frozenset(mask.labels if mask.coarse_class == "arthropod" else ()))
        annotations.append(
            {
                "category_id": _CLASSES.index(mask.coarse_class) + 1,
                "segmentation": [ring.ravel().tolist()],
                "area": mask.shape.area,
                "bbox": box,
                "iscrowd": 0,
                "taxon": label and label.name,
                "taxon_rank": (label and label.rank) or None,
                "tentative_taxa": tentative,
            }
        )
    return annotations


def _add_image(document: dict[str, list[Any]], name: str, width: int, height: int, masks: list[Any]) -> None:
    image_id, first = len(document["images"]) + 1, len(document["annotations"]) + 1
    document["images"].append({"id": image_id, "file_name": name, "width": width, "height": height})
    document["annotations"] += [
        {"id": at, "image_id": image_id, **mask} for at, mask in enumerate(masks, first)
    ]


def _write_crop(location: str, box: Box, target: Path, digest: str) -> None:
    """The crop carries its digest, so that it is written again only if the photo or the box has changed."""
    if target.exists():
        with Image.open(target) as image:
            if image.info.get("traplake") == digest:
                return
    note = PngImagePlugin.PngInfo()
    note.add_text("traplake", digest)
    crop = Image.fromarray(read_photo(location)[box[1] : box[3], box[0] : box[2]])
    with written_aside(target) as path:
        crop.save(path, "PNG", compress_level=1, pnginfo=note)
