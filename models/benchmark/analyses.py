"""The paper's analyses of one split's predictions, and intervals and count effects besides."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from traplake.abundance.scores import count_effect
from traplake.models.benchmark.predictions import Prediction
from traplake.models.box_model import in_words
from traplake.vision import scores
from traplake.vision.detections import Detections, Numbers
from traplake.vision.overlaps import box_areas

Row = dict[str, Any]

_RESAMPLES = 1000
_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Scored:
    predictions: Sequence[Prediction]
    protocol: str

    @cached_property
    def kind(self) -> scores.Kind:
        """A filled box scored as a mask would pass for a poor mask, so boxes on either side decide."""
        sides = [p.photo.animals for p in self.predictions], [p.found for p in self.predictions]
        return "box" if "box" in map(scores.kind_of, sides) else "mask"

    @cached_property
    def matches(self) -> list[scores.Matches]:
        paper = self.protocol == "paper"
        return [scores.match(p.photo.animals, p.found, self.kind, paper=paper) for p in self.predictions]

    @property
    def seconds_per_tray(self) -> float:
        return float(np.median([prediction.seconds for prediction in self.predictions]))

    def by_image(self, threshold: float) -> list[Row]:
        return [
            {
                "image_id": p.photo.image_id,
                "sample_code": p.photo.sample_code,
                **scores.summary([matches]),
                **scores.at_threshold([matches], threshold),
                **pixel_counts(p.photo.animals, p.found[p.found.scores >= threshold]),
            }
            for p, matches in zip(self.predictions, self.matches, strict=True)
        ]

    def overall(self, threshold: float, images: Sequence[Row]) -> Row:
        aps = [image["ap"] for image in images if image["ap"] is not None]
        true, predicted = self.matched_areas(threshold)
        varied = len(true) > 2 and true.std() > 0 and predicted.std() > 0
        dropped = sum((Counter(p.dropped) for p in self.predictions), Counter())
        return {
            "kind": self.kind,
            **scores.summary(self.matches),
            **intervals(self.matches),
            "image_count": len(images),
            "image_ap_mean": float(np.mean(aps)) if aps else None,
            "image_ap_sd": float(np.std(aps, ddof=1)) if len(aps) > 1 else None,
            "threshold": threshold,
            **scores.at_threshold(self.matches, threshold),
            **{name: sum(image[name] for image in images) for name in ("true_px", "false_px", "missed_px")},
            "area_ratio": float(np.median(predicted / true)) if len(true) else None,
            "area_correlation": float(np.corrcoef(true, predicted)[0, 1]) if varied else None,
            "abundance_error": _abundance_error(images),
            "seconds_per_tray": self.seconds_per_tray,
            "dropped": in_words(dropped) or None,
        }

    def matched_areas(self, threshold: float) -> tuple[Numbers, Numbers]:
        """The true and the predicted area of each animal that is found at IoU 0.5."""
        true, predicted = [], []
        for p, matches in zip(self.predictions, self.matches, strict=True):
            hit = (matches.truth[0, 0] >= 0) & ~matches.ignored[0, 0] & (matches.scores >= threshold)
            true.append(self._areas(p.photo.animals)[matches.truth[0, 0, hit]])
            predicted.append(self._areas(p.found)[matches.order[hit]])
        return np.concatenate(true), np.concatenate(predicted)

    def _areas(self, masks: Detections) -> Numbers:
        return box_areas(masks.boxes) if self.kind == "box" else masks.areas.astype(float)


def pixel_counts(truth: Detections, found: Detections) -> dict[str, int]:
    true, predicted = truth.labels() > 0, found.labels() > 0
    shared = int(np.count_nonzero(true & predicted))
    return {
        "true_px": shared,
        "false_px": int(np.count_nonzero(predicted)) - shared,
        "missed_px": int(np.count_nonzero(true)) - shared,
    }


def intervals(photos: Sequence[scores.Matches]) -> dict[str, float]:
    """90% percentile intervals of AP and AP50, from a seeded bootstrap over photos."""
    if sum(photo.true_counts[0] > 0 for photo in photos) < 2:
        return {}
    draws = np.random.default_rng(0).multinomial(len(photos), [1 / len(photos)] * len(photos), _RESAMPLES)
    draws = draws[draws @ [photo.true_counts[0] for photo in photos] > 0]
    distinct, which = np.unique(draws, axis=0, return_inverse=True)
    table = resampled_aps(photos, distinct)[which.ravel()]
    ends = np.quantile([table.mean(axis=1), table[:, 0]], [0.05, 0.95], axis=1).T.ravel()
    return dict(zip(("ap_lower", "ap_upper", "ap50_lower", "ap50_upper"), ends.tolist(), strict=True))


def resampled_aps(photos: Sequence[scores.Matches], draws: np.ndarray) -> Numbers:
    """AP by draw and IoU, where a draw says how often each photo counts.

    Weighting the one ranking spares a sort for each draw.
    """
    order = np.argsort(-np.concatenate([photo.scores for photo in photos]), kind="stable")
    owners = np.repeat(np.arange(len(photos)), [len(photo.scores) for photo in photos])[order]
    counted = ~np.concatenate([photo.ignored[0] for photo in photos], axis=1)[:, order]
    right = (np.concatenate([photo.truth[0] for photo in photos], axis=1)[:, order] >= 0) & counted
    true_counts = draws @ [photo.true_counts[0] for photo in photos]
    table = np.zeros((len(draws), len(right)))
    for iou, (hit, kept) in enumerate(zip(right, counted, strict=True)):
        # Precision peaks at hits, so the ranking is needed only there: how many of each photo came before.
        places = np.flatnonzero(hit)
        before = [
            np.searchsorted(np.flatnonzero(kept & (owners == at)), places, "right")
            for at in range(len(photos))
        ]
        seen, hit_owners = np.array(before, float), owners[places]
        for at, (weights, true_count) in enumerate(zip(draws, true_counts, strict=True)):
            hits = np.cumsum(weights[hit_owners])
            precision = np.append(hits / np.maximum(weights @ seen, 1), 0)
            best = np.maximum.accumulate(precision[::-1])[::-1]
            table[at, iou] = best[np.searchsorted(hits / true_count, _RECALLS)].mean()
    return table


def _abundance_error(images: Sequence[Row]) -> float | None:
    true: Counter[str] = Counter()
    predicted: Counter[str] = Counter()
    for image in images:
        sample = image["sample_code"] or image["image_id"]
        true[sample] += image["true_count"]
        predicted[sample] += image["predicted_count"]
    samples = [sample for sample, count in true.items() if count]
    return count_effect([true[s] for s in samples], [predicted[s] for s in samples]) if samples else None
