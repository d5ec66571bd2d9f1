"""Training one of the paper's supervised models on a study's tiles."""

import json
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from traplake.errors import UsageError
from traplake.lake.files import write_bytes
from traplake.lake.run import Run
from traplake.lake.store import digest_of, key_of
from traplake.models import detector, paper_models, tracking
from traplake.models.tile_model import Training
from traplake.models.training import EXPERIMENT, split_photos
from traplake.models.training_trial import adopt_if_better, log_trial, try_out
from traplake.progress import track
from traplake.sources.photos import read_photo
from traplake.study import Study
from traplake.vision import rle
from traplake.vision.annotated import AnnotatedPhoto
from traplake.vision.detections import Detections, Pixels
from traplake.vision.outlines import outline
from traplake.vision.tile_masks import LEAST_AREA_PX, cut_masks
from traplake.vision.tiles import tile_grid


class Tiles(Sequence[tuple[Pixels, Detections]]):
    """Every tile of some photos. Those are decoded once into `folder`, since 40 trays take 5 GB."""

    def __init__(self, photos: Sequence[AnnotatedPhoto], size: int, overlap: float, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._tiles = []
        for at, photo in enumerate(track(photos, "Cutting tiles")):
            np.save(path := folder / f"{at}.npy", read_photo(photo.location))
            animals, grid = photo.animals, tile_grid(*photo.animals.size, size, overlap)
            animals = animals[(animals.areas > 0) & ~animals.data["crowd"]]
            cut = cut_masks([[outline(animals, index)] for index in range(len(animals))], grid)
            tiles, masks = (column[cut.areas >= LEAST_AREA_PX] for column in (cut.tiles, cut.masks))
            by_tile = np.split(masks, np.searchsorted(tiles, np.arange(1, len(grid))))
            self._tiles += [(path, animals, *pair) for pair in zip(grid.tolist(), by_tile, strict=True)]

    def __len__(self) -> int:
        return len(self._tiles)

    def __getitem__(self, index: Any) -> Any:
        path, animals, (x0, y0, x1, y1), shown = self._tiles[index]
        pixels = np.array(np.load(path, mmap_mode="r")[y0:y1, x0:x1])
        return pixels, animals[shown].moved(-x0, -y0, (x1 - x0, y1 - y0))


def train_tile_model(run: Run, name: str, steps: int | None = None) -> str:
    """Train, and make it the study's detector if it beats the current one. Says what came of it."""
    study, (_, validation) = run.study, split_photos(run)
    if name in run.settings.benchmark.weights:
        raise UsageError(f"study.toml gives weights for {name}. To train from them, move them to `start`.")
    record = _trained(run, name, steps or run.settings.benchmark.steps, any_length=False)
    trial = try_out(detector.load(name, study), validation)
    _write_record(study, name, {**record, "threshold": trial.threshold})
    with tracking.start_run(study, EXPERIMENT, name, run_id=record["run_id"]) as tracker:
        log_trial(tracker, trial, validation)
        challenger = detector.Choice(name, record["weights"], trial.threshold)
        _, verdict = adopt_if_better(study, tracker, challenger, trial, validation)
    return (
        f"Trained {record['weights']} by {record['training']}. On {len(validation)} other photo(s): "
        f"AP {100 * trial.ap:.1f}, at threshold {trial.threshold:.2f}.\n{verdict}"
    )


def ensure_trained(run: Run, name: str) -> str | None:
    """Train a model that can be trained and was given no weights, unless that is done. Returns its budget."""
    if name not in paper_models.TRAINABLE or name in run.settings.benchmark.weights:
        return None
    return _trained(run, name, run.settings.benchmark.steps, any_length=True)["training"]


def _trained(run: Run, name: str, steps: int | None, any_length: bool) -> dict[str, Any]:
    """The record of a training. With `any_length`, one made with `traplake train --steps` will do."""
    study, settings = run.study, run.settings.benchmark
    model, photos = paper_models.import_model(name), training_photos(run)
    named = settings.recipe if isinstance(settings.recipe, str) else settings.recipe.get(name, "cpu")
    recipe, start = _located(study, named), _located(study, settings.start.get(name))
    data = key_of([(photo.digest, rle.encode(photo.animals)) for photo in photos])
    sources = [
        digest_of(source) if source and Path(source).is_file() else source for source in (recipe, start)
    ]
    request = key_of(data, sources, settings.steps, settings.tile_size, settings.overlap)
    folder = paper_models.training_record(study, name).with_name(key_of(request, steps)[:12])
    if last := paper_models.last_training(study, name):
        weights = Path(study.locate(last["weights"]))
        if weights.exists() and (last["request"] == request if any_length else weights.parent == folder):
            return last

    tiles = Tiles(photos, settings.tile_size, settings.overlap, folder / "photos")
    progress = _Progress(folder / "progress.json")
    params = {"model": name, "recipe": named, "data_digest": data, "tiles": len(tiles)}
    with tracking.start_run(study, EXPERIMENT, name, params, run_id=progress.run_id) as tracker:

        def log(step: int, values: Any) -> None:
            tracker.metrics(values, step)
            progress.save(tracker.run_id)

        progress.save(tracker.run_id)
        trained = model.train(Training(tiles, folder, recipe, steps, start, log=log))
        tracker.params({key: value for key, value in trained.parameters.items() if key not in params})
        tracker.metrics({"cpu_seconds": progress.cpu_seconds})
        tracker.artifact(artifact := f"model/{trained.weights.name}", trained.weights)
        tracker.register(name, artifact)
    shutil.rmtree(folder / "photos")
    budget = (
        f"recipe {Path(named).name}: {trained.parameters['steps']:,} steps of "
        f"{trained.parameters['batch_size']} on {len(photos)} photos, "
        f"{progress.cpu_seconds / 60:.1f} CPU-minutes"
    )
    record = {
        "request": request,
        "run_id": tracker.run_id,
        "weights": trained.weights.relative_to(study.directory).as_posix(),
        "training": budget,
        "photos": [photo.digest for photo in photos],
    }
    _write_record(study, name, record)
    # MLflow keeps the earlier weights too.
    in_use = folder, (study.directory / (detector.chosen(study).weights or "")).parent
    for earlier in [path for path in folder.parent.iterdir() if path.is_dir() and path not in in_use]:
        shutil.rmtree(earlier)
    return record


def keep_threshold(study: Study, name: str, threshold: float) -> None:
    """Let a model that was trained here, and has no threshold yet, count from this score."""
    if name not in study.settings.benchmark.weights and (record := paper_models.last_training(study, name)):
        _write_record(study, name, {"threshold": threshold, **record})


def _write_record(study: Study, name: str, record: dict[str, Any]) -> None:
    write_bytes(paper_models.training_record(study, name), json.dumps(record, indent=2).encode())


def training_photos(run: Run) -> list[AnnotatedPhoto]:
    photos = split_photos(run)[0]
    if boxed := [photo.image_id for photo in photos if "box" in photo.animals.data["shape"].tolist()]:
        raise UsageError(
            f"{boxed[0]} has boxes without masks, and this model would learn rectangles. "
            "Make masks for them with `traplake outline`."
        )
    return photos


def _located(study: Study, source: Any) -> Any:
    """A file as seen from the study, or a name such as `cpu` or `timm/resnet18` as it is."""
    return study.locate(source) if source and Path(study.locate(source)).is_file() else source


class _Progress:
    """The MLflow run of a training and the CPU time spent on it, across interruptions."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self.run_id: str | None
        self.run_id, earlier = json.loads(file.read_bytes()) if file.exists() else (None, 0.0)
        self._zero = time.process_time() - earlier

    @property
    def cpu_seconds(self) -> float:
        return time.process_time() - self._zero

    def save(self, run_id: str) -> None:
        write_bytes(self._file, json.dumps([run_id, self.cpu_seconds]).encode())
