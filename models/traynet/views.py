"""Annotated photos as training sees them: small views, turned, scaled and recoloured at random."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from traplake.models.traynet import geometry
from traplake.vision.detections import Detections, Numbers, Pixels

VIEW_PX = 160
_MOST_HELD_BYTES = 500_000
_DIRECTIONS = np.array([(math.cos(turn), math.sin(turn)) for turn in np.arange(16) * math.pi / 8])


class Example:
    """One annotated photo. With a `spool` folder, its pixels wait on disk and not in memory."""

    def __init__(self, pixels: Pixels, animals: Detections, spool: Path | None = None) -> None:
        self.size, self._held, self._spooled = animals.size, geometry.pyramid(pixels), list[Path]()
        if spool:
            spool.mkdir(parents=True, exist_ok=True)
            while self._held and self._held[0].nbytes > _MOST_HELD_BYTES:
                self._spooled.append(spool / f"{len(self._spooled)}.npy")
                np.save(self._spooled[-1], self._held.pop(0))
        animals = animals[animals.areas > 0]
        self.corners = animals.bounds[:, :2]
        self.lengths = geometry.long_sides(animals.bounds.astype(float))
        self.masks = list(animals.crops())
        # An annotation that is only a box teaches where an animal is, but not its outline.
        self.outlined = np.array([not mask.all() for mask in self.masks], bool)
        self.points = np.array([_body_point(mask) for mask in self.masks]).reshape(-1, 2) + self.corners
        self.hulls = np.array([_hull(mask) for mask in self.masks]).reshape(-1, 16, 2) + self.corners[:, None]

    def levels(self) -> list[Pixels]:
        """Mapped anew each time, since every mapping keeps a file open."""
        return [*(np.load(path, mmap_mode="r") for path in self._spooled), *self._held]


@dataclass(frozen=True)
class Source:
    """Photos of one kind, and their share of the views."""

    examples: Sequence[Example]
    share: float = 1
    complete: bool = True
    """Whether every animal is annotated. If not, what is unmarked counts for less."""
    bleach: float = 0
    """The share of views in which a coloured background is made white."""

    @cached_property
    def odds(self) -> Numbers:
        weights = np.array([len(example.masks) + 5.0 for example in self.examples]) ** 0.75
        return weights / weights.sum()


class View:
    """A square around an animal or a random spot, at one level of the pyramid of a slightly zoomed photo."""

    def __init__(self, rng: np.random.Generator, source: Source, poor_share: float = 0) -> None:
        """`poor_share` is the chance of a much smaller scale, and that of a much lower contrast."""
        self.source = source
        self.example = example = source.examples[rng.choice(len(source.examples), p=source.odds)]
        zoom = math.exp(rng.uniform(-0.35, 0.35) if rng.random() < 0.9 else rng.uniform(0.35, 0.9))
        if rng.random() < poor_share:
            zoom = math.exp(rng.uniform(-0.85, -0.35))
        centre, self.level = _draw_place(rng, example, zoom)
        turn = rng.uniform(0, 2 * math.pi) if example.outlined.all() else rng.integers(4) * math.pi / 2
        cos, sin = math.cos(turn), math.sin(turn)
        stretch = rng.lognormal(0, 0.06, 2) * np.array([rng.choice([1, -1]), 1])
        axes = np.array([[cos, -sin], [sin, cos]]) * stretch * 2**self.level / zoom
        self._frame = np.c_[axes, centre - axes @ rng.uniform(0.2, 0.8, 2) * VIEW_PX]
        self._levels = example.levels()
        plain = geometry.sample(self._levels, self._frame, VIEW_PX)
        self._look = _Look(rng, plain, rng.random() < source.bleach, faint=rng.random() < poor_share)
        self.pixels = self._look(plain)

        back = np.linalg.inv(axes).T
        points = (example.points - self._frame[:, 2]) @ back
        reach = VIEW_PX / 2 + geometry.LONGEST_PX
        self._animals = np.flatnonzero((np.abs(points - VIEW_PX / 2) < reach).all(axis=1))
        hulls = (example.hulls[self._animals] - self._frame[:, 2]) @ back
        self.points = points[self._animals]
        self.boxes = np.c_[hulls.min(axis=1) - 0.5, hulls.max(axis=1) + 0.5]

    def crop(self, frame: Numbers, size: int) -> Pixels:
        """A part of the view, with all the detail that the photo has."""
        return self._look(geometry.sample(self._levels, self._within(frame), size))

    def mask(self, animal: int, frame: Numbers, size: int) -> NDArray[np.uint8] | None:
        """How much of each pixel of a crop an animal covers, from 0 to 255."""
        index = self._animals[animal]
        if not self.example.outlined[index]:
            return None
        in_mask = self._within(frame)
        in_mask[:, 2] -= self.example.corners[index]
        return geometry.sample(
            [self.example.masks[index] * np.uint8(255)], in_mask, size, cv2.BORDER_CONSTANT
        )

    def _within(self, frame: Numbers) -> Numbers:
        joined = self._frame[:, :2] @ frame
        joined[:, 2] += self._frame[:, 2]
        return joined


def _draw_place(rng: np.random.Generator, example: Example, zoom: float) -> tuple[Numbers, int]:
    if not example.masks or rng.random() < 0.2:
        return rng.random(2) * example.size, int(rng.choice(4, p=(0.6, 0.2, 0.1, 0.1)))
    odds = example.lengths**0.5
    animal = rng.choice(len(odds), p=odds / odds.sum())
    level = max(0, math.ceil(math.log2(example.lengths[animal] * zoom / geometry.LONGEST_PX)))
    if level and rng.random() < 0.3:
        # Seen from too close, a leg or a wing must not pass for an animal.
        return example.hulls[animal, rng.integers(16)], int(rng.integers(level))
    return example.points[animal], level


class _Look:
    """Another light, background and camera."""

    def __init__(self, rng: np.random.Generator, view: Pixels, bleach: bool, faint: bool) -> None:
        background = np.percentile(view[::8, ::8].reshape(-1, 3), 70, axis=0) + 1
        gamma = rng.lognormal(0, 0.2) * np.ones(3)
        if bleach:
            mix = np.outer(rng.uniform(215, 245) + rng.normal(0, 4, 3), np.ones(3) * background**2)
            mix /= (background**3).sum()
            gamma *= np.array([0.8, 1, 1.4]) ** rng.random()
        else:
            saturation = rng.uniform(0.55, 1.25)
            mix = saturation * np.eye(3) + (1 - saturation) / 3 + rng.normal(0, 0.05, (3, 3))
            # A coloured background varies between cameras far more than a white one.
            mix *= rng.lognormal(0, 0.02 + 0.12 * np.ptp(background) / background.max(), (3, 1))
            mix *= min(rng.lognormal(0, 0.18), 258 / (mix @ background).max())
        contrast = rng.uniform(0.4, 0.65) if faint else rng.uniform(0.65, 1.2)
        self._mix = np.c_[contrast * mix, (1 - contrast) * mix @ background]
        self._curve = (255 * np.linspace(0, 1, 256)[:, None, None] ** gamma).round().astype(np.uint8)
        self._blur = rng.uniform(0.4, 1.0) if rng.random() < 0.25 else 0
        self._noise = rng.uniform(1, 6) if rng.random() < 0.25 else 0
        self._rng = rng

    def __call__(self, pixels: Pixels) -> Pixels:
        seen = cv2.LUT(cv2.transform(pixels, self._mix), self._curve)
        if self._blur:
            seen = cv2.GaussianBlur(seen, (5, 5), self._blur)
        if self._noise:
            seen = cv2.add(
                seen, self._noise * self._rng.standard_normal(seen.shape, np.float32), dtype=cv2.CV_8U
            )
        return np.asarray(seen, np.uint8)


def _body_point(mask: NDArray[np.bool_]) -> tuple[float, float]:
    """The middle of the thick parts, which legs do not move as they move the box."""
    depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)
    moments = cv2.moments(depth**2)
    return moments["m10"] / moments["m00"] - 0.5, moments["m01"] / moments["m00"] - 0.5


def _hull(mask: NDArray[np.bool_]) -> Numbers:
    """The outermost pixel in each of 16 directions: enough to give the box after any turn."""
    points = np.argwhere(mask)[:, ::-1] + 0.5
    return points[(points @ _DIRECTIONS.T).argmax(axis=0)]
