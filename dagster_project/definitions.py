"""Everything that Dagster loads. The study's folder comes from TRAPLAKE_STUDY."""

import dagster as dg

from traplake.assets import FLOW, benchmark, massid45_checks, training
from traplake.assets.definition import lake, step_asset
from traplake.dagster_project.jobs import run_job
from traplake.dagster_project.resources import STUDY_VARIABLE, StudyResource
from traplake.dagster_project.sensors import new_files

defs = dg.Definitions(
    assets=[*map(step_asset, FLOW.steps), lake, *training.ASSETS, *benchmark.ASSETS],
    asset_checks=massid45_checks.CHECKS,
    jobs=[run_job, *training.JOBS, *benchmark.JOBS],
    sensors=[new_files],
    resources={"study": StudyResource(directory=dg.EnvVar(STUDY_VARIABLE))},
    # A process per asset would cost more than most assets do; per-file work has its own executor.
    executor=dg.in_process_executor,
)
