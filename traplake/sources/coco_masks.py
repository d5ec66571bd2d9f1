"""A photo's COCO entries as masks. Every entry gives one, even if it covers no pixel."""

import itertools
import math
import re
from dataclasses import dataclass, field
from typing import Any

import hotcoco
import numpy as np
import shapely
from numpy.typing import NDArray

from traplake import limits
from traplake.errors import DataError
from traplake.sources.coco import CocoFile, CocoImage, Entry, checked_size, id_of, shown
from traplake.vision import rle
from traplake.vision.detections import Detections, Numbers, Size, column
from traplake.vision.polygons import Rings

ARTHROPOD = "arthropod"

_NO_TAXON = re.compile(
    r"|b|none|-?\d+|(arthropod|insect|bug|animal|specimen|object|item|thing|foreground|mask|individual)s?"
    r"|(class|category|label|entity)[\s_-]*\d*|unknown|other|unidentified"
)
_OTHER_CLASSES = {
    "debris": r"d|debris|detritus|dirt|_*background_*|(no[nt]?)[\s_-]*(arthropod|insect)s?|qr.?code|ruler",
    "edge": r"e|(tray[\s_-]*)?edges?",
    "unidentifiable": r"u|unidentifiable",
}
_FARTHEST = 1e7


@dataclass
class _Shape:
    kind: str
    counts: str
    rings: Rings = field(default_factory=list)
    runs: float = 0


def masks_of(coco: CocoFile, image: CocoImage, size: Size | None = None, scored: bool = False) -> Detections:
    """Masks with the pixels that pycocotools gives them. `size` is needed if the file states none.

    Their `data` are: `box` and `area` as stated, else from the mask; `crowd`; `shape` (`polygon`,
    `mask`, `box` or `none`); `polygons`; `category`; `coarse_class`; `taxon`, `taxon_rank` and
    `tentative_taxa`. `scored` entries are results, which need a score.
    """
    place = f"{coco.location}, image {image.file_name}"
    size = size or size_of(coco, image)
    shapes, stated, runs = [], np.full((len(image.entries), 6), np.nan), 0.0
    for at, entry in enumerate(image.entries):
        try:
            box = _box(entry)
            shapes.append(_shape(entry, box, size))
            stated[at] = *(box or [math.nan] * 4), _number(entry, "area"), _score(entry) if scored else 1
        except ValueError as error:
            name = f"id {shown(entry['id'])}" if "id" in entry else at + 1
            raise DataError(f"{place}, annotation {name}: {error}. Correct it, or remove it.") from error
        if (runs := runs + shapes[-1].runs) > limits.MASK_RUNS:
            raise DataError(f"{place}: its masks are over the limit of {limits.MASK_RUNS:,} runs of pixels.")
    try:
        masks = rle.decode(size, [shape.counts for shape in shapes], stated[:, 5])
    except ValueError as error:
        raise DataError(f"{place}: a mask cannot be read: {error}. Export the file again.") from error
    categories = [_category(coco, entry) for entry in image.entries]
    classes = {name: _class_and_taxon(name) for name in set(categories)}
    labels = [_labels(entry, *classes[name]) for entry, name in zip(image.entries, categories, strict=True)]
    return masks.with_data(
        box=np.where(np.isnan(stated[:, :4]), masks.bounds, stated[:, :4]),
        area=np.where(stated[:, 4] > 0, stated[:, 4], masks.areas),
        crowd=np.array([_is_crowd(entry) for entry in image.entries], bool),
        shape=column([shape.kind for shape in shapes]),
        polygons=column([shape.rings if shape.kind == "polygon" else None for shape in shapes]),
        category=column(categories),
        **{
            name: column([row[at] for row in labels])
            for at, name in enumerate(("coarse_class", "taxon", "taxon_rank", "tentative_taxa"))
        },
    )


def animals(masks: Detections) -> Detections:
    """Without debris, edges and unidentifiable objects."""
    return masks[masks.data["coarse_class"] == ARTHROPOD]


def size_of(coco: CocoFile, image: CocoImage) -> Size:
    """The stated size, else that of the photo's masks, else one that holds all its outlines."""
    if image.size:
        return image.size
    place, farthest = f"{coco.location}, image {image.file_name}", np.ones(2)
    for entry in image.entries:
        outline = entry.get("segmentation")
        if isinstance(outline, dict) and isinstance(size := outline.get("size"), list) and len(size) == 2:
            return checked_size(size[1], size[0], place)
        try:
            for points in _rings(outline) or [_box(entry) or [0, 0]]:
                farthest = np.maximum(farthest, np.reshape(points, (-1, 2)).max(axis=0))
        except ValueError:
            continue
    width, height = np.ceil(farthest).tolist()
    return checked_size(width, height, place)


def outline_areas(masks: Detections) -> tuple[Numbers, NDArray[np.bool_]]:
    """Each mask's area, and whether a ring of it crosses itself.

    A simple polygon within the photo has the area that it encloses. For any other the pixels are
    counted: drawing has repaired it, by filling what its rings go around an odd number of times.
    """
    areas, repaired = masks.areas.astype(np.float64), np.zeros(len(masks), bool)
    outlines = [rings or [] for rings in masks.data["polygons"]]
    if rings := list(itertools.chain.from_iterable(outlines)):
        owners = np.repeat(np.arange(len(masks)), list(map(len, outlines)))
        points = np.fromiter(itertools.chain.from_iterable(rings), float).reshape(-1, 2)
        ring_of = np.repeat(np.arange(len(rings)), [len(ring) // 2 for ring in rings])
        polygons = shapely.polygons(shapely.linearrings(points, indices=ring_of))
        valid, bounds = shapely.is_valid(polygons), shapely.bounds(polygons)
        within = ((bounds >= 0) & (bounds <= np.tile(masks.size, 2))).all(axis=1)
        simple = valid & within & (np.bincount(owners)[owners] == 1)
        areas[owners[simple]], repaired[owners[~valid]] = shapely.area(polygons[simple]), True
    return areas, repaired


def _shape(entry: Entry, box: list[float] | None, size: Size) -> _Shape:
    outline, (width, height) = entry.get("segmentation"), size
    if isinstance(outline, dict) and outline:
        return _run_lengths(outline, size)
    kind, rings = "polygon", _rings(outline)
    if not rings and box:
        x0, y0, x1, y1 = box
        kind, rings = "box", [[x0, y0, x0, y1, x1, y1, x1, y0]]
    if not rings:
        return _Shape("none", "")
    # Drawing takes time and memory in proportion to the perimeter.
    points = np.concatenate([ring + ring[:2] for ring in rings]).reshape(-1, 2)
    across, down = np.abs(points[1:] - points[:-1]).sum(axis=0)
    if across + down > limits.POLYGON_PERIMETER_PX:
        raise ValueError(f"its outline is over the limit of {limits.POLYGON_PERIMETER_PX:,} pixels in length")
    parts = [hotcoco.mask.fr_poly(ring, height, width) for ring in rings]
    whole = parts[0] if len(parts) == 1 else hotcoco.mask.merge(parts)
    return _Shape(kind, whole["counts"].decode(), rings, (across + down) / 4)


def _run_lengths(outline: Entry, size: Size) -> _Shape:
    counts, stated = outline.get("counts"), outline.get("size", [size[1], size[0]])
    if not isinstance(stated, list) or list(map(id_of, stated)) != [str(size[1]), str(size[0])]:
        raise ValueError(f"its mask's size is {shown(stated)}, but the photo's is [{size[1]}, {size[0]}]")
    if isinstance(counts, str):
        return _Shape("mask", counts, runs=len(counts) / 2)
    lengths = _numbers(counts, "counts", limits.PIXELS).ravel()
    if (lengths < 0).any() or lengths.sum() > size[0] * size[1]:
        raise ValueError("its run lengths do not fit the photo")
    text = hotcoco.mask.rle_to_string({"size": [size[1], size[0]], "counts": lengths.astype(int).tolist()})
    return _Shape("mask", text, runs=len(lengths) / 2)


def _rings(outline: Any) -> Rings:
    """The rings of three points or more, whether flat or in pairs, listed or alone."""
    if not outline:
        return []
    if not isinstance(outline, list):
        raise ValueError("its `segmentation` is neither polygons nor run lengths")
    alone = not isinstance(outline[0], list) or all(_is_point(part) for part in outline)
    rings = [_numbers(ring, "segmentation").ravel() for ring in ([outline] if alone else outline)]
    if sum(map(len, rings)) > 2 * limits.POLYGON_POINTS:
        raise ValueError(f"its outline is over the limit of {limits.POLYGON_POINTS:,} points")
    if any(len(ring) % 2 for ring in rings):
        raise ValueError("its outline has an odd number of coordinates")
    return [ring.tolist() for ring in rings if len(ring) >= 6]


def _is_point(part: Any) -> bool:
    return isinstance(part, list) and len(part) == 2 and not isinstance(part[0], list)


def _box(entry: Entry) -> list[float] | None:
    if not entry.get("bbox"):
        return None
    if len(values := _numbers(entry["bbox"], "bbox").ravel()) != 4:
        raise ValueError(f"its `bbox` {shown(entry['bbox'])} is not x, y, width and height")
    x, y, width, height = values.tolist()
    # A box that was dragged up or to the left has a negative side.
    return [min(x, x + width), min(y, y + height), max(x, x + width), max(y, y + height)]


def _numbers(values: Any, name: str, farthest: float = _FARTHEST) -> Any:
    try:
        numbers = np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError):
        numbers = np.array(np.nan)
    if not (np.abs(numbers) <= farthest).all():
        raise ValueError(f"its `{name}` holds something other than numbers up to {farthest:,.0f}")
    return numbers


def _number(entry: Entry, name: str) -> float:
    try:
        return value if math.isfinite(value := float(entry[name])) else math.nan
    except (KeyError, TypeError, ValueError, OverflowError):
        return math.nan


def _score(entry: Entry) -> float:
    if math.isnan(score := _number(entry, "score")) and "score" in entry:
        raise ValueError(f"its `score` {shown(entry['score'])} is not a number")
    return 1.0 if math.isnan(score) else score


def _is_crowd(entry: Entry) -> bool:
    # CVAT, known by its `attributes`, marks every painted mask as a crowd.
    return id_of(entry.get("iscrowd")).lower() in ("1", "true") and "attributes" not in entry


def _category(coco: CocoFile, entry: Entry) -> str:
    return coco.categories.get(number := id_of(entry.get("category_id", "")), "") or number


def _class_and_taxon(category: str) -> tuple[str, str | None]:
    for name, pattern in _OTHER_CLASSES.items():
        if re.fullmatch(pattern, category.casefold()):
            return name, None
    return ARTHROPOD, None if _NO_TAXON.fullmatch(category.casefold()) else category


def _labels(entry: Entry, coarse_class: str, taxon: str | None) -> tuple[str, Any, Any, list[str]]:
    def text(name: str) -> str | None:
        return value.strip() or None if isinstance(value := entry.get(name), str) else None

    tentative = entry.get("tentative_taxa")
    names = [str(name) for name in tentative] if isinstance(tentative, list) else []
    return coarse_class, text("taxon") or taxon, text("taxon_rank"), names
