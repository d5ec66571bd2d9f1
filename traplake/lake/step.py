"""A step makes tables from files and other tables, and is skipped while none of those change."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from graphlib import TopologicalSorter
from typing import Any

import polars as pl

from traplake.errors import DataError, Problem
from traplake.lake.executor import core_count
from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.store import Lake, key_of, table_file
from traplake.study import Study

AnyFrame = pl.DataFrame | pl.LazyFrame
StepFunction = Callable[[Run], AnyFrame | Mapping[Table, AnyFrame]]


@dataclass(frozen=True)
class Step:
    function: StepFunction
    makes: tuple[Table, ...]
    needs: tuple[Table, ...]
    version: int
    files: Callable[[Run], Iterable[str | None]]
    settings: Callable[[Study], Any]
    reads_inputs: bool

    @property
    def name(self) -> str:
        return self.function.__name__


@dataclass(frozen=True)
class Record:
    """What a step last did."""

    key: str
    needed: dict[str, str]
    made: dict[str, str]
    problems: list[Problem]

    @property
    def failed(self) -> bool:
        return any(problem.severity == "error" for problem in self.problems)


def step(
    makes: Sequence[Table],
    needs: Sequence[Table] = (),
    *,
    version: int = 1,
    files: Callable[[Run], Iterable[str | None]] = lambda run: (),
    settings: Callable[[Study], Any] = lambda study: None,
    reads_inputs: bool = False,
) -> Callable[[StepFunction], Step]:
    """Declare a step. Its function returns one frame, or one for each table that it `makes`.

    Everything that the result depends on must be in `needs`, `files` (uris of single files) or
    `settings`. Raise `version` when the same inputs give another result. `traplake check` runs the
    steps that set `reads_inputs`, which must be light and need only each other.
    """
    return lambda function: Step(function, tuple(makes), tuple(needs), version, files, settings, reads_inputs)


def _frames(run: Run, step: Step) -> Mapping[Table, AnyFrame]:
    result = step.function(run)
    return result if isinstance(result, Mapping) else {step.makes[0]: result}


def _record_file(step: Step) -> str:
    return f"state/steps/{step.name}.json"


def read_record(lake: Lake, step: Step) -> Record | None:
    content = lake.read_json(_record_file(step))
    return content and Record(**{**content, "problems": [Problem(**item) for item in content["problems"]]})


class Flow:
    """Steps in an order that puts each after those it needs."""

    def __init__(self, steps: Iterable[Step]) -> None:
        steps = list(steps)
        self.maker = {table.name: step for step in steps for table in step.makes}
        graph = {step: [self.maker[table.name] for table in step.needs] for step in steps}
        self.steps = list(TopologicalSorter(graph).static_order())
        self.tables = [table for step in self.steps for table in step.makes]

    def upstream(self, step: Step) -> list[Table]:
        """Every table that a step needs, directly or through other steps."""
        needed = set(step.needs)
        for earlier in reversed(self.steps):
            if needed.intersection(earlier.makes):
                needed.update(earlier.needs, earlier.makes)
        return [table for table in self.tables if table in needed]

    def current(self, run: Run, step: Step) -> Record | None:
        """The step's record if there is nothing for it to do."""
        record = read_record(run.lake, step)
        if not record or record.failed or not all(run.lake.exists(table_file(t)) for t in step.makes):
            return None
        try:
            return record if record.key == self._key(run, step) else None
        except DataError:
            return None

    def perform(self, run: Run, step: Step) -> tuple[Record, bool]:
        """Bring a step's tables up to date. Returns its record, and whether it had to run."""
        if record := self.current(run, step):
            return record, False
        key, uris = self._key(run, step), self._uris(run, step)
        run.problems = []
        frames = _frames(run, step)
        # Without its record a step counts as never run, so a kill between its tables is harmless.
        run.lake.remove([_record_file(step)])
        with ThreadPoolExecutor(core_count()) as pool:
            digests = pool.map(lambda table: run.lake.write(table, frames[table]), step.makes)
            made = {table.name: digest for table, digest in zip(step.makes, digests, strict=True)}
        # A file that failed has been reported, and a failed step runs again in any case.
        record = Record(key, self._needed(run.lake, step), made, list(dict.fromkeys(run.problems)))
        if not record.failed:
            run.files.require_unchanged(uris)
        run.lake.write_json(_record_file(step), asdict(record))
        return record, True

    def check(self, run: Run) -> list[Problem]:
        """The problems of all steps that read inputs. One that fails leaves empty tables to the rest."""
        problems = []
        for step in self.steps:
            if step.reads_inputs:
                run.problems = []
                try:
                    frames = _frames(run, step)
                    for table in step.makes:
                        run.lake.write(table, frames[table])
                except DataError as error:
                    run.problems.append(Problem("error", str(error)))
                    for table in step.makes:
                        run.lake.write(table, table.empty())
                problems += run.problems
        return problems

    def records(self, lake: Lake) -> dict[Step, Record]:
        """Every step's record, provided that all tables stem from the same versions of each other."""
        records = {step: self._require_record(lake, step) for step in self.steps}
        digests = {name: digest for record in records.values() for name, digest in record.made.items()}
        for step, record in records.items():
            if any(digests.get(name) != digest for name, digest in record.needed.items()):
                raise DataError(f"`{step.makes[0].name}` is older than its inputs. Materialize all assets.")
        return records

    def _key(self, run: Run, step: Step) -> str:
        schemas = [[(column.name, str(column.type)) for column in table.columns] for table in step.makes]
        digests = run.files.digests(self._uris(run, step))
        return key_of(step.version, schemas, step.settings(run.study), digests, self._needed(run.lake, step))

    def _uris(self, run: Run, step: Step) -> list[str]:
        return [uri for uri in step.files(run) if uri]

    def _needed(self, lake: Lake, step: Step) -> dict[str, str]:
        return {
            t.name: self._require_record(lake, self.maker[t.name]).made.get(t.name, "") for t in step.needs
        }

    def _require_record(self, lake: Lake, step: Step) -> Record:
        if (record := read_record(lake, step)) is None:
            raise DataError(f"`{step.makes[0].name}` has not been built. Materialize it first.")
        return record
