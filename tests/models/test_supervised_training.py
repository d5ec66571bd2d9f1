from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from detectron2.data import transforms
from detectron2.solver import WarmupParamScheduler
from fvcore.common.param_scheduler import CosineParamScheduler

from tests.models.small import drawn_tile, small_recipe
from traplake.errors import DataError, UsageError
from traplake.models import mask2former, mask_dino, mask_rcnn
from traplake.models.mask_dino.loss import Denoising, Truth
from traplake.models.supervised.batches import Examples, network_input, recoloured
from traplake.models.supervised.checkpoints import read_checkpoint
from traplake.models.supervised.recipe import Input, read_recipe
from traplake.models.supervised.training import make_optimiser
from traplake.models.tile_model import Training

MODELS = {"mask-rcnn": mask_rcnn, "mask2former": mask2former, "mask-dino": mask_dino}
TILES = [
    drawn_tile(0),
    drawn_tile(1, animals=0),
    drawn_tile(2, width=90, height=40),
    drawn_tile(3, animals=30),
]
each_model = pytest.mark.parametrize("name", MODELS)


def weights_of(trained):
    return read_checkpoint(str(trained.weights))[0]


@each_model
def test_an_interrupted_training_resumes_to_the_same_weights(name, tmp_path):
    model, steps = MODELS[name], []
    training = Training(TILES, tmp_path / "unbroken", small_recipe(tmp_path, name), steps=4)
    unbroken = model.train(training)

    def interrupt(step, values):
        if step == 3:
            raise KeyboardInterrupt

    training = replace(training, folder=tmp_path / "broken")
    with pytest.raises(KeyboardInterrupt):
        model.train(replace(training, log=interrupt))
    training = replace(training, log=lambda step, values: steps.append(step))
    resumed = model.train(training)
    assert steps == [3, 4]
    torch.testing.assert_close(weights_of(resumed), weights_of(unbroken), rtol=0, atol=0)
    assert list(training.folder.iterdir()) == [resumed.weights]
    assert model.train(training) == resumed
    assert steps == [3, 4]
    assert (resumed.parameters["steps"], resumed.parameters["batch_size"]) == (4, 2)

    predict = model.load_predictor(str(resumed.weights))
    for width, height in (100, 70), (5, 3):
        found = predict(np.full((height, width, 3), 128, np.uint8))
        assert found.size == (width, height)
        assert (found.areas > 0).all()


@each_model
def test_the_loss_falls(name, tmp_path):
    losses = []
    recipe = small_recipe(tmp_path, name, schedule={"steps_per_checkpoint": 100})
    training = Training([drawn_tile(0, 2, 64, 64)], tmp_path, recipe, steps=12)
    MODELS[name].train(replace(training, log=lambda step, values: losses.append(values)))
    # Mask R-CNN's total rises at first, as better proposals give its box loss more to measure.
    curve = [row.get("loss_cls", row["loss"]) for row in losses]
    assert np.mean(curve[-3:]) < 0.9 * np.mean(curve[:3])


@each_model
def test_whole_tiles_train_as_in_the_papers_recipes_also_when_all_are_empty(name, tmp_path):
    paper = read_recipe(name, "paper")
    recipe = small_recipe(
        tmp_path,
        name,
        network={"boxes_from_masks": True} if name == "mask-dino" else {},
        input=paper.input.model_dump() | {"side_px": 128},
        schedule=paper.schedule.model_dump(exclude={"start"}) | {"steps": 3, "batch_size": 1},
    )
    losses = []
    trained = MODELS[name].train(
        Training(TILES[:3], tmp_path, recipe, log=lambda _, row: losses.append(row["loss"]))
    )
    assert np.isfinite(losses).tolist() == [True] * 3
    [variance] = [value for key, value in weights_of(trained).items() if key.endswith(FIRST_NORM[name])]
    assert bool((variance == 1).all()) == paper.schedule.frozen_backbone_norms


FIRST_NORM = dict.fromkeys(MODELS, "backbone.bn1.running_var") | {"mask-rcnn": "stem.conv1.norm.running_var"}


def test_imagenet_weights_give_detectrons_resnet_the_features_of_timms(tmp_path):
    """With Mask R-CNN's input of BGR and no scaling. A rate of zero keeps the weights as they started."""
    view = read_recipe("mask-rcnn", "paper").input.model_copy(update={"side_px": 96})
    still = {"backbone_rate_factor": 0.0, "frozen_backbone_norms": True}
    recipe = small_recipe(tmp_path, "mask-rcnn", input=view.model_dump(), schedule=still)
    trained = mask_rcnn.train(Training(TILES[:1], tmp_path, recipe, steps=1, start="timm/resnet18.a1_in1k"))
    ours = mask_rcnn.load_predictor(str(trained.weights)).network.resnet
    theirs = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    pixels = TILES[0][0]
    expected = theirs.forward_features(network_input(pixels, Input(side_px=96))[None])
    torch.testing.assert_close(
        ours(network_input(pixels, view)[None])["res5"], expected, atol=1e-3, rtol=1e-3
    )


def test_training_goes_on_from_earlier_weights(tmp_path):
    recipe = small_recipe(tmp_path, "mask-dino", schedule={"learning_rate": 1e-9})
    first = mask_dino.train(Training(TILES, tmp_path / "first", recipe, steps=1))
    second = mask_dino.train(Training(TILES, tmp_path / "second", recipe, 1, str(first.weights), seed=1))
    key = "decoder.enc_output.weight"
    torch.testing.assert_close(weights_of(second)[key], weights_of(first)[key])


@each_model
def test_the_papers_rate_follows_detectrons_schedule(name):
    schedule = read_recipe(name, "paper").schedule
    oracle = WarmupParamScheduler(CosineParamScheduler(1, 1e-4 if name == "mask-rcnn" else 0), 0.001, 0.3)
    steps = range(0, 15_000, 50)
    rates = [schedule.rate(step) for step in steps]
    np.testing.assert_allclose(rates, [5e-5 * oracle(step / 15_000) for step in steps])
    assert max(rates) == pytest.approx(3.97e-5, rel=1e-3)


def test_the_backbone_has_its_own_rate_and_norms_and_embeddings_do_not_decay():
    network = mask_dino.MaskDino(read_recipe("mask-dino", "cpu"))
    groups = make_optimiser(network, read_recipe("mask-dino", "paper").schedule).param_groups
    given = {
        weight: (group["rate_factor"], group["weight_decay"])
        for group in groups
        for weight in group["params"]
    }
    assert given.keys() == set(network.parameters())
    assert given[network.backbone.conv1.weight] == (0.1, 0.05)
    assert given[network.decoder.class_embed.weight] == (1, 0.05)
    assert given[network.decoder.decoder_norm.weight] == given[network.decoder.label_enc.weight] == (1, 0)


def test_colours_change_as_in_detectron():
    pixels = expected = np.random.default_rng(0).integers(0, 256, (20, 30, 3), dtype=np.uint8)
    factors = 1.15, 0.9, 1.1
    kinds = transforms.RandomBrightness, transforms.RandomContrast, transforms.RandomSaturation
    for kind, factor in zip(kinds, factors, strict=True):
        expected = kind(factor, factor).get_transform(expected).apply_image(expected)
    assert np.abs(recoloured(pixels, *factors).astype(int) - expected).max() <= 1


@pytest.mark.parametrize("view", [Input(side_px=192), Input(side_px=64, window_px=64)])
def test_masks_stay_on_their_animals_under_augmentation(view):
    examples = Examples(TILES[:3], view, read_recipe("mask-dino", "paper").augmentation, seed=0)
    images, masks = examples.batch(range(48))
    dark, covered = images[:, 1] < -0.2, torch.stack([stack.any(0) for stack in masks])
    assert (dark & covered).sum() > 0.85 * (dark | covered).sum()
    assert sum(len(stack) == 0 for stack in masks) >= 16
    assert len({stack.numpy().tobytes() for stack in masks}) > 12


def test_denoising_queries_see_no_other_group_and_are_hidden_from_the_rest():
    masks = torch.zeros(2, 32, 32, dtype=torch.bool)
    masks[0, 8:16, 4:8] = masks[1, 20:, 20:] = True
    truth = Truth.of([masks, masks[:1], masks[:0]])
    assert truth.boxes[0][0].tolist() == [6 / 32, 12 / 32, 4 / 32, 8 / 32]
    noisy = Denoising.of(truth, budget=5, queries=1)
    seen = [[1, 1, 0, 0, 1], [1, 1, 0, 0, 1], [0, 0, 1, 1, 1], [0, 0, 1, 1, 1], [0, 0, 0, 0, 1]]
    assert (~noisy.hidden).int().tolist() == seen
    pairs = [(queries.tolist(), animals.tolist()) for queries, animals in noisy.pairs]
    assert pairs == [([0, 1, 2, 3], [0, 1, 0, 1]), ([0, 2], [0, 0]), ([], [])]
    assert Denoising.of(truth, budget=1, queries=1) is None


def test_the_papers_recipe_says_what_to_download(tmp_path):
    with pytest.raises(UsageError, match=r"model_final_14d201\.pkl\. Download it"):
        mask_rcnn.train(Training(TILES, tmp_path, "paper"))


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("mask-rcnn", {"schedule": {"stepz": 1}}, r"mask-rcnn\.toml: schedule\.stepz"),
        ("mask-rcnn", {"network": {"FPN.WIDTH": 1}}, r"FPN\.WIDTH"),
        ("mask2former", {"network": {"queries": 0}}, "queries"),
        ("mask-dino", {"network": {"heads": 5}}, "heads"),
        ("mask-dino", {"schedule": {"learning_rate": 1e30, "steps": 5}}, "diverged"),
    ],
)
def test_a_bad_recipe_is_explained(name, changes, message, tmp_path):
    with pytest.raises((DataError, UsageError), match=message):
        MODELS[name].train(Training(TILES, tmp_path, small_recipe(tmp_path, name, **changes)))
    assert not list(tmp_path.glob("*.safetensors"))


def test_an_unknown_recipe_and_no_tiles_are_refused(tmp_path):
    with pytest.raises(UsageError, match="Choose cpu, paper or a"):
        mask_rcnn.train(Training(TILES, tmp_path, "fast"))
    with pytest.raises(DataError, match="no tiles"):
        mask_rcnn.train(Training([], tmp_path, "cpu"))
