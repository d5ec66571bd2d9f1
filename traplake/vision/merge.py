"""One mask for each animal, from the views that overlapping tiles give of it.

Two views are compared only on the pixels that both tiles hold, so a piece cut off by a tile's edge
still matches the whole, and neighbours with overlapping boxes do not.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from traplake.vision.detections import Detections, Integers, Numbers
from traplake.vision.overlaps import box_overlaps, shared_pixels

Flags = NDArray[np.bool_]

_MATCH = 0.5
_LOOSE_MATCH = 0.25
_EDGE_PX = 2
"""Networks often stop a mask just short of the tile's edge."""
_CREDIBLE = 0.3
"""A view replaces or extends another only with this share of its score: there is no floor to stop junk."""
_LEAST_SEAM_PX = 16
_PAIRS_AT_ONCE = 500


@dataclass(frozen=True)
class _Pairs:
    """Each pair of overlapping views, once in each order. In the first half, `a` has the better score."""

    a: Integers
    b: Integers
    shared: Numbers
    a_seen: Integers
    """Pixels of `a` that lie in the tile of `b`."""
    b_seen: Integers


def merge_views(views: Detections, tiles: Integers) -> Detections:
    """Merge masks in the photo's frame, given the (x0, y0, x1, y1) of the tile that each came from."""
    order = np.lexsort((-views.areas, -views.scores))
    order = order[views.areas[order] > 0]
    views, tiles = views[order], tiles[order]
    pairs = _pairs(views, tiles)
    a, b, areas, cut = pairs.a, pairs.b, views.areas, _at_inner_edge(views, tiles)
    tile_ids = np.unique(tiles, axis=0, return_inverse=True)[1].ravel()
    seen_from = np.unique(a * len(views) + tile_ids[b], return_inverse=True)[1]
    iou = pairs.shared / (pairs.a_seen + pairs.b_seen - pairs.shared)
    # Two views of a tiny animal can differ by half its pixels, and are still each other's closest.
    closest = _is_largest(iou, seen_from) & (tile_ids[a] != tile_ids[b]) & (iou >= _LOOSE_MATCH)
    same = (iou >= _MATCH) | (closest & _mirrored(closest))
    a_goes_on, b_goes_on = pairs.a_seen < areas[a], pairs.b_seen < areas[b]
    credible = views.scores[b] >= _CREDIBLE * views.scores[a]

    # A tile's edge may cut one animal into parts, none of which matches it by IoU.
    unmatched = np.bincount(seen_from, same)[seen_from] == 0
    part = cut[a] & b_goes_on & unmatched & (pairs.shared >= _MATCH * pairs.a_seen)

    kept = np.ones(len(views), bool)
    kept[a[(same | part) & credible & b_goes_on & ~a_goes_on & (areas[b] > areas[a])]] = False

    linked = same | part | _mirrored(part)
    continues = a_goes_on & b_goes_on
    seam = linked & continues & credible & (pairs.shared >= _LEAST_SEAM_PX) & (a < b)
    repeats = same & ~seam & (a < b) & (~continues | (pairs.shared >= _MATCH * areas[b]))
    _suppress(kept, a[repeats], b[repeats])
    seam &= kept[a] & kept[b]
    return _joined(views, kept, a[seam], b[seam])


def _pairs(views: Detections, tiles: Integers) -> _Pairs:
    a, b, _ = box_overlaps(*[views.bounds.astype(float)] * 2)
    a, b = a[a < b], b[a < b]
    # `a` comes in order, and the side that is searched is faster so.
    shared = shared_pixels(views, views, b, a)
    once = np.flatnonzero(shared)
    once = once[np.argsort(a[once], kind="stable")]
    a, b, shared = np.r_[a[once], b[once]], np.r_[b[once], a[once]], np.tile(shared[once], 2)
    seen = _pixels_within(views, a, tiles[b])
    return _Pairs(a, b, shared, seen, _mirrored(seen))


def _mirrored(values: NDArray) -> NDArray:
    """Each pair's value for the same two views in the other order."""
    return np.roll(values, len(values) // 2)


def _is_largest(values: Numbers, groups: Integers) -> Flags:
    largest = np.zeros(len(values))
    np.maximum.at(largest, groups, values)
    return values == largest[groups]


def _pixels_within(views: Detections, chosen: Integers, frames: Integers) -> Integers:
    counts, bounds = views.areas[chosen], views.bounds[chosen]
    crossing = np.flatnonzero((bounds[:, :2] < frames[:, :2]).any(1) | (bounds[:, 2:] > frames[:, 2:]).any(1))
    for some in np.array_split(crossing, len(crossing) // _PAIRS_AT_ONCE + 1):
        masks = views[chosen[some]]
        (x, top, bottom), (x0, y0, x1, y1) = masks.runs.T, frames[some][masks.owners].T
        lengths = (np.minimum(bottom, y1) - np.maximum(top, y0)).clip(min=0) * ((x0 <= x) & (x < x1))
        counts[some] = np.bincount(masks.owners, lengths, len(some))
    return counts


def _at_inner_edge(views: Detections, tiles: Integers) -> Flags:
    inner = tiles != np.array([0, 0, *views.size])
    return (inner & (np.abs(views.bounds - tiles) <= _EDGE_PX)).any(axis=1)


def _suppress(kept: Flags, better: Integers, worse: Integers) -> None:
    """Pairs come in order of `better`, so its own fate is settled when it is reached."""
    for winner, loser in zip(better.tolist(), worse.tolist(), strict=True):
        if kept[winner]:
            kept[loser] = False


def _joined(views: Detections, kept: Flags, a: Integers, b: Integers) -> Detections:
    """The kept views, best first, with those that seams link united under the best one's score."""
    seams = coo_array((np.ones(len(a), bool), (a, b)), shape=(len(views), len(views)))
    animals = connected_components(seams, directed=False)[1]
    stitched = np.isin(animals, animals[a])
    parts = [views[kept & ~stitched]]
    for animal in np.unique(animals[a]):
        pieces = views[animals == animal]
        corner, end = pieces.bounds[:, :2].min(axis=0), pieces.bounds[:, 2:].max(axis=0)
        whole = pieces.moved(-corner[0], -corner[1], tuple(end - corner)).labels() > 0
        parts.append(pieces[0].reshaped(Detections.from_crops(views.size, corner, [whole])))
    merged = Detections.concatenate(views.size, parts)
    return merged[np.argsort(-merged.scores, kind="stable")]
