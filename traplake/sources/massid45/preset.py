"""The settings of a MassID45 study, and its sample sheet."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from traplake.errors import DataError
from traplake.lake import files
from traplake.sources import tabular
from traplake.sources.massid45 import dataset
from traplake.sources.massid45.patches import POSITIONS_SUFFIX
from traplake.sources.services.study_files import DYNTAXA_VARIABLE

# Zenodo's names for the sheet and for the two labelling steps are not known, so these go by kind.
_SHEETS = ["*.csv"]
_EXPORTS = ["*.json", "*coco*", "*annotations*", "*step*"]


def massid45_settings(values: dict[str, Any], directory: Path) -> dict[str, Any]:
    """What `values` names among its inputs is not downloaded."""

    def located(uri: str) -> str:
        return uri if files.is_url(uri) else os.path.normpath(directory.resolve() / uri)

    def below(uri: str, suffix: str) -> list[str]:
        found = (files.join(located(uri), name) for name in files.list_files(located(uri)))
        return [location for location in found if location.lower().endswith(suffix)]

    def is_raw(uri: str) -> bool:
        return any(b'"toras_path"' in files.read_bytes(location) for location in below(uri, ".json"))

    inputs = dict(values.get("inputs", {}))
    tray_files, patterns, urls = [], [], []
    # Annotations that are assembled already go with their photos, and need no preparing.
    if all(is_raw(item["file"]) for item in inputs.get("annotations", [])):
        folders, exports = inputs.pop("images", []), [item["file"] for item in inputs.pop("annotations", [])]
        tray_files = [*folders, *exports]
        if not folders:
            patterns.append(dataset.PHOTO_ARCHIVE)
        if not any(below(folder, POSITIONS_SUFFIX) for folder in folders):
            patterns.append(dataset.PATCH_ARCHIVE)
        if not exports:
            patterns += _EXPORTS
            urls.append(dataset.AUTHORS_EXPORT_URL)
    patterns += [] if inputs.get("samples") else _SHEETS
    downloads = {
        "preset": "massid45",
        "ena": [] if inputs.get("reads") or inputs.get("read_table") else [dataset.ENA_PROJECT],
        "bold": [] if inputs.get("specimens") else [dataset.BOLD_DATASET],
        "zenodo": [dataset.ZENODO_RECORD] if patterns else [],
        "zenodo_files": patterns,
        "urls": urls,
        "checklists": ["dyntaxa", "ncbi"] if os.environ.get(DYNTAXA_VARIABLE) else [],
        "samples": list(dataset.SAMPLES),
        "tray_files": tray_files,
    }
    dna = {"primers": dataset.PRIMERS, **values.get("dna", {})}
    return {**values, "inputs": inputs, "downloads": downloads, "dna": dna, "samples": {"fully_sorted": True}}


def sample_sheet(candidates: Iterable[str], taken: Iterable[str]) -> bytes | None:
    """The taken rows of the widest table that has one row for each of the 45 samples."""
    found = []
    for location in candidates:
        try:
            sheet = tabular.read_sheet(location)
        except DataError:
            continue
        for column in sheet.columns:
            codes = sheet.frame[column]
            if codes.filter(codes.is_in(dataset.SAMPLES)).sort().to_list() == list(dataset.SAMPLES):
                found.append((sheet, column))
                break
    if not found:
        return None
    sheet, column = max(found, key=lambda item: len(item[0].columns))
    others = [sheet.frame[name] for name in sheet.columns if name not in (column, "sample_code")]
    rows = sheet.frame.select(sheet.frame[column].alias("sample_code"), *others)
    return (
        rows.filter(pl.col("sample_code").is_in(list(taken)))
        .write_csv(separator=sheet.separator or ",")
        .encode()
    )
