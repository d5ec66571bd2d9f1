import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]


def test_the_demo_runs_from_a_wheel_beside_a_users_own_modules(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    for name in ("models", "assets"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")

    def python(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    assert str(tmp_path) in python("-c", "import traplake.models as m; print(m.__file__)")
    shown = python("-m", "traplake", "demo")
    estimates, read_shares = map(
        float, re.search(r"([\d.]+) for the estimates, ([\d.]+) for read", shown).groups()
    )
    assert estimates < 0.75 * read_shares
    assert "Chironomidae" in shown


def test_the_demo_leaves_a_folder_with_other_files_alone(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "holds other files" in cli("demo", tmp_path, code=2).err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
