"""A tray being laid out: its floor, rim and label, what lies on it, and the camera that takes it."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from traplake.simulate.trays_sprites import Sprite
from traplake.vision.detections import Detections

Placed = tuple[int, int, NDArray[np.bool_]]
"""A mask, after the x and y of its top left corner."""

_TRIES = 30
_MOST_HIDDEN = 0.25
_STRIP_ROWS = 256


class Scene:
    def __init__(self, rng: np.random.Generator, width: int, height: int, floor: Sequence[float]) -> None:
        self.rng, self.width, self.height = rng, width, height
        self.pixels = np.empty((height, width, 3), np.uint8)
        self.pixels[:] = np.tile(np.array(floor, np.uint8), (width, 1))
        self.animals: list[Placed] = []
        self._taken = np.zeros((height, width), bool)

    def add_rim(self, thickness: int, *, round_dish: bool = False) -> None:
        """The wall of the tray or dish, and the bench beyond it."""
        rng, size = self.rng, np.array([self.width, self.height])
        if round_dish:
            turn = np.linspace(0, 2 * np.pi, 180)
            edge = size / 2 + (size.min() / 2 - thickness) * np.c_[np.cos(turn), np.sin(turn)]
        else:
            inwards = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
            edge = size * (inwards < 0) + inwards * thickness * rng.uniform(0.6, 1, (4, 2))
        wall = [edge.round().astype(np.int32)]
        beyond = [np.array([(0, 0), (size[0], 0), size, (0, size[1])], np.int32), *wall]
        cv2.fillPoly(self.pixels, beyond, [int(rng.choice([20, 120, 190, 215, 255]))] * 3, cv2.LINE_AA)
        for width in (thickness // 3, thickness // 10):
            cv2.polylines(self.pixels, wall, True, [rng.uniform(90, 230)] * 3, width + 1, cv2.LINE_AA)
        cv2.fillPoly(self._taken.view(np.uint8), beyond, 1)

    def add_label(self, text: str, module_px: int, corner: tuple[int, int]) -> None:
        """A slip of paper with the text in print and as a QR code."""
        code = cv2.QRCodeEncoder.create().encode(text)
        code = np.pad(code, 2, constant_values=255).repeat(module_px, 0).repeat(module_px, 1)
        side = len(code)
        slip = np.pad(code, ((0, side // 4), (0, 0)), constant_values=255)
        font = int(self.rng.choice([cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_SCRIPT_SIMPLEX]))
        scale = side / 25 / max(6, len(text))
        cv2.putText(slip, text, (side // 8, side * 9 // 8), font, scale, 0, 1 + module_px // 3, cv2.LINE_AA)
        x, y = corner
        under = self.pixels[y : y + slip.shape[0], x : x + side]
        under[:] = (25 + slip * self.rng.uniform(0.7, 0.88))[: under.shape[0], : under.shape[1], None]
        self._taken[y : y + slip.shape[0], x : x + side] = True

    def add_debris(self, sprite: Sprite) -> None:
        if self._fits(sprite):
            self.paint(sprite, *self._anywhere(sprite))

    def add_animal(self, sprite: Sprite, *, touching: bool = False) -> None:
        """Lay it clear of the others, or against one of them; on a full tray, where it hides the least."""
        if not self._fits(sprite):
            raise ValueError(f"An animal of {max(sprite.mask.shape)} px does not fit on this tray.")
        height, width = sprite.mask.shape
        area, tried = sprite.mask.sum(), []
        for _ in range(_TRIES):
            x, y = self._beside_another(sprite) if touching and self.animals else self._anywhere(sprite)
            shared = (self._taken[y : y + height, x : x + width] & sprite.mask).sum() / area
            tried.append((shared, x, y))
            if 0 < shared <= _MOST_HIDDEN if touching else shared == 0:
                break
        else:
            _, x, y = min(tried)
        self.paint(sprite, x, y)
        self._taken[y : y + height, x : x + width] |= sprite.mask
        self.animals.append((x, y, sprite.mask))

    def paint(self, sprite: Sprite, x: int, y: int) -> None:
        under = self.pixels[y : y + sprite.mask.shape[0], x : x + sprite.mask.shape[1]]
        clear = 1 - sprite.rgba[..., 3:] / np.float32(255)
        under[:] = np.minimum(under * clear + sprite.rgba[..., :3] + 0.5, 255)

    def masks(self) -> Detections:
        corners = [(x, y) for x, y, _ in self.animals]
        return Detections.from_crops((self.width, self.height), corners, [mask for *_, mask in self.animals])

    def photograph(self, light: ArrayLike, unevenness: float, blur: float, noise: float) -> NDArray:
        """RGB pixels under a light of this colour, through a lens and a sensor."""
        rng, size = self.rng, (self.width, self.height)
        shade = 255 * np.array(light) * (1 - unevenness * rng.random((4, 5, 1)))
        lit = cv2.resize(shade.astype(np.uint8), size, interpolation=cv2.INTER_CUBIC)
        photo = cv2.GaussianBlur(cv2.multiply(self.pixels, lit, scale=1 / 255), (0, 0), blur)
        grain = (noise * rng.standard_normal((_STRIP_ROWS, self.width, 3), np.float32)).round()
        for top in range(0, self.height, _STRIP_ROWS):
            strip = photo[top : top + _STRIP_ROWS]
            strip[:] = cv2.add(strip, grain[: len(strip)], dtype=cv2.CV_8U)
        return photo

    def _fits(self, sprite: Sprite) -> bool:
        return sprite.mask.shape[0] <= self.height and sprite.mask.shape[1] <= self.width

    def _anywhere(self, sprite: Sprite) -> tuple[int, int]:
        height, width = sprite.mask.shape
        return int(self.rng.integers(self.width - width + 1)), int(
            self.rng.integers(self.height - height + 1)
        )

    def _beside_another(self, sprite: Sprite) -> tuple[int, int]:
        x, y, other = self.animals[self.rng.integers(len(self.animals))]
        own, others = np.array(sprite.mask.shape[::-1]), np.array(other.shape[::-1])
        corner = (x, y) + (others - own) / 2 + self.rng.uniform(-0.45, 0.45, 2) * (others + own)
        x, y = np.clip(corner, 0, (self.width, self.height) - own)
        return int(x), int(y)
