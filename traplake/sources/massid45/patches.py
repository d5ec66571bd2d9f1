"""The raw TORAS exports, whose masks are on the patches that annotators saw, as masks on whole trays."""

import io
import json
import posixpath
import re
import tokenize
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely

from traplake import limits
from traplake.errors import DataError
from traplake.lake import files
from traplake.sources import toras
from traplake.sources.coco import read_json
from traplake.sources.massid45.dataset import AUTHORS_EXPORT
from traplake.sources.massid45.labels import Label, category_labels
from traplake.vision.polygons import Rings, largest_outline, shapes_of
from traplake.vision.tile_masks import LEAST_AREA_PX

POSITIONS_SUFFIX = "_tile_metadata.npy"
_SAME_OBJECT_IOU = 0.5
_UNCLASSED = "unclassed"

Patch = tuple[str, int]
"""A tray's name and the patch's number."""
LeftOut = Counter[tuple[str, str, str]]
"""Masks by tray, coarse class and reason."""


@dataclass
class Mask:
    coarse_class: str
    rings: Rings
    labels: set[Label] = field(default_factory=set)
    repeats: int = 0
    """Further entries that add nothing to it."""
    shape: Any = None
    """The repaired polygon."""
    part_count: int = 0


@dataclass(frozen=True)
class Export:
    location: str
    patches: dict[Patch, list[Mask]]
    unread: list[str]
    """Categories that are in no known form."""

    @property
    def labels(self) -> set[Label]:
        return {label for masks in self.patches.values() for mask in masks for label in mask.labels}


def read_export(location: str) -> Export | None:
    """None for JSON of another kind, such as TORAS's own format."""
    document = read_json(location)
    if not toras.is_export(document) or not isinstance(document.get("annotations"), list):
        return None
    # `item` is always the piece being read, so that a refusal can show it.
    item: Any = document["images"][:3]
    try:
        patch_of = {}
        for image_id, item in toras.file_names(document).items():
            if not (name := re.fullmatch(r"(.+)_(\d{1,9})\.\w+", item)):
                raise ValueError("a patch should be named TRAY_NUMBER.jpg")
            patch_of[image_id] = (name[1], int(name[2]))
        labels: dict[Any, set[Label] | None] = {}
        for item in document.get("categories") or []:
            labels[item["id"]] = category_labels(item["name"], item.get("supercategory"))
        item = unread = [c["name"] for c in document.get("categories") or [] if labels[c["id"]] is None]
        if len(unread) > len(labels) / 2:
            raise ValueError("a category should be a taxon's name, with or without its rank")
        found: dict[Patch, dict[object, Mask]] = {patch: {} for patch in patch_of.values()}
        for item in document["annotations"]:
            _add_mask(found[patch_of[item["image_id"]]], item, labels)
        if {mask.coarse_class for masks in found.values() for mask in masks.values()} == {_UNCLASSED}:
            raise ValueError("no mask has b, d, e or u as its `name`")
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        fault = f"{error} is missing, or names no image or category" if isinstance(error, KeyError) else error
        raise DataError(
            f"{location} is in no known form: {str(fault)[:160]}. Found: {json.dumps(item)[:400]}"
        ) from error
    return Export(location, {patch: list(masks.values()) for patch, masks in found.items()}, unread)


def _add_mask(
    masks: dict[object, Mask], entry: dict[str, Any], labels: Mapping[Any, set[Label] | None]
) -> None:
    given, own = entry.get("category_ids", entry.get("category_id")), set[Label]()
    for category in given if isinstance(given, list) else [given]:
        if category in labels or (labels and category not in (None, 0, -1)):
            own |= labels[category] or set()
    new = Mask(
        toras.COARSE_CLASSES.get(str(entry.get("name")), _UNCLASSED),
        _rings(entry.get("segmentation") or []),
        own,
    )
    # Several labels may come as one mask repeated.
    mask = masks.setdefault(repr((new.coarse_class, new.rings)) if new.rings else len(masks), new)
    mask.repeats += mask is not new and own <= mask.labels
    mask.labels |= own


def _rings(segmentation: list[Any]) -> Rings:
    """One ring or a list of them, each flat or as a list of points."""
    if not isinstance(segmentation, list):
        raise ValueError("a segmentation should be a list of rings")
    is_one_ring = segmentation and (
        not isinstance(segmentation[0], list) or all(np.shape(point) == (2,) for point in segmentation)
    )
    rings = []
    for ring in [segmentation] if is_one_ring else segmentation:
        points = np.array(ring, float)
        if points.ndim not in (1, 2) or points.shape[1:] not in ((), (2,)) or points.size % 2:
            raise ValueError("a ring should hold pairs of x and y")
        if points.size > 2 * limits.POLYGON_POINTS or not (np.abs(points) < 1e9).all():
            raise ValueError(f"a ring should have finite points, {limits.POLYGON_POINTS:,} at most")
        rings.append(points.ravel().tolist())
    return rings


def read_positions(location: str) -> np.ndarray:
    """Each patch's x and y in its tray. The file's rows are y_min, y_max, x_min, x_max."""
    try:
        rows = np.load(io.BytesIO(files.read_bytes(location)), allow_pickle=False).astype(float)
    except (
        ValueError,
        TypeError,
        EOFError,
        AttributeError,
        MemoryError,
        SyntaxError,
        tokenize.TokenError,
    ) as error:
        raise DataError(f"{location} is no array of numbers ({error}). Download it again.") from error
    if rows.shape[1:] != (4,) or not ((rows[:, ::2] >= 0) & (rows[:, ::2] < rows[:, 1::2])).all():
        raise DataError(
            f"{location} should have a row of y_min, y_max, x_min, x_max for each patch. "
            f"It has shape {rows.shape} and begins {rows.ravel()[:8].tolist()}."
        )
    return rows[:, [2, 0]]


def merged(exports: Sequence[Export], left_out: LeftOut) -> dict[Patch, list[Mask]]:
    """Both labelling steps, with every polygon repaired.

    The second step went over the first's arthropods, so it decides on those. It is told by its
    taxa. The first adds the debris and the rest that the second does not hold.
    """

    def precedence(export: Export) -> tuple[bool, int, str]:
        return posixpath.basename(export.location) != AUTHORS_EXPORT, -len(export.labels), export.location

    patches: dict[Patch, list[Mask]] = {}
    for export in sorted(exports, key=precedence):
        _repair([mask for masks in export.patches.values() for mask in masks])
        for patch, masks in export.patches.items():
            later = shapely.STRtree([mask.shape for mask in patches.get(patch, [])])
            is_new, kept = patch not in patches, patches.setdefault(patch, [])
            for mask in masks:
                if mask.repeats:
                    left_out[patch[0], mask.coarse_class, "exact repeat"] += mask.repeats
                if not is_new and (mask.coarse_class == "arthropod" or _is_among(mask.shape, later)):
                    reason = "replaced by a later labelling step"
                elif mask.coarse_class == _UNCLASSED:
                    reason = "no coarse class"
                elif mask.shape.area < LEAST_AREA_PX:
                    reason = f"under {LEAST_AREA_PX} pixels" if mask.shape.area else "no polygon"
                else:
                    kept.append(mask)
                    continue
                left_out[patch[0], mask.coarse_class, reason] += 1
    return patches


def _repair(masks: Sequence[Mask]) -> None:
    shapes = shapes_of([mask.rings for mask in masks])
    for mask, shape, count in zip(
        masks, largest_outline(shapes), shapely.get_num_geometries(shapes), strict=True
    ):
        mask.shape, mask.part_count = shape, count


def _is_among(shape: Any, others: shapely.STRtree) -> bool:
    near = others.geometries[others.query(shape)]
    shared = shapely.area(shapely.intersection(near, shape))
    return bool((shared > _SAME_OBJECT_IOU * (shapely.area(near) + shape.area - shared)).any())


def on_trays(patches: Mapping[Patch, list[Mask]], positions: Mapping[str, str]) -> dict[str, list[Mask]]:
    """`positions` holds the location of each tray's patch positions. The masks are moved in place."""
    trays: dict[str, list[Mask]] = defaultdict(list)
    corners = {tray: read_positions(positions[tray]) for tray in {tray for tray, _ in patches}}
    for (tray, number), masks in sorted(patches.items()):
        if number >= len(corners[tray]):
            raise DataError(
                f"{positions[tray]} places {len(corners[tray])} patches, counted from 0, "
                f"but the annotations have patch {number}."
            )
        for mask in masks:
            mask.shape = shapely.transform(mask.shape, corners[tray][number].__add__)
        trays[tray] += masks
    return trays
