"""COCO outlines as arrays of valid Shapely shapes."""

import itertools
from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

Rings = list[list[float]]
"""One mask's rings, each as x, y, x, y and so on."""
Shapes = NDArray[np.object_]


def shapes_of(outlines: Sequence[Rings], united: bool = True) -> Shapes:
    """A valid multipolygon for each mask, empty if its rings enclose nothing.

    Rings that overlap are `united`, as COCO means them. Otherwise their overlap is a hole, as in SAHI.
    """
    owned = [(owner, ring) for owner, rings in enumerate(outlines) for ring in rings if len(ring) >= 6]
    shapes = np.full(len(outlines), shapely.MultiPolygon(), object)
    if not owned:
        return shapes
    owners, rings = zip(*owned, strict=True)
    points = np.fromiter(itertools.chain.from_iterable(rings), float).reshape(-1, 2)
    ring_of = np.repeat(np.arange(len(rings)), [len(ring) // 2 for ring in rings])
    shapely.multipolygons(
        shapely.polygons(shapely.linearrings(points, indices=ring_of)), indices=owners, out=shapes
    )
    invalid = np.flatnonzero(~shapely.is_valid(shapes))
    for at in invalid:
        parts = shapely.get_parts(shapes[at]) if united else shapes[at]
        repaired = shapely.make_valid(parts)
        shapes[at] = shapely.union_all(repaired) if united else repaired
    shapes[invalid] = polygons_in(shapes[invalid])
    return shapes


def polygons_in(geometries: Shapes) -> Shapes:
    """Each geometry as a multipolygon, without its points and lines."""
    members, outer = shapely.get_parts(geometries, return_index=True)
    parts, inner = shapely.get_parts(members, return_index=True)
    solid = shapely.area(parts) > 0
    shapes = np.full(len(geometries), shapely.MultiPolygon(), object)
    if solid.any():
        shapely.multipolygons(parts[solid], indices=outer[inner][solid], out=shapes)
    return shapes


def largest_outline(shapes: Shapes) -> Shapes:
    """Each shape's largest polygon, with its holes filled."""
    parts, owners = shapely.get_parts(shapes, return_index=True)
    order = np.lexsort((-shapely.area(parts), owners))
    present, first = np.unique(owners[order], return_index=True)
    largest = np.full(len(shapes), shapely.MultiPolygon(), object)
    largest[present] = shapely.polygons(shapely.get_exterior_ring(parts[order[first]]))
    return largest


def outer_rings(shapes: Shapes) -> list[list[NDArray[np.float64]]]:
    """The points around each polygon of each shape, the first not repeated."""
    parts, owners = shapely.get_parts(shapes, return_index=True)
    rings = shapely.get_exterior_ring(parts)
    points, ends = shapely.get_coordinates(rings), np.cumsum(shapely.get_num_coordinates(rings)).tolist()
    found: list[list[NDArray[np.float64]]] = [[] for _ in shapes]
    for owner, start, end in zip(owners.tolist(), [0, *ends], ends, strict=False):
        found[owner].append(points[start : end - 1])
    return found


def boxes_of(shapes: Shapes) -> NDArray[np.float64]:
    """Rows of x, y, width and height."""
    bounds = shapely.bounds(shapes).reshape(-1, 4)
    return np.hstack([bounds[:, :2], bounds[:, 2:] - bounds[:, :2]])
