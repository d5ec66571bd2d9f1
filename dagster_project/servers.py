"""Dagster's and MLflow's web servers for one study, on loopback."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from traplake.dagster_project.resources import STUDY_VARIABLE, dagster_home
from traplake.errors import DataError, UsageError
from traplake.models.tracking import server_arguments
from traplake.study import Study

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    process: subprocess.Popen[bytes]
    log: Path

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def require_running(self) -> None:
        if self.process.poll() is not None:
            raise DataError(f"{self.name} has stopped. Its log is {self.log}.")

    def wait_until_ready(self) -> None:
        while not _answers(self.port):
            self.require_running()
            time.sleep(0.2)


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _port(chosen: int | None, usual: int) -> int:
    """The chosen port; with none, the usual one if it is free. Port 0 is any free one."""
    try:
        with socket.create_server((HOST, usual if chosen is None else chosen)) as probe:
            return probe.getsockname()[1]
    except OSError as error:
        if chosen is None:
            return _port(0, usual)
        raise UsageError(f"Port {chosen} is taken. Choose another.") from error


@contextlib.contextmanager
def _serve(
    name: str, port: int, command: Sequence[str], environment: Mapping[str, str], study: Study
) -> Iterator[Server]:
    log = dagster_home(study) / f"{name.lower()}.log"
    with log.open("wb") as output:
        # -P keeps a module in the study's folder from shadowing a library.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", *command, "--host", HOST, "--port", str(port)],
            cwd=study.directory,
            env={**os.environ, **environment},
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        yield Server(name, port, process, log)
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def serve(study: Study, dagster_port: int | None, mlflow_port: int | None) -> Iterator[list[Server]]:
    """Both servers, answering. They stop when the block ends."""
    home = str(dagster_home(study))
    dagster = ["dagster", "dev", "-m", "traplake.dagster_project.definitions", "-d", home]
    dagster_settings = {"DAGSTER_HOME": home, STUDY_VARIABLE: str(study.directory)}
    mlflow = ["mlflow", "server", "--workers", "1", *server_arguments(study)]
    mlflow_settings = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with (
        _serve("Dagster", _port(dagster_port, 3000), dagster, dagster_settings, study) as first,
        _serve("MLflow", _port(mlflow_port, 5000), mlflow, mlflow_settings, study) as second,
    ):
        first.wait_until_ready()
        second.wait_until_ready()
        yield [first, second]
