"""Starts a run when the study's inputs or settings have changed."""

import json
import os

import dagster as dg

from traplake.dagster_project.jobs import run_job
from traplake.dagster_project.resources import STUDY_VARIABLE
from traplake.errors import DataError, UsageError
from traplake.lake.files import list_files
from traplake.lake.store import key_of
from traplake.study import Study


@dg.sensor(job=run_job, minimum_interval_seconds=60)
def new_files(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    """Runs the study once its files have changed and then stayed the same for a minute."""
    try:
        study = Study.load(os.environ.get(STUDY_VARIABLE, "."))
        state = key_of(study.settings, [list_files(study.locate(uri)) for uri in study.inputs.locations()])
    except (DataError, UsageError) as error:
        return dg.SkipReason(str(error))
    seen, started = json.loads(context.cursor or "[null, null]")
    # Waiting for two looks that agree keeps a run from starting on files that are still being copied.
    context.update_cursor(json.dumps([state, state if state == seen else started]))
    if state != seen:
        return dg.SkipReason("The inputs have changed. Waiting until they stay the same.")
    return dg.SkipReason("Nothing is new.") if state == started else dg.RunRequest()
