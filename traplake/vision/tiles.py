"""The grid of overlapping tiles that covers a photo."""

import numpy as np
from numpy.typing import NDArray

PAPER_SIZE = 512
PAPER_OVERLAP = 0.6


def tile_starts(length: int, size: int, overlap: float) -> NDArray[np.int64]:
    """Where tiles begin along one side. The last is moved back inside the photo, not padded."""
    stride = size - int(overlap * size)
    if not 0 < stride <= size:
        raise ValueError(f"Tiles of {size} px cannot overlap by {overlap}.")
    last = max(length - size, 0)
    return np.append(np.arange(0, last, stride, dtype=np.int64), last)


def tile_grid(
    width: int, height: int, size: int = PAPER_SIZE, overlap: float = PAPER_OVERLAP
) -> NDArray[np.int64]:
    """Rows of (x0, y0, x1, y1) in reading order, as SAHI lays them. A small photo is one small tile."""
    x, y = np.meshgrid(tile_starts(width, size, overlap), tile_starts(height, size, overlap))
    return np.stack([x, y, np.minimum(x + size, width), np.minimum(y + size, height)], axis=-1).reshape(-1, 4)
