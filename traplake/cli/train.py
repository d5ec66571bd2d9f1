"""`traplake train`."""

from typing import Annotated

import typer

from traplake.cli.app import StudyDirectory, app
from traplake.cli.run import run_job, show_problems


@app.command()
def train(
    directory: StudyDirectory,
    model: Annotated[
        str, typer.Option(metavar="NAME", help="traynet, mask-rcnn, mask2former or mask-dino.")
    ] = "traynet",
    steps: Annotated[int | None, typer.Option(min=1, help="In place of the number in study.toml.")] = None,
) -> None:
    """Fit a detector on the study's annotations. Run it again to resume."""
    from traplake.assets import FLOW
    from traplake.lake.run import open_run
    from traplake.lake.step import read_record
    from traplake.lake.tables.vision import ANNOTATIONS
    from traplake.models.training import require_trainable
    from traplake.study import Study

    require_trainable(model)
    config = {"ops": {"trained_detector": {"config": {"model": model, "steps": steps}}}}
    with open_run(Study.load(directory)) as run:
        failures = run_job(run, "train", run_config=config)
        records = (read_record(run.lake, step) for step in FLOW.steps if ANNOTATIONS in step.makes)
        errors = show_problems([*(p for record in records if record for p in record.problems), *failures])
        for outcome in [] if failures else run.problems:
            typer.echo(outcome.message)
    raise typer.Exit(1 if errors else 0)
