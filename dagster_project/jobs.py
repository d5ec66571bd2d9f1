"""The job that `traplake run` and the sensor start."""

import dagster as dg

from traplake.assets.definition import lake

run_job = dg.define_asset_job(
    "run",
    dg.AssetSelection.assets(lake).upstream(),
    description="Bring every table up to date and publish the lake. Unchanged work is skipped.",
)
