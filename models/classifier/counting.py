"""From a study's labels and detections to counts by group."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from traplake.errors import Problem
from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.store import key_of
from traplake.lake.tables.classifier import CLASSIFIED_COUNTS, CLASSIFIER_SCORES, DETECTION_GROUPS
from traplake.lake.tables.dna import CLUSTER_READS, DNA_STATUS
from traplake.models.classifier import trays
from traplake.models.classifier.groups import FEWEST_LABELS, FEWEST_SAMPLES, Groups
from traplake.models.classifier.lessons import MaskLesson, SpecimenLesson, sorted_truth
from traplake.models.classifier.model import ALL_EVIDENCE, UNLABELLED, Sample
from traplake.models.classifier.validation import Ensemble, fit_ensemble, objection, score, share_error
from traplake.progress import track

_VERSION = 1
_KEPT = "work/classified/samples.parquet"
_KEPT_SCHEMA = pl.Schema(
    {
        "key": pl.String(),
        "sample_code": pl.String(),
        "counts": pl.List(pl.Float64),
        "image_id": pl.List(pl.String),
        "detection_id": pl.List(pl.Int64),
        "place": pl.List(pl.Int64),
        "probability": pl.List(pl.Float64),
    }
)


def classify_study(run: Run) -> dict[Table, pl.DataFrame] | None:
    """The classifier's tables; None, with a note, if the labels are too few."""
    if lesson := MaskLesson.find(run) or SpecimenLesson.find(run):
        groups, photos = lesson.groups, trays.describe_photos(run)
        dna = _dna_by_group(run, groups)
        examples = [sample for sample in lesson.samples(run, photos, dna) if sample.labelled.any()]
    if not lesson or len(examples) < FEWEST_SAMPLES:
        message = (
            "Detections were not sorted into groups: that takes two groups with "
            f"{FEWEST_LABELS} labels each, from {FEWEST_SAMPLES} samples or more."
        )
        run.problems.append(Problem("note", message))
        return None
    ensemble = fit_ensemble(examples, len(groups))
    scores = score(ensemble, examples)
    outcomes = _classify(run, ensemble, _fingerprint(examples, groups), photos, dna)

    error: float | None
    if isinstance(lesson, MaskLesson):
        truth = {s.code: np.bincount(s.labels[s.labelled], minlength=len(groups)) for s in examples}
        error = scores[ALL_EVIDENCE].count_error
    else:
        # Doing well on specimen photos says nothing of trays.
        counts = dict(outcomes.select("sample_code", "counts").iter_rows())
        truth = {code: true for code, true in sorted_truth(run, groups).items() if code in counts}
        errors = [share_error(np.array(counts[code]), true) for code, true in truth.items()]
        error = float(np.mean(errors)) if errors else None
    if reason := objection(error, truth, dna):
        run.problems.append(Problem("note", f"The classifier's counts by group are not used: {reason}."))

    about = {
        "labels": lesson.name,
        "features": run.settings.classifier.backbone,
        "group_count": len(groups),
        "sample_count": len(examples),
        "crop_count": sum(int(sample.labelled.sum()) for sample in examples),
    }
    rows = [
        {"evidence": name, **about, "accuracy": found.accuracy, "count_error": round(found.count_error, 4)}
        for name, found in scores.items()
    ]
    trust = {"trusted": pl.lit(reason is None), "count_error": pl.lit(error and round(error, 4))}
    return {
        CLASSIFIER_SCORES: CLASSIFIER_SCORES.from_rows(rows),
        CLASSIFIED_COUNTS: _counts(outcomes, groups).with_columns(**trust),
        DETECTION_GROUPS: outcomes.explode("image_id", "detection_id", "place", "probability").join(
            _taxa(groups), "place"
        ),
    }


def _dna_by_group(run: Run, groups: Groups) -> dict[str, np.ndarray]:
    usable = run.scan(DNA_STATUS).filter(pl.col("status") == "ok").select("sample_code")
    clusters = run.scan(CLUSTER_READS).join(usable, "sample_code")
    return groups.tally(clusters, pl.col("read_count").sum(), pl.len())


def _fingerprint(examples: Sequence[Sample], groups: Groups) -> str:
    digest = hashlib.sha256()
    for sample in examples:
        for part in (sample.features, sample.labels, sample.dna):
            digest.update(b"" if part is None else part.tobytes())
    return key_of(_VERSION, groups.taxa, [sample.code for sample in examples], digest.hexdigest())


def _classify(
    run: Run,
    ensemble: Ensemble,
    fingerprint: str,
    photos: Mapping[str, list[trays.Photo]],
    dna: Mapping[str, np.ndarray],
) -> pl.DataFrame:
    """One row per sample. Rows are kept between runs while the classifier and the sample stay the same."""
    counted = {code: kept for code, all in photos.items() if (kept := [p for p in all if p.counted])}
    keys = {
        code: key_of(
            fingerprint,
            code,
            [(photo.image_id, photo.stored.file, photo.scale) for photo in kept],
            dna[code].tolist() if code in dna else None,
        )
        for code, kept in counted.items()
    }
    known = pl.DataFrame(schema=_KEPT_SCHEMA)
    if run.lake.exists(_KEPT):
        known = pl.read_parquet(run.lake.local(_KEPT), glob=False, hive_partitioning=False)
        known = known.filter(pl.col("key").is_in(list(keys.values())))
    parts = [known]
    for code in track(sorted(set(counted) - set(known["sample_code"])), "classifying"):
        features = trays.features_of(counted[code])
        sample = Sample(code, features, np.full(len(features), UNLABELLED), dna.get(code))
        (chances,) = ensemble.for_sample(code).probabilities(sample)
        row = {
            "key": keys[code],
            "sample_code": code,
            # Rounded, since the last digits depend on how a machine splits its sums.
            "counts": chances.sum(axis=0).round(4),
            "image_id": [photo.image_id for photo in counted[code] for _ in photo.detection_ids],
            "detection_id": np.concatenate([photo.detection_ids for photo in counted[code]]),
            "place": chances.argmax(axis=1),
            "probability": chances.max(axis=1).round(3),
        }
        parts.append(pl.DataFrame({name: [value] for name, value in row.items()}, _KEPT_SCHEMA))
    outcomes = pl.concat(parts).sort("sample_code")
    with run.lake.writing(_KEPT) as path:
        outcomes.write_parquet(path)
    return outcomes


def _taxa(groups: Groups) -> pl.DataFrame:
    taxa = pl.DataFrame(groups.taxa, {"rank": pl.String, "taxon": pl.String}, orient="row")
    return taxa.with_columns(place=pl.int_range(pl.len()))


def _counts(outcomes: pl.DataFrame, groups: Groups) -> pl.DataFrame:
    counts = outcomes.select("sample_code", count="counts", total=pl.col("counts").list.sum())
    counts = counts.with_columns(place=pl.int_ranges(pl.col("count").list.len())).explode("count", "place")
    return counts.join(_taxa(groups), "place").with_columns(share=pl.col("count") / pl.col("total"))
