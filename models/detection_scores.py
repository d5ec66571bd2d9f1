"""The study's detector against its annotations, as tables and as an MLflow run."""

from typing import Any

import numpy as np
import polars as pl

from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.store import key_of
from traplake.lake.tables.vision import ANNOTATED_IMAGES, CANDIDATES, DETECTOR, DETECTOR_SCORES, IMAGE_SCORES
from traplake.models import tracking
from traplake.progress import track
from traplake.vision import scores
from traplake.vision.annotated import annotated_photos
from traplake.vision.mask_rows import masks_in

EXPERIMENT = "detection"

_VERSION = 1
_STORED = "work/outcomes.parquet"
_MEASURES = {name: kind for name, kind in IMAGE_SCORES.schema.items() if kind != pl.String}
_SCHEMA: dict[str, Any] = {
    "key": pl.String,
    "scores": pl.Binary,
    "flags": pl.Binary,
    "true_counts": pl.List(pl.Int64),
    **_MEASURES,
}


def score_tables(run: Run) -> dict[Table, pl.DataFrame]:
    used = run.read(DETECTOR).row(0, named=True)
    photos = run.read(ANNOTATED_IMAGES).filter(~pl.col("image_id").is_in(used["unscored_images"]))
    if photos.is_empty():
        return {IMAGE_SCORES: IMAGE_SCORES.empty(), DETECTOR_SCORES: DETECTOR_SCORES.empty()}
    by_photo = _outcomes(run, photos, used)
    scored = [_unpacked(*row) for row in by_photo["scores", "flags", "true_counts"].iter_rows()]
    splits = {"all": scored}
    for split, own in zip(by_photo["split"], scored, strict=True):
        if split:
            splits.setdefault(split, []).append(own)
    measured = {split: scores.measures(part, used["threshold"]) for split, part in splits.items()}

    params = {name: used[name] for name in ("model", "threshold", "fingerprint")}
    params |= {"photos": len(photos), "data_digest": key_of(photos["annotation_digest"].to_list())}
    with tracking.start_run(
        run.study, EXPERIMENT, used["model"], params, {"protocol": "standard"}
    ) as tracker:
        for split, values in measured.items():
            prefix = "" if split == "all" else f"{split}_"
            tracker.metrics({prefix + name: value for name, value in values.items()})
        tracker.artifact("image_scores.csv", IMAGE_SCORES.conform(by_photo).write_csv().encode())
        curve = pl.DataFrame(vars(scores.curve([own.shapes for own in scored])))
        tracker.artifact(
            "precision_recall.csv", curve.gather_every(1 + len(curve) // 1000).write_csv().encode()
        )
    rows = [
        {**used, "split": split, "image_count": len(splits[split]), **measured[split]} for split in splits
    ]
    return {IMAGE_SCORES: by_photo, DETECTOR_SCORES: DETECTOR_SCORES.from_rows(rows)}


def _outcomes(run: Run, photos: pl.DataFrame, used: dict[str, Any]) -> pl.DataFrame:
    """The photos with their outcomes and measures. These are kept, so only new photos are matched."""
    shared = key_of(_VERSION, used["fingerprint"], used["threshold"])
    photos = photos.with_columns(key=shared + pl.col("annotation_digest"))
    stored = pl.DataFrame(schema=_SCHEMA)
    if run.lake.exists(_STORED):
        stored = pl.read_parquet(run.lake.local(_STORED), glob=False).join(photos, "key", "semi")
    keys = dict(photos.join(stored, "key", "anti").unique("key")["image_id", "key"].rows())
    if keys:
        wanted = run.scan(CANDIDATES).filter(pl.col("image_id").is_in(list(keys)))
        candidates, rows = wanted.collect().partition_by("image_id", as_dict=True), []
        for photo in track(annotated_photos(run, list(keys)), "scores"):
            found = masks_in(candidates.get((photo.image_id,), CANDIDATES.empty()), photo.animals.size)
            own = scores.Scored.of(photo.animals, found)
            rows.append(
                {"key": keys[photo.image_id], **_packed(own), **scores.measures([own], used["threshold"])}
            )
        stored = pl.concat([pl.DataFrame(rows, _SCHEMA), *([stored] if len(stored) else [])])
        with run.lake.writing(_STORED) as path:
            stored.write_parquet(path)
    return photos.join(stored, "key", maintain_order="left")


def _packed(own: scores.Scored) -> dict[str, Any]:
    flags = np.packbits([[side.right, side.ignored] for side in (own.shapes, own.boxes)])
    counts = own.shapes.true_counts.tolist()
    return {"scores": own.shapes.scores.tobytes(), "flags": flags.tobytes(), "true_counts": counts}


def _unpacked(values: bytes, flags: bytes, true_counts: list[int]) -> scores.Scored:
    ranked = np.frombuffer(values)
    shape = (2, 2, len(scores.SIZE_BINS), len(scores.IOUS), len(ranked))
    sides = np.unpackbits(np.frombuffer(flags, np.uint8), count=int(np.prod(shape))).view(bool).reshape(shape)
    return scores.Scored(
        *(scores.Outcomes(ranked, right, ignored, np.array(true_counts)) for right, ignored in sides)
    )
