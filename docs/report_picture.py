"""Simulates a study and saves a picture of its report.

python -m docs.report_picture
"""

import subprocess
from pathlib import Path

from benchmarks.common import TRAPLAKE, work_folder
from tests.browser import open_page
from traplake.simulate.community import simulate_community
from traplake.simulate.study import write_study
from traplake.study_file import create_study

study = work_folder("report-picture")
if not (study / "study.toml").exists():
    community = simulate_community(1, samples=30, sites=5, animals=110)
    settings = write_study(study, community, sorted_samples=6, pairs=2500)
    (study / "inputs" / "photos" / "S18.jpg").unlink()
    create_study(study, settings | {"publish": {"title": "A simulated summer of Malaise trapping"}})
for command in ("run", "report"):
    subprocess.run([*TRAPLAKE, command, study], check=True)
with open_page(1240, 1000) as page:
    page.goto((study / "exports" / "report.html").resolve().as_uri())
    last = page.locator("#catches .cards").nth(1).bounding_box()
    top = {"x": 0, "y": 0, "width": 1240, "height": last["y"] + last["height"] + 12}
    page.screenshot(path=Path(__file__).parent / "images" / "report.png", full_page=True, clip=top)
