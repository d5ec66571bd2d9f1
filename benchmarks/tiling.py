"""Cutting a crowded tray's masks into the paper's tiles, against SAHI 0.11.18.

python -m benchmarks.tiling
"""

import json
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.common import data_folder, print_table, work_folder
from tests.sources import sahi_oracle
from traplake.vision.tile_masks import cut_masks, paper_masks
from traplake.vision.tiles import tile_grid

SIZE = (8192, 5464)
MASKS = (366, 1000)
"""MassID45's mean tray, and a crowded one."""


def real_outlines(count: int) -> list[list[list[float]]]:
    """The outlines of `sticky-masks`, strewn over a tray of MassID45's size."""
    masks = json.loads((data_folder() / "sticky-masks/train.json").read_text())["annotations"]
    rng, outlines = np.random.default_rng(0), []
    for at in rng.integers(len(masks), size=count):
        points = np.reshape(masks[at]["segmentation"][0], (-1, 2))
        outlines.append([(points - points.mean(axis=0) + rng.uniform((0, 0), SIZE)).ravel().tolist()])
    return outlines


def cpu_seconds(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def main() -> None:
    folder, grid, rows = work_folder("tiling"), tile_grid(*SIZE), []
    for count in MASKS:
        outlines = real_outlines(count)
        theirs, whole = cpu_seconds(
            sahi_oracle.slice_coco, sahi_oracle.write_tray(folder, outlines, *SIZE), folder
        )
        # What SAHI spends on the photo itself is not held against it.
        _, photo = cpu_seconds(sahi_oracle.slice_coco, sahi_oracle.write_tray(folder, [], *SIZE), folder)
        ours, cutting = cpu_seconds(cut_masks, outlines, grid, True)
        _, cleaning = cpu_seconds(paper_masks, outlines, grid)
        same = [(mask["image_id"] - 1, mask["segmentation"]) for mask in theirs["annotations"]] == [
            *zip(ours.tiles.tolist(), ours.rings, strict=True)
        ]
        rows.append(
            [count, len(ours.rings), same, whole - photo, cutting, round((whole - photo) / cutting), cleaning]
        )
    print_table(
        ["Masks", "In tiles", "Same", "SAHI s", "traplake s", "Times as fast", "With clean-up s"], rows
    )


if __name__ == "__main__":
    main()
