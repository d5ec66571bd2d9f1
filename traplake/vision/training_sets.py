"""A study's annotated photos as tiles for training elsewhere: the `coco-tiles` and `yolo` exports."""

from __future__ import annotations

import contextlib
import json
import shutil
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
import polars as pl
import shapely

from traplake.errors import DataError, UsageError
from traplake.lake.executor import execute
from traplake.lake.query import PublishedLake
from traplake.progress import track
from traplake.sources.archives import plain_name
from traplake.sources.photos import read_photo
from traplake.vision.mask_rows import BOX_COLUMNS, masks_in
from traplake.vision.outlines import outline
from traplake.vision.polygons import Rings
from traplake.vision.tile_masks import TileMasks, cut_masks, paper_masks
from traplake.vision.tiles import tile_grid

if TYPE_CHECKING:
    from traplake.publish.formats import Request

_PHOTOS = """
    SELECT image_id, uri, width_px, height_px, coalesce(split, 'train') AS split FROM annotated_images
    WHERE image_id NOT IN (SELECT image_id FROM annotations WHERE crowd AND coarse_class = 'arthropod')
    ORDER BY image_id
"""
_ANIMALS = """
    FROM annotations WHERE coarse_class = 'arthropod' AND shape != 'none' AND image_id = ?
    ORDER BY annotation_id
"""


@dataclass(frozen=True)
class TiledPhoto:
    location: str
    split: str
    names: list[str]
    """Of its tiles, as SAHI names them, without an ending."""
    grid: np.ndarray
    masks: TileMasks


def write_coco_tiles(request: Request) -> None:
    """As MassID45's were made, in the folders of COCO 2017."""
    photos = _tiled_photos(request, paper_masks)
    documents: dict[str, dict[str, list[Any]]] = defaultdict(lambda: {"images": [], "annotations": []})
    for photo in photos:
        images, annotations = documents[photo.split].values()
        first, masks = len(images) + 1, photo.masks
        for name, (width, height) in zip(photo.names, _sizes(photo).tolist(), strict=True):
            images.append(
                {"id": len(images) + 1, "file_name": f"{name}.png", "width": width, "height": height}
            )
        for tile, rings, box, area in zip(
            masks.tiles.tolist(), masks.rings, masks.boxes.tolist(), masks.areas.tolist(), strict=True
        ):
            ids = {"id": len(annotations) + 1, "image_id": first + tile, "category_id": 1}
            annotations.append({**ids, "segmentation": rings, "bbox": box, "area": area, "iscrowd": 0})
    categories = [{"id": 1, "name": "b", "supercategory": "insect"}]
    with _folder_aside(request.out) as folder:
        (folder / "annotations").mkdir()
        for split, document in documents.items():
            path = folder / "annotations" / f"instances_{split}2017.json"
            path.write_text(json.dumps({**document, "categories": categories}), "utf-8")
        _write_tiles(photos, lambda split: folder / f"{split}2017")


def write_yolo(request: Request) -> None:
    """Ultralytics' layout for segmentation, which trains box models too. Cut masks keep every piece."""
    photos = _tiled_photos(request, cut_masks)
    splits = sorted({photo.split for photo in photos})
    with _folder_aside(request.out) as folder:
        for photo in photos:
            lines, sizes = defaultdict(list), _sizes(photo)
            for tile, rings in zip(photo.masks.tiles.tolist(), photo.masks.rings, strict=True):
                points = np.clip(_one_ring(rings) / sizes[tile], 0, 1)
                lines[tile].append(
                    "0 " + " ".join(f"{value:.6f}" for value in points.ravel().tolist()) + "\n"
                )
            (labels := folder / "labels" / photo.split).mkdir(parents=True, exist_ok=True)
            for tile, name in enumerate(photo.names):
                (labels / f"{name}.txt").write_text("".join(lines[tile]), "utf-8")
        paths = "".join(f"{split}: images/{split}\n" for split in splits)
        (folder / "data.yaml").write_text(f"{paths}names:\n  0: arthropod\n", "utf-8")
        _write_tiles(photos, lambda split: folder / "images" / split)
    if lacking := sorted({"train", "val"} - set(splits)):
        request.say(f"Ultralytics needs a {lacking[0]} split: give annotations as {lacking[0]}=FILE.")


def _tiled_photos(
    request: Request, cut: Callable[[Sequence[Rings], np.ndarray], TileMasks]
) -> list[TiledPhoto]:
    photos: list[TiledPhoto] = []
    numbers, tiles, masks = Counter[str](), Counter[str](), Counter[str]()
    with PublishedLake(request.study.directory).connect() as lake:
        rows = lake.execute(_PHOTOS).fetchall()
        if not rows:
            raise DataError(
                "The study has no annotated photos to make tiles of. Give --images and --annotations."
            )
        if crowded := len(lake.execute("SELECT image_id FROM annotated_images").fetchall()) - len(rows):
            request.say(
                f"{crowded:,} photos are left out: a crowd region leaves animals in them without a mask."
            )
        for image_id, uri, width, height, split in rows:
            grid = tile_grid(width, height)
            names = [
                f"{plain_name(image_id)}_{numbers[split]}_{'_'.join(map(str, box))}" for box in grid.tolist()
            ]
            outlines = _outlines(lake.sql(_ANIMALS, params=[image_id]).pl(), (width, height))
            photos.append(TiledPhoto(request.study.locate(uri), split, names, grid, cut(outlines, grid)))
            numbers[split] += 1
            tiles[split] += len(grid)
            masks[split] += len(photos[-1].masks.rings)
            if lost := len(outlines) - len(set(photos[-1].masks.masks.tolist())):
                request.say(
                    f"{image_id}: {lost:,} masks are in no tile, being too small or too large for one."
                )
    for split in numbers:
        request.say(
            f"{split}: {tiles[split]:,} tiles with {masks[split]:,} masks, from {numbers[split]:,} photos."
        )
    return photos


def _outlines(animals: pl.DataFrame, size: tuple[int, int]) -> list[Rings]:
    """Polygons and boxes as they were drawn, and pixel masks traced."""
    outlines: list[Rings] = []
    for at, (shape, rings, *box) in enumerate(animals.select("shape", "polygons", *BOX_COLUMNS).iter_rows()):
        if shape == "box":
            rings = [shapely.get_coordinates(shapely.box(*box)).ravel().tolist()]
        elif shape == "mask":
            mask = masks_in(animals[at], size)
            rings = [outline(mask, 0)] if mask.areas[0] else []
        outlines.append(rings or [])
    return outlines


def _sizes(photo: TiledPhoto) -> np.ndarray:
    return photo.grid[:, 2:] - photo.grid[:, :2]


def _one_ring(rings: Rings) -> np.ndarray:
    """YOLO has one ring for an object, so further pieces hang on it by a cut of no width."""
    joined, *others = (np.reshape(ring, (-1, 2)) for ring in rings)
    for other in others:
        distances = np.square(joined[:, None] - other).sum(axis=2)
        here, there = np.unravel_index(distances.argmin(), distances.shape)
        joined = np.vstack([joined[: here + 1], other[there:], other[: there + 1], joined[here:]])
    return joined


def _write_tiles(photos: Sequence[TiledPhoto], folder_of: Callable[[str], Path]) -> None:
    def write(photo: TiledPhoto) -> None:
        pixels, folder = cv2.cvtColor(read_photo(photo.location), cv2.COLOR_RGB2BGR), folder_of(photo.split)
        folder.mkdir(parents=True, exist_ok=True)
        for name, (x0, y0, x1, y1) in zip(photo.names, photo.grid.tolist(), strict=True):
            (folder / f"{name}.png").write_bytes(cv2.imencode(".png", pixels[y0:y1, x0:x1])[1].tobytes())

    for _, outcome in track(execute(write, [(photo,) for photo in photos]), "Writing tiles", len(photos)):
        if outcome:
            raise outcome


@contextlib.contextmanager
def _folder_aside(target: Path) -> Iterator[Path]:
    """A folder that becomes `target` once it is whole. Tiles of two exports must never mix."""
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise UsageError(f"{target} exists and is not an empty folder. Remove it, or choose another --out.")
    target = target.resolve()
    aside = target.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    aside.mkdir(parents=True)
    try:
        yield aside
        if target.exists():
            target.rmdir()
        aside.rename(target)
    finally:
        shutil.rmtree(aside, ignore_errors=True)
