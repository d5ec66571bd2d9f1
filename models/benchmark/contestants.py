"""Any model that can be benchmarked, set up for a protocol."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from traplake.models import detector, paper_models
from traplake.models.box_model import dropped_by
from traplake.models.sliced import PAPER_FLOOR, Sliced, SlicedAsPaper
from traplake.study import Study
from traplake.vision.detections import Detections, Pixels

_VERSION = 1


@dataclass(frozen=True)
class Loaded:
    predict: Callable[..., Detections]
    threshold: float
    dropped: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Contestant:
    study: Study
    name: str
    protocol: str

    @property
    def is_results(self) -> bool:
        return detector.is_results(self.name)

    @property
    def is_built_in(self) -> bool:
        return self.name in detector.REGISTRY

    @cached_property
    def choice(self) -> detector.Choice:
        current = detector.chosen(self.study)
        own = current.name == self.name and self.name not in detector.PAPER_MODELS
        return current if own else detector.Choice(self.name)

    @cached_property
    def fingerprint(self) -> list[Any]:
        """All that is known of what its predictions depend on, apart from the photo and the tile size."""
        if self.name in detector.PAPER_MODELS:
            own = paper_models.fingerprint(self.name, self.study)
        else:
            own = detector.fingerprint(self.choice, self.study)
        return [
            _VERSION,
            self.name,
            self.protocol,
            own,
            self.study.settings.benchmark.overlap,
            self.swaps_channels,
        ]

    @property
    def swaps_channels(self) -> bool:
        asked = self.protocol == "paper" and self.study.settings.benchmark.swap_channels
        return asked and self.name in paper_models.GIVEN_BGR and not self._training

    @property
    def usual_tile_size(self) -> int | None:
        """None where it sees whole photos."""
        sliced = self.name in detector.PAPER_MODELS or (self.protocol == "paper" and not self.is_results)
        return self.study.settings.benchmark.tile_size if sliced else None

    @property
    def trained_on(self) -> set[str]:
        """The digests of this study's photos that it learnt from."""
        return set(self._training.get("photos", []))

    @property
    def origin(self) -> str | None:
        """Where its weights come from, in words."""
        settings = self.study.settings.benchmark
        if self._training:
            return self._training["training"]
        if section := paper_models.BOX_MODELS.get(self.name):
            own = getattr(settings, section)
            return (
                f"zero-shot: {own.model if self.name == 'gemini' else own.weights} and {settings.sam.weights}"
            )
        if given := settings.weights.get(self.name) or self.choice.weights:
            return f"weights from {Path(given).name}"
        return {"watershed": "none needed", "traynet": "shipped weights"}.get(self.name)

    @cached_property
    def _training(self) -> dict[str, Any]:
        if self.name in detector.PAPER_MODELS:
            given = self.name in self.study.settings.benchmark.weights
            return {} if given else paper_models.last_training(self.study, self.name) or {}
        card = self.choice.weights and Path(self.study.locate(self.choice.weights)).with_suffix(".json")
        return json.loads(card.read_bytes()) if card and card.exists() else {}

    @cached_property
    def model(self) -> Loaded:
        if self.name not in detector.PAPER_MODELS:
            loaded = detector.load(self.choice, self.study)
            return Loaded(loaded, loaded.threshold)
        predictor = paper_models.load_predictor(self.name, self.study)
        threshold = paper_models.threshold_of(self.name, self.study)
        return Loaded(predictor, threshold, dropped_by(predictor))

    def detect(self, pixels: Pixels, file_name: str, tile_size: int | None) -> Detections:
        predict, overlap = self.model.predict, self.study.settings.benchmark.overlap
        if tile_size is None:
            return predict(pixels, file_name)
        if self.protocol == "standard":
            return Sliced(predict, tile_size, overlap)(pixels)
        floor = 0.0 if self.name in paper_models.WITHOUT_FLOOR else PAPER_FLOOR
        return SlicedAsPaper(predict, tile_size, overlap, floor, self.swaps_channels)(pixels)
