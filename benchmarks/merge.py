"""Merging the tiles of a crowded tray: both protocols against SAHI 0.11.18, on the same predictions.

python -m benchmarks.merge   (SAHI needs the environment of environment.yml)
"""

import multiprocessing
import resource
import time
import timeit

from benchmarks.common import print_table
from tests.benchmark.views import animals, in_photo, tile_predictions
from traplake.vision import scores
from traplake.vision.merge import merge_views
from traplake.vision.merge_paper import merge_as_paper

SIZE, ANIMALS = (8192, 5464), 3000


def sahi_merge(predictions):
    """Only the merge is left to time: SAHI's polygons are traced beforehand."""
    from sahi.postprocess.combine import GreedyNMMPostprocess

    from tests.models.sahi_merge import objects_of

    objects = [
        found.get_shifted_object_prediction()
        for tile, masks in predictions
        for found in objects_of(masks, tile[:2].tolist(), list(SIZE[::-1]))
    ]
    return lambda: GreedyNMMPostprocess(0.5, "IOS", class_agnostic=True)(list(objects))


def measure(method: str) -> list[object]:
    truth = animals(SIZE, ANIMALS, longest=200)
    predictions = list(tile_predictions(truth, seed=0))
    views, tiles = in_photo(predictions, SIZE)
    ours = {"standard": lambda: merge_views(views, tiles), "paper": lambda: merge_as_paper(views)}
    merge = ours.get(method) or sahi_merge(predictions)
    merged = merge()
    seconds = min(timeit.repeat(merge, timer=time.process_time, repeat=2, number=1))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    ap50 = scores.summary([scores.match(truth, merged)])["ap50"] if method in ours else ""
    return [method, len(views), seconds, peak_gb, len(merged), ap50]


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = pool.map(measure, ["standard", "paper", "SAHI 0.11.18"], chunksize=1)
    header = ["Merge", "Tile masks", "CPU seconds", "Peak GB", "Animals", "AP50", "Speed against SAHI"]
    print_table(header, [[*row, rows[-1][2] / row[2]] for row in rows])
