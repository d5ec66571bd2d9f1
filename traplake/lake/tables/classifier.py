"""Detected animals sorted into groups by their looks."""

from traplake.lake.schema import FLAG, INTEGER, NUMBER, TEXT, Column, Table
from traplake.lake.tables.common import SAMPLE_CODE
from traplake.lake.tables.vision import IMAGE_ID

_RANK = Column("rank", TEXT, "The group's rank; null for a name that the study's taxonomy lacks.")
_GROUP = Column("taxon", TEXT, "The group; null for all animals of groups with too few labels to learn.")

DETECTION_GROUPS = Table(
    "detection_groups",
    "The likeliest group of each counted detection. Empty without labelled masks or specimen photos.",
    key=("image_id", "detection_id"),
    columns=(
        IMAGE_ID,
        Column("detection_id", INTEGER, "The animal's number within its photo, as in `detections`."),
        SAMPLE_CODE,
        _GROUP,
        Column("probability", NUMBER, "Probability of that group, given the crop and the sample's DNA."),
    ),
)

CLASSIFIED_COUNTS = Table(
    "classified_counts",
    "Each sample's detections by group, from a classifier that saw none of that sample's labels.",
    key=("sample_code", "taxon"),
    columns=(
        SAMPLE_CODE,
        _RANK,
        _GROUP,
        Column("count", NUMBER, "Detections of the group: the sum of their probabilities, not scaled up."),
        Column("share", NUMBER, "The group's share of the sample's detections. Groups never overlap."),
        Column("trusted", FLAG, "The classifier passed its cross-validation; only then is the row used."),
        Column(
            "count_error", NUMBER, "Cross-validated Bray–Curtis error of such counts; null if unmeasured."
        ),
    ),
)

CLASSIFIER_SCORES = Table(
    "classifier_scores",
    "The classifier on the labelled crops of samples that it did not learn from.",
    key=("evidence",),
    columns=(
        Column("evidence", TEXT, "What it was given: the `crop`, the `sample`'s other crops, and its `DNA`."),
        Column("labels", TEXT, "What it learnt from and is scored on here: `masks` or `specimen photos`."),
        Column("features", TEXT, "What describes a crop: `plain`, or a pretrained network."),
        Column("group_count", INTEGER, "Groups told apart."),
        Column("sample_count", INTEGER, "Samples scored."),
        Column("crop_count", INTEGER, "Labelled crops scored."),
        Column("accuracy", NUMBER, "Share of crops put in the right group."),
        Column("count_error", NUMBER, "Bray–Curtis error of the counts by group, averaged over samples."),
    ),
)
