"""Photos as they are displayed: RGB, 8 bits, after their EXIF rotation."""

import contextlib
import io
import struct
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from traplake import limits
from traplake.errors import DataError
from traplake.lake import files
from traplake.sources.photo_names import UNREAD_SUFFIXES
from traplake.vision.detections import Detections, Pixels, Size

_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
_JPEG_END, _PNG_END = b"\xff\xd9", b"IEND\xaeB`\x82"

# Pillow's own limit is below a large scan. Its warnings, of size and odd tags, would only repeat ours.
Image.MAX_IMAGE_PIXELS = limits.PIXELS
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin)$")


@dataclass(frozen=True)
class Header:
    size: Size
    """As displayed."""
    orientation: int
    """EXIF's code for how the stored pixels are turned for display; 1 if they are not."""


def read_header(location: str) -> Header:
    """A photo's size, without decoding it."""
    with files.open_binary(location) as file, _opened(file, location) as image:
        orientation = _orientation(image)
        turned = orientation > 4 and image.format != "TIFF"
        return Header((image.height, image.width) if turned else image.size, orientation)


def require_whole(location: str) -> None:
    """Refuse a photo that is cut short. A JPEG or PNG that ends as it should is not decoded."""
    with files.open_binary(location) as file:
        file.seek(max(file.seek(0, io.SEEK_END) - 8, 0))
        if not file.read().endswith((_JPEG_END, _PNG_END)):
            read_photo(location)


def read_photo(location: str | Path) -> Pixels:
    """Height × width × RGB. Transparent parts are white."""
    content = files.read_bytes(location := str(location))
    with _opened(file := io.BytesIO(content), location) as image:
        is_jpeg = image.format in ("JPEG", "MPO")
        # A copy that stopped halfway may be filled up with zeros, which decode without complaint.
        if is_jpeg and content.find(_JPEG_END, file.tell()) < 0:
            raise ValueError("it has no end")
        # Pillow turns a TIFF as it loads it.
        orientation = 1 if image.format == "TIFF" else _orientation(image)
        pixels = _decode_jpeg(content) if is_jpeg else _decode(image)
    return np.ascontiguousarray(_oriented(pixels, orientation))


def oriented_masks(masks: Detections, orientation: int) -> Detections:
    """Masks that were drawn on the stored pixels, in the frame of the photo as displayed."""
    (width, height), (x0, y0, x1, y1) = masks.size, masks.bounds.T
    if orientation > 4:
        width, height, x0, y0, x1, y1 = height, width, y0, x0, y1, x1
    x = width - x1 if orientation in (2, 3, 6, 7) else x0
    y = height - y1 if orientation in (3, 4, 7, 8) else y0
    crops = (_oriented(crop, orientation) for crop in masks.crops())
    return masks.reshaped(Detections.from_crops((width, height), np.stack([x, y], axis=1), crops))


def _oriented(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    if orientation > 4:
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


@contextlib.contextmanager
def _opened(file: IO[bytes], location: str) -> Iterator[Image.Image]:
    too_large = f"{location} is over the limit of {limits.PIXELS:,} pixels. Cut it into parts."
    try:
        with Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > limits.PIXELS:
                raise DataError(too_large)
            # Pillow would open a raw file's small preview, since many are TIFF inside.
            if location.lower().endswith(UNREAD_SUFFIXES):
                raise UnidentifiedImageError
            yield image
    except Image.DecompressionBombError as error:
        raise DataError(too_large) from error
    except UnidentifiedImageError as error:
        remedy = "Copy it again, or save it in one of these formats."
        raise DataError(f"{location} is not a readable JPEG, PNG, TIFF, BMP or WebP. {remedy}") from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise DataError(f"{location} is cut short or damaged ({error}). Copy it again.") from error


def _orientation(image: Image.Image) -> int:
    try:
        # A PNG's own `getexif` decodes the whole photo to look for a chunk at its end.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    except (IndexError, SyntaxError, struct.error):
        # Viewers show a photo with broken EXIF as it is stored.
        return 1
    return int(orientation) if orientation in range(1, 9) else 1


def _decode_jpeg(content: bytes) -> Pixels:
    # OpenCV decodes straight into an array; Pillow would take two more copies of a 45-megapixel tray.
    import cv2

    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    if (pixels := cv2.imdecode(np.frombuffer(content, np.uint8), flags)) is None:
        raise ValueError("its pixels cannot be decoded")
    return np.asarray(pixels, np.uint8)


def _decode(image: Image.Image) -> Pixels:
    if image.mode.startswith(("I", "F")):
        # Pillow would clip these at 255. Cameras often fill only 10, 12 or 14 of the 16 bits.
        grey = np.nan_to_num(np.asarray(image, np.float32))
        white = 2.0 ** np.ceil(np.log2(grey.max(initial=1)))
        image = Image.fromarray((grey * (255 / white)).clip(0, 255).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))
