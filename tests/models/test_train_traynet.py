import json

import numpy as np
import pytest
import torch
from PIL import Image

from traplake.models import detector, tracking
from traplake.models.onnx_runtime import OnnxNetwork
from traplake.models.traynet import fitting, geometry, lessons
from traplake.models.traynet.detector import SHIPPED, TrayNet
from traplake.models.traynet.views import Example, Source, View
from traplake.models.traynet.weights import load_weights, save_weights
from traplake.simulate.community import simulate_community
from traplake.simulate.trays import simulate_tray
from traplake.study import Study
from traplake.vision.coco_writer import write_coco

COMMUNITY = simulate_community(5, species=9, samples=4, animals=40)


@pytest.fixture(scope="module")
def trays():
    return [
        simulate_tray(catch, COMMUNITY.taxa, size=(480, 400), px_per_mm=10) for catch in COMMUNITY.catches
    ]


def make_study(cli, folder, photos):
    """`photos` maps file names to pixels and annotations."""
    (folder / "photos").mkdir()
    for name, (pixels, _) in photos.items():
        Image.fromarray(pixels).save(folder / "photos" / name)
    write_coco(folder / "truth.json", [(name, masks) for name, (_, masks) in photos.items()], scores=False)
    cli("init", folder / "study", "--images", folder / "photos", "--annotations", folder / "truth.json")
    return folder / "study"


def test_training_on_a_new_look_resumes_wins_and_is_logged(cli, tmp_path, trays, monkeypatch):
    # The shipped weights have seen few pale animals on black.
    names = ["A_1.png", "A_2.png", "B_1.png", "B_2.png"]
    photos = {name: (255 - tray.pixels, tray.animals) for name, tray in zip(names, trays, strict=True)}
    directory = make_study(cli, tmp_path, photos)
    learn, steps, killed = fitting._Trainer.learn, [], []

    def killed_once(trainer, step, batch):
        if step == 22 and not killed:
            killed.append(step)
            raise OSError("the power failed")
        steps.append(step)
        return learn(trainer, step, batch)

    monkeypatch.setattr(fitting, "_STEPS_PER_CHECKPOINT", 10)
    monkeypatch.setattr(fitting._Trainer, "learn", killed_once)
    cli("train", directory, "--steps", 40, code=1)
    assert not (directory / detector.CHOICE_FILE).exists()
    assert "is now the study's detector" in cli("train", directory, "--steps", 40).out
    assert steps == [*range(22), *range(20, 40)]

    study = Study.load(directory)
    choice, client = detector.chosen(study), tracking.client(study)
    assert TrayNet(directory / choice.weights).threshold == choice.threshold
    assert sorted(path.suffix for path in (directory / "models").iterdir()) == [".json", ".onnx"]
    (run,) = client.search_runs([client.get_experiment_by_name("training").experiment_id])
    assert run.data.metrics["val_ap"] > run.data.metrics["val_ap_of_current"] + 0.05
    assert [point.step for point in client.get_metric_history(run.info.run_id, "mask_loss")] == [
        10,
        20,
        30,
        40,
    ]
    overlays = [artifact.path for artifact in client.list_artifacts(run.info.run_id, "overlays")]
    assert len(overlays) == 2
    assert len({path.split("-")[1][0] for path in overlays}) == 1, "one sample's photos validate together"
    assert client.get_model_version("traynet", "1").run_id == run.info.run_id

    assert "already" in cli("train", directory, "--steps", 40).out
    assert len(steps) == 42
    cli("detect", tmp_path / "photos" / "A_1.png", "--study", directory, "--out", tmp_path / "found.json")
    found = json.loads((tmp_path / "found.json").read_text())["annotations"]
    assert len(found) == pytest.approx(len(trays[0].animals), rel=0.3)


def test_a_detector_that_is_no_better_is_not_adopted(cli, tmp_path, trays):
    # Boxes around the current detector's own masks cannot be matched better than it matches them.
    current = TrayNet()
    photos = {f"S{at}.png": (tray.pixels, current(tray.pixels)) for at, tray in enumerate(trays[:2])}
    directory = make_study(cli, tmp_path, photos)
    truth = json.loads((tmp_path / "truth.json").read_text())
    truth["annotations"] = [{**entry, "segmentation": []} for entry in truth["annotations"]]
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    assert "does not beat traynet" in cli("train", directory, "--steps", 2).out
    assert not (directory / detector.CHOICE_FILE).exists()


def test_one_sample_cannot_both_train_and_validate(cli, tmp_path, trays):
    photos = {f"A_{at + 1}.png": (tray.pixels, tray.animals) for at, tray in enumerate(trays[:2])}
    assert "another sample" in cli("train", make_study(cli, tmp_path, photos), code=1).err


def test_a_resumed_training_ends_with_the_same_weights(tmp_path, trays, monkeypatch):
    monkeypatch.setattr(fitting, "_STEPS_PER_CHECKPOINT", 2)
    sources = [Source([Example(trays[0].pixels, trays[0].animals, tmp_path / "spool")])]

    def trained(checkpoint, log=lambda values, step: None):
        networks = load_weights(SHIPPED)
        fitting.fit(networks, sources, fitting.Schedule(4, 1e-3, norm_steps=3), tmp_path / checkpoint, log)
        return torch.cat([weights.flatten() for weights in networks.state_dict().values()])

    with pytest.raises(ZeroDivisionError):
        trained("broken", lambda values, step: 1 / 0)
    assert torch.equal(trained("broken"), trained("unbroken"))


def test_the_onnx_file_computes_what_pytorch_does(tmp_path, trays):
    networks = load_weights(SHIPPED).eval()
    save_weights(networks, tmp_path / "again.onnx")
    crops = np.stack([trays[0].pixels[100:164, x : x + 64] for x in (100, 200)])
    inputs = (trays[0].pixels[None, :96, :160].copy(), crops, np.ones((2, 2, 16, 16), np.float32))
    with torch.no_grad():
        expected = networks(*map(torch.from_numpy, inputs))
    for own, theirs in zip(OnnxNetwork(tmp_path / "again.onnx", exact=True)(*inputs), expected, strict=True):
        np.testing.assert_allclose(own, theirs, atol=2e-3)


def test_the_finders_targets_decode_to_the_true_boxes(trays):
    rng, source = np.random.default_rng(0), Source([Example(trays[0].pixels, trays[0].animals)])
    hits = []
    for view in (View(rng, source) for _ in range(20)):
        targets = lessons.finder_targets(view)
        boxes = geometry.propose(np.r_[20 * targets[:1] - 10, targets[3:]], 0.5)[geometry.BOX]
        hits += [geometry.box_iou(box, view.boxes).max() > 0.99 for box in boxes]
    assert len(hits) > 40
    assert np.mean(hits) > 0.95
