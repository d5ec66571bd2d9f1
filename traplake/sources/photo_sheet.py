"""The optional sheet of photos, which overrides what their names suggest."""

from dataclasses import dataclass

import polars as pl

from traplake.errors import DataError
from traplake.sources import cells
from traplake.sources.codes import SAMPLE_COLUMN_NAMES
from traplake.sources.tabular import Sheet, has_column, read_sheet

_FILE_NAMES = ("photo", "file", "file_name", "image", "image_id", "photo_name", "image_name", "path")
_COLUMNS = {
    "sample": SAMPLE_COLUMN_NAMES,
    "tray": ("tray", "tray_number", "tray_no", "dish"),
    "retake": ("retake", "is_retake"),
    "role": ("role",),
    "fraction": ("fraction", "sample_fraction", "proportion", "share"),
    "px_per_mm": ("px_per_mm", "pixels_per_mm", "px/mm"),
    "mm_per_px": ("mm_per_px", "mm_per_pixel", "mm/px"),
    "split": ("split",),
}
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation"), "val")
_ROLES = {"tray": False, "retake": True}


@dataclass(frozen=True)
class PhotoRow:
    """None stands for an empty cell."""

    line: int
    name: str
    sample: str | None
    tray: str | None
    retake: bool | None
    fraction: float | None
    px_per_mm: float | None
    split: str | None


def read_photo_sheet(location: str) -> tuple[list[PhotoRow], list[str]]:
    """The rows, and the columns that were not recognised."""
    sheet = read_sheet(location, has_column(*_FILE_NAMES))
    names = sheet.frame[named := sheet.require(_FILE_NAMES)]
    if names.has_nulls():
        line = sheet.lines.filter(names.is_null())[0]
        raise DataError(f"{location}, line {line}: no photo is named. Give one in every row.")
    found = {field: sheet.find(spellings) for field, spellings in _COLUMNS.items()}
    retakes = cells.flags(sheet, found["retake"])
    columns = (
        sheet.lines,
        names,
        sheet.text(found["sample"]),
        sheet.text(found["tray"]).str.replace(r"^0*(\d+)([.,]0+)?$", "$1"),
        retakes.fill_null(_choices(sheet, found["role"], _ROLES).cast(pl.Boolean)),
        _fractions(sheet, found["fraction"]),
        _scales(sheet, found["px_per_mm"]).fill_null(1 / _scales(sheet, found["mm_per_px"])),
        _choices(sheet, found["split"], _SPLITS),
    )
    unused = [column for column in sheet.columns if column not in (named, *found.values())]
    return [PhotoRow(*row) for row in zip(*columns, strict=True)], unused


def _choices(sheet: Sheet, column: str | None, meanings: dict[str, str] | dict[str, bool]) -> pl.Series:
    text = sheet.text(column).str.to_lowercase()
    values = text.replace_strict(meanings, default=None)
    if column:
        complaint = f"should be one of {', '.join(meanings)}."
        cells.complain(sheet, column, text.is_not_null() & values.is_null(), complaint, None)
    return values


def _fractions(sheet: Sheet, column: str | None) -> pl.Series:
    """0.25, 1/4 and 25% are the same."""
    if column is None:
        return cells.numbers(sheet, None)
    parts = sheet.text(column).str.replace(",", ".").str.replace("%", "/100").str.splitn("/", 2).struct
    above, below = (
        part.str.strip_chars().cast(pl.Float64, strict=False) for part in (parts[0], parts[1].fill_null("1"))
    )
    values = above / below
    bad = parts[0].is_not_null() & ~values.is_between(0, 1, closed="right").fill_null(False)
    complaint = "is not a share of the sample. Write it as 0.25, 1/4 or 25%, above 0 and at most 1."
    cells.complain(sheet, column, bad, complaint, None)
    return values


def _scales(sheet: Sheet, column: str | None) -> pl.Series:
    values = cells.numbers(sheet, column)
    if column:
        cells.complain(sheet, column, values <= 0, "is not a scale. Give a number above 0.", None)
    return values
