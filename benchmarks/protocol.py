"""What each difference between the authors' code and the `standard` protocol does to AP, one at a time.

python -m benchmarks.protocol [MODEL]...   (on the study of benchmarks.leaderboard, with its trained models)
"""

import sys

from benchmarks.common import print_table
from benchmarks.leaderboard import sticky_study
from tests.benchmark.views import animals, in_photo, tile_predictions
from traplake.lake.run import Run
from traplake.lake.store import Lake
from traplake.models.benchmark.contestants import Contestant
from traplake.models.sliced import PAPER_FLOOR, tile_views
from traplake.sources.photos import read_photo
from traplake.study import Study
from traplake.vision import scores
from traplake.vision.annotated import annotated_photos
from traplake.vision.merge import merge_views
from traplake.vision.merge_paper import drawn, merge_as_paper, traced


def variants(truth, views, tiles, swapped):
    """By name: the truth, the detections, and whether they are scored as the authors score."""
    merged, floored = merge_views(views, tiles), views.scores >= PAPER_FLOOR
    kept = merge_views(views[floored], tiles[floored])
    return {
        "`standard`": (truth, merged, False),
        "Red and blue swapped": (truth, merge_views(*swapped), False),
        "Labels 1 px up and left (the worst crop offset)": (truth.moved(-1, -1, truth.size), merged, False),
        "Sizes taken from boxes": (truth, merged, True),
        "Score floor of 0.25": (truth, kept, False),
        "Floor, and masks shrunk by polygons": (truth, drawn(kept.size, traced(kept), kept.scores), False),
        "Floor, polygons, and merged on boxes (`paper`)": (truth, merge_as_paper(views[floored]), True),
    }


def column(by_photo):
    cells = {}
    for name in by_photo[0]:
        matches = [scores.match(*each[name][:2], paper=each[name][2]) for each in by_photo]
        summary = scores.summary(matches)
        cells[name] = " / ".join(f"{100 * summary[key]:.1f}" for key in ("ap", "ap50", "ap_tiny"))
    return cells


if __name__ == "__main__":
    study = Study.load(sticky_study())
    photos = [photo for photo in annotated_photos(Run(study, Lake(study.lake))) if photo.split == "val"]
    perfect = [in_photo(tile_predictions(photo.animals), photo.animals.size) for photo in photos]
    columns = {
        "True masks": column([variants(p.animals, *v, v) for p, v in zip(photos, perfect, strict=True)])
    }
    for name in sys.argv[1:] or ["traynet", "mask-rcnn"]:
        predict, by_photo = Contestant(study, name, "paper").model.predict, []
        for photo in photos:
            pixels = read_photo(photo.location)
            usual, swapped = (tile_views(shown, predict, 512, 0.6) for shown in (pixels, pixels[..., ::-1]))
            by_photo.append(variants(photo.animals, *usual, swapped))
        columns[name] = column(by_photo)
    rows = [[name, *(cells[name] for cells in columns.values())] for name in columns["True masks"]]
    print_table(["AP / AP50 / AP tiny", *columns], rows)

    crowded = animals((8192, 5464), 3228)
    capped = [scores.summary([scores.match(crowded, crowded, paper=paper)])["ap"] for paper in (False, True)]
    print(
        "3,228 perfect masks in one photo: AP {:.1%} under `standard`, {:.1%} under `paper`.".format(*capped)
    )
