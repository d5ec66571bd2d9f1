"""Running a job in this process, recorded in the study's Dagster history."""

from collections.abc import Sequence
from typing import Any

import dagster as dg
from dagster._core.events import RunFailureReason
from dagster._core.instance.ref import InstanceRef

from traplake.dagster_project.definitions import defs
from traplake.dagster_project.resources import dagster_home
from traplake.lake.run import Run
from traplake.study import Study

_FROM_CLI = {"traplake/launcher": "cli"}


def _instance(study: Study) -> dg.DagsterInstance:
    home = dagster_home(study)
    overrides = {
        "event_log_storage": {
            "module": "traplake.dagster_project.event_log",
            "class": "PooledEventLog",
            "config": {"base_dir": str(home / "history" / "runs")},
        },
        # Capturing each step's output would take the terminal from the progress bars.
        "compute_logs": {
            "module": "dagster._core.storage.noop_compute_log_manager",
            "class": "NoOpComputeLogManager",
        },
    }
    return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=overrides))


def _close_killed_runs(instance: dg.DagsterInstance) -> None:
    """This process holds the study's lock, so an earlier command that never ended was killed."""
    unfinished = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED]
    for killed in instance.get_runs(dg.RunsFilter(tags=_FROM_CLI, statuses=unfinished)):
        instance.report_run_failed(killed, "The process was killed.")


def launch(run: Run, job: str, **options: Any) -> Sequence[Exception]:
    """Run a job with `execute_in_process`'s options. Returns the exception of each asset that failed."""
    errors: list[Exception] = []

    @dg.failure_hook
    def collect(context: dg.HookContext) -> None:
        error = context.op_exception
        while isinstance(error, dg.Failure | dg.DagsterError) and isinstance(error.__cause__, Exception):
            error = error.__cause__
        if isinstance(error, Exception) and not isinstance(error, dg.Failure):
            errors.append(error)

    quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    with _instance(run.study) as instance:
        _close_killed_runs(instance)
        result = (
            defs.resolve_job_def(job)
            .with_hooks({collect})
            .execute_in_process(
                instance=instance,
                resources={"study": dg.ResourceDefinition.hardcoded_resource(run)},
                raise_on_error=False,
                **{
                    **options,
                    "run_config": {**quiet, **options.get("run_config", {})},
                    "tags": {**_FROM_CLI, **options.get("tags", {})},
                },
            )
        )
    # No hook hears of an interruption, or of a fault in Dagster's own storage.
    for failure in (event.job_failure_data for event in result.all_events if event.is_run_failure):
        if failure.failure_reason is RunFailureReason.UNEXPECTED_TERMINATION:
            raise KeyboardInterrupt
        if failure.failure_reason is not RunFailureReason.STEP_FAILURE:
            errors.append(RuntimeError(failure.error))
    return errors
