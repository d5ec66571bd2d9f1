"""The formats of `traplake export`. A format is a function that takes a `Request` and writes `out`."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from traplake.errors import UsageError

if TYPE_CHECKING:
    from traplake.study import Study

# Named by import path, so that `--help` loads none of them.
FORMATS = {
    "csv": "traplake.publish.long_table:write_csv",
    "parquet": "traplake.publish.long_table:write_parquet",
    "xlsx": "traplake.publish.workbook:write_xlsx",
    "vegan": "traplake.publish.r_tables:write_vegan",
    "phyloseq": "traplake.publish.r_tables:write_phyloseq",
    "biom": "traplake.publish.biom:write_biom",
    "dwca": "traplake.publish.darwin_core:write_dwca",
    "calibration": "traplake.abundance.saving:write_calibration",
    "coco-tiles": "traplake.vision.training_sets:write_coco_tiles",
    "yolo": "traplake.vision.training_sets:write_yolo",
    "overlays": "traplake.vision.review:write_overlays",
    "cvat": "traplake.vision.review:write_for_cvat",
    "label-studio": "traplake.vision.review:write_for_label_studio",
}

VALUES = {
    "estimate": "estimated individuals (modelled)",
    "draw": "estimated individuals (modelled), drawn to whole numbers that keep each sample's total",
    "share": "estimated share of each sample's individuals (modelled)",
    "reads": "DNA reads after cleaning (observed)",
    "presence": "1 where the taxon has reads (observed)",
}


@dataclass(frozen=True)
class Request:
    study: Study
    out: Path
    say: Callable[[str], None]
    """Tells the user what was left out, or written beside `out`."""
    rank: str | None = None
    value: str = "estimate"
    """What fills a samples × taxa matrix: one of VALUES."""
    seed: int = 0

    def file(self, name: str) -> Path:
        """Where a format of one file goes: `out`, or under this name if `out` is a folder."""
        return self.out / name if self.out.is_dir() else self.out


def export(format: str, request: Request) -> None:
    for kind, given, known in (("format", format, FORMATS), ("value", request.value, VALUES)):
        if given not in known:
            raise UsageError(f"There is no {kind} {given!r}. Choose one of: {', '.join(known)}.")
    require_free(request.study, request.out)
    pkgutil.resolve_name(FORMATS[format])(request)


def require_free(study: Study, target: Path) -> None:
    """Refuse a target that would replace one of the study's inputs or its own files."""
    from traplake.layout import STUDY_FILE

    path = target.resolve()
    kept = [Path(study.locate(uri)).resolve() for uri in [*study.inputs.locations(), STUDY_FILE, study.lake]]
    # A study may lie within a folder of its inputs, and its exports with it.
    if any(path.is_relative_to(place) and not study.directory.is_relative_to(place) for place in kept):
        raise UsageError(f"{target} is among the study's inputs or own files. Choose another --out.")
