"""`traplake reference` and `traplake download`."""

from typing import Annotated

import typer

from traplake.cli.app import StudyDirectory, app, say
from traplake.errors import UsageError


@app.command()
def reference(
    directory: StudyDirectory,
    taxon: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A taxon at any rank; Arthropoda if none is given."),
    ] = None,
    country: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A country, as BOLD names it.")
    ] = None,
    url: Annotated[
        str | None, typer.Option(help="A FASTA file or table to take instead of BOLD's records.")
    ] = None,
) -> None:
    """Fetch named barcodes from BOLD or an address, and make them the study's reference."""
    from traplake.sources.services import references
    from traplake.study import Study

    if bool(url) == bool(taxon or country):
        raise UsageError("Give --taxon and --country, each as often as you like, or else --url.")
    study = Study.load(directory)
    if url:
        uri = references.from_url(study.directory, url)
    else:
        uri = references.from_bold(study.directory, taxon or ["Arthropoda"], country or [], say)
    references.use_reference(study.directory, uri)
    before = f", in place of {study.inputs.reference}" if study.inputs.reference not in (None, uri) else ""
    say(f"The reference is now {uri}{before}. Next: traplake run {directory}")


@app.command()
def download(
    directory: StudyDirectory,
    size: Annotated[bool, typer.Option("--size", help="Only show how much there is to fetch.")] = False,
) -> None:
    """Fetch what [downloads] names and the study lacks. A first `run` does this by itself."""
    from traplake.assets.downloads import fetch_again
    from traplake.cli.run import show_problems
    from traplake.lake.run import open_run
    from traplake.sources.services.client import Client
    from traplake.sources.services.study_files import StudyFiles
    from traplake.study import Study

    study = Study.load(directory)
    if not study.settings.downloads.wanted:
        raise UsageError(
            f"{directory} has nothing to download. Name accessions under [downloads] in study.toml."
        )
    if size:
        with Client() as client:
            show_problems(StudyFiles(client, study, typer.echo).problems)
        return
    with open_run(study) as run:
        show_problems(fetch_again(run))
    say(f"All files are in place. Next: traplake run {directory}")
