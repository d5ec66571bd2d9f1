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
    """Each image's file by its id. Images without ids are known by their position."""
    return {
        image.get("id", position): posixpath.basename(
            str(image.get("toras_path") or image.get("file_name")).replace("\\", "/")
        )
        for position, image in enumerate(document["images"])
    }


def as_coco(document: Any) -> Any:
    """An export with what plain COCO has and it lacks, except image sizes. Other documents pass unchanged.

    Lines are measurements and not objects: they keep no outline or box, and the reader counts them out.
    """
    annotations = document.get("annotations", []) if is_export(document) else None
    if not isinstance(annotations, list):
        return document
    items = [*document["images"], *annotations]
    if not all(isinstance(item, dict) and not isinstance(item.get("id"), list | dict) for item in items):
        return document
    categories = (
        list(document.get("categories") or []) if isinstance(document.get("categories"), list) else []
    )
    taxa = {str(item.get("id")): item.get("name") for item in categories if isinstance(item, dict)}
    classes = list(COARSE_CLASSES.values())

    def plain(annotation: dict[str, Any]) -> dict[str, Any]:
        coarse = COARSE_CLASSES.get(str(annotation.get("name")), "arthropod")
        taxon = taxa.get(str(annotation.get("category_id"))) if coarse == "arthropod" else None
        line = {"bbox": None} if annotation.get("polyline") and not annotation.get("segmentation") else {}
        taxon = None if str(taxon) in COARSE_CLASSES else taxon
        return {**annotation, "category_id": classes.index(coarse) + 1, "taxon": taxon, **line}

    return {
        "images": [{"id": image_id, "file_name": name} for image_id, name in file_names(document).items()],
        "annotations": list(map(plain, annotations)),
        "categories": [{"id": number, "name": name} for number, name in enumerate(classes, 1)],
    }
