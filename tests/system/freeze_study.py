"""Stores a tiny simulated study in the current format, for all later versions to open.

Run `python -m tests.system.freeze_study` once for each new format version.
"""

import contextlib
import shutil
import sqlite3
import tarfile
import tempfile
from pathlib import Path

from tests.system.studies import run_process
from traplake.layout import FORMAT_VERSION
from traplake.simulate.community import simulate_community
from traplake.simulate.study import write_study
from traplake.study import ORIGIN_FILE
from traplake.study_file import create_study

FORMATS = Path(__file__).with_name("formats")


def forget_place(study):
    (study / ORIGIN_FILE).unlink()
    shutil.rmtree(study / "dagster")
    store = study / "mlflow" / "mlflow.db"
    with contextlib.closing(sqlite3.connect(store)) as database:
        script = "\n".join(database.iterdump()).replace(str(study), "/study")
    store.unlink()
    with contextlib.closing(sqlite3.connect(store)) as database:
        database.executescript(script)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        study, community = Path(folder).resolve(), simulate_community(2, species=8, samples=3, animals=12)
        create_study(study, write_study(study, community, sorted_samples=2, pairs=120))
        run_process("run", study).check_returncode()
        forget_place(study)
        with tarfile.open(FORMATS / f"{FORMAT_VERSION}.tar.xz", "x:xz") as archive:
            archive.add(study, "study")
