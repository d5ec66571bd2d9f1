"""Fitting a detector to a study's annotations."""

import importlib.util
import json
import shutil
from pathlib import Path

import numpy as np

from traplake.errors import DataError, UsageError
from traplake.lake import files
from traplake.lake.run import Run
from traplake.lake.store import digest_of, key_of
from traplake.models import detector, tracking
from traplake.models.model_labels import with_model_labels
from traplake.models.training_trial import adopt_if_better, log_trial, try_out
from traplake.models.traynet.detector import SHIPPED
from traplake.progress import track
from traplake.settings.training import TrainingSettings
from traplake.simulate.trays import compose_varied_tray
from traplake.sources.photos import read_photo
from traplake.study import Study
from traplake.vision import rle
from traplake.vision.annotated import AnnotatedPhoto, annotated_photos
from traplake.vision.splits import with_splits

TRAINABLE = ("traynet", "mask-rcnn", "mask2former", "mask-dino")
EXPERIMENT = "training"
_VERSION = 1
"""Raise it when the same request would give other weights."""


def require_trainable(model: str) -> None:
    if model not in TRAINABLE:
        raise UsageError(f"`{model}` cannot be trained. Use one of {', '.join(TRAINABLE)}.")
    if not all(map(importlib.util.find_spec, ("torch", "onnx"))):
        raise UsageError("Training needs PyTorch and ONNX. Install them with: pip install 'traplake[train]'")


def train(run: Run, model: str = "traynet", steps: int | None = None) -> str:
    """Train, or go on with a training that was cut short, and say what came of it."""
    require_trainable(model)
    if model != "traynet":
        from traplake.models.tile_training import train_tile_model

        return train_tile_model(run, model, steps)

    from traplake.models.traynet.weights import store_threshold

    study, (training, validation) = run.study, split_photos(run)
    settings = run.settings.training.model_copy(update={"steps": steps} if steps else {})
    start = study.locate(settings.start) if settings.start else str(SHIPPED)
    learnt_from = [(photo.digest, rle.encode(photo.animals)) for photo in training]
    key = key_of(_VERSION, settings, digest_of(start), learnt_from)[:12]
    weights = f"models/traynet-{key}.onnx"
    parameters = {**settings.model_dump(), "training_photos": len(training)}
    with tracking.start_run(
        study, EXPERIMENT, f"traynet-{key}", parameters, {"key": key}, _earlier_run(study, key)
    ) as tracker:
        if not (study.directory / weights).exists():
            _fit(training, settings, start, study.directory / weights, tracker)
        # The benchmark shows the budget, and refuses to score a model on photos that it has learnt from.
        record = {"training": f"{settings.steps:,} steps", "photos": [photo.digest for photo in training]}
        files.write_bytes((study.directory / weights).with_suffix(".json"), json.dumps(record).encode())
        trial = try_out(detector.load(detector.Choice(model, weights), study), validation)
        store_threshold(study.directory / weights, trial.threshold)
        log_trial(tracker, trial, validation)
        tracker.artifact("validation_photos.txt", "\n".join(photo.image_id for photo in validation).encode())
        tracker.artifact("model/traynet.onnx", study.directory / weights)
        challenger = detector.Choice(model, weights, trial.threshold)
        adopted, verdict = adopt_if_better(study, tracker, challenger, trial, validation)
        if adopted:
            tracker.register(model, "model/traynet.onnx")
    scores = trial.metrics()
    return (
        f"Trained {weights} on {len(training)} photo(s). On {len(validation)} other(s): "
        f"AP {100 * trial.ap:.1f}, F1 {scores['f1'] or 0:.2f}, {scores['predicted_count']} animals counted "
        f"of {scores['true_count']}, at threshold {trial.threshold:.2f}.\n{verdict}"
    )


def split_photos(run: Run) -> tuple[list[AnnotatedPhoto], list[AnnotatedPhoto]]:
    """The photos to learn from, and those to be judged on. The `test` split is left alone."""
    photos = with_splits(annotated_photos(run))
    training, validation = ([photo for photo in photos if photo.split == name] for name in ("train", "val"))
    if not any(len(photo.animals) for photo in training):
        raise DataError(
            "The study has no annotated animals to train on. Add a COCO file to `annotations` in study.toml, "
            "without a split or as `train`."
        )
    if not any(len(photo.animals) for photo in validation):
        raise DataError(
            "No annotated animals are left to judge the training on. Annotate a photo of another sample, "
            "or give a COCO file as the `val` split in study.toml."
        )
    return with_model_labels(run, training), validation


def _earlier_run(study: Study, key: str) -> str | None:
    client = tracking.client(study)
    experiment = client.get_experiment_by_name(EXPERIMENT)
    runs = client.search_runs([experiment.experiment_id]) if experiment else []
    return next((run.info.run_id for run in runs if run.data.tags.get("key") == key), None)


def _fit(
    photos: list[AnnotatedPhoto],
    settings: TrainingSettings,
    start: str,
    target: Path,
    tracker: tracking.Tracker,
) -> None:
    from traplake.models.traynet.fitting import Schedule, fit
    from traplake.models.traynet.views import Example, Source
    from traplake.models.traynet.weights import load_weights, save_weights

    with files.local_copy(start) as path:
        networks = load_weights(path)
    checkpoint, spool = target.with_suffix(".checkpoint"), target.with_name("traynet-pixels")
    try:
        examples = [
            Example(read_photo(photo.location), photo.animals, spool / str(number))
            for number, photo in enumerate(track(photos, "Reading photos"))
        ]
        sources = [Source(examples)]
        if np.concatenate([example.outlined for example in examples]).mean() < 0.5:
            # Boxes teach no outlines, and the outliner would forget them without drawn animals.
            trays = (compose_varied_tray([], seed, (1024, 1024)) for seed in range(min(40, settings.steps)))
            sources.append(Source([Example(tray.pixels, tray.animals) for tray in trays], share=0.5))
        schedule = Schedule(settings.steps, settings.learning_rate, settings.seed)
        fit(networks, sources, schedule, checkpoint, tracker.metrics)
        save_weights(networks, target, sources)
    finally:
        shutil.rmtree(spool, ignore_errors=True)
    checkpoint.unlink()
