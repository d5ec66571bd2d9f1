"""The study's MLflow store: `mlflow/mlflow.db` and `mlflow/artifacts/`.

MLflow records where artifacts are as absolute paths, so they are corrected whenever the store is opened.
"""

from __future__ import annotations

import contextlib
import logging
import math
import re
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from traplake.lake import files

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from traplake.study import Study

_DATABASE = "mlflow/mlflow.db"
_ARTIFACTS = "mlflow/artifacts"
_RELOCATIONS = (
    "UPDATE experiments SET artifact_location = here('/mlflow/artifacts/0') WHERE experiment_id = 0",
    "UPDATE experiments SET artifact_location = here(artifact_location)",
    "UPDATE runs SET artifact_uri = here(artifact_uri)",
    "UPDATE logged_models SET artifact_location = here(artifact_location)",
    "UPDATE model_versions SET source = here(source), storage_location = here(storage_location)",
)
_SECRET_NAME = re.compile(r"secret|password|credential|(api|access)_?key|(^|[._])token$", re.IGNORECASE)
_URL = re.compile(r"(\w+://)(?:[^/\s]*@)?([^\s?\"']*)(?:\?[^\s\"']*)?")


@dataclass(frozen=True)
class Tracker:
    """One MLflow run. Use `client` and `run_id` for anything that is not here."""

    client: MlflowClient
    run_id: str

    def params(self, values: Mapping[str, Any]) -> None:
        from mlflow.entities import Param

        self.client.log_batch(self.run_id, params=[Param(*pair) for pair in _public(values).items()])

    def metrics(self, values: Mapping[str, float | None], step: int = 0) -> None:
        """Values that are None or NaN are left out."""
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        known = {name: value for name, value in values.items() if value is not None and not math.isnan(value)}
        self.client.log_batch(self.run_id, [Metric(name, float(v), now, step) for name, v in known.items()])

    def artifact(self, name: str, content: bytes | Path) -> None:
        """Store bytes, or a file's content, under a name such as `overlays/A1.jpg`."""
        folder, _, file_name = name.rpartition("/")
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, file_name)
            path.write_bytes(content if isinstance(content, bytes) else content.read_bytes())
            self.client.log_artifact(self.run_id, str(path), folder or None)

    def register(self, model_name: str, artifact: str) -> str:
        """Make a stored artifact the next version of a registered model. Returns the version."""
        if model_name not in {model.name for model in self.client.search_registered_models()}:
            self.client.create_registered_model(model_name)
        source = f"{self.client.get_run(self.run_id).info.artifact_uri}/{artifact}"
        return str(self.client.create_model_version(model_name, source, self.run_id).version)


@contextlib.contextmanager
def start_run(
    study: Study,
    experiment: str,
    name: str,
    params: Mapping[str, Any] | None = None,
    tags: Mapping[str, Any] | None = None,
    run_id: str | None = None,
) -> Iterator[Tracker]:
    """A new run, or the one with `run_id` taken up again. It ends as finished, failed or killed."""
    store = client(study)
    if run_id:
        store.update_run(run_id, status="RUNNING")
    else:
        run_id = store.create_run(
            _experiment(store, study, experiment), None, _public(tags or {}), name
        ).info.run_id
    tracker, status = Tracker(store, run_id), "KILLED"
    try:
        tracker.params(params or {})
        yield tracker
        status = "FINISHED"
    except Exception:
        status = "FAILED"
        raise
    finally:
        store.set_terminated(run_id, status)


def client(study: Study) -> MlflowClient:
    """A client for this study alone, whatever MLFLOW_TRACKING_URI says."""
    from mlflow import MlflowClient

    uri = _prepared(study)
    return MlflowClient(uri, uri)


def server_arguments(study: Study) -> list[str]:
    """The options of `mlflow server` for this study."""
    artifacts = (study.directory / _ARTIFACTS).as_uri()
    return [
        "--backend-store-uri",
        _prepared(study),
        "--default-artifact-root",
        artifacts,
        "--no-serve-artifacts",
    ]


def relocate(study: Study) -> None:
    """Point the store at the artifacts beside it, if the study was moved or copied. MLflow is not loaded."""
    if not (study.directory / _DATABASE).exists():
        return
    root = (study.directory / _ARTIFACTS).as_uri()

    def here(uri: str | None) -> str | None:
        _, marker, rest = (uri or "").rpartition(f"/{_ARTIFACTS}/")
        return f"{root}/{rest}" if uri and marker and uri.startswith(("file:", "/")) else uri

    with contextlib.closing(sqlite3.connect(study.directory / _DATABASE, timeout=60)) as database, database:
        first = database.execute(
            "SELECT artifact_location FROM experiments WHERE experiment_id = 0"
        ).fetchone()
        if first != (f"{root}/0",):
            database.create_function("here", 1, here)
            for statement in _RELOCATIONS:
                database.execute(statement)


def _prepared(study: Study) -> str:
    database = study.directory / _DATABASE
    if not database.exists():
        from mlflow import MlflowClient

        logging.getLogger("mlflow.store.db.utils").setLevel(logging.WARNING)
        # Built elsewhere, since MLflow cannot open a store whose creation was interrupted.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            MlflowClient(_uri(fresh := Path(scratch, database.name))).search_experiments()
            files.write_bytes(database, fresh.read_bytes())
    relocate(study)
    return _uri(database)


def _uri(database: Path) -> str:
    return "sqlite:///" + database.as_posix().replace("%", "%25").replace("?", "%3F")


def _experiment(store: MlflowClient, study: Study, name: str) -> str:
    if (found := store.get_experiment_by_name(name)) is None:
        # Without this tag the UI opens on its pages for language models.
        tags = {"mlflow.experimentKind": "custom_model_development"}
        return store.create_experiment(name, (study.directory / _ARTIFACTS / name).as_uri(), tags)
    if found.lifecycle_stage == "deleted":
        store.restore_experiment(found.experiment_id)
    return found.experiment_id


def _public(values: Mapping[str, Any]) -> dict[str, str]:
    """Values as text, without keys and passwords, or the user and query parts of URLs."""
    return {
        name: _URL.sub(r"\1\2", str(value)) for name, value in values.items() if not _SECRET_NAME.search(name)
    }
