"""A few of the study's photos with their detections drawn on."""

import base64
from collections.abc import Callable
from typing import Any

import numpy as np

from traplake.errors import DataError
from traplake.lake.store import digest_of
from traplake.publish.methods import Lake
from traplake.study import Study

_PHOTOS = 3
_LONGEST_PX = 1100
_DETAIL = (900, 600)

_COUNTED = """
SELECT image_id, i.sample_code, uri, digest, count FROM images i JOIN image_detections USING (image_id)
WHERE count IS NOT NULL AND role <> 'retake' ORDER BY count DESC, image_id
"""


def overlays(lake: Lake, study: Study, say: Callable[[str], None]) -> list[dict[str, Any]]:
    """From the fullest photo to the emptiest, each whole and where it is most crowded."""
    photos = lake.sql(_COUNTED).pl()
    shown = []
    for place in np.linspace(0, photos.height - 1, min(_PHOTOS, photos.height)).round():
        photo = photos.row(int(place), named=True)
        try:
            shown.append(photo | _pictures(lake, study.locate(photo["uri"]), photo))
        except DataError as error:
            say(f"warning: no overlay: {error}")
            shown.append(photo | {"whole": None})
    return shown


def _pictures(lake: Lake, location: str, photo: dict[str, Any]) -> dict[str, str]:
    from traplake.sources.photos import read_photo
    from traplake.vision.mask_rows import masks_in
    from traplake.vision.overlays import jpeg, overlay

    if digest_of(location) != photo["digest"]:
        raise DataError(f"{location} has changed since the last run. Run the study again.")
    pixels = read_photo(location)
    size = np.array(pixels.shape[1::-1])
    rows = lake.sql("SELECT mask FROM detections WHERE image_id = ?", params=[photo["image_id"]]).pl()
    found = masks_in(rows, tuple(size))
    width, height = np.minimum(_DETAIL, size).tolist()
    left, top = np.clip(_busiest(found.bounds, size) - (width // 2, height // 2), 0, size - (width, height))
    detail = overlay(
        pixels[top : top + height, left : left + width], found.moved(-left, -top, (width, height))
    )
    pictures = {"whole": overlay(pixels, found, longest=_LONGEST_PX), "detail": detail}
    return {name: base64.b64encode(jpeg(picture)).decode() for name, picture in pictures.items()}


def _busiest(bounds: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The middle of the cell of a grid that holds most masks."""
    if not len(bounds):
        return size // 2
    cells, counts = np.unique((bounds[:, :2] + bounds[:, 2:]) // 2 // _DETAIL, axis=0, return_counts=True)
    return (2 * cells[counts.argmax()] + 1) * _DETAIL // 2
