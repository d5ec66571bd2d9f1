"""`traplake export`."""

from pathlib import Path
from typing import Annotated

import typer

from traplake.cli.app import StudyDirectory, app, say
from traplake.publish import formats


@app.command()
def export(
    directory: StudyDirectory,
    out: Annotated[Path, typer.Option(metavar="PATH", help="The file or folder to write.")],
    format: Annotated[str, typer.Option(metavar="NAME", help=", ".join(formats.FORMATS) + ".")] = "csv",
    rank: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="phylum to species, or cluster. By default family; cluster for dwca or without names.",
        ),
    ] = None,
    value: Annotated[
        str, typer.Option(metavar="NAME", help=f"What fills a matrix: {', '.join(formats.VALUES)}.")
    ] = "estimate",
    seed: Annotated[int, typer.Option(help="Seed of the whole-number draws.")] = 0,
) -> None:
    """Write the study's results for a spreadsheet, R, GBIF or a training tool."""
    from traplake.study import Study

    request = formats.Request(Study.load(directory), out, say, rank and rank.lower(), value.lower(), seed)
    formats.export(format.lower(), request)
    say(f"Wrote {out}")
