"""The released checkpoints cannot be fetched in tests, so files of the same form and size stand in."""

import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from detectron2.config import LazyConfig, get_cfg, instantiate
from detectron2.data.transforms import ResizeShortestEdge
from detectron2.modeling import build_model
from omegaconf import OmegaConf

from tests.models import released
from tests.models.small import drawn_tile, small_recipe
from traplake.errors import DataError, UsageError
from traplake.models import cutler, mask2former, mask_dino, mask_rcnn
from traplake.models.supervised.checkpoints import read_checkpoint
from traplake.models.supervised.predictor import Predictor, load_network
from traplake.models.supervised.rcnn import CONFIGS
from traplake.models.supervised.recipe import read_recipe
from traplake.models.supervised.training import train
from traplake.models.tile_model import Training
from traplake.vision.detections import Detections

STRIP = drawn_tile(0, width=512, height=32)[0]
"""Enlarged twice, as the paper's tiles are, at a sixteenth of their cost."""


def save_as_detectron(path, state):
    """With what its trainer saves beside the weights, which `torch.load` refuses by default."""
    optimiser = {"param_groups": [{"betas": OmegaConf.create([0.9, 0.999]), "lr": np.float64(5e-5)}]}
    torch.save({"model": state, "trainer": {"optimizer": optimiser}, "iteration": 14999}, path)
    return str(path)


def as_detectron_predicts(model, pixels):
    """The authors' steps, on a model whose norms are first set from this picture so that it finds things."""
    resized = ResizeShortestEdge(1024, 1024).get_transform(pixels).apply_image(pixels)
    inputs = [{"image": torch.tensor(resized.astype("float32")).permute(2, 0, 1), "height": 32, "width": 512}]
    with torch.no_grad():
        for module in model.modules():
            module.momentum = 1.0
        weight = model.roi_heads.mask_head.predictor.weight
        weight.sub_(weight.mean()).mul_(100)
        model.backbone.train()(model.preprocess_image(inputs).tensor)
        found = model.eval()(inputs)[0]["instances"]
    masks = Detections.from_masks(found.pred_masks.numpy(), found.scores.numpy())
    return masks[masks.areas > 0]


def assert_same_masks(found, expected):
    assert len(found) == len(expected) > 10
    np.testing.assert_allclose(found.scores, expected.scores, atol=1e-4)
    # Equal scores may swap places, and a pixel on the threshold may fall either way.
    np.testing.assert_allclose(np.sort(found.areas), np.sort(expected.areas), atol=2)
    assert ((found.labels() > 0) != (expected.labels() > 0)).mean() < 0.001


def test_mask_rcnn_predicts_as_the_authors_configuration_does(tmp_path):
    torch.manual_seed(0)
    config = LazyConfig.load(str(CONFIGS / "new_baselines" / "mask_rcnn_R_50_FPN_100ep_LSJ.py")).model
    config.roi_heads.num_classes = 1
    original = instantiate(config)
    expected = as_detectron_predicts(original, np.ascontiguousarray(STRIP[..., ::-1]))
    predict = mask_rcnn.load_predictor(save_as_detectron(tmp_path / "model.pth", original.state_dict()))
    assert_same_masks(predict(STRIP), expected)


def test_cutler_predicts_as_a_cascade_on_detectron_does_and_states_its_licence(tmp_path, capsys):
    torch.manual_seed(0)
    config = get_cfg()
    config.merge_from_file(str(CONFIGS / "Misc" / "cascade_mask_rcnn_R_50_FPN_3x.yaml"))
    model = config.MODEL
    model.DEVICE, model.PIXEL_MEAN, model.PIXEL_STD = (
        "cpu",
        [123.675, 116.28, 103.53],
        [58.395, 57.12, 57.375],
    )
    model.RESNETS.NORM = model.FPN.NORM = "SyncBN"
    model.RESNETS.STRIDE_IN_1X1, model.BACKBONE.FREEZE_AT, model.RPN.NMS_THRESH = False, 0, 0.65
    model.ROI_HEADS.NUM_CLASSES, model.ROI_HEADS.SCORE_THRESH_TEST = 1, 0.0
    original = build_model(config)
    expected = as_detectron_predicts(original, STRIP)
    predict = cutler.load_predictor(save_as_detectron(tmp_path / "cutler.pth", original.state_dict()))
    assert "non-commercial" in capsys.readouterr().err
    assert_same_masks(predict(STRIP), expected)


@pytest.fixture(scope="module")
def resnet():
    torch.manual_seed(0)
    return released.detectron_resnet()


TRANSFORMERS = [(mask2former.Mask2Former, released.mask2former), (mask_dino.MaskDino, released.mask_dino)]


@pytest.mark.parametrize(("kind", "shapes"), TRANSFORMERS)
def test_a_transformer_loads_the_authors_keys_at_full_size(kind, shapes, resnet, tmp_path):
    state = released.random_state(shapes(), resnet)
    # Without these, random masks are all empty or all full.
    state["sem_seg_head.pixel_decoder.layer_1.norm.bias"] -= 3
    state["sem_seg_head.pixel_decoder.mask_features.bias"] *= 0
    network = load_network(kind, save_as_detectron(tmp_path / "model.pth", state))
    image = torch.randn(1, 3, 64, 64)
    with torch.no_grad():
        torch.testing.assert_close(
            list(network.resnet(image)), list(resnet(image).values()), atol=1e-3, rtol=1e-3
        )
    found = Predictor(network)(STRIP)
    assert found.size == (512, 32)
    assert 0 < len(found) <= 100
    assert ((found.scores > 0) & (found.scores <= 1)).all()


@pytest.mark.parametrize(("kind", "shapes"), TRANSFORMERS)
def test_coco_weights_start_a_training_at_full_size_but_do_not_predict(kind, shapes, resnet, tmp_path):
    state, coco = released.random_state(shapes(classes=80), resnet), tmp_path / "coco.pkl"
    coco.write_bytes(pickle.dumps({"model": {key: value.numpy() for key, value in state.items()}}))
    with pytest.raises(DataError, match="of another shape"):
        load_network(kind, str(coco))
    recipe = small_recipe(tmp_path, kind.name, "paper", network={"loss_points": 256})
    trained = train(kind, Training([drawn_tile(0)], tmp_path, recipe, steps=1, start=str(coco)))
    [after] = [value for key, value in read_checkpoint(str(trained.weights))[0].items() if "layer_1.0" in key]
    assert 0 < (after - state["sem_seg_head.pixel_decoder.layer_1.weight"]).abs().max() < 1e-6


def test_mask2formers_packed_attention_is_split_in_the_right_order():
    recipe = read_recipe("mask2former", "cpu")
    network, original = mask2former.Mask2Former(recipe), torch.nn.MultiheadAttention(64, 4)
    prefix = "sem_seg_head.predictor.transformer_self_attention_layers.0.self_attn."
    tensors = network.from_released({prefix + key: value for key, value in original.state_dict().items()})
    network.load(network.state_dict() | tensors, "part")
    ours = network.segmenter.model.transformer_module.decoder.layers[0].self_attn
    queries, places = torch.randn(2, 5, 1, 64)
    expected = original(queries + places, queries + places, queries)[0]
    torch.testing.assert_close(ours(queries, position_embeddings=places)[0], expected)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_the_model_zoos_pickled_arrays_are_read(protocol, tmp_path):
    weights = np.arange(6, dtype=np.float32).reshape(2, 3)
    content = {"model": {"module.stem.weight": weights}, "__author__": "Detectron2 Model Zoo"}
    written = pickle.dumps(content, protocol)
    # NumPy 1, which wrote the real files, had this module under another name.
    (tmp_path / "zoo.pkl").write_bytes(
        written.replace(b"numpy._core", b"numpy.core") if protocol == 2 else written
    )
    tensors, recipe = read_checkpoint(str(tmp_path / "zoo.pkl"))
    assert recipe is None
    np.testing.assert_array_equal(tensors["stem.weight"], weights)


class MakesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("save", [torch.save, lambda content, path: path.write_bytes(pickle.dumps(content))])
def test_code_in_a_checkpoint_is_not_run(save, tmp_path):
    weight = torch.ones(2) if save is torch.save else np.ones(2)
    save({"model": {"weight": weight}, "hook": MakesAFile(tmp_path / "ran")}, tmp_path / "model.pth")
    assert read_checkpoint(str(tmp_path / "model.pth"))[0]["weight"].tolist() == [1, 1]
    assert not (tmp_path / "ran").exists()


def test_a_file_that_is_no_checkpoint_is_named(tmp_path):
    whole = Path(save_as_detectron(tmp_path / "whole.pth", {"weight": torch.ones(2)})).read_bytes()
    for name, content in {"cut.pth": whole[:-50], "page.pth": b"<!DOCTYPE html>", "empty.pth": b""}.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(DataError, match=f"{name}.*Download it again"):
            mask_rcnn.load_predictor(str(tmp_path / name))
    with zipfile.ZipFile(tmp_path / "model_checkpoints.zip", "w") as archive:
        archive.writestr("model_checkpoints/model_final_maskdino.pth", whole)
    with pytest.raises(DataError, match=r"Unpack it.*model_final_maskdino\.pth"):
        mask_dino.load_predictor(str(tmp_path / "model_checkpoints.zip"))
    with pytest.raises(DataError, match=r"absent\.pth: cannot be read"):
        mask_dino.load_predictor(str(tmp_path / "absent.pth"))


def test_another_models_weights_are_refused(tmp_path):
    trained = mask_dino.train(
        Training([drawn_tile(0)], tmp_path, small_recipe(tmp_path, "mask-dino"), steps=1)
    )
    with pytest.raises(UsageError, match="is for mask-dino, not for mask2former"):
        mask2former.load_predictor(str(trained.weights))
    other = save_as_detectron(tmp_path / "other.pth", {"head.weight": torch.ones(2)})
    with pytest.raises(DataError, match=r"other\.pth does not fit mask-dino.*missing.*1 unknown"):
        mask_dino.load_predictor(other)


@pytest.mark.parametrize("model", [mask_rcnn, mask2former, mask_dino, cutler])
def test_no_model_runs_without_weights(model):
    with pytest.raises(UsageError, match=r"Download .*https://.*\.pth"):
        model.load_predictor(None)


def test_a_missing_library_is_named_with_its_remedy():
    code = "import sys; sys.modules['torch'] = None; import traplake.models.cutler"
    message = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "UsageError: cutler needs torch" in message
    assert "conda-forge detectron2" in message
    assert "non-commercial" in message
