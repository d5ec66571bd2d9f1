"""A photo's outlines cut into its tiles, all at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from traplake.vision.polygons import Rings, boxes_of, largest_outline, outer_rings, polygons_in, shapes_of

LEAST_SHARE = 0.1
LEAST_AREA_PX = 15


@dataclass(frozen=True)
class TileMasks:
    """One entry for each mask in each tile that shows it, by tile and then by mask."""

    tiles: NDArray[np.int64]
    """Rows of the grid."""
    masks: NDArray[np.int64]
    """Positions among the photo's masks."""
    rings: list[Rings]
    """Outer rings in the tile's pixels, as COCO has them."""
    boxes: NDArray[np.float64]
    """x, y, width and height in the tile."""
    areas: NDArray[np.float64]


def cut_masks(outlines: Sequence[Rings], grid: NDArray[np.int64], as_sahi: bool = False) -> TileMasks:
    """The parts of masks that make up at least a tenth of them, with every piece that a tile's edge leaves.

    `as_sahi` repeats what SAHI 0.11.18 loses: vertices and areas are truncated to integers, and a
    mask is dropped from a tile whose edge it also touches from outside.
    """
    shapes, frames = shapes_of(outlines, united=not as_sahi), shapely.box(*grid.T)
    tiles, masks = shapely.STRtree(shapes).query(frames)
    order = np.lexsort((masks, tiles))
    tiles, masks = tiles[order], masks[order]

    # Most masks lie whole in several tiles, and need cutting only once for all of those.
    bounds = shapely.bounds(shapes)[masks]
    whole = ((bounds[:, :2] > grid[tiles, :2]) & (bounds[:, 2:] < grid[tiles, 2:])).all(axis=1)
    alike = np.where(whole, masks, len(shapes) + np.arange(len(masks)))
    _, first, cut_of = np.unique(alike, return_index=True, return_inverse=True)
    cuts = shapely.intersection(shapes[masks[first]], frames[tiles[first]])
    if as_sahi:
        cuts[shapely.get_type_id(cuts) == shapely.GeometryType.GEOMETRYCOLLECTION] = None
    cuts = polygons_in(cuts)

    rounded = np.floor if as_sahi else np.asarray
    areas, full = rounded(shapely.area(cuts))[cut_of], rounded(shapely.area(shapes))[masks]
    kept = (areas > 0) & (areas / np.maximum(full, 1e-9) >= LEAST_SHARE)
    tiles, masks, cut_of = tiles[kept], masks[kept], cut_of[kept]
    origins, points = grid[tiles, :2], outer_rings(cuts)
    if as_sahi:
        points = [[np.floor(ring).astype(np.int64) for ring in own] for own in points]
    rings = [
        [(ring - origin).ravel().tolist() for ring in points[cut]]
        for cut, origin in zip(cut_of.tolist(), origins, strict=True)
    ]
    boxes = boxes_of(cuts)[cut_of]
    boxes[:, :2] -= origins
    return TileMasks(tiles, masks, rings, boxes, areas[kept])


def paper_masks(outlines: Sequence[Rings], grid: NDArray[np.int64]) -> TileMasks:
    """As MassID45's tiles were made: cut by SAHI, reduced to the largest piece, dropped if tiny."""
    cut = cut_masks(outlines, grid, as_sahi=True)
    shapes = largest_outline(shapes_of(cut.rings))
    areas = shapely.area(shapes)
    kept = areas >= LEAST_AREA_PX
    rings = [[ring.ravel().tolist() for ring in own] for own in outer_rings(shapes[kept])]
    return TileMasks(cut.tiles[kept], cut.masks[kept], rings, boxes_of(shapes[kept]), areas[kept])
