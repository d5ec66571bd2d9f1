"""A tile predictor run over a whole photo, under one of the two protocols."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from traplake.models.box_model import dropped_by, in_words
from traplake.models.tile_model import TilePredictor
from traplake.vision.detections import Detections, Integers, Pixels
from traplake.vision.tiles import PAPER_OVERLAP, PAPER_SIZE, tile_grid

if TYPE_CHECKING:
    from traplake.study import Study

PAPER_FLOOR = 0.25


@dataclass(frozen=True)
class Sliced:
    """A detector under the `standard` protocol: views are merged on their masks, which stay as predicted."""

    predictor: TilePredictor
    size: int = PAPER_SIZE
    overlap: float = PAPER_OVERLAP
    threshold: float = 0.5

    def __call__(self, pixels: Pixels) -> Detections:
        from traplake.vision.merge import merge_views

        return merge_views(*tile_views(pixels, self.predictor, self.size, self.overlap))


@dataclass(frozen=True)
class SlicedAsPaper:
    """A detector under the `paper` protocol."""

    predictor: TilePredictor
    size: int = PAPER_SIZE
    overlap: float = PAPER_OVERLAP
    floor: float = PAPER_FLOOR
    swap_channels: bool = False

    def __call__(self, pixels: Pixels) -> Detections:
        from traplake.vision.merge_paper import merge_as_paper

        shown = pixels[..., ::-1] if self.swap_channels else pixels
        views, _ = tile_views(shown, self.predictor, self.size, self.overlap)
        return merge_as_paper(views[views.scores >= self.floor])


def tile_views(
    pixels: Pixels, predictor: TilePredictor, size: int, overlap: float
) -> tuple[Detections, Integers]:
    """Every tile's masks in the photo's frame, and the tile of each."""
    frame = pixels.shape[1], pixels.shape[0]
    grid = tile_grid(*frame, size, overlap)
    parts = [predictor(pixels[y0:y1, x0:x1].copy()).moved(x0, y0, frame) for x0, y0, x1, y1 in grid.tolist()]
    return Detections.concatenate(frame, parts), np.repeat(grid, [len(part) for part in parts], axis=0)


class _Reporting(Sliced):
    """Outside the benchmark there is no table for what a box model drops, so it is said."""

    def __call__(self, pixels: Pixels) -> Detections:
        found, dropped = super().__call__(pixels), dropped_by(self.predictor)
        if dropped.total():
            print(f"warning: left out of this photo: {in_words(dropped)}.", file=sys.stderr)
        dropped.clear()
        return found


def load_sliced(name: str, study: "Study | None", weights: Path | None = None) -> Sliced:
    """One of the paper's seven models, for the registry."""
    from traplake.models import paper_models

    settings = paper_models.settings_of(study)
    predictor = paper_models.load_predictor(name, study, str(weights) if weights else None)
    return _Reporting(predictor, settings.tile_size, settings.overlap, paper_models.threshold_of(name, study))
