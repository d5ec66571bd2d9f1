"""What a benchmark run shows in MLflow besides its numbers."""

import io
import re
import time
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from mlflow.entities import Metric

from traplake.models.benchmark.analyses import Row, Scored
from traplake.models.tracking import Tracker
from traplake.sources.photos import read_photo
from traplake.vision import scores
from traplake.vision.overlays import jpeg, overlay

_MOST_OVERLAYS = 12
_MARGINS = {"left": 0.09, "right": 0.97, "bottom": 0.07, "top": 0.98, "wspace": 0.27}


def log_split(tracker: Tracker, split: str, scored: Scored, row: Row, images: list[Row]) -> None:
    tracker.metrics(
        {f"{split}_{name}": value for name, value in row.items() if isinstance(value, int | float)}
    )
    log_curve(tracker, split, scored.matches)
    # The UI's comparison shows only files at the top.
    tracker.artifact(f"{split}_analyses.png", _plots(scored, row, images))
    worst_first = sorted(zip(scored.predictions, images, strict=True), key=lambda pair: pair[1]["ap"] or 0)
    for place, (p, _) in enumerate(worst_first[:_MOST_OVERLAYS], 1):
        picture = overlay(
            read_photo(p.photo.location), p.found[p.found.scores >= row["threshold"]], p.photo.animals
        )
        name = re.sub(r"[^\w-]", "_", p.photo.image_id)[-80:]
        tracker.artifact(f"{split}/overlays/{place:02}_{name}.jpg", jpeg(picture))


def log_curve(tracker: Tracker, split: str, matches: Sequence[scores.Outcomes]) -> None:
    """Precision by recall as the steps of a metric, so that the UI can lay several runs over each other."""
    points, name, now = scores.curve(matches), f"{split}_precision_by_recall_percent", int(time.time() * 1000)
    best = {step: points.precision[points.recall >= step / 100].max(initial=0) for step in range(0, 101, 5)}
    tracker.client.log_batch(tracker.run_id, [Metric(name, float(best[step]), now, step) for step in best])


def _plots(scored: Scored, row: Row, images: list[Row]) -> bytes:
    figure = Figure(figsize=(9, 8))
    (recall, f1), (counts, areas) = figure.subplots(2, 2, gridspec_kw=_MARGINS)
    points = scores.curve(scored.matches)
    recall.plot(points.recall, points.precision)
    recall.set(xlabel="Recall at IoU 0.5", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
    f1.plot(points.thresholds, points.f1)
    f1.axvline(row["threshold"], color="grey", linestyle=":")
    f1.set(xlabel="Score threshold (dotted: the chosen one)", ylabel="F1", ylim=(0, 1.02))
    by_photo = [[image[name] for image in images] for name in ("true_count", "predicted_count")]
    for axes, (true, predicted), quantity in (
        (counts, by_photo, "count in a photo"),
        (areas, scored.matched_areas(row["threshold"]), "area of an animal (px²)"),
    ):
        top = 1.05 * max(np.max(true, initial=1), np.max(predicted, initial=1))
        axes.plot([0, top], [0, top], color="grey", linewidth=0.8)
        axes.scatter(true, predicted, s=16, alpha=0.6)
        axes.set(xlabel=f"True {quantity}", ylabel="Predicted", xlim=(0, top), ylim=(0, top))
    figure.savefig(content := io.BytesIO(), format="png")
    return content.getvalue()
