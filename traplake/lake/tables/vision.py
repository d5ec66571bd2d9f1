"""Photos, their masks and the counts made from them."""

import polars as pl

from traplake.lake.schema import FLAG, INTEGER, NUMBER, TEXT, Column, Table
from traplake.lake.tables.common import DIGEST, SAMPLE_CODE, URI

IMAGE_ID = Column("image_id", TEXT, "The photo.", refers_to="images.image_id")

_PHOTO_SIZE = (
    Column("width_px", INTEGER, "Width of the photo; null if it cannot be read."),
    Column("height_px", INTEGER, "Height of the photo."),
)
_SPLIT = Column("split", TEXT, "`train`, `val` or `test`; null if none was given.")
_MODEL = Column("model", TEXT, "The detector.")
_THRESHOLD = Column("threshold", NUMBER, "The lowest score that counts.")
_SCORE = Column("score", NUMBER, "The detector's confidence, from 0 to 1.")
_MASK = Column("mask", TEXT, "The `counts` of COCO's run-length encoding, at the photo's size.")
_MASK_COLUMNS = (
    Column("area_px", NUMBER, "Area of the mask; for a polygon, the area that it encloses."),
    Column(
        "length_px", NUMBER, "Long side of the smallest rectangle around the mask, legs and wings included."
    ),
    Column("width_px", NUMBER, "Short side of that rectangle."),
    Column("area_mm2", NUMBER, "The area in square millimetres; null without a scale."),
    Column("length_mm", NUMBER, "The length in millimetres; null without a scale."),
    Column("width_mm", NUMBER, "The width in millimetres; null without a scale."),
    Column("left_px", NUMBER, "Left edge of the upright box around it."),
    Column("top_px", NUMBER, "Top edge of that box."),
    Column("right_px", NUMBER, "Right edge of that box."),
    Column("bottom_px", NUMBER, "Bottom edge of that box."),
    _MASK,
)
_MEASURES = (
    Column("true_count", INTEGER, "Annotated arthropods."),
    Column("predicted_count", INTEGER, "Detections at the detector's threshold."),
    Column("count_error", NUMBER, "The photos' absolute errors in count, as a share of the true count."),
    Column("f1", NUMBER, "F1 at the threshold and IoU 0.5."),
    Column("precision", NUMBER, "Share of the detections at the threshold that match an animal."),
    Column("recall", NUMBER, "Share of the animals that are matched at the threshold."),
    Column(
        "ap", NUMBER, "Average precision over IoU 0.5 to 0.95, from 0 to 1: of masks, if the truth has any."
    ),
    Column("ap50", NUMBER, "Average precision at IoU 0.5."),
    Column("ap75", NUMBER, "Average precision at IoU 0.75."),
    Column("ap_tiny", NUMBER, "AP for areas under 144 pixels; null if there are none."),
    Column("ap_small", NUMBER, "AP for areas from 144 to under 1,024 pixels."),
    Column("ap_large", NUMBER, "AP for areas from 1,024 pixels."),
    Column("box_ap", NUMBER, "Average precision of the boxes."),
    Column("box_ap50", NUMBER, "Average precision of the boxes at IoU 0.5."),
)

IMAGES = Table(
    "images",
    "One row per photo. Sizes and coordinates are those of the photo as displayed, after EXIF rotation.",
    key=("image_id",),
    columns=(
        Column("image_id", TEXT, "The file's name without its ending; its path, where names repeat."),
        Column(
            "sample_code", TEXT, "The bulk sample; null if none matches.", refers_to=SAMPLE_CODE.refers_to
        ),
        Column(
            "uri", TEXT, "The file, as a URL or from the study's folder; null if only annotations name it."
        ),
        DIGEST,
        *_PHOTO_SIZE,
        _SPLIT,
        Column(
            "orientation", INTEGER, "EXIF's code for how the stored pixels are turned; 1 if they are not."
        ),
        Column("role", TEXT, "`tray` (summed), `retake` (not summed) or `unmatched` (of no sample)."),
        Column("tray", TEXT, "Which of the sample's trays it shows."),
        Column("fraction", NUMBER, "The share of the sample on this tray; null if the trays hold all of it."),
        Column("px_per_mm", NUMBER, "The scale, if one is given."),
        Column("annotation_file", TEXT, "The COCO file whose annotations are used; null if none lists it."),
        Column("problem", TEXT, "Why the photo cannot be counted; null if it can."),
    ),
)

ANNOTATED_IMAGES = Table(
    "annotated_images",
    "The rows of `images` with annotations and a readable file, for training and scoring.",
    key=("image_id",),
    columns=(
        IMAGE_ID,
        SAMPLE_CODE,
        URI,
        DIGEST,
        *_PHOTO_SIZE,
        _SPLIT,
        Column("annotation_digest", TEXT, "Changes when the photo or its COCO file does."),
    ),
)

ANNOTATIONS = Table(
    "annotations",
    "One row per labelled object. Only the class `arthropod` is counted.",
    key=("image_id", "annotation_id"),
    columns=(
        IMAGE_ID,
        Column("annotation_id", INTEGER, "The object's number within its photo."),
        SAMPLE_CODE,
        Column("coarse_class", TEXT, "`arthropod`, `debris`, `edge` or `unidentifiable`."),
        Column("taxon", TEXT, "The confident label, at any rank."),
        Column("taxon_rank", TEXT, "Its rank, if the file gives one."),
        Column("tentative_taxa", pl.List(TEXT), "Less certain labels below it."),
        Column("shape", TEXT, "How it was drawn: `polygon`, `mask`, `box` (its mask is the box) or `none`."),
        Column("repaired", FLAG, "Its polygon crossed itself or enclosed nothing."),
        Column("crowd", FLAG, "It covers several animals, and so leaves its photo to the detector."),
        *_MASK_COLUMNS,
        Column("stated_area_px", NUMBER, "The file's own `area`, else the mask's. It decides the size bin."),
        Column("polygons", pl.List(pl.List(NUMBER)), "The rings as drawn, each as x, y, x, y and so on."),
    ),
)

DETECTIONS = Table(
    "detections",
    "One row per animal that the study's detector finds at its threshold, on retakes too.",
    key=("image_id", "detection_id"),
    columns=(
        IMAGE_ID,
        Column("detection_id", INTEGER, "The animal's number within its photo, by falling score."),
        SAMPLE_CODE,
        _MODEL,
        _SCORE,
        *_MASK_COLUMNS,
    ),
)

CANDIDATES = Table(
    "candidates",
    "The detector's masks on annotated photos at any score, which AP needs. These are not counts.",
    key=("image_id", "detection_id"),
    columns=(
        IMAGE_ID,
        Column("detection_id", INTEGER, "Its number within the photo, as in `detections`."),
        _SCORE,
        _MASK,
    ),
)

DETECTOR = Table(
    "detector",
    "The detector that made `detections`: one row, or none in a study without photos.",
    key=("model",),
    columns=(
        _MODEL,
        _THRESHOLD,
        Column("fingerprint", TEXT, "A digest of its version, weights and settings."),
        Column("unscored_images", pl.List(TEXT), "Annotated photos that it failed on."),
    ),
)

IMAGE_DETECTIONS = Table(
    "image_detections",
    "One row per photo that the detector was given.",
    key=("image_id",),
    columns=(
        IMAGE_ID,
        SAMPLE_CODE,
        Column("count", INTEGER, "Detections at the threshold; null if the photo could not be used."),
        Column("below_threshold", INTEGER, "Masks that were left out for their low score."),
        Column("qr_text", TEXT, "What the photo's QR codes say, one to a line; null if none was read."),
        Column("qr_status", TEXT, "`agrees` with the sample code, names an `other_sample`, or is `unknown`."),
        Column("problem", TEXT, "Why the photo cannot be counted; null if it can."),
    ),
)

IMAGE_COUNTS = Table(
    "image_counts",
    "The one count per sample: trays summed and fractions scaled up. A sample without a count has no row.",
    key=("sample_code", "taxon"),
    columns=(
        SAMPLE_CODE,
        Column("taxon", TEXT, "A group within the total; null for the total. No animal is in two groups."),
        Column("count", NUMBER, "Individuals."),
        Column(
            "source",
            TEXT,
            "`counts`, `annotations`, `detector`, or `mixed` if only some trays are annotated.",
        ),
        Column("fraction", NUMBER, "The share of the sample that was seen, from 0 to 1."),
    ),
)

COUNT_STATUS = Table(
    "count_status",
    "Whether each sample that has photos or a given count has an image count.",
    key=("sample_code",),
    columns=(
        SAMPLE_CODE,
        Column("status", TEXT, "`ok`, `bad_photo` or `no_count`."),
        Column("detail", TEXT, "The reason in words."),
    ),
)

IMAGE_SCORES = Table(
    "image_scores",
    "The study's detector against the annotations, photo by photo.",
    key=("image_id",),
    columns=(
        IMAGE_ID,
        SAMPLE_CODE,
        Column("split", TEXT, "The photo's split. The detector may have learnt from `train`."),
        *_MEASURES,
    ),
)

DETECTOR_SCORES = Table(
    "detector_scores",
    "The study's detector against the annotations, as logged to MLflow.",
    key=("split",),
    columns=(
        _MODEL,
        Column("split", TEXT, "A split, or `all`. The detector may have learnt from `train`."),
        _THRESHOLD,
        Column("image_count", INTEGER, "Photos scored."),
        *_MEASURES,
    ),
)
