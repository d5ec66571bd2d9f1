"""`traplake check` and `traplake run`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from traplake.cli.app import StudyDirectory, app, say
from traplake.errors import DataError, Problem, UsageError

if TYPE_CHECKING:
    from traplake.lake.run import Run

_MOST_SHOWN = 200


@app.command()
def check(directory: StudyDirectory) -> None:
    """Show every problem in the inputs at once, before any computing."""
    from traplake.assets import FLOW
    from traplake.lake.run import open_check
    from traplake.study import Study

    with open_check(Study.load(directory)) as run:
        problems = FLOW.check(run)
    errors = show_problems(problems, err=False)
    say(f"{errors} error(s), {sum(p.severity == 'warning' for p in problems)} warning(s).")
    raise typer.Exit(1 if errors else 0)


@app.command("run")
def run_study(
    directory: StudyDirectory,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Spread per-file work over this Dask cluster.")
    ] = None,
) -> None:
    """Build the study's tables. Only new or changed work is done."""
    from traplake.lake.run import open_run
    from traplake.study import Study

    with open_run(Study.load(directory), cluster) as run:
        update(run)


def update(run: Run) -> None:
    """Bring a study up to date and report its problems. Exits 1 if any is an error."""
    from traplake.assets import FLOW
    from traplake.lake.snapshot import is_published
    from traplake.lake.step import read_record
    from traplake.models.tracking import relocate

    relocate(run.study)
    idle = all(FLOW.current(run, step) for step in FLOW.steps) and is_published(run.lake, FLOW)
    failures = [] if idle else run_job(run, "run")
    records = (read_record(run.lake, step) for step in FLOW.steps)
    errors = show_problems([*failures, *(p for record in records if record for p in record.problems)])
    if failures:
        say("Nothing new was published. Finished work is kept for the next run.")
    else:
        say(f"{'Up to date' if idle else 'Published'}: {run.lake.location('lake.duckdb')}")
    if errors:
        raise typer.Exit(1)


def run_job(run: Run, job: str, **options: Any) -> Sequence[Problem]:
    """Run a Dagster job. Bad data comes back as problems; any other failure is raised."""
    from traplake.dagster_project.launch import launch

    errors = launch(run, job, **options)
    for error in sorted(errors, key=lambda error: isinstance(error, UsageError)):
        if not isinstance(error, DataError):
            raise error
    return [Problem("error", str(error)) for error in errors]


def show_problems(problems: Iterable[Problem], err: bool = True) -> int:
    """Print problems with the errors last, where they are seen. Returns the number of errors."""
    messages: dict[str, dict[str, None]] = {"note": {}, "warning": {}, "error": {}}
    for problem in problems:
        messages[problem.severity][problem.message] = None
    for severity, found in messages.items():
        shown = list(found)[:_MOST_SHOWN] if err else list(found)
        for message in shown:
            typer.echo(f"{severity}: {message}", err=err)
        if len(shown) < len(found):
            typer.echo(f"{severity}: and {len(found) - len(shown):,} more, in the `problems` table.", err=err)
    return len(messages["error"])
