"""The study's detector on each of its photos. Results are kept by photo, at any score."""

from __future__ import annotations

import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from traplake.errors import Problem
from traplake.lake.run import Notes, Run, Task
from traplake.lake.schema import Table
from traplake.lake.store import key_of
from traplake.lake.tables.samples import SAMPLES
from traplake.lake.tables.vision import CANDIDATES, DETECTIONS, DETECTOR, IMAGE_DETECTIONS
from traplake.models import detector
from traplake.sources.codes import SampleCodes, listed
from traplake.sources.photos import read_photo
from traplake.study import Study
from traplake.vision import qr_codes
from traplake.vision.mask_rows import rows_of, with_millimetres

_VERSION = 1
# One photo is decoded while the detector works on another. More would only add memory.
_THREADS = 2

_loading = threading.Lock()
_loaded: dict[str, detector.Detector] = {}


def detection_tables(run: Run, photos: pl.DataFrame) -> dict[Table, Any]:
    """For these rows of `images`."""
    choice = detector.chosen(run.study)
    key = key_of(_VERSION, detector.fingerprint(choice, run.study))
    tasks = [Task(name, code, (uri,)) for name, code, uri in photos["image_id", "sample_code", "uri"].rows()]
    model = replace(choice, threshold=None)
    if choice.name in detector.PAPER_MODELS:
        from traplake.models.paper_models import announce_requests

        announce_requests(choice.name, photos["width_px", "height_px"].rows(), run.study)
    results = run.per_file("detections", _detect, tasks, model, run.study, key, key=key, threads=_THREADS)
    notes = [result.notes() for result in results.done]
    threshold = notes[0]["threshold"] if notes and choice.threshold is None else choice.threshold

    failed = {
        task.name: message.replace(run.locate(task.uris[0]), task.uris[0])
        for task, message in results.failed.items()
    }
    photos = photos.with_columns(
        problem=pl.Series([failed.get(task.name) for task in tasks], dtype=pl.String)
    )
    done, annotated = photos.filter(pl.col("problem").is_null()), pl.col("annotation_file").is_not_null()
    totals = np.array([each["count"] for each in notes], np.int64)
    owners = np.repeat(np.arange(len(done)), totals)
    masks = _masks([result.path for result in results.done]).with_columns(
        *done.select("image_id", "sample_code", "px_per_mm", annotated=annotated)[owners]
    )
    counted = masks["score"] >= (threshold or 0)
    counts = np.bincount(owners[counted.to_numpy()], minlength=len(done))

    samples = SampleCodes(run.read(SAMPLES)["sample_code"])
    verdicts = [
        code and qr_codes.verdict(each["qr"], code, samples)
        for each, code in zip(notes, done["sample_code"], strict=True)
    ]
    done = done.with_columns(
        count=counts,
        below_threshold=totals - counts,
        qr_text=pl.Series(["\n".join(each["qr"]) or None for each in notes], dtype=pl.String),
        qr_status=pl.Series(verdicts, dtype=pl.String),
    )
    run.problems += _qr_problems(done)
    unusable = photos.drop_nulls("problem")
    unscored = unusable.filter(annotated)["image_id"].to_list()
    used = {"model": choice.name, "threshold": threshold, "fingerprint": key, "unscored_images": unscored}
    # The masks are lazy since they are in order already, and may be millions.
    return {
        DETECTIONS: with_millimetres(masks.filter(counted)).lazy().with_columns(model=pl.lit(choice.name)),
        CANDIDATES: masks.lazy().filter("annotated"),
        IMAGE_DETECTIONS: pl.concat(map(IMAGE_DETECTIONS.conform, (done, unusable))),
        DETECTOR: DETECTOR.from_rows([used]),
    }


def _masks(paths: list[Path]) -> pl.DataFrame:
    if not paths:
        return DETECTIONS.empty()
    return pl.read_parquet(paths, glob=False, hive_partitioning=False).rechunk()


def _qr_problems(photos: pl.DataFrame) -> list[Problem]:
    misnamed = photos.filter(qr_status="other_sample").select("image_id", "sample_code", "qr_text")
    problems = [
        Problem(
            "warning",
            f"{name} is counted as {code}, but its QR code says {text[:80]!r}. Check its name.",
            code,
        )
        for name, code, text in misnamed.rows()
    ]
    if names := photos.filter(qr_status="unknown")["image_id"].to_list():
        message = (
            f"The QR codes in {listed(names)} name no sample of the study; see `image_detections.qr_text`."
        )
        problems.append(Problem("warning", message))
    return problems


def _detect(
    locations: list[str], choice: detector.Choice, study: Study, key: str
) -> tuple[pl.DataFrame, Notes]:
    with _loading:
        if key not in _loaded:
            _loaded.clear()
            _loaded[key] = detector.load(choice, study)
        model = _loaded[key]
    pixels = read_photo(locations[0])
    found = model(pixels, locations[0])
    found = found[np.argsort(-found.scores, kind="stable")]
    rows = rows_of(found).with_columns(detection_id=np.arange(len(found)) + 1, score=found.scores)
    return rows, {"count": len(rows), "threshold": float(model.threshold), "qr": qr_codes.read_codes(pixels)}
