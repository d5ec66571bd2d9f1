"""Where a study's inputs are, and how its sample sheet is read."""

from typing import Literal

from pydantic import Field

from traplake.settings.section import Locations, Section


class AnnotationFile(Section):
    file: str
    split: Literal["train", "val", "test"] | None = None


class Inputs(Section):
    """Paths from this folder, or URLs. Every input is optional, and none is ever written to."""

    samples: str | None = Field(
        default=None, description="Sample sheet: CSV, TSV or xlsx, one row per sample."
    )
    images: Locations = Field(default=[], description="Folders of photos, named CODE.jpg or CODE_2.jpg.")
    photo_sheet: str | None = Field(default=None, description="Overrides what the photos' names suggest.")
    annotations: list[AnnotationFile] = Field(
        default=[], description='COCO files, such as [{file = "train.json", split = "train"}].'
    )
    specimens: Locations = Field(default=[], description="BOLD exports of the sorted specimens.")
    reads: Locations = Field(default=[], description="Folders of FASTQ files.")
    library_sheet: str | None = Field(default=None, description="Overrides what the FASTQ names suggest.")
    reference: str | None = Field(default=None, description="Named barcodes, as FASTA or a table.")
    reference_taxa: str | None = Field(
        default=None, description="The ranks of a reference whose headers are only ids."
    )
    mock: str | None = Field(
        default=None, description="Taxa or sequences that the mock controls should hold."
    )
    spike_ins: str | None = Field(
        default=None, description="Taxa or sequences that were added to the samples."
    )
    read_table: str | None = Field(default=None, description="Reads as OTUs × samples, instead of FASTQ.")
    read_taxa: str | None = Field(default=None, description="The ranks of the read table's OTUs.")
    counts: str | None = Field(
        default=None, description="Image counts made elsewhere: sample, [taxon,] count."
    )
    sorted: str | None = Field(
        default=None, description="True counts, for calibration: sample, taxon, count."
    )
    calibration: str | None = Field(
        default=None, description="Another study's `export --format calibration`."
    )

    def locations(self) -> list[str]:
        """Every file and folder that is named here."""
        given = [item for _, value in self for item in (value if isinstance(value, list) else [value])]
        return [item.file if isinstance(item, AnnotationFile) else item for item in given if item]


class SampleSettings(Section):
    """How the sample sheet is read."""

    columns: dict[str, str] = Field(
        default={}, description='Columns with unusual names, such as {sample_code = "Jar", site = "Meadow"}.'
    )
    date_order: Literal["day-first", "month-first"] | None = Field(
        default=None, description='"day-first" or "month-first", for sheets where 01/02/2024 could be either.'
    )
    fully_sorted: bool | list[str] = Field(
        default=False,
        description="Samples whose specimens are a true count: true for all, or a list of codes.",
    )
