"""`traplake report`."""

from pathlib import Path
from typing import Annotated

import typer

from traplake.cli.app import StudyDirectory, app, say


@app.command()
def report(
    directory: StudyDirectory,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default DIR/exports/report.html.")
    ] = None,
) -> None:
    """Write the study's results as one HTML file that opens offline, and print its path."""
    from traplake.publish.report import write_report
    from traplake.study import Study

    target = out or directory / "exports" / "report.html"
    write_report(Study.load(directory), target, say)
    typer.echo(target)
