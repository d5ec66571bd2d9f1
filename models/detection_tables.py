"""The study's detector on each of its photos. Results are kept by photo, at any score."""

from __future__ import annotations

import threading
from dataclasses import replace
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
    results = run.per_file("detections", _detect, tasks, model, run.study, key, key=key, threads=_THREADS)

    samples = SampleCodes(run.read(SAMPLES)["sample_code"])
    annotated = set(photos.drop_nulls("annotation_file")["image_id"])
    animals, candidates, rows, threshold = [], [CANDIDATES.empty()], list[dict[str, Any]](), choice.threshold
    for result in results.done:
        (name, code), notes, masks = (
            (result.task.name, result.task.sample_code),
            result.notes(),
            result.frame(),
        )
        threshold = notes["threshold"] if threshold is None else threshold
        count = int((masks["score"] >= threshold).sum())
        animals.append(masks.head(count))
        if name in annotated:
            candidates.append(CANDIDATES.conform(masks.with_columns(image_id=pl.lit(name))))
        status = qr_codes.verdict(notes["qr"], code, samples) if code else None
        codes = {"qr_text": "\n".join(notes["qr"]) or None, "qr_status": status}
        rows.append(
            {
                "image_id": name,
                "sample_code": code,
                "count": count,
                "below_threshold": len(masks) - count,
                **codes,
            }
        )
    for task, message in results.failed.items():
        problem = message.replace(run.locate(task.uris[0]), task.uris[0])
        rows.append({"image_id": task.name, "sample_code": task.sample_code, "problem": problem})
    by_photo = IMAGE_DETECTIONS.from_rows(rows)
    run.problems += _qr_problems(by_photo)

    unscored = sorted(annotated.intersection(task.name for task in results.failed))
    used = {"model": choice.name, "threshold": threshold, "fingerprint": key, "unscored_images": unscored}
    done = photos.join(by_photo.drop_nulls("count"), "image_id", "semi", maintain_order="left")
    return {
        DETECTIONS: _detections(done, animals, choice.name),
        CANDIDATES: pl.concat(candidates),
        IMAGE_DETECTIONS: by_photo,
        DETECTOR: DETECTOR.from_rows([used]),
    }


def _detections(photos: pl.DataFrame, animals: list[pl.DataFrame], model: str) -> pl.LazyFrame:
    """Lazy, since it is in order already and may hold millions of masks."""
    if not animals:
        return DETECTIONS.empty().lazy()
    owners = np.repeat(np.arange(len(photos)), [len(masks) for masks in animals])
    rows = pl.concat(animals, rechunk=True).with_columns(
        *photos["image_id", "sample_code", "px_per_mm"][owners]
    )
    return with_millimetres(rows).lazy().with_columns(model=pl.lit(model))


def _qr_problems(photos: pl.DataFrame) -> list[Problem]:
    problems = [
        Problem(
            "warning",
            f"{name} is counted as {code}, but its QR code says {text[:80]!r}. Check its name.",
            code,
        )
        for name, code, text in photos.filter(qr_status="other_sample")[
            "image_id", "sample_code", "qr_text"
        ].rows()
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
    return rows, {"threshold": float(model.threshold), "qr": qr_codes.read_codes(pixels)}
