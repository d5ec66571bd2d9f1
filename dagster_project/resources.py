"""The study as a Dagster resource, and the Dagster instance that lives in its folder."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import dagster as dg

from traplake.lake.files import write_bytes
from traplake.lake.run import Run, open_run
from traplake.study import Study

STUDY_VARIABLE = "TRAPLAKE_STUDY"

_INSTANCE_SETTINGS = "telemetry:\n  enabled: false\nnux:\n  enabled: false\n"


class StudyResource(dg.ConfigurableResource[Run]):
    """The study in `directory`, locked for the length of a run. A second run waits its turn."""

    directory: str
    cluster: str | None = None
    """A Dask scheduler's address, in place of the one in study.toml."""

    @contextlib.contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Run]:
        with open_run(Study.load(self.directory), self.cluster, wait=True) as run:
            yield run


def dagster_home(study: Study) -> Path:
    home = study.directory / "dagster"
    if not (home / "dagster.yaml").exists():
        write_bytes(home / "dagster.yaml", _INSTANCE_SETTINGS.encode())
    return home
