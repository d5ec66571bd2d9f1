"""`traplake denoise`."""

from typing import Annotated

import typer

from traplake.cli.app import app, say
from traplake.cli.run import show_problems
from traplake.errors import DataError, UsageError


@app.command()
def denoise(
    reads: Annotated[str, typer.Argument(metavar="READS_DIR", help="FASTQ files.", show_default=False)],
    out: Annotated[str, typer.Option(metavar="DIR", help="Where the results go.", show_default=False)],
    primers: Annotated[
        str | None,
        typer.Option(metavar="FWD,REV", help="Sequences or known names. Common ones are recognised unaided."),
    ] = None,
) -> None:
    """Turn FASTQ files into variants.fasta and table.tsv: chimeras removed, not yet cleaned."""
    from traplake.dna.denoising import denoise_folder
    from traplake.dna.primers import parse_primers
    from traplake.lake.files import stamp_of

    if stamp_of(reads) is None:
        raise UsageError(f"{reads}: no such file or folder. Check the path.")
    try:
        given = parse_primers(primers) if primers else None
    except DataError as error:
        raise UsageError(str(error)) from error
    if show_problems(denoise_folder(reads, given, out)):
        raise typer.Exit(1)
    say(f"Wrote variants.fasta and table.tsv in {out}. libraries.tsv there says which reads were kept.")
