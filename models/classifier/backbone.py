"""Features of crops from a frozen pretrained network. Needs the `train` extra."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from traplake.errors import UsageError

SIDE = 112
"""Most animals on a tray are smaller than this, and a transformer's cost grows with the area."""


@functools.cache
def _network(name: str) -> Any:
    try:
        import timm
    except ImportError as error:
        raise UsageError("classifier.backbone needs torch and timm. Install traplake[train].") from error
    try:
        return timm.create_model(name, pretrained=True, num_classes=0, img_size=SIDE).eval()
    except (RuntimeError, OSError, TypeError, ValueError) as error:
        raise UsageError(
            f"classifier.backbone: {name!r} cannot be loaded ({error}). Name a vision transformer of timm; "
            "its weights are downloaded on first use."
        ) from error


def embed(name: str, squares: Sequence[np.ndarray]) -> np.ndarray:
    """The class token and mean patch token of each RGB picture of SIDE × SIDE, at three depths.

    The middle layers keep the texture and outline of animals too small to show much else.
    """
    network = _network(name)
    import torch

    mean, spread = (np.float32(network.pretrained_cfg[key]) for key in ("mean", "std"))
    pixels = torch.from_numpy((np.stack(squares).astype(np.float32) / 255 - mean) / spread).permute(
        0, 3, 1, 2
    )
    depth = len(network.blocks)
    with torch.inference_mode():
        layers = network.forward_intermediates(
            pixels,
            [depth * quarters // 4 - 1 for quarters in (2, 3, 4)],
            return_prefix_tokens=True,
            norm=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
    return torch.cat(
        [part for patches, prefix in layers for part in (prefix[:, 0], patches.mean(1))], 1
    ).numpy()
