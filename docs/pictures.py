"""Simulates a study and saves the README's pictures of it.

python -m docs.pictures
"""

import subprocess
from pathlib import Path
from urllib.parse import quote

from benchmarks.common import TRAPLAKE, work_folder
from tests.browser import open_page, serve_ui
from traplake.models.traynet.detector import TrayNet
from traplake.simulate.community import simulate_community
from traplake.simulate.study import write_study
from traplake.simulate.trays import simulate_tray
from traplake.study_file import create_study
from traplake.vision.overlays import jpeg, overlay

IMAGES = Path(__file__).with_name("images")
ASSETS = "libraries raw_reads cluster_reads specimens images image_detections image_counts abundance"


def simulated_study():
    study = work_folder("pictures")
    if not (study / "study.toml").exists():
        community = simulate_community(1, samples=30, sites=5, animals=110)
        settings = write_study(study, community, sorted_samples=6, pairs=2500)
        (study / "inputs" / "photos" / "S18.jpg").unlink()
        create_study(study, settings | {"publish": {"title": "A simulated summer of Malaise trapping"}})
    for command in ("run", "report"):
        subprocess.run([*TRAPLAKE, command, study], check=True)
    return study


def report(study):
    with open_page(1240, 1000) as page:
        page.goto((study / "exports" / "report.html").resolve().as_uri())
        last = page.locator("#catches .cards").nth(1).bounding_box()
        top = {"x": 0, "y": 0, "width": 1240, "height": last["y"] + last["height"] + 12}
        page.screenshot(path=IMAGES / "report.png", full_page=True, clip=top)


def lineage(study):
    selection = " or ".join(f'key:"{name}"' for name in ASSETS.split())
    with open_page(2100, 1600) as page, serve_ui(study) as addresses:
        page.goto(f"{addresses['Dagster']}/asset-groups~{quote(selection)}/")
        page.get_by_role("button", name="Materialize all").hover()
        page.wait_for_timeout(5000)
        page.keyboard.press("Alt+e")
        page.get_by_text("Materialized").nth(len(ASSETS.split()) - 1).wait_for()
        # The edges are drawn after the assets.
        page.wait_for_timeout(5000)
        rows = [each.bounding_box()["y"] for each in page.get_by_text("Materialized").all()]
        top, bottom = min(rows) - 180, max(rows) + 80
        graph = {"x": 600, "y": top, "width": 1445, "height": bottom - top}
        page.screenshot(path=IMAGES / "lineage.png", clip=graph)


def tray():
    community, detector = simulate_community(7, animals=260), TrayNet()
    pixels = simulate_tray(community.catches[0], community.taxa, 7).pixels
    found = detector(pixels)
    (IMAGES / "tray.jpg").write_bytes(jpeg(overlay(pixels, found[found.scores >= detector.threshold])))


if __name__ == "__main__":
    tray()
    report(folder := simulated_study())
    lineage(folder)
