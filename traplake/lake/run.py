"""One pass over a study: what a step's function is given."""

import contextlib
import hashlib
import json
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock
import polars as pl

from traplake.errors import DataError, Problem
from traplake.lake.executor import execute
from traplake.lake.inputs import InputFiles
from traplake.lake.schema import Table
from traplake.lake.store import Lake, Scratch, key_of
from traplake.progress import track
from traplake.study import Study

Notes = dict[str, Any]


@dataclass(frozen=True)
class Task:
    """Work on one photo or library. Its key is its files' digests, its detail and the settings."""

    name: str
    sample_code: str | None
    uris: tuple[str, ...]
    detail: bytes | None = None
    """What else this task alone needs. If set, the function gets it after the locations."""

    def key(self, shared: str, digests: Mapping[str, str]) -> str:
        detail = hashlib.sha256(self.detail or b"").hexdigest()
        return key_of(shared, [digests[uri] for uri in self.uris], detail)


@dataclass(frozen=True)
class Result:
    """A task's stored result."""

    task: Task
    lake: Lake
    file: str

    @property
    def path(self) -> Path:
        return self.lake.local(self.file)

    def frame(self) -> pl.DataFrame:
        return pl.read_parquet(self.path, glob=False, hive_partitioning=False)

    def notes(self) -> Notes:
        return json.loads(pl.read_parquet_metadata(self.path)["traplake"])


@dataclass
class Results:
    done: list[Result] = field(default_factory=list)
    failed: dict[Task, str] = field(default_factory=dict)


class Run:
    def __init__(self, study: Study, lake: Lake, cluster: str | None = None) -> None:
        self.study, self.settings, self.lake = study, study.settings, lake
        self.cluster = cluster
        self.checking = isinstance(lake, Scratch)
        """True under `traplake check`: the lake is a throwaway and nothing is downloaded."""
        self.files = InputFiles(study, lake.kept if isinstance(lake, Scratch) else lake, not self.checking)
        self.problems: list[Problem] = []
        """What the current step has found. Append to it."""

    def locate(self, uri: str) -> str:
        return self.study.locate(uri)

    def scan(self, table: Table) -> pl.LazyFrame:
        return self.lake.scan(table)

    def read(self, table: Table) -> pl.DataFrame:
        return self.scan(table).collect()

    def per_file(
        self,
        kind: str,
        function: Callable[..., tuple[pl.DataFrame, Notes]],
        tasks: Sequence[Task],
        *arguments: Any,
        key: Any,
        threads: int | None = None,
    ) -> Results:
        """Call `function(locations, *arguments)` for each task that has no stored result.

        `key` holds the function's version and every setting that its result depends on. The
        function and its arguments must pickle, for a cluster. A DataError fails that task alone
        and is reported. Stored results of this kind that no task needs any more are removed.
        `threads=1` suits a function that uses all cores itself.
        """
        digests = self.files.digests(uri for task in tasks for uri in task.uris)
        shared = key_of(key)
        wanted = {task: f"work/{kind}/{task.key(shared, digests)}.parquet" for task in tasks}
        stored = set(self.lake.names(f"work/{kind}"))
        missing = [task for task in tasks if wanted[task] not in stored]
        calls = [
            ([*map(self.locate, task.uris)], *([] if task.detail is None else [task.detail]), *arguments)
            for task in missing
        ]
        results = Results()
        for position, outcome in track(execute(function, calls, self.cluster, threads), kind, len(calls)):
            task = missing[position]
            try:
                if isinstance(outcome, DataError):
                    raise outcome
                self.files.require_unchanged(task.uris)
            except DataError as error:
                named = any(uri.rsplit("/", 1)[-1] in str(error) for uri in task.uris)
                results.failed[task] = str(error) if named else f"{task.uris[0]}: {error}"
                continue
            frame, notes = outcome
            with self.lake.writing(wanted[task]) as path:
                frame.write_parquet(path, metadata={"traplake": json.dumps(notes)})
        self.lake.remove(stored - set(wanted.values()))
        for task in tasks:
            if task in results.failed:
                self.problems.append(Problem("error", results.failed[task], task.sample_code))
            else:
                results.done.append(Result(task, self.lake, wanted[task]))
        return results


@contextlib.contextmanager
def open_run(study: Study, cluster: str | None = None, wait: bool = False) -> Iterator[Run]:
    """The right to write a study's lake. The system frees the lock if the process dies."""
    lock = filelock.FileLock(study.directory / ".lock", is_singleton=True)
    try:
        lock.acquire(blocking=wait)
    except filelock.Timeout as error:
        raise DataError(f"Another run is writing to {study.directory}. Wait for it to end.") from error
    try:
        lake = Lake(study.lake)
        if lock.lock_counter == 1:
            lake.clear_partial_files()
        yield Run(study, lake, cluster or study.settings.cluster)
    finally:
        lock.release()


@contextlib.contextmanager
def open_check(study: Study) -> Iterator[Run]:
    """A run that leaves the study untouched."""
    with tempfile.TemporaryDirectory() as folder:
        yield Run(study, Scratch(folder, Lake(study.lake)))
