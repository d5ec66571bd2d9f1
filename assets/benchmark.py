"""The benchmark, with one partition for each model. It runs on request, not with every run."""

from typing import Literal

import dagster as dg

from traplake.assets import FLOW
from traplake.assets.definition import expected_faults
from traplake.lake.run import Run
from traplake.lake.snapshot import publish
from traplake.lake.tables.vision import ANNOTATED_IMAGES, ANNOTATIONS
from traplake.models.benchmark.names import LOCAL_MODELS, model_names

OWN = "own"
"""The partition of plug-ins and COCO results, and of gemini, which a backfill must not reach unasked."""
MODELS = dg.StaticPartitionsDefinition([*LOCAL_MODELS, OWN])


class BenchmarkConfig(dg.Config):
    protocol: Literal["standard", "paper"] = "standard"
    sweep: bool = False
    """Also score the validation photos at each tile size of [benchmark] sweep."""
    own: str | None = None
    """The model of the partition `own`; by default each one in [benchmark] models without a partition."""


@dg.asset(
    deps=[ANNOTATED_IMAGES.name, ANNOTATIONS.name],
    partitions_def=MODELS,
    group_name="benchmark",
    kinds={"pytorch", "mlflow"},
    required_resource_keys={"study"},
)
def benchmark_weights(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """Trains mask-rcnn, mask2former or mask-dino, unless study.toml gives weights. Resumes if interrupted."""
    from traplake.models.tile_training import ensure_trained

    with expected_faults():
        bring_up_to_date(context.resources.study)
        budget = ensure_trained(context.resources.study, context.partition_key)
    return dg.MaterializeResult(metadata={"training": budget or "none needed"})


@dg.asset(
    deps=[benchmark_weights],
    partitions_def=MODELS,
    group_name="benchmark",
    kinds={"mlflow"},
    required_resource_keys={"study"},
)
def benchmark_scores(context: dg.AssetExecutionContext, config: BenchmarkConfig) -> dg.MaterializeResult:
    """Scores a model on the held-out photos, logs it to MLflow and publishes it in `leaderboard`."""
    from traplake.models.benchmark.measure import measure
    from traplake.models.tile_training import keep_threshold

    run: Run = context.resources.study
    metadata = {"protocol": config.protocol}
    with expected_faults():
        own = [config.own] if config.own else [n for n in model_names(run.study) if n not in LOCAL_MODELS]
        for name in own if context.partition_key == OWN else [context.partition_key]:
            rows = measure(run, name, config.protocol, config.sweep)
            if config.protocol == "standard":
                keep_threshold(run.study, name, rows[0]["threshold"])
            metadata |= {f"{name} {row['split']} AP": row["ap"] for row in rows}
            bring_up_to_date(run)
    return dg.MaterializeResult(metadata=metadata)


def bring_up_to_date(run: Run) -> None:
    """Publishing after each model keeps its result, whatever becomes of the next."""
    run.files.forget_listings()
    for step in FLOW.steps:
        FLOW.perform(run, step)
    publish(run.lake, FLOW)


ASSETS = [benchmark_weights, benchmark_scores]
JOBS = [dg.define_asset_job("benchmark", ASSETS, description="Train, score and publish one model.")]
