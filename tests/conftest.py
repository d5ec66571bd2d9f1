import os
import socket
from dataclasses import dataclass
from pathlib import Path

import pytest

import traplake
from traplake.cli import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture(scope="session", autouse=True)
def no_real_services(tmp_path_factory):
    """Downloads go to a loopback port where nothing listens, unless a test starts its own server."""
    with socket.socket() as silent, pytest.MonkeyPatch.context() as patch:
        silent.bind(("127.0.0.1", 0))
        patch.setenv("TRAPLAKE_MIRROR", f"http://127.0.0.1:{silent.getsockname()[1]}")
        patch.setenv("TRAPLAKE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real data named by TRAPLAKE_DATA."""
    folder = os.environ.get("TRAPLAKE_DATA")
    if not folder:
        pytest.skip("TRAPLAKE_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def cli(capfd):
    """Run `traplake` in this process and require an exit code; `code=None` takes any."""

    def run(*arguments, code=0):
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        outcome = Outcome(ended.value.code or 0, *capfd.readouterr())
        assert code is None or outcome.code == code, outcome
        return outcome

    return run


@pytest.fixture
def build(cli, tmp_path):
    """`init` with these options, then `run`; returns the open study."""

    def run(*options, name="study", code=0):
        cli("init", tmp_path / name, *options)
        cli("run", tmp_path / name, code=code)
        return traplake.open(tmp_path / name)

    return run
