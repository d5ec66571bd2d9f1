"""The COCO files that the TORAS annotation tool exports."""

import posixpath
from typing import Any

COARSE_CLASSES = {"b": "arthropod", "d": "debris", "e": "edge", "u": "unidentifiable"}
"""By the letter that MassID45's annotators gave as an object's `name`."""


def is_export(document: Any) -> bool:
    images = document.get("images") if isinstance(document, dict) else None
    return isinstance(images, list) and any(
        isinstance(item, dict) and "toras_path" in item for item in images
    )


def file_names(document: dict[str, Any]) -> dict[Any, str]:
    """Each image's file by the id that the annotations use, which in some exports is its position."""
    images, used = document["images"], {entry.get("image_id") for entry in document["annotations"]}
    ids = [image.get("id", position) for position, image in enumerate(images)]
    if not used <= set(ids) and used <= set(range(len(images))):
        ids = list(range(len(images)))
    if len(set(ids)) < len(ids):
        raise ValueError("two images have the same id")
    paths = (str(image.get("toras_path") or image.get("file_name")).replace("\\", "/") for image in images)
    return dict(zip(ids, map(posixpath.basename, paths), strict=True))


def as_coco(document: Any) -> Any:
    """An export with the file names and categories that plain COCO has. Other documents pass unchanged.

    Lines are measurements and not objects: they keep no box, and the reader counts them out.
    """
    if not is_export(document):
        return document
    try:
        names = {item["id"]: str(item["name"]) for item in document.get("categories") or []}
        images = [{"id": image_id, "file_name": name} for image_id, name in file_names(document).items()]
        annotations = [_plain(entry, names) for entry in document["annotations"]]
    except (KeyError, TypeError, ValueError, AttributeError):
        # The COCO reader names what is wrong.
        return document
    categories = [{"id": name, "name": name} for name in {entry["category_id"] for entry in annotations}]
    return {"images": images, "annotations": annotations, "categories": categories}


def _plain(entry: dict[str, Any], names: dict[Any, str]) -> dict[str, Any]:
    given = entry.get("category_id")
    labels = [names[key] for key in (given if isinstance(given, list) else [given]) if key in names]
    labels = [COARSE_CLASSES.get(label, label) for label in labels]
    category = COARSE_CLASSES.get(str(entry.get("name")), "arthropod")
    if category == "arthropod" and len(labels) == 1:
        category = labels[0]
    # Which of several labels is the confident one takes a taxonomy to tell.
    several = {"tentative_taxa": labels} if len(labels) > 1 else {}
    line = {"bbox": None} if entry.get("polyline") and not entry.get("segmentation") else {}
    return {**entry, "category_id": category, **several, **line}
