"""Training, as an asset outside the `run` job: it takes minutes, and only runs when asked."""

import dagster as dg

from traplake.assets.definition import expected_faults
from traplake.errors import Problem
from traplake.lake.run import Run
from traplake.lake.tables.vision import ANNOTATED_IMAGES, ANNOTATIONS


class TrainingConfig(dg.Config):
    model: str = "traynet"
    steps: int | None = None
    """In place of the number in study.toml."""


@dg.asset(
    deps=[ANNOTATED_IMAGES.name, ANNOTATIONS.name],
    group_name="training",
    kinds={"pytorch", "mlflow"},
    required_resource_keys={"study"},
)
def trained_detector(context: dg.AssetExecutionContext, config: TrainingConfig) -> dg.MaterializeResult:
    """A detector fitted to the study's annotations. It replaces the current one if it scores higher."""
    from traplake.models.training import train

    run: Run = context.resources.study
    with expected_faults():
        outcome = train(run, config.model, config.steps)
    run.problems = [Problem("note", outcome)]
    return dg.MaterializeResult(metadata={"model": config.model, "outcome": outcome})


ASSETS = [trained_detector]
JOBS = [
    dg.define_asset_job(
        "train",
        dg.AssetSelection.assets(trained_detector).upstream(),
        description="Train a detector on the annotations, or go on with an unfinished training.",
    )
]
