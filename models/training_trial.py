"""A detector's trial on validation photos: its threshold, and whether it beats the study's current one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from traplake.models import detector
from traplake.models.detector import Choice
from traplake.models.tracking import Tracker
from traplake.sources.photos import read_photo
from traplake.study import Study
from traplake.vision import overlays, scores
from traplake.vision.annotated import AnnotatedPhoto
from traplake.vision.detections import Detections

_F1_SLACK = 0.015
_MOST_OVERLAYS = 6


@dataclass(frozen=True)
class Trial:
    found: list[Detections]
    matches: list[scores.Matches]
    threshold: float

    @property
    def ap(self) -> float:
        return scores.summary(self.matches)["ap"] or 0.0

    def metrics(self) -> Mapping[str, float | None]:
        counts = scores.at_threshold(self.matches, self.threshold)
        return {**scores.summary(self.matches), **counts, "threshold": self.threshold}


def counting_threshold(matches: Sequence[scores.Matches]) -> float:
    """Of the scores with nearly the best F1, the one at which false and missed animals balance best.

    F1 is flat around its peak, so the peak alone would move the count by chance.
    """
    curve = scores.curve(matches)
    if not curve.f1.any():
        return detector.DEFAULT_THRESHOLD
    imbalance = np.where(
        curve.f1 >= curve.f1.max() - _F1_SLACK, np.abs(curve.precision - curve.recall), np.inf
    )
    at = int(np.where(curve.f1 > 0, imbalance, np.inf).argmin())
    return float(curve.thresholds[at : at + 2].mean())


def try_out(find: Callable[..., Detections], photos: Sequence[AnnotatedPhoto]) -> Trial:
    found = [find(read_photo(photo.location), photo.location) for photo in photos]
    # A filled box is no outline: where a photo has only boxes, boxes are compared.
    matches = [
        scores.match(photo.animals, masks, scores.kind_of([photo.animals]))
        for photo, masks in zip(photos, found, strict=True)
    ]
    return Trial(found, matches, counting_threshold(matches))


def log_trial(tracker: Tracker, trial: Trial, photos: Sequence[AnnotatedPhoto]) -> None:
    from traplake.models.benchmark.artifacts import log_curve

    tracker.metrics({f"val_{name}": value for name, value in trial.metrics().items()})
    log_curve(tracker, "val", trial.matches)
    for number, (photo, found) in enumerate(list(zip(photos, trial.found, strict=True))[:_MOST_OVERLAYS], 1):
        picture = overlays.overlay(
            read_photo(photo.location), found[found.scores >= trial.threshold], photo.animals
        )
        tracker.artifact(
            f"overlays/{number}-{PurePosixPath(photo.image_id).stem}.jpg", overlays.jpeg(picture)
        )


def adopt_if_better(
    study: Study, tracker: Tracker, challenger: Choice, trial: Trial, photos: Sequence[AnnotatedPhoto]
) -> tuple[bool, str]:
    """Whether it was made the study's detector, and the same in words."""
    current = detector.chosen(study)
    if (current.name, current.weights) == (challenger.name, challenger.weights):
        detector.record_choice(study, challenger)
        return False, "It is the study's detector already."
    rival = try_out(detector.load(current, study), photos)
    tracker.metrics({"val_ap_of_current": rival.ap})
    described = f"{current.weights or current.name} (AP {100 * rival.ap:.1f})"
    if trial.ap <= rival.ap:
        return False, f"It does not beat {described}, which stays the study's detector."
    detector.record_choice(study, challenger)
    settings = study.settings.vision
    if settings.detector not in (None, challenger.name):
        return True, f"It beats {described}. To use it, remove `detector` under [vision] in study.toml."
    words = f"It beats {described} and is now the study's detector: `traplake run` counts with it."
    if settings.min_score is not None:
        words += f" `min_score = {settings.min_score}` in study.toml replaces its threshold."
    return True, words
