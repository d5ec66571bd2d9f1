"""`traplake init`."""

from typing import Annotated, Any

import typer

from traplake.cli.app import StudyDirectory, app, say
from traplake.errors import UsageError

_SPLITS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


def _file(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


def _folder(text: str) -> Any:
    return typer.Option(metavar="DIR", help=text)


@app.command()
def init(
    directory: StudyDirectory,
    preset: Annotated[
        str | None, typer.Option("--from", metavar="massid45", help="Start from a public dataset.")
    ] = None,
    samples: Annotated[str | None, _file("Sample sheet: CSV, TSV or xlsx.")] = None,
    images: Annotated[list[str] | None, _folder("Photos, named CODE.jpg or CODE_2.jpg.")] = None,
    annotations: Annotated[
        list[str] | None, typer.Option(metavar="[SPLIT=]FILE", help="COCO file; SPLIT is train, val or test.")
    ] = None,
    specimens: Annotated[list[str] | None, _file("BOLD export of sorted specimens.")] = None,
    reads: Annotated[list[str] | None, _folder("FASTQ files.")] = None,
    primers: Annotated[str | None, typer.Option(metavar="FWD,REV", help="Sequences or known names.")] = None,
    reference: Annotated[str | None, _file("Named barcodes, as FASTA or a table.")] = None,
    reference_taxa: Annotated[
        str | None, _file("The ranks of a reference whose headers are only ids.")
    ] = None,
    mock: Annotated[str | None, _file("Taxa or sequences that the mock controls should hold.")] = None,
    spike_ins: Annotated[str | None, _file("Taxa or sequences that were added to the samples.")] = None,
    read_table: Annotated[str | None, _file("Reads as OTUs × samples, instead of FASTQ.")] = None,
    read_taxa: Annotated[str | None, _file("The ranks of the read table's OTUs.")] = None,
    counts: Annotated[str | None, _file("Image counts made elsewhere: sample, [taxon,] count.")] = None,
    sorted: Annotated[str | None, _file("True counts, for calibration: sample, taxon, count.")] = None,
    calibration: Annotated[str | None, _file("Another study's `export --format calibration`.")] = None,
    photo_sheet: Annotated[str | None, _file("Overrides what the photos' names suggest.")] = None,
    library_sheet: Annotated[str | None, _file("Overrides what the FASTQ names suggest.")] = None,
) -> None:
    """Make a study: a folder with study.toml. Every input is optional, and may be a URL."""
    from traplake.lake.files import stamp_of
    from traplake.study_file import create_study, seen_from

    def located(location: str) -> str:
        if stamp_of(location) is None:
            raise UsageError(f"{location}: no such file or folder. Check the path.")
        return seen_from(directory, location)

    def annotation(argument: str) -> dict[str, str]:
        split, _, file = argument.partition("=")
        if file and split.lower() in _SPLITS:
            return {"file": located(file), "split": _SPLITS[split.lower()]}
        return {"file": located(argument)}

    single = {
        "samples": samples,
        "reference": reference,
        "reference_taxa": reference_taxa,
        "mock": mock,
        "spike_ins": spike_ins,
        "read_table": read_table,
        "read_taxa": read_taxa,
        "counts": counts,
        "sorted": sorted,
        "calibration": calibration,
        "photo_sheet": photo_sheet,
        "library_sheet": library_sheet,
    }
    several = {"images": images, "specimens": specimens, "reads": reads}
    inputs: dict[str, Any] = {name: located(given) for name, given in single.items() if given}
    inputs |= {name: [located(each) for each in given] for name, given in several.items() if given}
    if annotations:
        inputs["annotations"] = [annotation(argument) for argument in annotations]
    values: dict[str, Any] = {"inputs": inputs, "dna": {"primers": primers} if primers else {}}
    if preset:
        from traplake.sources.presets import with_preset

        values = with_preset(preset, values, directory)
    create_study(directory, values)
    say(f"Made {directory / 'study.toml'}. Next: traplake check {directory}, then traplake run {directory}")
