"""All seven of the paper's models through the real commands, at a small size."""

import json

import numpy as np
import pytest

import traplake
from tests.benchmark import studies
from tests.models import zero_shot
from tests.models.small import small_recipe
from traplake.lake.run import open_run
from traplake.models import cutler, mask_rcnn, paper_models, tile_training, tracking
from traplake.models.benchmark.contestants import Contestant
from traplake.models.benchmark.measure import measure
from traplake.models.detector import PAPER_MODELS
from traplake.models.supervised.checkpoints import write_checkpoint
from traplake.models.supervised.recipe import read_recipe
from traplake.vision.annotated import annotated_photos
from traplake.vision.detections import Detections

SPLITS = {"train": ["A1"], "val": ["B1"]}
REPLY = '[{"box_2d": [100, 100, 400, 400]}]'


def small_cutler(folder):
    recipe = read_recipe("mask-rcnn", small_recipe(folder, "mask-rcnn"))
    cascade = {"ROI_HEADS.NAME": "CascadeROIHeads", "ROI_BOX_HEAD.CLS_AGNOSTIC_BBOX_REG": True}
    recipe = recipe.model_copy(update={"model": "cutler", "network": recipe.network | cascade})
    write_checkpoint(folder / "cutler.safetensors", cutler.Cutler(recipe).state_dict(), recipe)
    return "cutler.safetensors"


def test_all_seven_run_through_both_protocols(tmp_path, cli, monkeypatch):
    zero_shot.small_sam(tmp_path / "sam")
    zero_shot.small_grounding_dino(tmp_path / "dino")
    zero_shot.small_florence(tmp_path / "florence", "fly<loc_100><loc_300><loc_400><loc_500>")
    settings = {
        "tile_size": 160,
        "weights": {"cutler": small_cutler(tmp_path)},
        "recipe": {name: small_recipe(tmp_path, name) for name in paper_models.TRAINABLE},
        "sam": {"weights": "sam"},
        "grounding_dino": {"weights": "dino", "box_threshold": 0},
        "florence_2": {"weights": "florence", "max_tokens": 12},
        "gemini": {"requests_per_minute": 1e6},
    }
    study = studies.build(studies.write_study(tmp_path, SPLITS, benchmark=settings))
    with zero_shot.gemini_api(monkeypatch, zero_shot.said("Sorry."), zero_shot.said(REPLY)) as requests:
        said = cli(
            "benchmark", tmp_path, *(f"--model={name}" for name in PAPER_MODELS), "--protocol=paper"
        ).err
        with open_run(study) as run:
            for name in PAPER_MODELS:
                measure(run, name, "standard")
        studies.build(study)
        cli(
            "detect",
            tmp_path / "photos/B1.png",
            "--model=gemini",
            "--study",
            tmp_path,
            "--out",
            tmp_path / "out.json",
            "--min-score=0",
        )
    assert "up to 2 requests" in said
    assert "non-commercial" in said
    assert len(requests) == 2
    assert json.loads((tmp_path / "out.json").read_bytes())["annotations"]

    board = traplake.open(tmp_path).sql("FROM leaderboard")
    assert set(board.select("model", "protocol").rows()) == {
        (m, p) for m in PAPER_MODELS for p in ("standard", "paper")
    }
    assert (board.filter(protocol="standard")["predicted_count"] > 0).all()
    assert board.filter(model="gemini")["dropped"].to_list() == ["malformed replies: 1"] * 2
    assert "2 steps" in board.filter(model="mask-dino")["training"][0]
    registered = tracking.client(study).search_model_versions()
    assert sorted(version.name for version in registered) == sorted(paper_models.TRAINABLE)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not [path for path in files if zero_shot.KEY.encode() in path.read_bytes()]


def test_an_interrupted_training_resumes_in_the_same_mlflow_run(tmp_path, cli, monkeypatch):
    recipe = small_recipe(tmp_path, "mask-rcnn", schedule={"steps": 9})
    study = studies.write_study(tmp_path, SPLITS, benchmark={"recipe": recipe})
    metrics, steps = tracking.Tracker.metrics, []

    def log(tracker, values, step=0):
        steps.extend([step] * ("loss" in values))
        if steps == [1, 2, 3]:
            raise OSError("the disk is full")
        metrics(tracker, values, step)

    monkeypatch.setattr(tracking.Tracker, "metrics", log)
    cli("train", tmp_path, "--model", "mask-rcnn", "--steps", 4, code=1)
    assert "stays the study's detector" in cli("train", tmp_path, "--model", "mask-rcnn", "--steps", 4).out
    assert steps == [1, 2, 3, 3, 4]
    with open_run(study) as run:
        assert "4 steps" in tile_training.ensure_trained(run, "mask-rcnn")
    client = tracking.client(study)
    assert len(client.search_runs([client.get_experiment_by_name("training").experiment_id])) == 1
    assert mask_rcnn.load_predictor(paper_models.weights_of("mask-rcnn", study))


@pytest.mark.parametrize(
    ("name", "protocol", "first"),
    [("mask-dino", "paper", 20), ("mask-dino", "standard", 90), ("mask-rcnn", "paper", 90)],
)
def test_released_rgb_weights_get_bgr_only_under_the_papers_protocol(
    tmp_path, monkeypatch, name, protocol, first
):
    seen = []

    def predictor(tile):
        seen.append(tile[0, 0, 0])
        return Detections.empty(tile.shape[1::-1])

    monkeypatch.setattr(paper_models, "load_predictor", lambda *_: predictor)
    study = studies.write_study(tmp_path, {}, benchmark={"weights": {name: "released.pth"}})
    Contestant(study, name, protocol).detect(np.full((9, 9, 3), (90, 50, 20), np.uint8), "", 512)
    assert seen == [first]


def test_boxes_get_model_labelled_masks_for_training_and_the_truth_stays(tmp_path, cli):
    sam = {"weights": zero_shot.small_sam(tmp_path / "sam")}
    study = studies.write_study(tmp_path, SPLITS, benchmark={"sam": sam})
    document = json.loads((tmp_path / "train.json").read_bytes())
    for entry in document["annotations"][1:]:
        del entry["segmentation"]
    (tmp_path / "train.json").write_text(json.dumps(document))
    studies.build(study)
    assert "traplake outline" in cli("benchmark", tmp_path, "--model", "mask-rcnn", code=2).err

    cli("outline", tmp_path)
    written = json.loads((tmp_path / "model_labelled.json").read_bytes())["annotations"]
    assert [entry["model_labelled"] for entry in written] == [False] + [True] * (len(written) - 1)
    assert [entry["bbox"] for entry in written] == [entry["bbox"] for entry in document["annotations"]]
    with open_run(study) as run:
        assert set(tile_training.training_photos(run)[0].animals.data["shape"]) == {"mask", "model"}
        assert set(annotated_photos(run)[0].animals.data["shape"]) == {"mask", "box"}
