import contextlib
import copy
import io
import json

import numpy as np
import pytest
from pycocotools import mask as oracle_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.vision.pictures import HEIGHT, WIDTH, boxes, coco, outlined, ring, write_json

KEYS = ("ap", "ap50", "ap75", "ap_tiny", "ap_small", "ap_large")


@pytest.fixture
def score(cli, tmp_path):
    def run(truth, results, *options):
        files = write_json(tmp_path / "truth.json", truth), write_json(tmp_path / "results.json", results)
        return json.loads(cli("score", *files, "--format", "json", *options).out)

    return run


def by_pycocotools(truth, results, kind):
    with contextlib.redirect_stdout(io.StringIO()):
        known = COCO()
        known.dataset = copy.deepcopy(truth)
        known.createIndex()
        evaluation = COCOeval(known, known.loadRes(copy.deepcopy(results)), kind)
        evaluation.params.maxDets = [10_000]
        evaluation.params.areaRng = [[0, 1e10], [0, 144 - 1e-9], [144, 1024 - 1e-9], [1024, 1e10]]
        evaluation.evaluate()
        evaluation.accumulate()
    table = evaluation.eval["precision"]
    parts = [
        table[..., 0, 0],
        table[0, ..., 0, 0],
        table[5, ..., 0, 0],
        *(table[..., at, 0] for at in (1, 2, 3)),
    ]
    return {
        key: part[part >= 0].mean() if (part >= 0).any() else None
        for key, part in zip(KEYS, parts, strict=True)
    }


def random_case(seed, classes):
    """Overlapping blobs of all sizes, with crowds, doubles, tied scores and photos that lack either side."""
    rng = np.random.default_rng(seed)

    def blob(centre, radius):
        angles = np.linspace(0, 2 * np.pi, 9)[:-1, None]
        return centre + radius * rng.uniform(0.5, 1.2, (8, 1)) * np.hstack([np.cos(angles), np.sin(angles)])

    def encoded(points):
        mask = oracle_masks.frPyObjects([points.ravel().tolist()], HEIGHT, WIDTH)[0]
        return {**mask, "counts": mask["counts"].decode()}

    photos, results = {}, []
    for number, count in enumerate([0, 12, *rng.integers(5, 30, 2)], 1):
        photos[f"{number}.jpg"] = entries = []
        for at in range(count + 3):
            points = blob(rng.uniform(0, (WIDTH, HEIGHT)), rng.choice([4, 8, 14, 30]))
            mask, crowd, category = encoded(points), rng.random() < 0.1, int(rng.integers(classes)) + 1
            if at < count:
                entries.append(
                    {
                        "segmentation": mask if crowd or at % 2 else [points.ravel().tolist()],
                        "bbox": oracle_masks.toBbox(mask).tolist(),
                        "area": int(oracle_masks.area(mask)),
                        "iscrowd": int(crowd),
                        "category_id": category,
                    }
                )
            for _ in range(rng.integers(3) * (number != 2)):
                moved = encoded(points + rng.normal(0, rng.choice([0.3, 1.5]), points.shape))
                entry = {"image_id": number, "category_id": category, "score": round(rng.random(), 1)}
                results.append({**entry, "segmentation": moved})
    return coco(photos, ["Diptera", "Araneae"][:classes]), results


@pytest.mark.parametrize("seed", range(12))
def test_scores_equal_pycocotools(score, seed):
    truth, results = random_case(seed, classes=1 + (seed % 4 == 0))
    ours = score(truth, results)
    assert {key: ours[key] for key in KEYS} == pytest.approx(by_pycocotools(truth, results, "segm"), abs=1e-9)
    boxed = {key: ours[f"box_{key}"] for key in KEYS}
    assert boxed == pytest.approx(by_pycocotools(truth, results, "bbox"), abs=1e-9)

    for entry in results:
        entry["bbox"] = (oracle_masks.toBbox(entry.pop("segmentation")) + 0.37).tolist()
    ours = score(truth, results)
    assert {key: ours[key] for key in KEYS} == pytest.approx(by_pycocotools(truth, results, "bbox"), abs=1e-9)


@pytest.mark.parametrize("count", [400, 3228])
def test_any_number_of_perfect_predictions_scores_one(score, count):
    entries = [
        {"segmentation": [ring(at % 80 * 100, at // 80 * 100, 9 + at % 40, 11)]} for at in range(count)
    ]
    truth = coco({"tray.jpg": entries}, size=(8192, 5464))
    scores = score(truth, [{**entry, "score": 0.9} for entry in truth["annotations"]])
    assert [scores[key] for key in KEYS] == [1, 1, 1, 1, 1, None]
    assert (scores["f1"], scores["count_error"], scores["predicted_count"]) == (1, 0, count)


def test_size_bins_use_the_masks_area_though_results_carry_a_box(score):
    truth = coco({"a.jpg": [{"segmentation": [ring(5, 5, 8, 8)]}]})
    thread = {"segmentation": [[100, 100, 102, 100, 152, 150, 150, 150]], "bbox": [100, 100, 52, 50]}
    results = [{**truth["annotations"][0], "score": 0.5}, {"image_id": 1, "score": 0.9, **thread}]
    results[1]["category_id"] = 1
    assert score(truth, results)["ap_tiny"] == pytest.approx(0.5)


def test_whole_files_are_paired_by_name_and_measured_per_photo(score):
    truth = coco({"a.jpg": outlined(4), "b.jpg": outlined(6), "c.jpg": outlined(2)})
    weak = outlined(6, score=0.2)[3:]
    results = coco({"other.jpg": outlined(9), "x/B.JPG": outlined(3, score=0.8) + weak, "a.jpg": outlined(5)})
    scores = score(truth, results, "--per-image", "--min-score", "0.5")
    assert [(each["true_count"], each["predicted_count"]) for each in scores["images"].values()] == [
        (4, 5),
        (6, 3),
        (2, 0),
    ]
    assert scores["images"]["b.jpg"]["ap"] == 1
    assert (scores["count_error"], scores["f1"]) == pytest.approx((6 / 12, 14 / 20))


def test_debris_is_not_scored_and_boxes_are_scored_as_boxes(score):
    entries = [{"bbox": box, "category_id": 1 + (at > 1)} for at, box in enumerate(boxes(5))]
    truth = coco({"a.jpg": entries}, ["debris", "insect"])
    results = coco({"a.jpg": outlined(5, score=1)[2:]})["annotations"]
    assert (score(truth, results)["ap"], score(truth, [])["ap"]) == (1, 0)


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ([{"image_id": 7, "bbox": [1, 1, 2, 2]}], "no image has the id 7"),
        ([{"image_id": 1, "bbox": [1, 1, 2, 2], "score": "high"}], "`score`"),
        (coco({"z.jpg": []}), "none of the photos"),
        (coco({"a.jpg": []}, size=(HEIGHT, WIDTH)), "EXIF"),
    ],
)
def test_results_for_other_photos_are_refused(cli, tmp_path, results, message):
    truth = write_json(tmp_path / "truth.json", coco({"a.jpg": outlined(2)}))
    error = cli("score", truth, write_json(tmp_path / "results.json", results), code=1).err
    assert message in error and "results.json" in error
