"""`traplake score` against pycocotools and hotcoco on a crowded tray, as whole processes."""

import json
import subprocess
import sys

import numpy as np

from benchmarks.common import TRAPLAKE, print_table, timed, work_folder
from traplake.vision.coco_writer import write_coco
from traplake.vision.detections import Detections

SIZE, ANIMALS = (8192, 5464), 3228

PEER = """
import json, sys
library, truth, results, out = sys.argv[1:]
if library == "hotcoco":
    from hotcoco import COCO, COCOeval
else:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval
known = COCO(truth)
evaluation = COCOeval(known, known.loadRes(results), "segm")
evaluation.params.maxDets = [10_000]
evaluation.params.areaRng = [[0, 1e10], [0, 143.5], [144, 1023.5], [1024, 1e10]]
evaluation.evaluate()
evaluation.accumulate()
table = evaluation.eval["precision"][:, :, 0, :, 0]
parts = [table[..., 0], table[0, :, 0], table[5, :, 0], table[..., 1], table[..., 2], table[..., 3]]
open(out, "w").write(json.dumps([part.mean() for part in parts]))
"""


def ellipses(centres, areas, angles, scores=None):
    crops, corners = [], []
    for centre, area, angle in zip(centres, areas, angles, strict=True):
        long = np.sqrt(2.5 * area / np.pi)
        corners.append(corner := np.floor(centre - long).astype(int))
        y, x = np.indices([int(2 * long) + 2] * 2) + (corner - centre)[::-1, None, None]
        along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        crops.append(along**2 + (2.5 * across) ** 2 < long**2)
    return Detections.from_crops(SIZE, corners, crops, scores)


def write_case(truth, results):
    """Animals of MassID45's sizes. Nine in ten are found a little off, and one detection in ten is wrong."""
    rng = np.random.default_rng(0)
    centres, angles = rng.uniform(0, SIZE, (2 * ANIMALS, 2)), rng.uniform(0, np.pi, 2 * ANIMALS)
    areas = rng.lognormal(np.log(343), 1.5, 2 * ANIMALS).clip(15, 83_000)
    write_coco(
        truth, [("tray.jpg", ellipses(centres[:ANIMALS], areas[:ANIMALS], angles[:ANIMALS]))], scores=False
    )
    scores = np.append(rng.beta(5, 2, ANIMALS), rng.beta(2, 5, ANIMALS))
    found = ellipses(centres + rng.normal(0, 1, centres.shape), areas, angles, scores)[
        ANIMALS // 10 : ANIMALS // 10 + ANIMALS
    ]
    write_coco(results, [("tray.jpg", found)])
    # With a `bbox`, the peers would take a detection's size from its box.
    entries = [
        {k: v for k, v in each.items() if k != "bbox"}
        for each in json.loads(results.read_text())["annotations"]
    ]
    results.write_text(json.dumps(entries))
    return len(found)


def main():
    folder = work_folder("score")
    truth, results, out = (folder / f"{name}.json" for name in ("truth", "results", "peer"))
    print(f"{ANIMALS:,} animals, {write_case(truth, results):,} detections\n")
    command = [*TRAPLAKE, "score", truth, results, "--format", "json"]
    ours = timed(command, repeats=3)
    scores = list(json.loads(subprocess.run(command, capture_output=True, check=True).stdout).values())[:6]
    rows = [["traplake score (masks and boxes)", ours.seconds, ours.peak_gb, 1.0, ""]]
    for library in sys.argv[1:] or ("pycocotools", "hotcoco"):
        peer = timed([sys.executable, "-c", PEER, library, truth, results, out])
        gap = np.abs(np.subtract(json.loads(out.read_text()), scores)).max()
        rows.append([f"{library} (masks)", peer.seconds, peer.peak_gb, peer.seconds / ours.seconds, gap])
    print_table(["Scorer", "Seconds", "Peak GB", "Times ours", "Largest difference in AP"], rows)


if __name__ == "__main__":
    main()
