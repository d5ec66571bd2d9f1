"""study.toml as typed settings."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from traplake.errors import DataError
from traplake.layout import DEFAULT_LAKE, FORMAT_VERSION, STUDY_FILE, lake_location, read_study_file
from traplake.settings.abundance import AbundanceSettings
from traplake.settings.benchmark import BenchmarkSettings
from traplake.settings.classifier import ClassifierSettings
from traplake.settings.dna import DnaSettings
from traplake.settings.downloads import DownloadSettings
from traplake.settings.inputs import Inputs, SampleSettings
from traplake.settings.publish import PublishSettings
from traplake.settings.section import Section
from traplake.settings.taxonomy import TaxonomySettings
from traplake.settings.training import TrainingSettings
from traplake.settings.vision import VisionSettings

ORIGIN_FILE = ".origin"


class Settings(Section):
    """A traplake study. Settings that are commented out show their defaults."""

    format_version: int = Field(default=FORMAT_VERSION, description="The version of this folder's layout.")
    lake: str = Field(default=DEFAULT_LAKE, description="Where tables are kept: a folder or a URL.")
    cluster: str | None = Field(default=None, description="A Dask scheduler's address, for per-file work.")
    inputs: Inputs = Inputs()
    samples: SampleSettings = SampleSettings()
    downloads: DownloadSettings = DownloadSettings()
    dna: DnaSettings = DnaSettings()
    taxonomy: TaxonomySettings = TaxonomySettings()
    vision: VisionSettings = VisionSettings()
    classifier: ClassifierSettings = ClassifierSettings()
    abundance: AbundanceSettings = AbundanceSettings()
    training: TrainingSettings = TrainingSettings()
    benchmark: BenchmarkSettings = BenchmarkSettings()
    publish: PublishSettings = PublishSettings()


def parse_settings(content: dict[str, Any], source: str) -> Settings:
    try:
        return Settings.model_validate(content)
    except ValidationError as error:
        faults = (
            f"{source}: {'.'.join(map(str, fault['loc']))}: "
            + ("no such setting; check its spelling" if fault["type"] == "extra_forbidden" else fault["msg"])
            for fault in error.errors()
        )
        raise DataError("\n".join(faults)) from error


@dataclass(frozen=True)
class Study:
    directory: Path
    settings: Settings

    @classmethod
    def load(cls, directory: str | os.PathLike[str]) -> "Study":
        folder = Path(directory).resolve()
        return cls(folder, parse_settings(read_study_file(folder), str(folder / STUDY_FILE)))

    @property
    def inputs(self) -> Inputs:
        """Those that study.toml names, and the downloaded ones once they are there."""
        return self.settings.downloads.added_to(self.settings.inputs, self.directory)

    @property
    def lake(self) -> str:
        return lake_location(self.directory, self.settings.lake)

    def locate(self, uri: str) -> str:
        """Where to open a path from study.toml or from a table's `uri`.

        A path that leaves the study holds both when the study moved with its inputs and when it
        moved alone: in the second case it is taken from where the study was made.
        """
        if "://" in uri:
            return uri
        here = os.path.normpath(self.directory / Path(uri).expanduser())
        if uri.startswith("..") and self._origin and not Path(here).exists():
            there = os.path.normpath(self._origin / uri)
            return there if Path(there).exists() else here
        return here

    @cached_property
    def _origin(self) -> Path | None:
        record = self.directory / ORIGIN_FILE
        return Path(record.read_text("utf-8")) if record.exists() else None
