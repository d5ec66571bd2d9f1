"""Whole photos to scored masks. Windows only ever yield points and boxes, so no mask can have a seam."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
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
from traplake.models.traynet.repeats import Outline, distinct_outlines, distinct_proposals
from traplake.vision.detections import Detections, Numbers, Pixels

SHIPPED = Path(__file__).with_name("traynet.onnx")

_WINDOW_PX = 768
_HALO_PX = 48
_GRID_PX = 16
"""The finder's coarsest stride. Windows start on this grid, so they agree where they overlap."""
_BATCH_PX = 48 * 48 * 16
_LEAST_CONFIDENCE = 0.1
_LEAST_SCORE = 0.05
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
            outlines = self._outline(levels, proposals, pool.map)
            # The finder misjudges long legs. A mask that reaches its crop's edge gets a wider look.
            cramped = [outline.proposal for outline in outlines if outline.cramped]
            outlines = [outline for outline in outlines if not outline.cramped]
            outlines += self._outline(levels, np.reshape(cramped, (-1, 7)), pool.map)
        kept = distinct_outlines(outlines)
        return Detections.from_crops(
            (pixels.shape[1], pixels.shape[0]),
            [outline.proposal[2:4] for outline in kept],
            [outline.mask for outline in kept],
            [outline.score for outline in kept],
        )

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
            maps[level][:, _cells(rows), _cells(columns)] = seen[
                0, :, _cells(rows, top), _cells(columns, left)
            ]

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

    def _outline(self, levels: list[Pixels], proposals: Proposals, spread: Spread) -> list[Outline]:
        corners, sides = geometry.squares(proposals[BOX])
        sizes = geometry.crop_sizes(sides)

        def look(batch: NDArray[np.int64]) -> list[Outline]:
            size = int(sizes[batch[0]])
            crops = [
                geometry.sample(levels, geometry.crop_frame(corners[at], sides[at], size), size)
                for at in batch
            ]
            prompts = geometry.prompts(proposals[batch], corners[batch], sides[batch], size)
            masks, verdicts = self._outliner(np.stack(crops), prompts)
            scores = _scores(proposals[batch][CONFIDENCE], verdicts)
            pasted = (
                _pasted(logits[0], proposals[at], corners[at], sides[at], score, levels[0].shape)
                for at, logits, score in zip(batch, masks, scores, strict=True)
                if score >= _LEAST_SCORE
            )
            return [outline for outline in pasted if outline]

        batches = []
        for size in geometry.CROP_SIZES:
            alike, count = np.flatnonzero(sizes == size), max(1, _BATCH_PX // size**2)
            batches += [alike[first : first + count] for first in range(0, len(alike), count)]
        return list(itertools.chain.from_iterable(spread(look, batches)))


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


def _pasted(
    logits: NDArray[np.float32],
    proposal: Numbers,
    corner: Numbers,
    side: float,
    score: float,
    shape: tuple[int, ...],
) -> Outline | None:
    """A crop's mask in the photo's own pixels: its largest piece, cut to its bounds."""
    (x, y), scale = corner.tolist(), len(logits) / side
    left, top = max(math.ceil(x), 0), max(math.ceil(y), 0)
    width, height = min(int(x + side), shape[1]) - left, min(int(y + side), shape[0]) - top
    if min(width, height) < 1:
        return None
    frame = np.array([[scale, 0, (left + 0.5 - x) * scale - 0.5], [0, scale, (top + 0.5 - y) * scale - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    whole = cv2.warpAffine(logits, frame, (width, height), None, flags, cv2.BORDER_REPLICATE)
    count, pieces = cv2.connectedComponents((whole > _FAINT_LOGIT).view(np.uint8))
    mask = whole > 0
    if count > 2:
        mask &= pieces == np.bincount(pieces[mask], minlength=1).argmax()
    x0, y0, across, down = cv2.boundingRect(mask.view(np.uint8))
    if not across:
        return None
    box = np.array([x0, y0, x0 + across, y0 + down]) + np.array([left, top] * 2)
    cramped = min(box[0] - x, box[1] - y, x + side - box[2], y + side - box[3]) < 1 + side / 50
    return Outline(
        np.concatenate([proposal[:2], box, proposal[6:]]),
        mask[y0 : y0 + down, x0 : x0 + across].copy(),
        score,
        cramped,
    )
