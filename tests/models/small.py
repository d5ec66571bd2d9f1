"""Drawn tiles, and the CPU recipes cut down to a moment's training."""

import tomllib

import cv2
import numpy as np
import tomlkit

from traplake.models.supervised.recipe import RECIPES
from traplake.vision.detections import Detections


def drawn_tile(seed, animals=3, width=96, height=96):
    """Dark ellipses on a light, grainy ground."""
    random = np.random.default_rng(seed)
    pixels = random.integers(200, 240, (height, width, 3), dtype=np.uint8)
    masks = np.zeros((animals, height, width), np.uint8)
    for mask in masks:
        centre = random.integers(8, [width - 8, height - 8]).tolist()
        cv2.ellipse(mask, centre, (11, 5), random.uniform(0, 180), 0, 360, 1, -1)
        pixels[mask > 0] = 90, 60, 30
    return pixels, Detections.from_masks(masks)


def small_recipe(folder, model, base="cpu", **changes):
    """The path of a recipe that needs no download. `changes` are tables to merge into it."""
    recipe = tomllib.loads((RECIPES / f"{model}.{base}.toml").read_text("utf-8"))
    recipe["input"] |= {"side_px": 64, "window_px": 64}
    recipe["output"] |= {"min_score": 0.0, "max_masks": 10}
    recipe["schedule"] |= {"start": "random", "steps": 2, "batch_size": 2, "steps_per_checkpoint": 2}
    for table, values in changes.items():
        recipe[table] = {key: value for key, value in (recipe[table] | values).items() if value is not None}
    path = folder / f"{model}.toml"
    path.write_text(tomlkit.dumps(recipe), "utf-8")
    return str(path)
