"""The leaderboard on sticky-masks, through `traplake benchmark`. Training resumes and is kept.

python -m benchmarks.leaderboard [MODEL]...   (the paper's three need the environment of environment.yml)
"""

import subprocess
import sys
from pathlib import Path

import traplake
from benchmarks.common import TRAPLAKE, data_folder, print_table, work_folder
from traplake.models.paper_models import TRAINABLE, last_training
from traplake.study import Study

MODELS = ("watershed", "traynet", "mask-rcnn", "mask2former", "mask-dino")
STEPS = 300
_BOARD = """
SELECT model, printf('%.1f (%.1f–%.1f)', 100 * ap, 100 * ap_lower, 100 * ap_upper) AS "AP (90% interval)",
    100 * ap50 AS AP50, 100 * ap75 AS AP75, f1 AS F1, 100 * count_error AS "Count error, %",
    abundance_error AS "Abundance error", seconds_per_tray AS "Seconds a photo",
    training AS Training, protocol
FROM leaderboard ORDER BY ap DESC
"""


def sticky_study() -> Path:
    study, data = work_folder("leaderboard"), data_folder() / "sticky-masks"
    if not (study / "study.toml").exists():
        splits = [f"--annotations={split}={data / split}.json" for split in ("train", "val")]
        subprocess.run([*TRAPLAKE, "init", study, "--images", data / "images", *splits], check=True)
    return study


if __name__ == "__main__":
    study, names = sticky_study(), sys.argv[1:] or MODELS
    models = [f"--model={name}" for name in names]
    for name in set(names) & set(TRAINABLE):
        if not last_training(Study.load(study), name):
            subprocess.run([*TRAPLAKE, "train", study, "--model", name, "--steps", str(STEPS)], check=True)
    for protocol in ("standard", "paper"):
        subprocess.run(
            [*TRAPLAKE, "benchmark", study, *models, "--protocol", protocol], stdout=sys.stderr, check=True
        )
        board = traplake.open(study).sql(_BOARD).filter(protocol=protocol).drop("protocol")
        print(f"Protocol `{protocol}`:\n")
        print_table(board.columns, [list(row) for row in board.rows()])
