"""Detectors by name, and the one that a study has chosen. No model is imported until it is loaded."""

from __future__ import annotations

import contextlib
import importlib.util
import inspect
import json
import runpy
import sys
import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from traplake.errors import DataError, UsageError
from traplake.lake import files

if TYPE_CHECKING:
    from traplake.study import Study
    from traplake.vision.detections import Detections, Pixels

CHOICE_FILE = "detector.json"
DEFAULT = "traynet"
DEFAULT_THRESHOLD = 0.5
PAPER_MODELS = ("mask-rcnn", "mask2former", "mask-dino", "cutler", "grounding-dino", "florence-2", "gemini")


@dataclass(frozen=True)
class Entry:
    """A built-in detector.

    `loader` takes the path of the weights, or None for the model's own; the paper's models take
    their name and the study first. It returns a callable from a whole photo to `Detections`, weak
    ones included, which may have a `threshold`.
    """

    loader: str
    version: int = 1
    """Raise it when the same photo and weights give other masks."""
    shipped: str | None = None
    """A pattern, below this folder, for the files that the results depend on."""


REGISTRY = {
    "traynet": Entry("traplake.models.traynet.detector:TrayNet", shipped="**/traynet*.onnx"),
    "watershed": Entry("traplake.models.watershed:Watershed"),
    **dict.fromkeys(PAPER_MODELS, Entry("traplake.models.sliced:load_sliced")),
}


@dataclass(frozen=True)
class Choice:
    name: str = DEFAULT
    """A registered name, `module:callable`, `file.py:callable`, or a COCO file of results."""
    weights: str | None = None
    """A path from the study's folder; None for the model's own."""
    threshold: float | None = None
    """The lowest score that counts; None for the model's own."""


@dataclass
class Detector:
    """A loaded model. Threads may share it: it takes one photo at a time."""

    name: str
    threshold: float
    find: Callable[[Pixels, str], Any]
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def __call__(self, pixels: Pixels, file_name: str = "") -> Detections:
        """Every candidate, also below the threshold. Only predictions made elsewhere need `file_name`."""
        from traplake.vision.detections import Detections

        with self._lock:
            found = self.find(pixels, file_name)
        if not isinstance(found, Detections) or found.size != pixels.shape[1::-1]:
            raise UsageError(
                f"{self.name} must return traplake.vision.detections.Detections in the photo's own frame."
            )
        return found[found.areas > 0]


def chosen(study: Study) -> Choice:
    """The study's detector: the one in study.toml, else the one that training recorded, else the default."""
    record, settings = study.directory / CHOICE_FILE, study.settings.vision
    try:
        choice = Choice(**json.loads(record.read_bytes())) if record.exists() else Choice()
    except (ValueError, TypeError) as error:
        raise DataError(f"{record} is damaged ({error}). Remove it, and train again.") from error
    if settings.detector and settings.detector != choice.name:
        choice = Choice(settings.detector)
    return choice if settings.min_score is None else replace(choice, threshold=settings.min_score)


def record_choice(study: Study, choice: Choice) -> None:
    """Make this the study's detector. Its weights must be in place first."""
    files.write_bytes(study.directory / CHOICE_FILE, json.dumps(asdict(choice), indent=2).encode())


def fingerprint(choice: Choice, study: Study) -> list[Any]:
    """All that a detector's candidates depend on, found without loading it. The threshold is not part."""
    from traplake.lake.store import digest_of

    entry, used = REGISTRY.get(choice.name), [study.locate(choice.weights)] if choice.weights else []
    settings: list[Any] = []
    if choice.name in PAPER_MODELS:
        from traplake.models import paper_models

        tiling = study.settings.benchmark.tile_size, study.settings.benchmark.overlap
        settings = [
            paper_models.fingerprint(choice.name, study),
            paper_models.threshold_of(choice.name, study),
            tiling,
        ]
    elif entry and entry.shipped and not used:
        used = [str(path) for path in sorted(Path(__file__).parent.glob(entry.shipped))]
    elif is_results(choice.name):
        used = [study.locate(choice.name)]
    elif not entry:
        used += [_source_file(choice.name, study.locate)]
    return [choice.name, entry and entry.version, [digest_of(location) for location in used], settings]


def load(choice: Choice | str, study: Study | None = None) -> Detector:
    """Paths are taken from the study's folder, or without a study from the working directory."""
    choice = Choice(choice) if isinstance(choice, str) else choice
    locate = study.locate if study else str
    if is_results(choice.name):
        from traplake.sources.coco_results import predictions

        return Detector(choice.name, choice.threshold or 0.0, predictions(locate(choice.name), study))
    if entry := REGISTRY.get(choice.name):
        module, _, loader = entry.loader.partition(":")
        context = (choice.name, study) if choice.name in PAPER_MODELS else ()
        weights = Path(locate(choice.weights)) if choice.weights else None
        model = getattr(importlib.import_module(module), loader)(*context, weights)
    else:
        model = _plug_in(choice.name, locate)
    own = getattr(model, "threshold", DEFAULT_THRESHOLD)
    return Detector(
        choice.name, own if choice.threshold is None else choice.threshold, lambda pixels, _: model(pixels)
    )


def is_results(name: str) -> bool:
    return name.lower().endswith((".json", ".json.gz"))


def _source_file(path: str, locate: Callable[[str], str]) -> str:
    """Where a plug-in is defined."""
    source = path.rpartition(":")[0]
    if not source:
        raise UsageError(
            f"No detector is called `{path}`. Use one of {', '.join(REGISTRY)}; "
            "your own as module:callable or file.py:callable; or a COCO file of results."
        )
    file = locate(source)
    if not source.endswith(".py"):
        # As `python -m` does, and a console script does not.
        if (here := str(Path.cwd())) not in sys.path:
            sys.path.append(here)
        with contextlib.suppress(ImportError, ValueError):
            file = getattr(importlib.util.find_spec(source), "origin", None) or file
    if not Path(file).is_file():
        raise UsageError(f"The detector {path} cannot be imported: there is no {source}. Check its path.")
    return file


def _plug_in(path: str, locate: Callable[[str], str]) -> Any:
    """A function of a photo, or a class whose instances are."""
    (source, _, name), file = path.rpartition(":"), _source_file(path, locate)
    members = runpy.run_path(file) if source.endswith(".py") else vars(importlib.import_module(source))
    if not callable(model := members.get(name)):
        raise UsageError(f"{source} has no function or class `{name}`. Check the name.")
    return model() if inspect.isclass(model) else model
