"""`traplake ui`."""

import contextlib
import signal
import time
from typing import Annotated, Any

import typer

from traplake.cli.app import StudyDirectory, app, say


def _port(usual: int) -> Any:
    return typer.Option(min=0, max=65535, metavar="PORT", help=f"{usual}, or any free one if that is taken.")


@app.command()
def ui(
    directory: StudyDirectory,
    dagster_port: Annotated[int | None, _port(3000)] = None,
    mlflow_port: Annotated[int | None, _port(5000)] = None,
) -> None:
    """Serve Dagster and MLflow on this study, to this machine only."""
    from traplake.dagster_project.servers import serve
    from traplake.study import Study

    study = Study.load(directory)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    say("Starting Dagster and MLflow. Stop them with Ctrl+C.")
    with contextlib.suppress(KeyboardInterrupt), serve(study, dagster_port, mlflow_port) as servers:
        for server in servers:
            typer.echo(f"{server.name}: {server.url}")
        while True:
            time.sleep(1)
            for server in servers:
                server.require_running()
