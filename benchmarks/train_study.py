"""`traplake train` at its defaults on `sticky-masks/train.json`, scored on `val.json`, which it never sees.

    python -m benchmarks.train_study [shipped] [trays]

`trays` starts from weights that have seen no sticky card, which is a new user's case.
"""

import os
import shutil
import subprocess
import sys

import tomlkit

from benchmarks.common import TRAPLAKE, data_folder, print_table, timed, work_folder
from benchmarks.detect_accuracy import COLUMNS, measure, val_json
from benchmarks.train_shipped import trays_only
from traplake.models.traynet.detector import SHIPPED, TrayNet


def train_from(name: str) -> list[list[object]]:
    start, data = SHIPPED if name == "shipped" else trays_only(), data_folder() / "sticky-masks"
    study = work_folder("train_study") / name
    shutil.rmtree(study, ignore_errors=True)
    inputs = ["--images", data / "images", "--annotations", data / "train.json"]
    subprocess.run([*TRAPLAKE, "init", study, *inputs], check=True)
    settings = tomlkit.parse((study / "study.toml").read_text())
    settings.setdefault("training", {})["start"] = str(start)
    (study / "study.toml").write_text(tomlkit.dumps(settings))

    before = os.times()
    timing = timed([*TRAPLAKE, "train", study], stdout=sys.stderr)
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    (trained,) = (study / "models").glob("*.onnx")
    rows = {"before": (start, "", ""), "after": (trained, timing.seconds / 60, cpu / 60)}
    return [
        [name, when, *minutes, *map(measure(TrayNet(weights), val_json()).get, COLUMNS)]
        for when, (weights, *minutes) in rows.items()
    ]


if __name__ == "__main__":
    results = [row for name in sys.argv[1:] or ("shipped", "trays") for row in train_from(name)]
    print_table(["Start", "Training", "Minutes", "CPU minutes", *COLUMNS.values()], results)
