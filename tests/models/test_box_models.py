import base64
import io
import json
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image

from tests.models import zero_shot
from tests.models.zero_shot import KEY, gemini_api, said
from traplake.errors import UsageError
from traplake.models import gemini
from traplake.models.box_model import Boxes, BoxModel
from traplake.models.florence2 import Florence2
from traplake.models.grounding_dino import GroundingDino
from traplake.models.sam import Sam
from traplake.settings.benchmark import FlorenceSettings, GeminiSettings, GroundingDinoSettings
from traplake.vision.detections import Detections

TILE = np.random.default_rng(0).integers(0, 255, (100, 200, 3), np.uint8)
"""Wider than high, so that swapped axes show."""
KNOWN = pytest.approx(np.array([[20, 30, 80, 50]]), abs=0.01)
REPLY = said('```json\n[{"box_2d": [300, 100, 500, 400], "label": "fly"}]\n```')
FAST = GeminiSettings(requests_per_minute=1e6)


def test_grounding_dino_gives_centre_and_size_as_shares(tmp_path):
    folder = zero_shot.small_grounding_dino(tmp_path)
    model = GroundingDino(GroundingDinoSettings(weights=folder, prompt="Insect"))

    def answer(network, inputs, output):
        output.pred_boxes[:] = torch.tensor([0.25, 0.4, 0.3, 0.2])
        output.logits[0, :, :4] = torch.tensor([[0.36], [0.34], [0.01]]).logit()

    model.network.register_forward_hook(answer)
    found = model(TILE)
    assert found.corners == KNOWN
    assert found.scores == pytest.approx([0.36])
    assert model.prompt == "insect."


def test_florence_gives_x_then_y_in_a_thousand_bins(tmp_path):
    folder = zero_shot.small_florence(tmp_path, "fly<loc_100><loc_300><loc_400><loc_500>")
    found = Florence2(FlorenceSettings(weights=folder, max_tokens=12))(TILE)
    assert found.corners == KNOWN
    assert not found.malformed


def test_gemini_gives_y_then_x_out_of_a_thousand_and_each_tile_is_sent_once(tmp_path, monkeypatch):
    with gemini_api(monkeypatch, REPLY) as requests:
        for _ in range(2):
            assert gemini.Gemini(FAST, tmp_path)(TILE).corners == KNOWN
    (request,) = requests
    assert request["path"].endswith("/models/gemini-2.0-flash:generateContent")
    assert request["key"] == KEY
    assert request["generationConfig"]["temperature"] == 0.5
    picture = base64.urlsafe_b64decode(request["contents"][0]["parts"][1]["inlineData"]["data"])
    assert np.array_equal(Image.open(io.BytesIO(picture)), TILE)


def test_gemini_keeps_its_pace_and_waits_as_long_as_it_is_told(tmp_path, monkeypatch):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "37s"}]
    refusal = (
        429,
        {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Quota", "details": details}},
    )
    waits = []
    clock = SimpleNamespace(sleep=waits.append, monotonic=lambda: sum(waits))
    monkeypatch.setattr(gemini, "time", clock)
    with gemini_api(monkeypatch, refusal, REPLY):
        model = gemini.Gemini(GeminiSettings(requests_per_minute=10), tmp_path)
        assert model(TILE).corners == KNOWN
        model(TILE[::-1])
    assert [wait for wait in waits if wait] == [37, 6]


def test_gemini_asks_again_after_a_dropped_connection(tmp_path, monkeypatch):
    monkeypatch.setattr(gemini, "time", SimpleNamespace(sleep=lambda _: None, monotonic=lambda: 0))
    with gemini_api(monkeypatch, (None, None), REPLY) as requests:
        assert gemini.Gemini(FAST, tmp_path)(TILE).corners == KNOWN
    assert len(requests) == 2


def test_a_refused_key_ends_the_model_and_is_not_repeated(tmp_path, monkeypatch):
    refusal = (
        403,
        {"error": {"code": 403, "status": "PERMISSION_DENIED", "message": f"api_key:{KEY} is suspended"}},
    )
    with (
        gemini_api(monkeypatch, refusal) as requests,
        pytest.raises(UsageError, match=r"403.*suspended") as raised,
    ):
        gemini.Gemini(FAST, tmp_path)(TILE)
    assert KEY not in str(raised.value)
    assert raised.value.__context__ is None
    assert len(requests) == 1
    monkeypatch.delenv("GEMINI_API_KEY")
    with pytest.raises(UsageError, match="GEMINI_API_KEY"):
        gemini.Gemini(FAST, tmp_path)


@pytest.mark.parametrize(
    ("text", "boxes", "malformed"),
    [
        ("[]", 0, False),
        ("", 0, True),
        ("I see no insects.", 0, True),
        ('[{"box_2d": [1, 2, 3, 4]}, {"box_2d": [1, 2', 0, True),
        ('[{"box_2d": [1, 2, 3, 4]}, {"box_2d": [1, 2, 3]}, {"box_2d": [1, 2, 3, NaN]}, 7]', 1, True),
        (json.dumps({"objects": [{"box_2d": [1, 2, 3, 4]}]}), 1, False),
    ],
)
def test_a_malformed_reply_is_marked_and_not_fatal(text, boxes, malformed):
    found = gemini.read_reply(text, 100, 100)
    assert (len(found.corners), found.malformed) == (boxes, malformed)


def test_unusable_boxes_are_counted_by_reason():
    corners = np.array([[0, 0, 9, 9], [0, 0, 9, 9], [9, 9, 0, 0], [0, 0, 190, 90]], float)
    model = BoxModel(
        lambda tile: Boxes(corners, np.array([0.7, 0.6, 0.5, 0.4]), malformed=True),
        lambda tile, boxes: Detections.from_boxes((200, 100), boxes),
        max_box_share=0.4,
    )
    assert model(TILE).scores.tolist() == [0.7]
    assert model.dropped == dict.fromkeys(
        ("empty boxes", "repeated boxes", "oversized boxes", "malformed replies"), 1
    )


def test_sam_encodes_a_tile_once_and_an_empty_one_never(tmp_path):
    sam, encoded = Sam(zero_shot.small_sam(tmp_path), side=256), []
    sam.network.vision_encoder.register_forward_hook(lambda *_: encoded.append(1))
    assert len(sam(TILE, np.empty((0, 4)))) == len(encoded) == 0
    assert len(sam(TILE, np.tile([20.0, 30, 80, 50], (7, 1)))) == 7
    assert len(encoded) == 1


def test_missing_weights_are_never_left_random(tmp_path):
    with pytest.raises(UsageError, match="hf download"):
        Sam(str(tmp_path))
    zero_shot.small_sam(tmp_path)
    weights = safetensors.torch.load_file(tmp_path / "model.safetensors")
    kept = {name: value.clone() for name, value in weights.items() if "neck" not in name}
    safetensors.torch.save_file(kept, tmp_path / "fewer")
    (tmp_path / "fewer").replace(tmp_path / "model.safetensors")
    with pytest.raises(UsageError, match="lacks"):
        Sam(str(tmp_path))


def test_real_sam_outlines_the_animal_in_a_known_box():
    try:
        sam = Sam("facebook/sam2.1-hiera-tiny", side=512)
    except UsageError as error:
        pytest.skip(str(error))
    y, x = np.mgrid[:100, :200]
    animal = ((x - 49.5) / 30) ** 2 + ((y - 39.5) / 10) ** 2 < 1
    other = ((x - 150) / 20) ** 2 + ((y - 70) / 20) ** 2 < 1
    tile = np.where((animal | other)[..., None], (90, 50, 20), 240).astype(np.uint8)
    mask = sam(tile, np.array([[20.0, 30, 80, 50]])).labels() > 0
    assert (mask & animal).sum() / (mask | animal).sum() > 0.85
