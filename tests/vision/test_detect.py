import json

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from tests.vision.pictures import HEIGHT, WIDTH, boxes, coco, outlined, save, tray, write_json
from traplake.simulate.trays_sprites import draw_animal
from traplake.sources.coco import read_coco
from traplake.sources.coco_masks import masks_of

PLUG_IN = """
from traplake.vision.detections import Detections

class Model:
    threshold = 0.7

    def __call__(self, pixels):
        return Detections.from_boxes(pixels.shape[1::-1], [[0, 0, 9, 9]] * 3, [0.9, 0.6, 0.1])

def wrong(pixels):
    return []
"""


@pytest.fixture
def detect(cli, tmp_path):
    def run(photo, *options, model="watershed"):
        path = save(tmp_path / "photo.png", photo) if isinstance(photo, np.ndarray) else photo
        cli("detect", path, "--out", tmp_path / "found.json", "--model", model, *options)
        file = read_coco(str(tmp_path / "found.json"))
        return masks_of(file, file.images[0], scored=True)

    return run


def test_the_result_is_a_whole_coco_file_and_a_bad_photo_costs_only_itself(cli, tmp_path):
    save(tmp_path / "in/a.jpg", tray(7, qr="a"))
    save(tmp_path / "in/more/b.png", tray(0))
    (tmp_path / "in/a2.jpg").write_bytes(b"not a photo")
    options = "--out", tmp_path / "out.json", "--model", "watershed", "--overlays", tmp_path / "in"
    assert cli("detect", tmp_path / "in", *options, code=1).err.count("a2.jpg") == 1

    found = COCO(tmp_path / "out.json")
    assert [image["file_name"] for image in found.imgs.values()] == ["a.jpg", "more/b.png"]
    assert [entry["bbox"] for entry in found.anns.values()] == boxes(7)
    assert all(
        found.annToMask(each).sum() == each["area"] and each["score"] > 0.5 for each in found.anns.values()
    )
    drawn = np.asarray(Image.open(tmp_path / "in/a.jpg.overlay.jpg"), int)
    assert np.ptp(drawn[12, 12:32], axis=1).min() > 60 > np.ptp(drawn[60:100], axis=2).max()


def test_masks_are_in_the_frame_of_the_photo_as_displayed(detect, tmp_path):
    found = detect(save(tmp_path / "turned.jpg", np.rot90(tray(1)), orientation=6))
    assert (found.size, found.bounds.tolist()) == ((WIDTH, HEIGHT), [[12, 12, 32, 22]])


@pytest.mark.parametrize("light", ["dim", "uneven", "yellow", "black"])
def test_the_watershed_takes_its_threshold_from_the_background(detect, light):
    pixels = tray(30).astype(float)
    slope = np.linspace(0.5, 1.05, WIDTH)[:, None]
    lit = {
        "dim": pixels * 0.5,
        "uneven": pixels * slope,
        "yellow": pixels * [1, 0.9, 0.2],
        "black": 255 - pixels,
    }
    noisy = lit[light] + np.random.default_rng(0).normal(0, 2, pixels.shape)
    assert detect(noisy.clip(0, 255).astype(np.uint8)).areas == pytest.approx([200] * 30, abs=10)


def test_a_large_animal_is_whole_and_a_midge_in_its_box_is_another(detect):
    pixels = np.full((1100, 1100, 3), 230, np.uint8)
    cv2.line(pixels, (200, 200), (880, 880), (50, 40, 30), 24)
    cv2.ellipse(pixels, (700, 300), (9, 4), 0, 0, 360, (50, 40, 30), -1)
    found = detect(pixels)
    assert (len(found), found.areas.sum()) == (2, (pixels[..., 0] < 99).sum())
    assert (found.bounds[:, 2] - found.bounds[:, 0]).max() > 700


def test_the_network_keeps_a_700_px_fly_whole_and_a_midge_in_its_box_apart(detect):
    rng, pixels = np.random.default_rng(0), np.full((1200, 1200, 3), 232, np.uint8)
    fly, midge = (draw_animal(rng, "Diptera", length) for length in (550, 20))
    room = cv2.distanceTransform((~fly.mask).view(np.uint8), cv2.DIST_L2, 3)[30:-60, 30:-60]
    gap = np.add(np.unravel_index(room.argmax(), room.shape), 30)
    for sprite, (y, x) in ((fly, (200, 200)), (midge, gap + 200)):
        under = pixels[y : y + sprite.mask.shape[0], x : x + sprite.mask.shape[1]]
        under[:] = sprite.rgba[..., :3] + (1 - sprite.rgba[..., 3:] / 255) * under
    small, large = sorted(detect(pixels, model="traynet").areas)
    assert max(fly.mask.shape) >= 700
    assert (small, large) == (
        pytest.approx(midge.mask.sum(), rel=0.5),
        pytest.approx(fly.mask.sum(), rel=0.15),
    )


def test_a_u_shape_across_the_usual_tile_edge_keeps_its_area(detect):
    pixels = np.full((1024, 1024, 3), 230, np.uint8)
    pixels[480:560, 100:160], pixels[480:540, 115:145] = 40, 230
    assert detect(pixels).areas.tolist() == [80 * 60 - 60 * 30]


def test_recall_is_reported_for_each_size(cli, detect, tmp_path):
    pixels, entries = tray(0), []
    for at, side in enumerate([4, 8, 16, 32]):
        pixels[50 : 50 + side, 20 + 60 * at : 20 + 60 * at + side] = 40
        entries += [{"bbox": [20 + 60 * at, y, side, side]} for y in (50, 150)[: 1 + (side == 16)]]
    detect(pixels)
    truth = write_json(tmp_path / "truth.json", coco({"photo.png": entries}))
    scores = json.loads(cli("score", truth, tmp_path / "found.json", "--format", "json").out)
    assert [scores[f"recall_{size}"] for size in ("tiny", "small", "large")] == [1, 0.5, 1]


def test_a_model_plugs_in_and_min_score_replaces_its_threshold(detect, tmp_path, monkeypatch):
    (tmp_path / "own_model.py").write_text(PLUG_IN)
    assert detect(tray(1), model=f"{tmp_path}/own_model.py:Model").scores.tolist() == [0.9]
    monkeypatch.syspath_prepend(tmp_path)
    assert len(detect(tray(1), "--min-score", "0", model="own_model:Model")) == 3


def test_predictions_made_elsewhere_are_a_model(detect, tmp_path):
    results = write_json(tmp_path / "theirs.json", coco({"x.png": [], "photo.png": outlined(4, score=0.3)}))
    assert detect(tray(1), model=results).areas.tolist() == [200] * 4


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("yolo", "watershed"),
        ("no.such:thing", "no no.such"),
        ("{}:absent", "`absent`"),
        ("{}:wrong", "must return"),
    ],
)
def test_a_model_that_cannot_be_used_is_bad_usage(cli, tmp_path, model, message):
    (tmp_path / "m.py").write_text(PLUG_IN)
    options = "--out", tmp_path / "out.json", "--model", model.format(tmp_path / "m.py")
    assert message in cli("detect", save(tmp_path / "a.png", tray(1)), *options, code=2).err


def test_a_photo_is_never_overwritten(cli, tmp_path):
    photo = save(tmp_path / "a.png", tray(1))
    assert "one of the photos" in cli("detect", tmp_path, "--out", photo, code=2).err
