"""Detections against the truth: COCO's AP without its cap on detections, F1 and count error."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from traplake.vision.detections import Detections, Integers, Numbers
from traplake.vision.overlaps import box_areas, box_overlaps, mask_overlaps

Kind = Literal["mask", "box"]

IOUS = tuple(np.linspace(0.5, 0.95, 10).tolist())
SIZE_BINS = {"all": (0.0, 1e10), "tiny": (0.0, 144.0), "small": (144.0, 1024.0), "large": (1024.0, 1e10)}
"""Areas in pixels. A bin holds its lower end and not its upper."""

_PAPER_CAP = 1000
_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Outcomes:
    """How one photo's detections fared, by falling score. Arrays are size bin × IoU × detection."""

    scores: Numbers
    right: NDArray[np.bool_]
    ignored: NDArray[np.bool_]
    """Neither right nor wrong: it belongs to another size bin, or lies on a crowd."""
    true_counts: Integers
    """True objects in each size bin."""


@dataclass(frozen=True)
class Matches(Outcomes):
    order: Integers
    """Each detection's position in the `Detections` that was scored."""
    truth: NDArray[np.int32]
    """The position of the true object that it matches, or -1."""


@dataclass(frozen=True)
class Curve:
    """What each distinct score gives as the threshold, from the highest down."""

    thresholds: Numbers
    precision: Numbers
    recall: Numbers
    f1: Numbers


def kind_of(masks: Sequence[Detections]) -> Kind:
    """`box` if all of these came from boxes without outlines."""
    shapes = [part.data.get("shape") for part in masks if len(part)]
    only_boxes = all(shape is not None and np.isin(shape, ("box", "none")).all() for shape in shapes)
    return "box" if shapes and only_boxes else "mask"


def match(
    truth: Detections,
    found: Detections,
    kind: Kind = "mask",
    ious: Sequence[float] = IOUS,
    paper: bool = False,
) -> Matches:
    """Match one photo as COCO does, ignoring classes.

    `paper` repeats the MassID45 authors' code: at most 1,000 detections, size bins that hold both
    ends, and a detection's size taken from its box.
    """
    order = np.argsort(-found.scores, kind="stable")[: _PAPER_CAP if paper else None]
    found = found[order]
    crowd = truth.data.get("crowd", np.zeros(len(truth), bool))
    boxed = paper or kind_of([found]) == "box"
    wanted = _in_bins(truth.data.get("area", truth.areas), paper) & ~crowd
    outside = ~_in_bins(box_areas(found.boxes) if boxed else found.areas, paper)

    one, other, iou = _ious(found, truth, kind, crowd)
    matched = np.full((len(SIZE_BINS), len(ious), len(found)), -1, np.int32)
    ignored = np.zeros(matched.shape, bool)
    for at, counted in enumerate(wanted):
        # A detection takes an object of this bin before any other, then the closest, then the last.
        preferred = np.lexsort((-other, -iou, ~counted[other], one))
        for level, least in enumerate(ious):
            close = preferred[iou[preferred] >= min(least, 1 - 1e-10)]
            taken = _first_free(one[close].tolist(), other[close].tolist(), crowd.tolist())
            matched[at, level, list(taken)] = list(taken.values())
        ignored[at] = np.where(matched[at] < 0, outside[at], ~np.append(counted, True)[matched[at]])
    return Matches(found.scores, (matched >= 0) & ~ignored, ignored, wanted.sum(axis=1), order, matched)


def _in_bins(areas: NDArray[Any], both_ends: bool) -> NDArray[np.bool_]:
    low, high = np.array(list(SIZE_BINS.values())).T[..., None]
    return (areas >= low) & (areas <= high if both_ends else areas < high)


def _ious(
    found: Detections, truth: Detections, kind: Kind, crowd: NDArray[np.bool_]
) -> tuple[Integers, Integers, Numbers]:
    if kind == "mask":
        one, other, shared = mask_overlaps(found, truth)
        own, theirs = found.areas[one].astype(float), truth.areas[other].astype(float)
    else:
        one, other, shared = box_overlaps(found.boxes, truth.boxes)
        own, theirs = box_areas(found.boxes)[one], box_areas(truth.boxes)[other]
    return one, other, shared / np.where(crowd[other], own, own + theirs - shared)


def _first_free(detections: list[int], objects: list[int], crowd: list[bool]) -> dict[int, int]:
    """Going through the pairs in order, each detection gets the first object that no other has."""
    taken: dict[int, int] = {}
    used = set()
    for detection, true in zip(detections, objects, strict=True):
        if detection not in taken and (true not in used or crowd[true]):
            taken[detection] = true
            used.add(true)
    return taken


def average_precisions(photos: Sequence[Outcomes]) -> Numbers:
    """AP by size bin and IoU; NaN for a bin without true objects."""
    order = np.argsort(-np.concatenate([photo.scores for photo in photos]), kind="stable")
    # 0 is ignored, 1 wrong and 2 right.
    states = np.concatenate([(~photo.ignored).view(np.uint8) + photo.right for photo in photos], axis=2)
    true_counts = np.sum([photo.true_counts for photo in photos], axis=0)
    table = np.full(states.shape[:2], np.nan)
    for size_bin, level in np.ndindex(table.shape):
        if count := true_counts[size_bin]:
            ranked = states[size_bin, level][order]
            ranks = np.flatnonzero(ranked[ranked > 0] == 2) + 1
            hits = np.arange(1, len(ranks) + 1)
            best_from_here = np.maximum.accumulate(np.append(hits / ranks, 0)[::-1])[::-1]
            table[size_bin, level] = best_from_here[np.searchsorted(hits / count, _RECALLS)].mean()
    return table


def summary(photos: Sequence[Outcomes], *other_classes: Sequence[Outcomes]) -> dict[str, float | None]:
    """ap, ap50, ap75, ap_tiny, ap_small and ap_large, averaged over classes; None where nothing is true."""
    tables = np.stack([average_precisions(each) for each in (photos, *other_classes)], axis=-1)
    parts = {"ap": tables[0], "ap50": tables[0, 0], "ap75": tables[0, 5]}
    parts |= {f"ap_{name}": tables[at] for at, name in enumerate(SIZE_BINS) if at}
    return {name: None if np.isnan(part).all() else float(np.nanmean(part)) for name, part in parts.items()}


def curve(photos: Sequence[Outcomes]) -> Curve:
    """Precision and recall at the first IoU of the matches."""
    scores = np.concatenate([photo.scores[~photo.ignored[0, 0]] for photo in photos])
    right = np.concatenate([photo.right[0, 0, ~photo.ignored[0, 0]] for photo in photos])
    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    hits, true_count = np.cumsum(right[order])[ends], sum(photo.true_counts[0] for photo in photos)
    f1 = 2 * hits / (ends + 1 + true_count)
    return Curve(scores[order][ends], hits / (ends + 1), hits / max(true_count, 1), f1)


def best_threshold(photos: Sequence[Outcomes]) -> float:
    """The score that gives the best F1, or 0 if nothing was detected."""
    points = curve(photos)
    return float(points.thresholds[points.f1.argmax()]) if len(points.f1) else 0.0


def at_threshold(photos: Sequence[Outcomes], threshold: float) -> dict[str, float | None]:
    """Counts, F1 and recall by size at the first IoU of the matches; None in place of 0 ÷ 0.

    `count_error` is the photos' absolute errors, summed, as a share of the true count.
    """

    def share(part: float, whole: float) -> float | None:
        return float(part / whole) if whole else None

    hits = np.sum([photo.right[:, 0, photo.scores >= threshold].sum(axis=1) for photo in photos], axis=0)
    predicted = np.array([(~photo.ignored[0, 0, photo.scores >= threshold]).sum() for photo in photos])
    true = np.array([photo.true_counts for photo in photos])
    recalls, found = [share(*pair) for pair in zip(hits, true.sum(axis=0), strict=True)], hits[0]
    return {
        "true_count": int(true[:, 0].sum()),
        "predicted_count": int(predicted.sum()),
        "count_error": share(np.abs(predicted - true[:, 0]).sum(), true[:, 0].sum()),
        "f1": share(2 * found, predicted.sum() + true[:, 0].sum()),
        "precision": share(found, predicted.sum()),
        "recall": recalls[0],
        **{f"recall_{name}": recalls[at] for at, name in enumerate(SIZE_BINS) if at},
    }


@dataclass(frozen=True)
class Scored:
    """One photo's outcomes, by outline and by box."""

    shapes: Outcomes
    """By mask, or by box where either side has nothing else."""
    boxes: Outcomes

    @classmethod
    def of(cls, truth: Detections, found: Detections) -> "Scored":
        boxes = match(truth, found, "box")
        return cls(boxes if "box" in (kind_of([truth]), kind_of([found])) else match(truth, found), boxes)


def summaries(*classes: Sequence[Scored]) -> dict[str, float | None]:
    """The `summary` by outline, and that by box as `box_ap` and so on."""
    boxes = summary(*([photo.boxes for photo in photos] for photos in classes))
    shapes = summary(*([photo.shapes for photo in photos] for photos in classes))
    return shapes | {f"box_{name}": value for name, value in boxes.items()}


def measures(photos: Sequence[Scored], threshold: float) -> dict[str, float | None]:
    return summaries(photos) | at_threshold([photo.shapes for photo in photos], threshold)
