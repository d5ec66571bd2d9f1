"""Plain photos and COCO files whose right answers are evident."""

import json

import cv2
import numpy as np
from PIL import ExifTags, Image

WIDTH, HEIGHT = 320, 240


def boxes(count):
    """As x, y, width and height."""
    return [[12 + 30 * (at % 10), 12 + 30 * (at // 10), 20, 10] for at in range(count)]


def tray(count, qr=None):
    pixels = np.full((HEIGHT, WIDTH, 3), 230, np.uint8)
    for x, y, width, height in boxes(count):
        pixels[y : y + height, x : x + width] = 40
    if qr:
        code = cv2.QRCodeEncoder.create().encode(qr).repeat(3, axis=0).repeat(3, axis=1)
        pixels[-len(code) - 9 : -9, 9 : 9 + len(code)] = code[..., None].clip(30, 230)
    return pixels


def save(path, pixels, orientation=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    if orientation:
        exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(pixels).save(path, exif=exif, **({"quality": 98} if path.suffix == ".jpg" else {}))
    return path


def ring(x, y, width, height):
    return [x, y, x + width, y, x + width, y + height, x, y + height]


def outlined(count, **fields):
    return [{"segmentation": [ring(*box)], "bbox": box, **fields} for box in boxes(count)]


def coco(photos, categories=("arthropod",), size=(WIDTH, HEIGHT)):
    """From each file name's entries."""
    stated = {"width": size[0], "height": size[1]} if size else {}
    entries = [(number, entry) for number, own in enumerate(photos.values(), 1) for entry in own]
    return {
        "images": [{"id": number, "file_name": name, **stated} for number, name in enumerate(photos, 1)],
        "annotations": [
            {"id": at, "image_id": number, "category_id": 1, "iscrowd": 0, **entry}
            for at, (number, entry) in enumerate(entries, 1)
        ],
        "categories": [{"id": number, "name": name} for number, name in enumerate(categories, 1)],
    }


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path
