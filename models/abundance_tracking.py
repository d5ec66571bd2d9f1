"""The comparison of abundance methods in MLflow: one run for each method."""

import polars as pl

from traplake.lake.store import key_of
from traplake.models import tracking
from traplake.study import Study

EXPERIMENT = "abundance"
_MEASURES = ("error", "interval_score", "coverage")


def log_comparison(study: Study, scores: pl.DataFrame, calibration: str) -> None:
    """Log `method_scores` and the chosen calibration's JSON, unless they are there already."""
    key = key_of(scores.rows())
    store = tracking.client(study)
    logged = set()
    if experiment := store.get_experiment_by_name(EXPERIMENT):
        runs = store.search_runs(
            [experiment.experiment_id], f"tags.comparison = '{key}' and status = 'FINISHED'"
        )
        logged = {run.info.run_name for run in runs}
    for (method, chosen), rows in scores.group_by("method", "chosen", maintain_order=True):
        if method in logged:
            continue
        params = {"method": method, "sample_count": rows["sample_count"].max()}
        with tracking.start_run(
            study, EXPERIMENT, method, params, {"comparison": key, "chosen": chosen}
        ) as run:
            metrics = {
                f"{row['left_out']}_left_out.{row['rank']}.{measure}": row[measure]
                for row in rows.iter_rows(named=True)
                for measure in _MEASURES
            }
            run.metrics({"error": rows.select(pl.col("error").mean()).item(), **metrics})
            if chosen:
                run.artifact("calibration.json", calibration.encode())
