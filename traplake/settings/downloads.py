"""The [downloads] section, and where in a study its files appear."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from traplake.settings.inputs import AnnotationFile, Inputs
from traplake.settings.section import Locations, Section

FOLDER = "downloads"
READS = f"{FOLDER}/ena"
SPECIMENS = f"{FOLDER}/bold"
ZENODO = f"{FOLDER}/zenodo"
FILES = f"{FOLDER}/files"
CHECKLISTS = {"dyntaxa": f"{FOLDER}/taxonomy/dyntaxa.zip", "ncbi": f"{FOLDER}/taxonomy/taxdump.tar.gz"}
SHEET = f"{FOLDER}/massid45/samples.csv"
TRAYS = f"{FOLDER}/massid45/trays"
SPLITS: tuple[Literal["train", "val", "test"], ...] = ("train", "val", "test")

Accessions = Annotated[
    list[Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][\w-]*$", strip_whitespace=True)]],
    BeforeValidator(lambda given: [str(item) for item in (given if isinstance(given, list) else [given])]),
]


def bold_files(code: str) -> tuple[str, str]:
    """A dataset's records, and the list of its photos."""
    return f"{SPECIMENS}/{code}.jsonl", f"{SPECIMENS}/{code}.photos.tsv"


def split_file(split: str) -> str:
    return f"{TRAYS}/{split}.json"


class DownloadSettings(Section):
    """Public data that a run fetches into downloads/. Reads and specimens join the inputs by themselves."""

    preset: Literal["massid45"] | None = Field(
        default=None,
        description='"massid45" prepares its trays as the paper did, and checks the paper\'s numbers.',
    )
    ena: Accessions = Field(default=[], description="ENA accessions whose reads to take, such as PRJEB86111.")
    bold: Accessions = Field(
        default=[], description="BOLD datasets whose specimens to take, such as DS-LPEPA22."
    )
    bold_photos: Literal["none", "small", "medium", "full"] = Field(
        default="medium", description='Their photos: "none", "small" (320 px), "medium" (1024 px) or "full".'
    )
    zenodo: Accessions = Field(default=[], description="Numbers of Zenodo records. Archives are unpacked.")
    zenodo_files: Locations = Field(
        default=["*"], description="Which of their files to take, with wildcards."
    )
    urls: Locations = Field(default=[], description="Other files to fetch.")
    checklists: list[Literal["dyntaxa", "ncbi"]] = Field(
        default=[], description='"dyntaxa" (needs a key in DYNTAXA_KEY) and "ncbi", for the middle ranks.'
    )
    samples: Locations = Field(default=[], description="The sample codes to take; empty takes all.")
    have: Locations = Field(
        default=[],
        description="Folders with ENA or Zenodo files that you have; used if name and checksum match.",
    )
    tray_files: Locations = Field(
        default=[],
        description="MassID45's trays, patch positions and TORAS exports, if you have them unpacked.",
    )

    @property
    def wanted(self) -> bool:
        return bool(self.ena or self.bold or self.zenodo or self.urls or self.checklists)

    def added_to(self, inputs: Inputs, directory: Path) -> Inputs:
        """The inputs, with what has been downloaded so far."""

        def present(*uris: str) -> list[str]:
            return [uri for uri in uris if (directory / uri).exists()]

        added: dict[str, Any] = {}
        if self.ena:
            added["reads"] = inputs.reads + present(READS)
        if self.bold:
            added["specimens"] = inputs.specimens + present(*(f for c in self.bold for f in bold_files(c)))
        if self.preset:
            splits = [AnnotationFile(file=split_file(split), split=split) for split in SPLITS]
            added["annotations"] = inputs.annotations + [split for split in splits if present(split.file)]
            added["images"] = inputs.images + present(f"{TRAYS}/images")
            added["samples"] = inputs.samples or next(iter(present(SHEET)), None)
        return inputs.model_copy(update=added) if added else inputs
