"""QR codes in a photo, against the sample that its name claims."""

import re

import cv2
import numpy as np
import zxingcpp
from numpy.typing import NDArray

from traplake.sources.codes import SampleCodes
from traplake.vision.detections import Pixels


def read_codes(pixels: Pixels) -> list[str]:
    return sorted({code.text for code in _codes(pixels)})


def code_outlines(pixels: Pixels) -> list[NDArray[np.int32]]:
    """The corners of each code, with a margin."""
    places = [code.position for code in _codes(pixels)]
    corners = [
        [(at.x, at.y) for at in (p.top_left, p.top_right, p.bottom_right, p.bottom_left)] for p in places
    ]
    return [(1.15 * each - 0.15 * each.mean(axis=0)).astype(np.int32) for each in map(np.array, corners)]


def _codes(pixels: Pixels) -> list[zxingcpp.Barcode]:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return zxingcpp.read_barcodes(grey, zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode))


def verdict(texts: list[str], sample_code: str, samples: SampleCodes) -> str | None:
    """`agrees`, `other_sample` or `unknown`; None without a code. It may stand within a URL."""
    if not texts:
        return None
    fields = [*texts, *(word for text in texts for word in re.split(r"[\s/?=&#:;,|]+", text) if word)]
    named = {samples.match(field) for field in fields} - {None}
    within = re.compile(rf"(?<![^\W_]){re.escape(sample_code)}(?![^\W_])", re.IGNORECASE)
    if sample_code in named or (not named and any(map(within.search, texts))):
        return "agrees"
    return "other_sample" if named else "unknown"
