"""COCO files as labelling tools and scripts save them: their photos, and each photo's entries."""

import codecs
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pydantic_core

from traplake import limits
from traplake.errors import DataError
from traplake.sources import toras
from traplake.sources.codes import listed
from traplake.sources.tabular import decode, read_content
from traplake.vision.detections import Size

Entry = dict[str, Any]


@dataclass(frozen=True)
class CocoImage:
    id: str
    file_name: str
    size: Size | None
    entries: list[Entry] = field(default_factory=list)


@dataclass(frozen=True)
class CocoFile:
    """`traplake.sources.coco_masks.masks_of` turns a photo's entries into masks."""

    location: str
    images: list[CocoImage]
    categories: dict[str, str]
    """Names by `id_of` the category's id."""


def read_coco(location: str) -> CocoFile:
    return parse_coco(toras.as_coco(read_json(location)), location)


def read_json(location: str) -> Any:
    content = read_content(location).removeprefix(codecs.BOM_UTF8)
    try:
        try:
            return pydantic_core.from_json(content)
        except ValueError:
            if content.isascii() and b"\0" not in content:
                raise
            return pydantic_core.from_json(decode(content, location))
    except ValueError as error:
        if "recursion limit" in str(error):
            reason = f"is nested deeper than the limit of {limits.JSON_DEPTH} levels"
        else:
            reason = f"is {'cut short' if 'EOF' in str(error) else 'not valid JSON'} ({error})"
        raise DataError(f"{location} {reason}. Export it again as COCO JSON.") from error


def parse_coco(document: Any, location: str) -> CocoFile:
    if not isinstance(document, dict) or not isinstance(document.get("images"), list):
        found = f"has {listed(document) or 'no keys'}" if isinstance(document, dict) else "is no JSON object"
        raise DataError(
            f"{location} is not a COCO file with a list of `images`: it {found}. Export it as COCO."
        )
    images: dict[str, CocoImage] = {}
    for at, entry in enumerate(objects(document["images"], location, "images"), 1):
        image = _image(entry, f"{location}, image {at}")
        if images.setdefault(image.id, image) != image:
            raise DataError(f"{location}: two images have the id {image.id}. Give each its own.")
    categories = {
        id_of(entry.get("id")): str(entry.get("name") or "").strip()
        for entry in objects(document.get("categories"), location, "categories")
    }
    coco = CocoFile(location, list(images.values()), categories)
    add_entries(coco, objects(document.get("annotations"), location, "annotations"))
    return coco


def objects(items: Any, location: str, name: str) -> list[Entry]:
    if items is not None and not (isinstance(items, list) and all(isinstance(item, dict) for item in items)):
        raise DataError(f"{location}: `{name}` is not a list of objects. Export it again as COCO JSON.")
    return items or []


def add_entries(coco: CocoFile, entries: Iterable[Entry]) -> None:
    images = {image.id: image for image in coco.images}
    for at, entry in enumerate(entries, 1):
        if (image := images.get(id_of(entry.get("image_id")))) is None:
            raise DataError(
                f"{coco.location}, annotation {at}: no image has the id {shown(entry.get('image_id'))}; "
                f"the ids are {listed(images) or 'none'}. Add the image, or remove the annotation."
            )
        image.entries.append(entry)


def id_of(value: Any) -> str:
    """An id as text, so that 7, 7.0 and "7" are the same."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def shown(value: Any) -> str:
    return json.dumps(value)[:60]


def checked_size(width: Any, height: Any, place: str) -> Size:
    try:
        size = int(id_of(width)), int(id_of(height))
    except ValueError:
        size = 0, 0
    if min(size) < 1:
        raise DataError(f"{place}: {shown(width)} × {shown(height)} is not a size in pixels. Correct it.")
    if size[0] * size[1] > limits.PIXELS:
        raise DataError(f"{place} is over the limit of {limits.PIXELS:,} pixels. Cut the photo into parts.")
    return size


def _image(entry: Entry, place: str) -> CocoImage:
    if entry.get("id") is None:
        raise DataError(f"{place} has no `id`. Export the file again as COCO JSON.")
    name = entry.get("file_name") or entry.get("filename") or entry.get("path") or id_of(entry["id"])
    width, height = entry.get("width"), entry.get("height")
    size = checked_size(width, height, place) if width and height else None
    return CocoImage(id_of(entry["id"]), str(name).replace("\\", "/"), size)
