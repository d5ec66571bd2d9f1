"""Photos, their masks and the counts made from them."""

from traplake.lake.schema import INTEGER, NUMBER, TEXT, Column, Table
from traplake.lake.tables.common import DIGEST, SAMPLE_CODE, URI

IMAGE_ID = Column("image_id", TEXT, "The photo.", refers_to="images.image_id")

_MASK_COLUMNS = (
    Column("area_px", NUMBER, "Area of the mask."),
    Column("length_px", NUMBER, "Long side of the smallest rectangle around the mask."),
    Column("width_px", NUMBER, "Short side of that rectangle."),
)

IMAGES = Table(
    "images",
    "One row per photo. Sizes and coordinates are those of the photo as displayed, after EXIF rotation.",
    key=("image_id",),
    columns=(
        Column("image_id", TEXT, "The photo's name, unique in the study."),
        SAMPLE_CODE,
        URI,
        DIGEST,
        Column("width_px", INTEGER, "Width of the photo."),
        Column("height_px", INTEGER, "Height of the photo."),
        Column("split", TEXT, "`train`, `val` or `test`; null if none was given."),
    ),
)

ANNOTATIONS = Table(
    "annotations",
    "One row per labelled object.",
    key=("image_id", "annotation_id"),
    columns=(
        IMAGE_ID,
        Column("annotation_id", INTEGER, "The object's number within its photo."),
        SAMPLE_CODE,
        Column("coarse_class", TEXT, "`arthropod`, `debris`, `edge` or `unidentifiable`."),
        Column("taxon", TEXT, "The confident label, at any rank."),
        *_MASK_COLUMNS,
    ),
)

DETECTIONS = Table(
    "detections",
    "One row per animal that the study's detector finds.",
    key=("image_id", "detection_id"),
    columns=(
        IMAGE_ID,
        Column("detection_id", INTEGER, "The animal's number within its photo."),
        SAMPLE_CODE,
        Column("model", TEXT, "The detector."),
        Column("score", NUMBER, "Its confidence, from 0 to 1."),
        *_MASK_COLUMNS,
    ),
)

IMAGE_COUNTS = Table(
    "image_counts",
    "The one count per sample: trays summed and fractions scaled up. A sample without a count has no row.",
    key=("sample_code", "taxon"),
    columns=(
        SAMPLE_CODE,
        Column("taxon", TEXT, "A group within the total; null for the total."),
        Column("count", NUMBER, "Individuals."),
        Column("source", TEXT, "`counts`, `annotations` or `detector`."),
        Column("fraction", NUMBER, "The share of the sample that was seen, from 0 to 1."),
    ),
)

COUNT_STATUS = Table(
    "count_status",
    "Whether each sample that has photos or a given count has an image count.",
    key=("sample_code",),
    columns=(
        SAMPLE_CODE,
        Column("status", TEXT, "`ok`, or why not."),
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
        Column("true_count", INTEGER, "Annotated arthropods."),
        Column("predicted_count", INTEGER, "Detections at the detector's threshold."),
    ),
)
