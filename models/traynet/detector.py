"""Whole photos to scored masks. Windows only ever yield points and boxes, so no mask can have a seam."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from traplake.errors import DataError
from traplake.lake.executor import core_count
from traplake.models.onnx_runtime import OnnxNetwork
from traplake.models.traynet import geometry
from traplake.models.traynet.geometry import BOX, CONFIDENCE, STRIDE, Proposals
from traplake.models.traynet.repeats import distinct_masks, distinct_proposals, unexplained
from traplake.vision.detections import Detections, Integers, Numbers, Pixels

SHIPPED = Path(__file__).with_name("traynet.onnx")

_WINDOW_PX = 768
_HALO_PX = 48
_GRID_PX = 16
"""The finder's coarsest stride. Windows start on this grid, so they agree where they overlap."""
_BATCH_PX = 48 * 48 * 16
_LEAST_CONFIDENCE = 0.25
_STRONG_CONFIDENCE = 0.4
_LEAST_SCORE = 0.05
_CREDIBLE_SCORE = 0.45
_FAINT_LOGIT = -1.5
"""A leg belongs to a mask if pixels this likely join it to the body."""

Spread = Callable[[Callable[..., Any], Iterable[Any]], Iterator[Any]]


class TrayNet:
    """Call it with a photo. It returns weak candidates too: count those from `threshold` up."""

    def __init__(self, weights: Path | None = None) -> None:
        self.weights = weights or SHIPPED
        if not self.weights.is_file():
            raise DataError(f"The weights {self.weights} are missing. Restore the file, or train again.")
        self._cores = core_count()
        parts = ((["pixels"], ["maps"]), (["crops", "prompts"], ["masks", "verdicts"]))
        with ThreadPoolExecutor() as pool:
            self._finder, self._outliner = pool.map(
                lambda part: OnnxNetwork(self.weights, part, callers=self._cores), parts
            )
        self.threshold = float(self._finder.metadata["threshold"])

    def __call__(self, pixels: Pixels) -> Detections:
        levels = geometry.pyramid(pixels)
        with ThreadPoolExecutor(self._cores) as pool:
            proposals = distinct_proposals(self._propose(levels, pool.map))
            strong = proposals[CONFIDENCE] >= _STRONG_CONFIDENCE
            first = distinct_masks(self._outline(levels, proposals[strong], pool.map))
            credible = first.scores >= _CREDIBLE_SCORE
            # Most weak proposals are parts of animals that are now outlined, and need no look of their own.
            weak = unexplained(proposals[~strong], first[credible])
            # The finder misjudges long legs. A mask that reaches its crop's edge gets a wider look.
            cramped = credible & first.data["cramped"]
            widened = first.data["proposal"][cramped]
            widened[BOX] = first.boxes[cramped]
            second = self._outline(levels, np.r_[weak, widened], pool.map)
        found = distinct_masks(Detections.concatenate(first.size, [first[~cramped], second]))
        return replace(found, data={})

    def _propose(self, levels: list[Pixels], spread: Spread) -> Proposals:
        maps = [
            np.empty((5, *(_on_grid(side) // STRIDE for side in level.shape[:2])), np.float32)
            for level in levels
        ]

        def look(window: tuple[int, slice, slice]) -> None:
            level, rows, columns = window
            top, left = max(rows.start - _HALO_PX, 0), max(columns.start - _HALO_PX, 0)
            part = levels[level][top : rows.stop + _HALO_PX, left : columns.stop + _HALO_PX]
            below, beside = (_on_grid(side) - side for side in part.shape[:2])
            (seen,) = self._finder(cv2.copyMakeBorder(part, 0, below, 0, beside, cv2.BORDER_REPLICATE)[None])
            own = seen[0, :, _cells(rows, top), _cells(columns, left)]
            maps[level][:, _cells(rows), _cells(columns)] = own

        windows = [
            (number, *window)
            for number, level in enumerate(levels)
            for window in itertools.product(*map(_stretches, level.shape[:2]))
        ]
        list(spread(look, windows))
        found = []
        for level, stitched in enumerate(maps):
            proposals = geometry.propose(stitched, _LEAST_CONFIDENCE)
            proposals = proposals[geometry.within_reach(proposals[BOX], level)]
            proposals[:, :6] *= 2**level
            found.append(proposals)
        return np.concatenate(found)

    def _outline(self, levels: list[Pixels], proposals: Proposals, spread: Spread) -> Detections:
        corners, sides = geometry.squares(proposals[BOX])
        sizes, photo_size = geometry.crop_sizes(sides), (levels[0].shape[1], levels[0].shape[0])

        def look(batch: Integers) -> Detections:
            size = int(sizes[batch[0]])
            crops = [
                geometry.sample(levels, geometry.crop_frame(corners[at], sides[at], size), size)
                for at in batch
            ]
            prompts = geometry.prompts(proposals[batch], corners[batch], sides[batch], size)
            logits, verdicts = self._outliner(np.stack(crops), prompts)
            scores = _scores(proposals[batch][CONFIDENCE], verdicts)
            kept = scores >= _LEAST_SCORE
            batch = batch[kept]
            masks = map(_enlarged, logits[kept, 0], sides[batch].astype(int))
            found = Detections.from_crops(photo_size, corners[batch], masks, scores[kept])
            return found.with_data(proposal=proposals[batch])

        batches = []
        for size in geometry.CROP_SIZES:
            alike, count = np.flatnonzero(sizes == size), max(1, _BATCH_PX // size**2)
            batches += [alike[first : first + count] for first in range(0, len(alike), count)]
        nothing = Detections.empty(photo_size).with_data(proposal=proposals[:0])
        found = Detections.concatenate(photo_size, [nothing, *spread(look, batches)])
        found = found[found.areas > 0]
        corners, sides = geometry.squares(found.data["proposal"][BOX])
        margins = np.c_[found.bounds[:, :2] - corners, corners + sides[:, None] - found.bounds[:, 2:]]
        return found.with_data(cramped=margins.min(axis=1) < 1 + sides / 50)


def _on_grid(length: float) -> int:
    return _GRID_PX * math.ceil(length / _GRID_PX)


def _stretches(length: int) -> list[slice]:
    """Equal parts, since the runtime prepares itself anew for every shape."""
    step = _on_grid(length / math.ceil(length / _WINDOW_PX))
    return [slice(start, min(start + step, _on_grid(length))) for start in range(0, length, step)]


def _cells(stretch: slice, origin: int = 0) -> slice:
    return slice((stretch.start - origin) // STRIDE, (stretch.stop - origin) // STRIDE)


def _scores(confidences: Numbers, verdicts: NDArray[np.float32]) -> Numbers:
    """Both networks' belief that it is an animal, lowered a little where the outline is in doubt."""
    animal, quality = 1 / (1 + np.exp(-verdicts.T.clip(-30, 30)))
    return (animal * np.sqrt(confidences * quality)) ** 0.5


def _enlarged(logits: NDArray[np.float32], side: int) -> NDArray[np.bool_]:
    """A crop's mask in the photo's own pixels, without stray pieces."""
    count, pieces = cv2.connectedComponents((logits > _FAINT_LOGIT).view(np.uint8))
    if count > 2:
        body = np.bincount(pieces[logits > 0].astype(int), minlength=1).argmax()
        logits = np.where(pieces == body, logits, np.minimum(logits, _FAINT_LOGIT))
    # As bytes, since a crop can be as large as the photo.
    return cv2.resize((16 * logits + 128).clip(0, 255).astype(np.uint8), (side, side)) >= 128
