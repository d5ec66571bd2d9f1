"""`traplake detect`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from traplake.cli.app import app, say
from traplake.errors import DataError, UsageError

if TYPE_CHECKING:
    from traplake.models.detector import Detector
    from traplake.vision.detections import Detections


@app.command()
def detect(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Photos, or folders of them.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The COCO file to write.")],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="traynet (default), watershed, or file.py:callable.")
    ] = None,
    study: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Use the detector that this study has chosen.")
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(metavar="X", min=0, max=1, help="The lowest score to keep; 0 for measuring AP."),
    ] = None,
    overlays: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also draw each photo with its masks.")
    ] = None,
    polygons: Annotated[
        bool, typer.Option("--polygons", help="Write outlines, for labelling tools.")
    ] = False,
) -> None:
    """Find the animals in photos, and write their masks, boxes and scores as COCO."""
    from concurrent.futures import ThreadPoolExecutor

    from traplake.progress import track
    from traplake.sources.photo_names import photos_below
    from traplake.sources.photos import read_photo
    from traplake.vision.coco_writer import write_coco

    photos = photos_below(paths)
    if out.is_dir() or out.resolve() in {Path(location).resolve() for location in photos.values()}:
        raise UsageError(f"{out} is a folder or one of the photos. Give --out the name of a JSON file.")
    locations, failures = list(photos.values()), []

    def results() -> Iterator[tuple[str, Detections]]:
        # The next photo is decoded while the model loads or works.
        with ThreadPoolExecutor(1) as pool:
            upcoming = pool.submit(read_photo, locations[0])
            detector = _detector(model, study, min_score, locations)
            for at, name in enumerate(track(photos, "photos", len(photos))):
                reading = upcoming
                if at + 1 < len(locations):
                    upcoming = pool.submit(read_photo, locations[at + 1])
                try:
                    found = detector(reading.result(), locations[at])
                except DataError as error:
                    failures.append(str(error))
                    continue
                found = found[found.scores >= detector.threshold]
                if overlays:
                    from traplake.vision.overlays import write_overlay

                    write_overlay(overlays, name, reading.result(), found)
                yield name, found
        if len(failures) == len(photos):
            raise DataError("\nerror: ".join(failures))

    count = write_coco(out, results(), polygons)
    say(f"Wrote {count:,} animals in {len(photos) - len(failures):,} photo(s) to {out}.")
    if failures:
        raise DataError("\nerror: ".join(failures))


def _detector(
    model: str | None, directory: Path | None, min_score: float | None, locations: list[str]
) -> Detector:
    from dataclasses import replace

    from traplake.models.detector import PAPER_MODELS, Choice, chosen, is_results, load

    study, choice = None, Choice()
    if directory:
        from traplake.study import Study

        study = Study.load(directory)
        choice = chosen(study)
    if model and model != choice.name:
        # A file named here is in the working directory, not in the study's folder.
        is_file = (".py:" in model or is_results(model)) and "://" not in model
        choice = Choice(str(Path(model).absolute()) if is_file else model)
    if choice.name in PAPER_MODELS:
        from traplake.models.paper_models import announce_requests
        from traplake.sources.photos import read_header

        announce_requests(choice.name, (read_header(location).size for location in locations), study)
    return load(choice if min_score is None else replace(choice, threshold=min_score), study)
