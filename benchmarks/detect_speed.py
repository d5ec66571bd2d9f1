"""A whole `traplake detect` process on an 8192 × 5464 tray with 3,000 animals, beside two peers.

The peers need PyTorch, Detectron2 and `pip install ultralytics`. They have untrained weights, and are
timed on a few tiles after a warm-up, without start-up, reading the photo, masks or merging.
"""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks import train_data
from benchmarks.common import TRAPLAKE, data_folder, print_table, timed, work_folder
from traplake.simulate.trays import compose_tray
from traplake.sources.photos import read_photo
from traplake.vision.detections import Pixels
from traplake.vision.overlays import jpeg
from traplake.vision.tiles import tile_grid

SIZE, ANIMALS = (8192, 5464), 3000


def tray_file() -> Path:
    if not (path := work_folder("detect_speed") / "tray.jpg").exists():
        tray = compose_tray(train_data.cutouts(data_folder(), held_back=True), 0, SIZE, ANIMALS)
        path.write_bytes(jpeg(tray.pixels))
    return path


def tile_by_tile(
    predict: Callable[[Pixels], object], photo: Pixels, side: int, overlap: float, tiles: int
) -> float:
    """Seconds for the whole grid, at the pace of the median tile."""
    grid, seconds = tile_grid(*SIZE, side, overlap), []
    for x0, y0, x1, y1 in grid[len(grid) // 2 :][: 1 + tiles]:
        start = time.perf_counter()
        predict(photo[y0:y1, x0:x1].copy())
        seconds.append(time.perf_counter() - start)
    return len(grid) * sorted(seconds[1:])[tiles // 2]


def peers(photo: Pixels) -> dict[str, float]:
    os.environ.update(YOLO_OFFLINE="1", YOLO_CONFIG_DIR=str(work_folder("detect_speed")))
    import torch
    from ultralytics import YOLO

    from benchmarks.paper_mask_rcnn import untrained_predictor
    from traplake.lake.executor import core_count

    yolo = YOLO("yolo11n-seg.yaml")

    def on_all_cores(tile: Pixels) -> object:
        # Ultralytics leaves one core unused unless it is told otherwise.
        torch.set_num_threads(core_count())
        return yolo.predict(tile, imgsz=1024, device="cpu", verbose=False)

    return {
        "YOLO11n-seg, 1024 px tiles at 20% overlap": tile_by_tile(on_all_cores, photo, 1024, 0.2, 15),
        "Mask R-CNN, the paper's protocol": tile_by_tile(
            untrained_predictor(photo[:512, :512]), photo, 512, 0.6, 3
        ),
    }


def main() -> None:
    tray = tray_file()
    out = tray.with_suffix(".json")
    own = timed([*TRAPLAKE, "detect", tray, "--out", out], repeats=3)
    counted = len(json.loads(out.read_bytes())["annotations"])
    print(f"Counted {counted:,} of {ANIMALS:,}; peak memory {own.peak_gb:.2f} GB.")
    seconds = {"`traplake detect`": own.seconds, **peers(read_photo(str(tray)))}
    print_table(
        ["Detector", "Seconds", "Times as long"],
        [[name, f"{value:,.1f}", value / own.seconds] for name, value in seconds.items()],
    )


if __name__ == "__main__":
    main()
