"""A file of results against a file of annotations."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from traplake.errors import DataError
from traplake.sources.coco import CocoFile, CocoImage, read_coco
from traplake.sources.coco_masks import animals, masks_of, size_of
from traplake.sources.coco_results import read_results
from traplake.sources.codes import listed
from traplake.sources.photo_names import FileNames
from traplake.vision import scores
from traplake.vision.detections import Detections

Measures = dict[str, float | None]
Say = Callable[[str], None]


def score_files(
    truth_location: str, results_location: str, threshold: float, per_image: bool, say: Say
) -> tuple[Measures, dict[str, Measures]]:
    """The measures of all photos together, and of each by name if asked. `say` is told what was assumed."""
    truth = read_coco(truth_location)
    if not truth.images:
        raise DataError(f"{truth_location} lists no images. Give the file of annotations first.")
    pairs = list(_masks(truth, read_results(results_location, truth), say))
    true, found = zip(*pairs, strict=True)
    if "box" in (scores.kind_of(true), scores.kind_of(found)):
        say("note: one of the files has boxes without masks, so `ap` is that of the boxes.")
    scored = [scores.Scored.of(*pair) for pair in pairs]
    overall = scores.measures(scored, threshold)

    classes, predicted = (
        {name for masks in side for name in masks.data["category"]} for side in (true, found)
    )
    if len(predicted) > 1 and predicted & classes:
        say("note: the results have several classes, so AP is the mean over classes, as in COCO.")
        by_class = [
            [scores.Scored.of(*(masks[masks.data["category"] == name] for masks in pair)) for pair in pairs]
            for name in sorted(classes)
        ]
        overall |= scores.summaries(*by_class)
    each = zip(truth.images, scored, strict=True) if per_image else ()
    return overall, {image.file_name: scores.measures([own], threshold) for image, own in each}


def _masks(truth: CocoFile, results: CocoFile, say: Say) -> Iterator[tuple[Detections, Detections]]:
    for image, other in zip(truth.images, _paired(truth, results, say), strict=True):
        if image.size and other.size not in (None, image.size):
            raise DataError(
                f"{image.file_name} is {image.size} pixels in {truth.location} but {other.size} in "
                f"{results.location}. Annotate and detect at one size, after the photo's EXIF rotation."
            )
        size = image.size or size_of(results, replace(other, entries=other.entries + image.entries))
        yield animals(masks_of(truth, image, size)), animals(masks_of(results, other, size, scored=True))


def _paired(truth: CocoFile, results: CocoFile, say: Say) -> list[CocoImage]:
    """The results' image for each of the truth's. Whole files are paired by name, as ids may differ."""
    exact = {(image.id, image.file_name): at for at, image in enumerate(results.images)}
    names = FileNames([image.file_name for image in results.images])
    # An image without a name is known by its id.
    found = [
        exact.get((image.id, image.file_name), exact.get((image.id, image.id), names.find(image.file_name)))
        for image in truth.images
    ]
    if all(at is None for at in found):
        raise DataError(
            f"{results.location} has none of the photos of {truth.location}: "
            f"{listed(image.file_name for image in truth.images)}. Give both files the same file names."
        )
    if lacking := [image.file_name for image, at in zip(truth.images, found, strict=True) if at is None]:
        say(f"warning: no results for {listed(lacking)}, whose animals count as missed.")
    if extra := np.setdiff1d(np.arange(len(results.images)), [at for at in found if at is not None]).tolist():
        say(
            f"note: not annotated, and so not scored: {listed(results.images[at].file_name for at in extra)}."
        )
    return [
        CocoImage(image.id, image.file_name, None) if at is None else results.images[at]
        for image, at in zip(truth.images, found, strict=True)
    ]
