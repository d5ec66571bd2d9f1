"""SAHI 0.11.18, the version that MassID45's authors used, as an oracle for tiling."""

import importlib
import importlib.metadata
import importlib.util
import json
import sys
from pathlib import Path

from PIL import Image


def is_installed() -> bool:
    return bool(importlib.util.find_spec("sahi")) and importlib.metadata.version("sahi") == "0.11.18"


def slicing():
    """`sahi.slicing`, also where torch is missing, which only the package's `__init__` imports."""
    if "sahi" not in sys.modules and not importlib.util.find_spec("torch"):
        sys.modules["sahi"] = importlib.util.module_from_spec(importlib.util.find_spec("sahi"))
    return importlib.import_module("sahi.slicing")


def write_tray(folder: Path, outlines: list, width: int, height: int) -> Path:
    """A blank photo and the COCO file of these outlines."""
    Image.new("RGB", (width, height)).save(folder / "tray.jpg")
    annotations = [
        {"id": at, "image_id": 1, "category_id": 1, "segmentation": rings, "bbox": [0, 0, 1, 1], "iscrowd": 0}
        for at, rings in enumerate(outlines, 1)
    ]
    document = {
        "images": [{"id": 1, "file_name": "tray.jpg", "width": width, "height": height}],
        "annotations": annotations,
        "categories": [{"id": 1, "name": "b"}],
    }
    (folder / "tray.json").write_text(json.dumps(document))
    return folder / "tray.json"


def slice_coco(coco: Path, images: Path) -> dict:
    """With the paper's settings. No tile is written."""
    options = {"overlap_height_ratio": 0.6, "overlap_width_ratio": 0.6, "min_area_ratio": 0.1}
    return slicing().slice_coco(str(coco), str(images), "", **options)[0]
