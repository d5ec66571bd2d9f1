"""The study's detector against its annotations, as tables and as an MLflow run."""

from typing import Any

import polars as pl

from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.store import key_of
from traplake.lake.tables.vision import CANDIDATES, DETECTOR, DETECTOR_SCORES, IMAGE_SCORES
from traplake.models import tracking
from traplake.vision import scores
from traplake.vision.annotated import annotated_photos
from traplake.vision.mask_rows import masks_in

EXPERIMENT = "detection"


def score_tables(run: Run) -> dict[Table, pl.DataFrame]:
    used = run.read(DETECTOR).row(0, named=True)
    photos = [photo for photo in annotated_photos(run) if photo.image_id not in used["unscored_images"]]
    if not photos:
        return {IMAGE_SCORES: IMAGE_SCORES.empty(), DETECTOR_SCORES: DETECTOR_SCORES.empty()}
    candidates = run.read(CANDIDATES).partition_by("image_id", as_dict=True)
    scored = [
        scores.Scored.of(
            photo.animals, masks_in(candidates.get((photo.image_id,), CANDIDATES.empty()), photo.animals.size)
        )
        for photo in photos
    ]
    threshold = used["threshold"]
    by_photo = IMAGE_SCORES.from_rows(
        [
            {**vars(photo), **scores.measures([own], threshold)}
            for photo, own in zip(photos, scored, strict=True)
        ]
    )
    splits = {"all": scored}
    for photo, own in zip(photos, scored, strict=True):
        if photo.split:
            splits.setdefault(photo.split, []).append(own)
    measured = {split: scores.measures(part, threshold) for split, part in splits.items()}

    params: dict[str, Any] = {name: used[name] for name in ("model", "threshold", "fingerprint")}
    params |= {
        "photos": len(photos),
        "data_digest": key_of([(photo.digest, photo.animals.areas.tolist()) for photo in photos]),
    }
    with tracking.start_run(
        run.study, EXPERIMENT, used["model"], params, {"protocol": "standard"}
    ) as tracker:
        for split, values in measured.items():
            tracker.metrics(
                {name if split == "all" else f"{split}_{name}": value for name, value in values.items()}
            )
        tracker.artifact("image_scores.csv", by_photo.write_csv().encode())
        curve = pl.DataFrame(vars(scores.curve([own.shapes for own in scored])))
        tracker.artifact("precision_recall.csv", curve.write_csv().encode())
    rows = [
        {**used, "split": split, "image_count": len(splits[split]), **measured[split]} for split in splits
    ]
    return {IMAGE_SCORES: by_photo, DETECTOR_SCORES: DETECTOR_SCORES.from_rows(rows)}
