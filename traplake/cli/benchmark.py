"""`traplake benchmark` and `traplake outline`."""

from __future__ import annotations

import enum
import traceback
from typing import TYPE_CHECKING, Annotated

import typer

from traplake.cli.app import StudyDirectory, app, say
from traplake.cli.run import update
from traplake.cli.sql import Format, print_rows
from traplake.errors import DataError, UsageError

if TYPE_CHECKING:
    from traplake.lake.run import Run

_SHOWN = """
SELECT protocol, split, kind, model, source, round(ap, 3) AS ap,
    format('{:.3f} to {:.3f}', ap_lower, ap_upper) AS interval_90,
    round(COLUMNS('^(ap50|ap75|f1|count_error|seconds_per_tray)$'), 3) AS '\\0'
FROM leaderboard WHERE protocol = getvariable('protocol')
ORDER BY split DESC, kind, leaderboard.ap DESC NULLS LAST
"""


class Protocol(enum.StrEnum):
    standard = enum.auto()
    paper = enum.auto()


@app.command()
def benchmark(
    directory: StudyDirectory,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            metavar="NAME",
            help="watershed, traynet, mask-rcnn, mask2former, mask-dino, cutler (non-commercial weights), "
            "grounding-dino, florence-2, or `all` for these; gemini (sends your photos to Google); "
            "module:callable; file.py:callable; or a COCO file of results. Repeat for several.",
        ),
    ] = None,
    protocol: Annotated[
        Protocol, typer.Option(help="`paper` slices, merges and scores as MassID45's authors did.")
    ] = Protocol.standard,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Also score validation at other tile sizes.")
    ] = False,
    format: Annotated[Format, typer.Option(help="How to print the leaderboard.")] = Format.table,
) -> None:
    """Compare detectors on the study's annotations, in `leaderboard` and in MLflow."""
    from traplake.lake.query import PublishedLake
    from traplake.lake.run import open_run
    from traplake.models.benchmark.names import model_names
    from traplake.study import Study

    study = Study.load(directory)
    names = model_names(study, models)
    with open_run(study) as run:
        code = _update_for_annotations(run)
        codes = [_benchmark_one(run, name, protocol, sweep) for name in names]
    if 0 in codes:
        with PublishedLake(directory).connect() as connection:
            connection.execute("SET VARIABLE protocol = ?", [protocol.value])
            print_rows(connection, _SHOWN, format)
    raise typer.Exit(max(code, *codes))


@app.command()
def outline(directory: StudyDirectory) -> None:
    """Give the study's box-only annotations masks to train on, model-labelled by SAM 2.1."""
    from traplake.lake.run import open_run
    from traplake.models import model_labels
    from traplake.study import Study
    from traplake.vision.annotated import annotated_photos

    with open_run(Study.load(directory)) as run:
        code = _update_for_annotations(run)
        if not (photos := model_labels.outline_boxes(run, annotated_photos(run))):
            raise UsageError(
                "Every annotation of this study has a mask already. There is nothing to outline."
            )
        target = model_labels.write_labels(run, photos)
    shapes = [shape for photo in photos for shape in photo.animals.data["shape"]]
    say(
        f"{shapes.count(model_labels.SHAPE):,} model-labelled masks in {len(photos)} photos; "
        f"{shapes.count('filled')} boxes in which SAM found nothing. `traplake train` now uses them."
    )
    typer.echo(target)
    raise typer.Exit(code)


def _update_for_annotations(run: Run) -> int:
    """Returns 1 if some inputs were bad but the rest could be published."""
    from traplake.assets import FLOW
    from traplake.lake.snapshot import is_published
    from traplake.lake.tables.vision import ANNOTATIONS

    code = 0
    try:
        update(run)
    except typer.Exit:
        if not is_published(run.lake, FLOW):
            raise
        code = 1
    if run.scan(ANNOTATIONS).head(1).collect().is_empty():
        fault = DataError if code else UsageError
        raise fault("The study has no annotations. Add COCO files to `annotations` in study.toml.")
    return code


def _benchmark_one(run: Run, name: str, protocol: str, sweep: bool) -> int:
    """Returns the exit code that this model alone would give."""
    from traplake.assets.benchmark import OWN
    from traplake.dagster_project.launch import launch
    from traplake.models.benchmark.names import LOCAL_MODELS

    say(f"Benchmarking {name}")
    config = {"protocol": str(protocol), "sweep": sweep, "own": name}
    errors = launch(
        run,
        "benchmark",
        partition_key=name if name in LOCAL_MODELS else OWN,
        run_config={"ops": {"benchmark_scores": {"config": config}}},
    )
    for error in errors:
        if isinstance(error, DataError | UsageError | OSError):
            say(f"error: {name}: {error}")
        else:
            place = traceback.extract_tb(error.__traceback__)[-1]
            say(f"error: {name} failed at {place.filename}, line {place.lineno}: {error!r}")
    return max((2 if isinstance(error, UsageError) else 1 for error in errors), default=0)
