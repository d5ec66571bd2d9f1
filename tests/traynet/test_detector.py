import functools
import json
import subprocess
import sys

import cv2
import numpy as np
import pytest

from traplake.errors import DataError
from traplake.models.onnx_runtime import OnnxNetwork
from traplake.models.traynet import detector as windows
from traplake.models.traynet.detector import SHIPPED, TrayNet
from traplake.simulate.community import simulate_community
from traplake.simulate.trays import simulate_tray
from traplake.simulate.trays_scene import Scene
from traplake.simulate.trays_sprites import draw_animal
from traplake.vision import scores
from traplake.vision.detections import Detections
from traplake.vision.overlaps import mask_overlaps


@pytest.fixture(scope="module")
def traynet():
    return TrayNet()


@pytest.fixture(scope="module")
def tray():
    community = simulate_community(11, samples=1, animals=120)
    return simulate_tray(community.catches[0], community.taxa, px_per_mm=10)


def counted(traynet, pixels):
    found = traynet(pixels)
    return found[found.scores >= traynet.threshold]


def laid_out(size, *placed):
    """A clean tray with each sprite at its corner."""
    scene = Scene(np.random.default_rng(0), *size, floor=(235, 235, 235))
    for sprite, corner in placed:
        scene.paint(sprite, *corner)
    truth = Detections.from_crops(
        size, [corner for _, corner in placed], [sprite.mask for sprite, _ in placed]
    )
    return scene.photograph((1, 1, 1), 0.03, 0.6, 1.5), truth


def test_a_tray_with_touching_animals_debris_and_a_label_is_counted(traynet, tray):
    matches = [scores.match(tray.animals, traynet(tray.pixels))]
    result = scores.at_threshold(matches, traynet.threshold)
    assert result["f1"] > 0.88
    assert result["count_error"] < 0.07
    assert scores.summary(matches)["ap"] > 0.55


def test_windows_leave_no_seam(traynet, tray, monkeypatch):
    results = []
    for side in (4096, 160):
        monkeypatch.setattr(windows, "_WINDOW_PX", side)
        results.append(counted(traynet, tray.pixels[:800, :960]))
    whole, pieced = results
    assert len(whole) > 20
    assert scores.at_threshold([scores.match(whole, pieced, ious=[0.8])], 0)["f1"] > 0.96


def test_a_700_px_animal_across_four_windows_is_one_whole_mask(traynet):
    moth = draw_animal(np.random.default_rng(1), "Lepidoptera", 520)
    assert max(moth.mask.shape) >= 700
    pixels, truth = laid_out((1400, 1400), (moth, (300, 300)))
    found = counted(traynet, pixels)
    assert len(found) == 1
    assert scores.match(truth, found, ious=[0.8]).truth[0, 0, 0] == 0


def test_a_midge_inside_a_long_legged_animals_box_is_a_second_animal(traynet):
    rng = np.random.default_rng(2)
    spider, midge = draw_animal(rng, "Araneae", 130), draw_animal(rng, "Diptera", 26)
    room = cv2.distanceTransform(np.pad(~spider.mask, 1).view(np.uint8), cv2.DIST_L2, 3)
    y, x = np.unravel_index(room.argmax(), room.shape)
    pixels, truth = laid_out((500, 500), (spider, (80, 80)), (midge, (65 + x, 65 + y)))
    assert len(mask_overlaps(truth[0], truth[1])[0]) == 0
    assert sorted(scores.match(truth, counted(traynet, pixels)).truth[0, 0]) == [0, 1]


@pytest.mark.parametrize(("length_px", "least_found"), [(8, 8), (16, 14), (32, 15)])
def test_small_animals_are_found(traynet, length_px, least_found):
    rng = np.random.default_rng(length_px)
    corners = [(20 + 90 * (at % 4), 20 + 90 * (at // 4)) for at in range(16)]
    pixels, truth = laid_out((400, 400), *((draw_animal(rng, "Diptera", length_px), at) for at in corners))
    assert (
        scores.match(truth, counted(traynet, pixels), "box", [0.25]).truth[0, 0] >= 0
    ).sum() >= least_found


def test_a_rim_and_a_label_are_no_animals(traynet):
    scene = Scene(np.random.default_rng(0), 640, 480, floor=(235, 235, 235))
    scene.add_rim(30)
    scene.add_label("GUSA7Z", 5, (200, 120))
    assert len(counted(traynet, scene.photograph((1, 1, 1), 0.1, 0.6, 2))) == 0


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (17, 65), (16, 33_000)])
@pytest.mark.parametrize("grey", [0, 255])
def test_a_blank_photo_of_any_shape_holds_nothing(traynet, shape, grey):
    found = counted(traynet, np.full((*shape, 3), grey, np.uint8))
    assert (len(found), found.size) == (0, shape[::-1])


def test_the_number_of_cores_changes_nothing(traynet, tray, monkeypatch):
    monkeypatch.setattr(windows, "core_count", lambda: 1)
    one, all_cores = (model(tray.pixels[:600, :900]) for model in (TrayNet(), traynet))
    assert np.array_equal(one.runs, all_cores.runs)
    assert np.array_equal(one.scores, all_cores.scores)


@pytest.mark.parametrize("content", [None, b"", b"<html>", SHIPPED.read_bytes()[:100_000]], ids=range(4))
def test_missing_or_damaged_weights_are_named(tmp_path, content):
    if content is not None:
        (tmp_path / "own.onnx").write_bytes(content)
    with pytest.raises(DataError, match=r"own\.onnx"):
        TrayNet(tmp_path / "own.onnx")


def test_detect_uses_small_shipped_weights_without_torch_or_telemetry(tmp_path, tray):
    assert SHIPPED.stat().st_size <= 15e6
    cv2.imwrite(str(tmp_path / "tray.png"), tray.pixels[:500, :700, ::-1])
    script = (
        "import atexit, sys; from traplake.cli import main; "
        "atexit.register(lambda: print(*(name for name, module in sys.modules.items() if module))); main()"
    )
    command = [sys.executable, "-c", script, "detect", "tray.png", "--out", "found.json"]
    loaded = set(
        subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.split()
    )
    assert "openvino" in loaded
    assert not loaded & {"torch", "openvino_telemetry"}
    assert len(json.loads((tmp_path / "found.json").read_text())["annotations"]) > 5


def test_real_sticky_cards_are_counted_no_worse_than_the_figures_say(traynet, data):
    from benchmarks.detect_accuracy import measure, val_json

    result = measure(traynet, val_json())
    assert result["f1"] >= 0.8
    assert result["predicted_count"] == pytest.approx(result["true_count"], rel=0.2)


def test_integers_find_what_floats_do(traynet, tray, monkeypatch):
    monkeypatch.setattr(windows, "OnnxNetwork", functools.partial(OnnxNetwork, exact=True))
    in_floats, in_integers = counted(TrayNet(), tray.pixels), counted(traynet, tray.pixels)
    assert len(in_integers) == pytest.approx(len(in_floats), rel=0.03)
    assert scores.summary([scores.match(in_floats, in_integers)])["ap75"] > 0.9
