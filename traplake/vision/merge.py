"""One mask for each animal, from the views that overlapping tiles give of it.

Two views are compared only on the pixels that both tiles hold, so a piece cut off by a tile's edge
still matches the whole, and neighbours with overlapping boxes do not.
"""

from dataclasses import dataclass

import numba
import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from traplake.vision.detections import Detections, Integers

Flags = NDArray[np.bool_]

_MATCH = 0.5
_EDGE_PX = 2
"""Networks often stop a mask just short of the tile's edge."""
_CREDIBLE = 0.3
"""A view replaces or extends another only with this share of its score: there is no floor to stop junk."""
_LEAST_SEAM_PX = 16


@dataclass(frozen=True)
class _Pairs:
    """Each pair of overlapping views, once in each order."""

    a: Integers
    b: Integers
    shared: Integers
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
    same = pairs.shared >= _MATCH * (pairs.a_seen + pairs.b_seen - pairs.shared)
    a_goes_on, b_goes_on = pairs.a_seen < areas[a], pairs.b_seen < areas[b]
    credible = views.scores[b] >= _CREDIBLE * views.scores[a]

    # A tile's edge may cut one animal into parts, none of which matches it by IoU.
    tile_ids = np.unique(tiles, axis=0, return_inverse=True)[1].ravel()
    seen_from = a * len(views) + tile_ids[b]
    unmatched = ~np.isin(seen_from, seen_from[same])
    part = cut[a] & b_goes_on & unmatched & (pairs.shared >= _MATCH * pairs.a_seen)

    kept = np.ones(len(views), bool)
    kept[a[(same | part) & credible & b_goes_on & ~a_goes_on & (areas[b] > areas[a])]] = False

    # The second half of the pairs mirrors the first, in which `a` has the better score.
    linked = same | part | np.roll(part, len(part) // 2)
    continues = a_goes_on & b_goes_on
    seam = linked & continues & credible & (pairs.shared >= _LEAST_SEAM_PX) & (a < b)
    repeats = same & ~seam & (a < b) & (~continues | (pairs.shared >= _MATCH * areas[b]))
    _suppress(kept, a[repeats], b[repeats])
    seam &= kept[a] & kept[b]
    return _joined(views, kept, a[seam], b[seam])


def _pairs(views: Detections, tiles: Integers) -> _Pairs:
    boxes = shapely.box(*views.bounds.T)
    a, b = shapely.STRtree(boxes).query(boxes)
    a, b = a[a < b], b[a < b]
    by_score = np.argsort(a, kind="stable")
    a, b = a[by_score], b[by_score]
    counts = _count_pixels(views.runs, views.offsets, tiles, a, b)
    touching = counts[:, 0] > 0
    a, b, (shared, a_seen, b_seen) = a[touching], b[touching], counts[touching].T
    return _Pairs(
        np.r_[a, b], np.r_[b, a], np.r_[shared, shared], np.r_[a_seen, b_seen], np.r_[b_seen, a_seen]
    )


def _at_inner_edge(views: Detections, tiles: Integers) -> Flags:
    inner = tiles != np.array([0, 0, *views.size])
    return (inner & (np.abs(views.bounds - tiles) <= _EDGE_PX)).any(axis=1)


@numba.njit(cache=True, nogil=True)
def _count_pixels(runs: NDArray, offsets: Integers, tiles: Integers, a: Integers, b: Integers) -> Integers:
    counts = np.zeros((len(a), 3), np.int64)
    for pair in range(len(a)):
        i, j, shared = offsets[a[pair]], offsets[b[pair]], 0
        while i < offsets[a[pair] + 1] and j < offsets[b[pair] + 1]:
            if runs[i, 0] == runs[j, 0]:
                shared += max(min(runs[i, 2], runs[j, 2]) - max(runs[i, 1], runs[j, 1]), 0)
            if runs[i, 0] < runs[j, 0] or (runs[i, 0] == runs[j, 0] and runs[i, 2] < runs[j, 2]):
                i += 1
            else:
                j += 1
        counts[pair, 0] = shared
        if shared:
            for column, mask, tile in ((1, a[pair], b[pair]), (2, b[pair], a[pair])):
                x0, y0, x1, y1 = tiles[tile]
                for run in range(offsets[mask], offsets[mask + 1]):
                    if x0 <= runs[run, 0] < x1:
                        counts[pair, column] += max(min(runs[run, 2], y1) - max(runs[run, 1], y0), 0)
    return counts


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
