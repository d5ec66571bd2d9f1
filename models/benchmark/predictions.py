"""A contestant's predictions, stored photo by photo so that an interrupted benchmark resumes."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from traplake.lake.store import Lake, key_of
from traplake.models.benchmark.contestants import Contestant
from traplake.progress import track
from traplake.sources.photos import read_photo
from traplake.vision.annotated import AnnotatedPhoto
from traplake.vision.detections import Detections
from traplake.vision.mask_rows import masks_in, rows_of


@dataclass(frozen=True)
class Prediction:
    photo: AnnotatedPhoto
    found: Detections
    seconds: float
    own_threshold: float
    dropped: dict[str, int]


class Predictions:
    def __init__(self, lake: Lake, contestant: Contestant, tile_size: int | None) -> None:
        self._lake, self._contestant, self._tile_size = lake, contestant, tile_size
        self._folder = f"benchmark/predictions/{key_of(contestant.name, contestant.protocol, tile_size)}"

    def missing(self, photos: Sequence[AnnotatedPhoto]) -> list[AnnotatedPhoto]:
        return [photo for photo in photos if not self._lake.exists(self._file(photo))]

    def of(self, photos: Sequence[AnnotatedPhoto]) -> list[Prediction]:
        for photo in track(self.missing(photos), self._contestant.name):
            self._predict(photo)
        return [self._read(photo) for photo in photos]

    def keep_only(self, photos: Iterable[AnnotatedPhoto]) -> None:
        self._lake.remove(set(self._lake.names(self._folder)) - set(map(self._file, photos)))

    def _file(self, photo: AnnotatedPhoto) -> str:
        return f"{self._folder}/{key_of(self._contestant.fingerprint, photo.image_id, photo.digest)}.parquet"

    def _predict(self, photo: AnnotatedPhoto) -> None:
        pixels, model = read_photo(photo.location), self._contestant.model
        model.dropped.clear()
        start = time.perf_counter()
        found = self._contestant.detect(pixels, photo.location, self._tile_size)
        notes = {
            "seconds": time.perf_counter() - start,
            "own_threshold": model.threshold,
            "dropped": +model.dropped,
        }
        rows = rows_of(found).with_columns(score=found.scores)
        if "shape" in found.data:
            rows = rows.with_columns(shape=pl.Series(found.data["shape"].tolist(), dtype=pl.String))
        with self._lake.writing(self._file(photo)) as path:
            rows.write_parquet(path, metadata={"traplake": json.dumps(notes)})

    def _read(self, photo: AnnotatedPhoto) -> Prediction:
        content = self._lake.local(self._file(photo)).read_bytes()
        notes = json.loads(pl.read_parquet_metadata(content)["traplake"])
        return Prediction(photo, masks_in(pl.read_parquet(content), photo.animals.size), **notes)
