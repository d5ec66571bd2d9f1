"""Model-labelled masks for sticky-boxes, from real SAM 2.1 tiny through `traplake outline`.

python -m benchmarks.sam_labels   (needs the environment of environment.yml; prints the COCO file's path)
"""

import subprocess

from benchmarks.common import TRAPLAKE, data_folder, work_folder
from benchmarks.sam import WEIGHTS
from traplake.study_file import create_study

if __name__ == "__main__":
    study, data = work_folder("sam-labels"), data_folder() / "sticky-boxes"
    if not (study / "study.toml").exists():
        inputs = {"images": [str(data / "images")], "annotations": [{"file": str(data / "instances.json")}]}
        settings = {
            "vision": {"detector": "watershed"},
            "benchmark": {"sam": {"weights": WEIGHTS, "bfloat16": True}},
        }
        create_study(study, {"inputs": inputs, **settings})
    subprocess.run([*TRAPLAKE, "outline", study], check=True)
