"""Which masks overlap, and by how much. Only those whose boxes meet are compared."""

import numpy as np
import shapely

from traplake.vision.detections import Detections, Integers, Numbers, spans

_RUNS_AT_ONCE = 2**14
"""Small enough for the working arrays to stay in the cache."""


def box_areas(boxes: Numbers) -> Numbers:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def box_overlaps(ones: Numbers, others: Numbers) -> tuple[Integers, Integers, Numbers]:
    """The pairs of boxes that overlap, as positions in each array, and the area that each pair shares."""
    one, other = shapely.STRtree(shapely.box(*others.T)).query(shapely.box(*ones.T))
    sides = np.minimum(ones[one, 2:], others[other, 2:]) - np.maximum(ones[one, :2], others[other, :2])
    shared = sides.prod(axis=1)
    return one[shared > 0], other[shared > 0], shared[shared > 0]


def mask_overlaps(ones: Detections, others: Detections) -> tuple[Integers, Integers, Numbers]:
    """The pairs of masks that overlap, as positions in each set, and the pixels that each pair shares."""
    one, other, _ = box_overlaps(ones.bounds.astype(float), others.bounds.astype(float))
    shared = shared_pixels(ones, others, one, other)
    return one[shared > 0], other[shared > 0], shared[shared > 0]


def shared_pixels(ones: Detections, others: Detections, one: Integers, other: Integers) -> Numbers:
    """The pixels that each of these pairs of positions shares."""
    width, height = np.maximum(ones.size, others.size).tolist()
    # With the other masks laid end to end, one search finds how many of their pixels come before any place.
    x, top, bottom = others.runs.astype(np.int64).T
    starts, lengths = (others.owners * width + x) * height + top, bottom - top
    before = np.cumsum(lengths) - lengths

    def covered(places: Integers) -> Integers:
        run = (np.searchsorted(starts, places, side="right") - 1).clip(min=0)
        return before[run] + (places - starts[run]).clip(0, lengths[run])

    shared, run_counts = np.zeros(len(one)), np.diff(ones.offsets)[one]
    batches = np.flatnonzero(np.diff(np.cumsum(run_counts) // _RUNS_AT_ONCE)) + 1
    for pairs in np.split(np.arange(len(one)), batches):
        counts = run_counts[pairs]
        x, top, bottom = ones.runs[spans(ones.offsets[one[pairs]], counts)].T
        column = (np.repeat(other[pairs], counts) * width + x) * height
        shared[pairs] = np.add.reduceat(
            covered(column + bottom) - covered(column + top), np.cumsum(counts) - counts
        )
    return shared
