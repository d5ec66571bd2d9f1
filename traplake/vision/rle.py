"""COCO's run-length text: alternating counts of background and mask, down each column in turn."""

from collections.abc import Sequence
from itertools import pairwise

import hotcoco
import numpy as np
from numpy.typing import ArrayLike

from traplake import limits
from traplake.vision.detections import Detections, Integers, Size, spans

_MOST_DIGITS = 7


def encode(masks: Detections) -> list[str]:
    """Each mask's `counts`, the same text as pycocotools writes."""
    width, height = masks.size
    edges = masks.runs[:, :1].astype(np.int64) * height + masks.runs[:, 1:]
    owners = masks.owners
    # A run that ends a column and one that begins the next are a single count.
    joined = np.flatnonzero((edges[1:, 0] == edges[:-1, 1]) & (owners[1:] == owners[:-1]))
    kept = np.ones(edges.shape, bool)
    kept[joined, 1] = kept[joined + 1, 0] = False
    ends = np.cumsum(np.bincount(owners[kept[:, 0]], minlength=len(masks))) * 2
    flat = edges[kept]
    steps, positions = np.diff(flat, prepend=0).tolist(), flat.tolist()
    texts = []
    for start, stop in pairwise([0, *ends.tolist()]):
        counts = [positions[start], *steps[start + 1 : stop]] if stop > start else []
        if rest := width * height - (positions[stop - 1] if counts else 0):
            counts.append(rest)
        texts.append(hotcoco.mask.rle_to_string({"size": [height, width], "counts": counts}))
    return texts


def decode(size: Size, texts: Sequence[str], scores: ArrayLike | None = None) -> Detections:
    """Masks from their `counts`. Raises ValueError for text that is no mask of this size."""
    counts, sizes = _counts(texts)
    owners = np.repeat(np.arange(len(texts)), sizes)
    firsts = np.cumsum(sizes) - sizes
    ends = _sums_within(counts, firsts[owners])
    if (counts < 0).any() or (ends > size[0] * size[1]).any():
        raise ValueError(f"its run lengths do not fit {size[0]}×{size[1]} pixels")
    filled = ((np.arange(len(counts)) - firsts[owners]) % 2 == 1) & (counts > 0)
    start, stop, owners = (ends - counts)[filled], ends[filled], owners[filled]
    height = size[1]
    columns = (stop - 1) // height - start // height + 1
    if columns.sum() > limits.MASK_RUNS:
        raise ValueError(f"the photo's masks are over the limit of {limits.MASK_RUNS:,} runs of pixels")
    x = spans(start // height, columns)
    runs = np.stack([x, np.repeat(start, columns) - x * height, np.repeat(stop, columns) - x * height], 1)
    return Detections.from_runs(size, np.repeat(owners, columns), runs, len(texts), scores)


def _sums_within(values: Integers, firsts: Integers) -> Integers:
    """Running sums that start afresh at the position that `firsts` gives for each value."""
    sums = np.cumsum(values)
    return sums - (sums - values)[firsts]


def _counts(texts: Sequence[str]) -> tuple[Integers, Integers]:
    """All the counts, and how many each text has. Five bits go to a character; the sixth says "more"."""
    codes = np.frombuffer("".join(texts).encode(), np.uint8) - np.uint8(48)
    text_ends = np.cumsum([len(text) for text in texts], dtype=np.int64)
    last = np.flatnonzero(codes < 32)
    digits = np.diff(last, prepend=-1)
    if (
        (codes > 63).any()
        or (codes[text_ends[text_ends > 0] - 1] > 31).any()
        or (digits > _MOST_DIGITS).any()
    ):
        raise ValueError("its `counts` are not COCO's run-length text")
    first = last - digits + 1
    shifts = 5 * (np.arange(len(codes)) - np.repeat(first, digits))
    values = np.add.reduceat((codes & 31).astype(np.int64) << shifts, first)
    values -= ((codes[last] & 16) > 0).astype(np.int64) << (5 * digits)
    sizes = np.diff(np.searchsorted(last, text_ends), prepend=0)
    # From the fourth on, a value is the difference from the count two places before.
    places = spans(np.zeros_like(sizes), sizes)
    for head in (1, 2):
        chain = np.flatnonzero((places >= head) & (places % 2 == head % 2))
        values[chain] = _sums_within(values[chain], np.arange(len(chain)) - (places[chain] - head) // 2)
    return values, sizes
