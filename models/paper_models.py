"""The paper's seven models as tile predictors, with the weights and settings that a study gives them."""

import importlib
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import platformdirs

from traplake.errors import UsageError
from traplake.lake import files
from traplake.lake.store import digest_of
from traplake.settings.benchmark import BenchmarkSettings
from traplake.study import Study

if TYPE_CHECKING:
    from traplake.models.sam import Sam
    from traplake.models.tile_model import TilePredictor

TRAINABLE = ("mask-rcnn", "mask2former", "mask-dino")
BOX_MODELS = {"grounding-dino": "grounding_dino", "florence-2": "florence_2", "gemini": "gemini"}
"""With the name of each one's settings."""
GIVEN_BGR = ("mask2former", "mask-dino", "cutler")
"""These take RGB, but the authors' sliced inference gives them BGR."""
WITHOUT_FLOOR = ("florence-2", "gemini")
"""The authors' floor tests a constant for these, and so removes nothing."""
_THRESHOLDS = {"mask-rcnn": 0.751, "mask2former": 0.917, "mask-dino": 0.389, "grounding-dino": 0.377}
"""Those with the best F1 for the authors' weights, on MassID45's validation photos."""


def settings_of(study: Study | None) -> BenchmarkSettings:
    return study.settings.benchmark if study else BenchmarkSettings()


def import_model(module: str) -> ModuleType:
    try:
        return importlib.import_module(f"traplake.models.{module.replace('-', '_')}")
    except ModuleNotFoundError as error:
        raise UsageError(
            f"{module} needs `{error.name}`. Install it with: pip install 'traplake[zoo]'"
        ) from error


def training_record(study: Study, name: str) -> Path:
    """Describes the last finished training of a model, and names its weights."""
    return study.directory / "models" / name / "trained.json"


def last_training(study: Study, name: str) -> dict[str, Any] | None:
    record = training_record(study, name)
    return json.loads(record.read_bytes()) if name in TRAINABLE and record.exists() else None


def weights_of(name: str, study: Study | None) -> str | None:
    """The checkpoint that study.toml names, else the one trained in this study."""
    if study is None:
        return None
    given = study.settings.benchmark.weights.get(name) or (last_training(study, name) or {}).get("weights")
    return given and study.locate(given)


def threshold_of(name: str, study: Study | None) -> float:
    """The score from which a mask counts: from validation, if the model was trained in this study."""
    trained = study and name not in study.settings.benchmark.weights and last_training(study, name)
    return trained.get("threshold", 0.5) if trained else _THRESHOLDS.get(name, 0.5)


def fingerprint(name: str, study: Study) -> list[Any]:
    """What a model's predictions for a tile depend on."""
    settings = study.settings.benchmark
    if name not in BOX_MODELS:
        return [(weights := weights_of(name, study)) and digest_of(weights)]
    own = getattr(settings, BOX_MODELS[name]).model_dump(exclude={"requests_per_minute"})
    sources = [_pretrained(source, study) for source in (settings.sam.weights, own.get("weights")) if source]
    return [own, settings.sam, [files.list_files(source) for source in sources if Path(source).is_dir()]]


def load_predictor(name: str, study: Study | None, weights: str | None = None) -> "TilePredictor":
    from traplake.models.box_model import BoxModel

    if name not in BOX_MODELS:
        module = import_model(name)
        if (weights := weights or weights_of(name, study)) is None:
            return module.load_predictor(None)
        with files.local_copy(weights) as path:
            return module.load_predictor(str(path))
    own = getattr(settings_of(study), BOX_MODELS[name])
    if name == "gemini":
        cache = study.directory / "cache" if study else platformdirs.user_cache_path("traplake")
        find = import_model(name).Gemini(own, cache / "gemini")
    else:
        own = own.model_copy(update={"weights": _pretrained(weights or own.weights, study)})
        find = (
            import_model("florence2").Florence2(own)
            if name == "florence-2"
            else import_model(name).GroundingDino(own)
        )
    return BoxModel(find, load_sam(study), getattr(own, "max_box_share", 1.0))


def load_sam(study: Study | None, **options: int) -> "Sam":
    settings = settings_of(study).sam
    return import_model("sam").Sam(
        _pretrained(settings.weights, study), bfloat16=settings.bfloat16, **options
    )


def announce_requests(name: str, sizes: Iterable[tuple[int, int]], study: Study | None) -> None:
    """Say how much a model will send out for photos of these sizes, if it sends anything."""
    announce_tiles(name, ((size, None) for size in sizes), study)


def announce_tiles(
    name: str, passes: Iterable[tuple[tuple[int, int], int | None]], study: Study | None
) -> None:
    """The same for pairs of a photo's size and a tile size, which is None for the usual one."""
    if name != "gemini":
        return
    from traplake.vision.tiles import tile_grid

    settings = settings_of(study)
    count = sum(len(tile_grid(*size, tile or settings.tile_size, settings.overlap)) for size, tile in passes)
    print(
        f"gemini sends your photos to Google: up to {count:,} requests, one for each tile without a stored "
        f"reply. At [benchmark.gemini] requests_per_minute that takes up to "
        f"{count / settings.gemini.requests_per_minute:,.0f} min.",
        file=sys.stderr,
    )


def _pretrained(source: str, study: Study | None) -> str:
    """A folder as seen from the study, or else a Hugging Face name as it is."""
    return study.locate(source) if study and Path(study.locate(source)).is_dir() else source
