"""Photos, their annotations and detections, and the counts made from them."""

from typing import Any

import polars as pl

from traplake.assets.samples import sheet_codes
from traplake.errors import Problem
from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.step import step
from traplake.lake.tables.dna import LIBRARIES
from traplake.lake.tables.downloads import TRAYS
from traplake.lake.tables.samples import GIVEN_COUNTS, SAMPLE_SHEET, SAMPLES, SORTED_COUNTS
from traplake.lake.tables.vision import (
    ANNOTATED_IMAGES,
    ANNOTATIONS,
    CANDIDATES,
    COUNT_STATUS,
    DETECTIONS,
    DETECTOR,
    DETECTOR_SCORES,
    IMAGE_COUNTS,
    IMAGE_DETECTIONS,
    IMAGE_SCORES,
    IMAGES,
)
from traplake.models import detector
from traplake.sources.codes import SampleCodes, listed
from traplake.sources.photo_files import annotation_files, photo_files, photo_uris
from traplake.sources.photo_sheet import read_photo_sheet
from traplake.sources.photo_trays import arrange
from traplake.study import Study

_CODED = (LIBRARIES, GIVEN_COUNTS, SORTED_COUNTS)
_HAS_PIXELS = pl.col("uri").is_not_null() & pl.col("width_px").is_not_null()


def _files(run: Run) -> list[str | None]:
    return [*photo_uris(run), *annotation_files(run), run.study.inputs.photo_sheet]


def _detector(study: Study) -> Any:
    choice = detector.chosen(study)
    return study.inputs.images and [detector.fingerprint(choice, study), choice.threshold]


def _empty(*tables: Table) -> dict[Table, pl.DataFrame]:
    return {table: table.empty() for table in tables}


@step(
    [IMAGES, ANNOTATIONS, ANNOTATED_IMAGES],
    [TRAYS, SAMPLE_SHEET, *_CODED],
    files=_files,
    settings=lambda study: [study.inputs.annotations, study.settings.vision.px_per_mm],
    reads_inputs=True,
)
def images(run: Run) -> dict[Table, Any]:
    photos, inputs = photo_files(run), run.study.inputs
    if not (photos or inputs.annotations or inputs.photo_sheet):
        return _empty(IMAGES, ANNOTATIONS, ANNOTATED_IMAGES)
    from traplake.sources.coco_annotations import annotation_table, attach_annotations

    annotated = attach_annotations(run, photos)
    sheet, unused = read_photo_sheet(run.locate(inputs.photo_sheet)) if inputs.photo_sheet else ([], [])
    if unused:
        run.problems.append(Problem("note", f"{inputs.photo_sheet}: columns not used: {listed(unused)}."))
    others = SampleCodes(
        code for table in _CODED for code in run.read(table)["sample_code"].drop_nulls().unique()
    )
    run.problems += arrange(photos, sheet, inputs.photo_sheet or "", sheet_codes(run), others)
    rows = [vars(photo) | {"tray": photo.tray or None} for photo in photos]
    frame = IMAGES.from_rows(rows)
    scorable = ANNOTATED_IMAGES.from_rows(rows).drop_nulls("annotation_digest").filter(_HAS_PIXELS)
    return {IMAGES: frame, ANNOTATIONS: annotation_table(annotated), ANNOTATED_IMAGES: scorable}


@step([DETECTIONS, CANDIDATES, IMAGE_DETECTIONS, DETECTOR], [IMAGES, SAMPLES], settings=_detector)
def detections(run: Run) -> dict[Table, Any]:
    wanted = pl.col("sample_code").is_not_null() | pl.col("annotation_file").is_not_null()
    if (photos := run.read(IMAGES).filter(_HAS_PIXELS, wanted)).is_empty():
        return _empty(DETECTIONS, CANDIDATES, IMAGE_DETECTIONS, DETECTOR)
    from traplake.models.detection_tables import detection_tables

    return detection_tables(run, photos)


@step([IMAGE_COUNTS, COUNT_STATUS], [IMAGES, ANNOTATIONS, IMAGE_DETECTIONS, GIVEN_COUNTS])
def image_counts(run: Run) -> dict[Table, pl.DataFrame]:
    from traplake.vision.counts import count_samples

    counts, status, run.problems = count_samples(
        run.read(IMAGES), run.scan(ANNOTATIONS), run.read(IMAGE_DETECTIONS), run.read(GIVEN_COUNTS)
    )
    return {IMAGE_COUNTS: counts, COUNT_STATUS: status}


@step([DETECTOR_SCORES, IMAGE_SCORES], [ANNOTATED_IMAGES, ANNOTATIONS, CANDIDATES, DETECTOR])
def detector_scores(run: Run) -> dict[Table, pl.DataFrame]:
    if run.read(ANNOTATED_IMAGES).is_empty():
        return _empty(DETECTOR_SCORES, IMAGE_SCORES)
    from traplake.models.detection_scores import score_tables

    return score_tables(run)
