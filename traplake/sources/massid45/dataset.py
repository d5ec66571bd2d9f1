"""What is known of MassID45 before any of it is downloaded."""

import re
from typing import Literal

ENA_PROJECT = "PRJEB86111"
BOLD_DATASET = "DS-LPEPA22"
ZENODO_RECORD = "18963816"
PHOTO_ARCHIVE = "bulk_images_edited.zip"
PATCH_ARCHIVE = "annotation_tiles.zip"
AUTHORS_EXPORT = "annots_20250307_coco.json"
"""The annotations that the published benchmark was made from."""
AUTHORS_EXPORT_URL = (
    "https://raw.githubusercontent.com/uoguelph-mlrg/MassID45/d18e5590822824481b7e5a5b323b63cf82eacf2d"
    f"/image_preprocessing/assets/{AUTHORS_EXPORT}"
)
PRIMERS = "CCHGAYATRGCHTTYCCHCG,TCDGGRTGNCCRAARAAYCA"

# fmt: off
SAMPLES = (
    "G1P4N6", "G281YO", "G3FFNC", "G4FG95", "G4N1NA", "G5JHXH", "G7C18R", "G8H3YU", "G9FAFS", "G9M8L4",
    "G9XHGJ", "G9YBS1", "GC1X7F", "GCD75J", "GCHYFW", "GDP5BG", "GE1S1W", "GE4WUW", "GEB17N", "GEOYGD",
    "GF6DKS", "GFHB52", "GFLAAK", "GGCNMZ", "GGNFB7", "GHFNF6", "GJE14J", "GLGSPA", "GNC8AY", "GPRD1F",
    "GRLLN6", "GRS8LA", "GRSA2D", "GSP5ZP", "GTBDXE", "GU248M", "GUFP6B", "GUSA7Z", "GX8EZC", "GXZY27",
    "GY8K8O", "GYTL2T", "GYULW2", "GZDUDR", "GZT2TR",
)
# fmt: on
_VALIDATION = ("GYTL2T", "GUSA7Z", "GRLLN6")
_TEST = ("G9XHGJ", "G5JHXH", "GGCNMZ", "GZDUDR", "GEB17N", "GPRD1F")


def sample_of(tray: str) -> str:
    """A sample on two trays has `_1` and `_2` after its code."""
    return re.sub(r"_\d$", "", tray)


def split_of(tray: str) -> Literal["train", "val", "test"]:
    sample = sample_of(tray)
    return "val" if sample in _VALIDATION else "test" if sample in _TEST else "train"
