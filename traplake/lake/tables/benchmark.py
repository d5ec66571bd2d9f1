"""Detectors compared by `traplake benchmark`."""

from traplake.lake.schema import INTEGER, NUMBER, TEXT, Column, Table
from traplake.lake.tables.common import SAMPLE_CODE
from traplake.lake.tables.vision import IMAGE_ID

_MODEL = Column("model", TEXT, "The detector.")
_PROTOCOL = Column("protocol", TEXT, "`standard` or `paper`. Scores of different protocols do not compare.")
_SPLIT = Column("split", TEXT, "`val` or `test`; `all` as well, where the study gives neither.")
_SOURCE = Column("source", TEXT, "`measured` here, or `quoted` from MassID45's authors.")
_AP = (
    Column("ap", NUMBER, "Average precision over IoU 0.5 to 0.95, from 0 to 1."),
    Column("ap50", NUMBER, "Average precision at IoU 0.5."),
    Column("ap75", NUMBER, "Average precision at IoU 0.75."),
)
_PIXELS = (
    Column("true_px", INTEGER, "Pixels in both the counted detections and the annotations."),
    Column("false_px", INTEGER, "Pixels only in the counted detections."),
    Column("missed_px", INTEGER, "Pixels only in the annotations."),
)
_COUNTS = (
    Column("true_count", INTEGER, "Annotated arthropods."),
    Column("predicted_count", INTEGER, "Detections at the threshold."),
)
_SECONDS = Column("seconds_per_tray", NUMBER, "Median wall time to predict and merge one photo.")

LEADERBOARD = Table(
    "leaderboard",
    "One row per benchmarked detector, protocol and split. Rank only within a protocol, a split and a kind.",
    key=("protocol", "split", "model", "source"),
    columns=(
        _MODEL,
        _PROTOCOL,
        _SPLIT,
        *_AP,
        _SOURCE,
        Column("kind", TEXT, "What was matched: `mask`, or `box` if the truth or the model has only boxes."),
        Column(
            "ap_lower", NUMBER, "Lower end of AP's 90% interval, by resampling photos; null for one photo."
        ),
        Column("ap_upper", NUMBER, "Upper end of that interval."),
        Column("ap50_lower", NUMBER, "Lower end of AP50's 90% interval."),
        Column("ap50_upper", NUMBER, "Upper end of that interval."),
        Column("ap_tiny", NUMBER, "AP for animals under 144 px²; null if there are none."),
        Column("ap_small", NUMBER, "AP from 144 to 1,024 px²."),
        Column("ap_large", NUMBER, "AP from 1,024 px²."),
        Column("image_count", INTEGER, "Photos scored."),
        Column("image_ap_mean", NUMBER, "Mean of the photos' own APs."),
        Column("image_ap_sd", NUMBER, "Their standard deviation."),
        Column("threshold", NUMBER, "The score with the best F1 on `val`; without `val`, the model's own."),
        Column(
            "f1", NUMBER, "F1 at that threshold and IoU 0.5. Optimistic on `val`, which chose the threshold."
        ),
        Column("precision", NUMBER, "Share of the counted detections that are right."),
        Column("recall", NUMBER, "Share of the animals that are found."),
        *_COUNTS,
        Column(
            "count_error", NUMBER, "The photos' absolute count errors, summed, as a share of the true count."
        ),
        *_PIXELS,
        Column("area_ratio", NUMBER, "Median of predicted over true area, for the animals that are found."),
        Column("area_correlation", NUMBER, "Pearson's r between those areas."),
        Column(
            "abundance_error",
            NUMBER,
            "Mean Bray–Curtis dissimilarity that these counts cause in a sample whose shares are right.",
        ),
        _SECONDS,
        Column("training", TEXT, "Where the weights come from, and their training budget."),
        Column("dropped", TEXT, "Boxes and replies that could not be used, by reason."),
        Column("note", TEXT, "For a quoted row, its origin and any doubt about it."),
    ),
)

BENCHMARK_IMAGES = Table(
    "benchmark_images",
    "The measured rows of `leaderboard`, photo by photo.",
    key=("protocol", "split", "model", "image_id"),
    columns=(_MODEL, _PROTOCOL, _SPLIT, IMAGE_ID, SAMPLE_CODE, *_AP, *_COUNTS, *_PIXELS),
)

TILE_SWEEP = Table(
    "tile_sweep",
    "Validation scores by tile size, from `traplake benchmark --sweep`.",
    key=("protocol", "model", "source", "tile_px"),
    columns=(_MODEL, _PROTOCOL, _SOURCE, Column("tile_px", INTEGER, "Side of a tile."), *_AP, _SECONDS),
)
