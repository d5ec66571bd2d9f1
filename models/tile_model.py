"""What a model that works tile by tile provides. Slicing, merging and scoring are done for it.

Its module has `load_predictor`, and `train` if it can be trained.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from traplake.vision.detections import Detections

Pixels = NDArray[np.uint8]
"""Height × width × 3, in RGB order."""

TilePredictor = Callable[[Pixels], "Detections"]
"""Every scored mask in one tile of any size, in the tile's own pixels. Protocols apply the score floor."""


@dataclass(frozen=True)
class Training:
    """One request to train."""

    tiles: Sequence[tuple[Pixels, "Detections"]]
    """Tiles with their true masks, cut when indexed. Empty tiles are among them."""
    folder: Path
    """For checkpoints. It belongs to this request alone, so one found there is resumed."""
    recipe: str
    """`paper` or `cpu`."""
    steps: int | None = None
    """In place of the recipe's number; its schedule is scaled to match."""
    start: str | None = None
    """A checkpoint to start from, in place of the recipe's."""
    seed: int = 0
    log: Callable[[int, Mapping[str, float]], None] = lambda step, values: None
    """Takes losses and the learning rate, for MLflow's curves."""


@dataclass(frozen=True)
class Trained:
    weights: Path
    """One file that `load_predictor` needs nothing else for."""
    parameters: Mapping[str, object]
    """The recipe as it was run, with `steps` and `batch_size`."""


class TileModel(Protocol):
    def load_predictor(self, weights: str | None) -> TilePredictor:
        """Load a local checkpoint. Without one, raise a UsageError that says what to download."""

    def train(self, training: Training) -> Trained: ...
