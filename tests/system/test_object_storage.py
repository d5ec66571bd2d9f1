import contextlib
import json
import shutil
import socket
import subprocess
import time

import fsspec
import polars as pl
import pytest

from tests.system.studies import differing, run_process, tables

KEY, SECRET = "TESTKEY7Q2", "test-secret-4f9c1e"
_SERVICES = ("master", "volume", "filer", "s3")


def free_ports(count):
    with contextlib.ExitStack() as held:
        return [
            held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """SeaweedFS on loopback with one bucket, and the environment that leads to it."""
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS is not installed")
    folder = tmp_path_factory.mktemp("seaweed")
    user = {"name": "tests", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    names = [f"-{service}.port{kind}" for service in _SERVICES for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = ["-ip=127.0.0.1", "-dir=.", "-s3", "-s3.config=users.json", "-s3.port.iceberg=0"]
    options += ["-master.electionTimeout=1s", "-master.volumeSizeLimitMB=64", "-volume.max=30"]
    options += ["-volume.minFreeSpace=10MiB", *(f"{name}={port}" for name, port in ports.items())]
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['-s3.port']}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with (
        subprocess.Popen(["weed", "server", *options], cwd=folder, stderr=subprocess.DEVNULL) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            for name, value in environment.items():
                patch.setenv(name, value)
            while server.poll() is None:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", ports["-s3.port"])):
                    break
                time.sleep(0.2)
            store = fsspec.filesystem("s3", use_listings_cache=False)
            store.mkdir("traps")
            yield store
        finally:
            server.kill()


def test_inputs_and_lake_on_s3_give_the_local_tables_and_store_no_credentials(cli, s3, fresh, expected):
    s3.put(str(fresh / "inputs"), "traps/inputs", recursive=True)
    shutil.rmtree(fresh / "inputs")
    settings = fresh / "study.toml"
    text = settings.read_text().replace('"inputs/', '"s3://traps/inputs/')
    settings.write_text(text.replace('# lake = "lake"', 'lake = "s3://traps/lake"'))

    outcome = cli("run", fresh)

    def without_bucket(frame):
        return frame.with_columns(pl.col(pl.String).str.replace_all("s3://traps/", "", literal=True))

    assert differing({name: without_bucket(frame) for name, frame in tables(fresh).items()}, expected) == []
    assert not (fresh / "lake").exists()
    assert "Up to date" in cli("run", fresh).err
    written = [path.read_bytes() for path in fresh.rglob("*") if path.is_file()]
    written += [*s3.cat("traps/lake", recursive=True, on_error="omit").values(), outcome.err.encode()]
    assert not any(secret.encode() in content for content in written for secret in (KEY, SECRET))


def test_a_wrong_key_gives_a_message(s3, tmp_path):
    refused = run_process("init", tmp_path, "--images", "s3://traps/photos", AWS_SECRET_ACCESS_KEY="wrong")
    assert refused.returncode in (1, 2)
    assert "s3://traps/photos" in refused.stderr
    assert "Traceback" not in refused.stderr


@pytest.mark.parametrize(
    "url", [f"s3://{KEY}:{SECRET}@traps/photos", f"http://127.0.0.1:1/sheet.csv?X-Amz-Signature={SECRET}"]
)
def test_credentials_in_a_url_are_refused_and_not_repeated(cli, tmp_path, url):
    assert SECRET not in cli("init", tmp_path / "study", "--images", url, code=1).err
    assert not (tmp_path / "study").exists()
