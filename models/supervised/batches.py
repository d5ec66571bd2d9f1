"""Tiles as the networks see them: augmented, resized, normalised and padded."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import pad

from traplake.models.supervised.recipe import Augmentation, Input
from traplake.vision.detections import Detections, Pixels

STRIDE = 32
MIN_VISIBLE_SHARE = 0.1
"""Of a mask that a window cuts; the authors ask the same of a mask that a tile cuts."""
AIMED_SHARE = 0.75
"""Of windows, placed over an animal. Most of a tray is empty."""


def network_input(pixels: Pixels, view: Input) -> Tensor:
    """Channels × height × width, not yet padded."""
    height, width = pixels.shape[:2]
    zoom = view.zoom(height, width)
    size = max(1, int(width * zoom + 0.5)), max(1, int(height * zoom + 0.5))
    resized = np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR), np.float32)
    ordered = resized[..., ::-1] if view.channels == "BGR" else resized
    mean, std = np.array([view.mean, view.std], np.float32)
    return torch.from_numpy((ordered - mean) / std).permute(2, 0, 1)


def padded(planes: Sequence[Tensor], view: Input) -> list[Tensor]:
    """With zeros to the right and below, to one size that the networks can divide and that fills a window."""
    least = view.side_px if view.window_px else 0
    height, width = (max(least, *(-(-p.shape[axis] // STRIDE) * STRIDE for p in planes)) for axis in (1, 2))
    return [pad(plane, (0, width - plane.shape[2], 0, height - plane.shape[1])) for plane in planes]


@dataclass(frozen=True)
class Examples:
    """An endless series in which example `n` depends only on the seed, so that training can resume in it."""

    tiles: Sequence[tuple[Pixels, Detections]]
    view: Input
    augmentation: Augmentation
    seed: int

    def batch(self, numbers: range) -> tuple[Tensor, list[Tensor]]:
        images, masks = zip(*map(self.example, numbers), strict=True)
        return torch.stack(padded(images, self.view)), padded(masks, self.view)

    def example(self, number: int) -> tuple[Tensor, Tensor]:
        epoch, place = divmod(number, len(self.tiles))
        order = np.random.default_rng([self.seed, 0, epoch]).permutation(len(self.tiles))
        random = np.random.default_rng([self.seed, 1, number])
        pixels, truth = self.tiles[int(order[place])]
        if self.view.window_px:
            pixels, truth = _window(pixels, truth, self.view.window_px, random)
        masks = np.zeros((len(truth), *pixels.shape[:2]), np.uint8)
        for mask, (x0, y0, x1, y1), crop in zip(masks, truth.bounds, truth.crops(), strict=True):
            mask[y0:y1, x0:x1] = crop * 255
        if self.augmentation.flip and random.random() < 0.5:
            pixels, masks = pixels[:, ::-1], masks[:, :, ::-1]
        if self.augmentation.quarter_turns:
            turns = int(random.integers(4))
            pixels, masks = np.rot90(pixels, turns), np.rot90(masks, turns, (1, 2))
        spreads = np.array(
            [self.augmentation.brightness, self.augmentation.contrast, self.augmentation.saturation]
        )
        image = network_input(recoloured(pixels, *random.uniform(1 - spreads, 1 + spreads)), self.view)
        height, width = image.shape[1:]
        resized = np.array([cv2.resize(mask, (width, height)) > 127 for mask in masks], bool)
        resized = resized.reshape(len(masks), height, width)
        return image, torch.from_numpy(resized[resized.any((1, 2))])


def recoloured(pixels: Pixels, brightness: float, contrast: float, saturation: float) -> Pixels:
    """Blended in turn with black, the mean level and the picture in grey, as Detectron2 does."""

    def blend(picture: Pixels, other: float | np.ndarray, factor: float) -> Pixels:
        return (np.float32(factor) * picture + np.float32((1 - factor) * other)).clip(0, 255).astype(np.uint8)

    pixels = blend(pixels, 0.0, brightness)
    pixels = blend(pixels, float(pixels.mean()), contrast)
    return blend(pixels, pixels @ np.array([[0.299], [0.587], [0.114]], np.float32), saturation)


def _window(
    pixels: Pixels, truth: Detections, side: int, random: np.random.Generator
) -> tuple[Pixels, Detections]:
    size = np.minimum(pixels.shape[1::-1], side)
    room = pixels.shape[1::-1] - size
    corner = random.integers(room + 1)
    if len(truth) and random.random() < AIMED_SHARE:
        centre = truth.bounds[random.integers(len(truth))].reshape(2, 2).sum(0) // 2
        corner = (centre - random.integers(size)).clip(0, room)
    (x, y), (width, height) = corner.tolist(), size.tolist()
    inside = truth.moved(-x, -y, (width, height))
    return pixels[y : y + height, x : x + width], inside[inside.areas >= MIN_VISIBLE_SHARE * truth.areas]
