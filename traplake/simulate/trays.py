"""Tray photos with known masks: drawn from a simulated catch, or composed of real specimens' cut-outs."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from traplake.simulate.community import Catch, Taxon
from traplake.simulate.trays_scene import Scene
from traplake.simulate.trays_sprites import ORDERS, Sprite, draw_animal, draw_debris, main_part
from traplake.vision.detections import Detections, Pixels, Size

PX_PER_MM = 12.0
_MASSID45_MEDIAN_AREA_PX = 343
_AREA_SPREAD = 1.5
_AREAS_PX = (15, 100_000)
_ALPHABET = list("0123456789ABCDEFGHJKLMNPQRSTUVWXYZ")


@dataclass(frozen=True)
class Tray:
    pixels: Pixels
    animals: Detections


def simulate_tray(
    catch: Catch,
    taxa: Sequence[Taxon],
    seed: int = 0,
    *,
    size: Size | None = None,
    px_per_mm: float = PX_PER_MM,
    touching: float = 0.15,
    debris: float = 0.4,
) -> Tray:
    """A white tray with a rim and a QR label of the sample code. Masks follow the catch's animals in order.

    `touching` is the share of animals laid against another, and `debris` the pieces for each animal.
    Without a `size`, the tray is as large as the catch needs.
    """
    rng = np.random.default_rng([seed, *catch.sample_code.encode()])
    sprites = [
        draw_animal(rng, taxa[taxon].order, length * px_per_mm)
        for taxon, length in zip(catch.animal_taxa, catch.animal_lengths_mm, strict=True)
    ]
    scene = Scene(rng, *(size or _room_for(sprites)), floor=(236, 237, 238))
    rim = max(4, min(scene.width, scene.height) // 50)
    scene.add_rim(rim)
    scene.add_label(catch.sample_code, max(3, scene.height // 500), (2 * rim, 2 * rim))
    _lay_out(scene, sprites, touching, round(debris * len(sprites)), px_per_mm)
    pixels = scene.photograph((0.99, 0.99, 1), unevenness=0.05, blur=0.6, noise=1.5)
    return Tray(pixels, scene.masks())


def compose_tray(cutouts: Sequence[Sprite], seed: int, size: Size, animals: int) -> Tray:
    """Cut-outs in MassID45's look and sizes, with a rim, a label and debris."""
    rng = np.random.default_rng(seed)
    areas = _draw_areas(rng, _MASSID45_MEDIAN_AREA_PX, animals, size)
    scene = Scene(rng, *size, floor=(229, 231, 232))
    rim = max(4, min(size) // 50)
    scene.add_rim(rim)
    scene.add_label(_draw_code(rng), max(3, scene.height // 500), (2 * rim, 2 * rim))
    _lay_out(scene, [_pose(rng, cutouts, area) for area in areas], 0.15, animals // 2, PX_PER_MM)
    return Tray(scene.photograph((1, 1, 1), unevenness=0.06, blur=0.7, noise=2), scene.masks())


def compose_varied_tray(cutouts: Sequence[Sprite], seed: int, size: Size) -> Tray:
    """For training: cut-outs and drawn animals, in a look, a scale and a crowding drawn at random."""
    rng = np.random.default_rng(seed)
    median_area = int(rng.choice([200, 350, 500, 1000, 4000], p=(0.2, 0.35, 0.2, 0.15, 0.1)))
    areas = _draw_areas(rng, median_area, 400, size)
    areas = areas[: 1 + np.searchsorted(areas.cumsum(), rng.uniform(0.03, 0.14) * size[0] * size[1])]
    drawn = rng.choice([0, 0.15, 0.7]) if cutouts else 1
    orders = [*ORDERS, "Diptera", "Diptera"]
    sprites = [
        draw_animal(rng, str(rng.choice(orders)), min(1.7 * area**0.5, min(size) / 7))
        if rng.random() < drawn
        else _pose(rng, cutouts, area)
        for area in areas
    ]
    dark_floor = rng.random() < 0.05
    scene = Scene(rng, *size, floor=[rng.uniform(10, 40) if dark_floor else rng.uniform(205, 255)] * 3)
    if rng.random() < 0.6:
        scene.add_rim(int(rng.uniform(15, 70)), round_dish=rng.random() < 0.3)
    for _ in range(rng.integers(3)):
        x, y = rng.integers(0, size) * 3 // 4
        scene.add_label(_draw_code(rng), int(rng.integers(2, 9)), (x, y))
    sprites = [sprite for sprite in sprites if max(sprite.mask.shape) < min(size)]
    _lay_out(scene, sprites, rng.uniform(0.05, 0.45), int(rng.uniform(30, 200)), rng.uniform(8, 18))
    card = rng.choice([(1, 0.9, 0.2), (0.75, 0.85, 0.3), (0.4, 0.6, 1)])
    light = card if rng.random() < 0.15 else rng.uniform(0.9, 1, 3)
    pixels = scene.photograph(light, rng.uniform(0, 0.25), rng.uniform(0.3, 1.1), rng.uniform(0.5, 4))
    _, jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.uniform(65, 98))])
    return Tray(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8), scene.masks())


def cut_out(pixels: Pixels, specimens: Detections) -> Iterable[Sprite]:
    """Outlined specimens lifted off a plain background. What is as pale as it, such as wings, stays clear."""
    background = np.median(pixels[specimens.labels() == 0], axis=0)
    for (x0, y0, x1, y1), mask in zip(specimens.bounds, specimens.crops(), strict=True):
        passed = (pixels[y0:y1, x0:x1] / background).clip(max=1)
        passed[~mask] = 1
        opacity = (1.6 * (1 - passed.min(axis=2, keepdims=True))).clip(max=1)
        yield Sprite((255 * np.dstack([passed - (1 - opacity), opacity])).round().astype(np.uint8), mask)


def _pose(rng: np.random.Generator, cutouts: Sequence[Sprite], area_px: float) -> Sprite:
    """One of the cut-outs, turned, scaled to an area and darkened: sorted specimens are bleached by lysis."""
    cutout = cutouts[int(rng.integers(len(cutouts)))]
    side = math.ceil(math.hypot(*cutout.mask.shape))
    centre = np.array(cutout.mask.shape[::-1]) / 2
    turn = cv2.getRotationMatrix2D(tuple(centre), rng.uniform(0, 360), 1)
    turn[:, 2] += side / 2 - centre
    rgba = cv2.warpAffine(cutout.rgba, turn, (side, side))
    mask = cv2.warpAffine(cutout.mask.astype(np.float32), turn, (side, side))
    x, y, width, height = cv2.boundingRect((mask > 0).astype(np.uint8))
    scale = math.sqrt(area_px / cutout.mask.sum())
    size = (max(3, round(width * scale)), max(3, round(height * scale)))
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    rgba, mask = (
        cv2.resize(part[y : y + height, x : x + width], size, None, 0, 0, method) for part in (rgba, mask)
    )
    clear = 1 - rgba[..., 3:] / np.float32(255)
    density = rng.uniform(1, 3.5)
    # Wings that a pale background hid still take a little light.
    film = 1 - rng.uniform(0, 0.04) * mask[..., None]
    passed = (rgba[..., :3] / np.float32(255) + clear).clip(max=1)
    passed, clear = (passed * film) ** density, (clear * film) ** density
    darkened = (255 * np.dstack([(passed - clear).clip(min=0), 1 - clear])).round().astype(np.uint8)
    mirror = rng.choice([1, -1])
    return Sprite(darkened[::mirror], main_part(mask)[::mirror])


def _draw_areas(rng: np.random.Generator, median_px: float, count: int, size: Size) -> np.ndarray:
    largest = min(_AREAS_PX[1], min(size) ** 2 / 20)
    return rng.lognormal(math.log(median_px), _AREA_SPREAD, count).clip(_AREAS_PX[0], largest)


def _draw_code(rng: np.random.Generator) -> str:
    return "".join(rng.choice(_ALPHABET, 6))


def _room_for(sprites: Sequence[Sprite]) -> Size:
    longest = max((max(sprite.mask.shape) for sprite in sprites), default=0)
    needed = 3 * sum(sprite.mask.size for sprite in sprites)
    height = 16 * math.ceil(max(480, 1.5 * longest, math.sqrt(needed / 1.5)) / 16)
    return height * 3 // 2, height


def _lay_out(scene: Scene, animals: Sequence[Sprite], touching: float, debris: int, px_per_mm: float) -> None:
    """The largest go first, so that none buries a small one. The scene lists them in the order given."""
    for _ in range(debris):
        scene.add_debris(draw_debris(scene.rng, px_per_mm))
    by_size = np.argsort([-sprite.mask.sum() for sprite in animals], kind="stable")
    for index in by_size:
        scene.add_animal(animals[index], touching=scene.rng.random() < touching)
    scene.animals = [scene.animals[position] for position in np.argsort(by_size)]
