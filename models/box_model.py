"""A model that gives boxes, made a tile predictor by SAM."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from traplake.models.box_masks import BoxSegmenter
from traplake.vision.detections import Detections, Numbers, Pixels


@dataclass(frozen=True)
class Boxes:
    corners: Numbers
    """Rows of (x0, y0, x1, y1) in the tile's pixels."""
    scores: Numbers | None = None
    """None from a language model, whose masks take SAM's scores."""
    malformed: bool = False
    """All or part of the model's answer could not be read."""


@dataclass
class BoxModel:
    find: Callable[[Pixels], Boxes]
    segment: BoxSegmenter
    max_box_share: float = 1.0
    dropped: Counter[str] = field(default_factory=Counter)

    def __call__(self, tile: Pixels) -> Detections:
        height, width = tile.shape[:2]
        found = self.find(tile)
        corners = found.corners.reshape(-1, 4).clip(0, [width, height, width, height])
        areas = (corners[:, 2:] - corners[:, :2]).clip(min=0).prod(axis=1)
        repeated = np.ones(len(corners), bool)
        repeated[np.unique(corners, axis=0, return_index=True)[1]] = False
        faults = {
            "empty boxes": areas == 0,
            "repeated boxes": repeated,
            "oversized boxes": areas > self.max_box_share * width * height,
        }
        kept = np.ones(len(corners), bool)
        for reason, faulty in faults.items():
            self.dropped[reason] += int((faulty & kept).sum())
            kept &= ~faulty
        self.dropped["malformed replies"] += found.malformed
        masks = self.segment(tile, corners[kept])
        return masks if found.scores is None else masks.with_scores(found.scores[kept])


def dropped_by(predictor: object) -> Counter[str]:
    """A predictor's running count of what it left out, by reason. Only box models leave anything out."""
    return predictor.dropped if isinstance(predictor, BoxModel) else Counter()


def in_words(dropped: Counter[str]) -> str:
    return ", ".join(f"{reason}: {count}" for reason, count in sorted((+dropped).items()))
