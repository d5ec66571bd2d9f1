import json

import numpy as np
import pytest
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.benchmark.views import animals, tile_predictions
from tests.sources.sahi_oracle import is_installed
from traplake.models.sliced import SlicedAsPaper
from traplake.vision import rle, scores
from traplake.vision.coco_writer import write_coco
from traplake.vision.detections import Detections

pytestmark = pytest.mark.skipif(not is_installed(), reason="SAHI 0.11.18 is not installed")

SIZE = (900, 760)


def both(truth, seed):
    from tests.models.sahi_merge import sliced_results

    tiles = tile_predictions(truth, seed=seed)
    predictions = [(tile, found.with_scores(found.scores - 0.2)) for tile, found in tiles]
    replay = (found for _, found in predictions)
    ours = SlicedAsPaper(lambda tile: next(replay))(np.zeros((SIZE[1], SIZE[0], 3), np.uint8))
    return ours, sliced_results(predictions, SIZE)


def ragged(truth, seed):
    """With holes and loose specks, as a network's masks have."""
    rng = np.random.default_rng(seed)
    crops = [crop ^ (rng.random(crop.shape) < 0.02) for crop in truth.crops()]
    return Detections.from_crops(truth.size, truth.bounds[:, :2], crops)


@pytest.mark.parametrize("seed", range(4))
def test_merged_masks_boxes_and_scores_are_sahis(seed):
    truth = animals(SIZE, 90, seed)
    ours, theirs = both(ragged(truth, seed) if seed % 2 else truth, seed)
    assert ours.scores.tolist() == [result["score"] for result in theirs]
    assert np.c_[ours.boxes[:, :2], ours.boxes[:, 2:] - ours.boxes[:, :2]].tolist() == [
        r["bbox"] for r in theirs
    ]
    drawn = (coco_mask.frPyObjects([ring for ring in r["segmentation"] if ring], *SIZE[::-1]) for r in theirs)
    assert rle.encode(ours) == [coco_mask.merge(parts)["counts"].decode() for parts in drawn]


def test_ap_is_that_of_sahis_evaluation(tmp_path):
    from sahi.scripts.coco_evaluation import evaluate_core

    truth = animals(SIZE, 120, seed=7)
    ours, theirs = both(truth, seed=7)
    write_coco(tmp_path / "truth.json", [("tray.png", truth)], scores=False)
    (tmp_path / "results.json").write_text(json.dumps(theirs))
    files = str(tmp_path / "truth.json"), str(tmp_path / "results.json")
    options = {"max_detections": 1000, "areas": [144, 1024, 10**10], "COCO": COCO, "COCOeval": COCOeval}
    expected = evaluate_core(*files, "segm", out_dir=str(tmp_path), **options)["eval_results"]
    names = {"ap": "", "ap50": "50", "ap75": "75", "ap_tiny": "_s", "ap_small": "_m", "ap_large": "_l"}
    assert scores.summary([scores.match(truth, ours, paper=True)]) == pytest.approx(
        {name: expected[f"segm_mAP{suffix}"] for name, suffix in names.items()}, abs=0.0005
    )
