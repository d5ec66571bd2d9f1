"""Grounding DINO: scored boxes for a text prompt."""

import torch
from transformers import AutoProcessor, GroundingDinoForObjectDetection

from traplake.models.box_model import Boxes
from traplake.models.pretrained import load_network, load_part
from traplake.models.torch_device import DEVICE
from traplake.settings.benchmark import GroundingDinoSettings
from traplake.vision.detections import Pixels

_SETTING = "[benchmark.grounding_dino] weights"


class GroundingDino:
    size = (1024, 1333)
    """A tile is scaled to this short side, as in the paper, unless its long side would pass the second."""

    def __init__(self, settings: GroundingDinoSettings) -> None:
        self.network = load_network(GroundingDinoForObjectDetection, settings.weights, _SETTING)
        self.processor = load_part(AutoProcessor, settings.weights, _SETTING)
        # The model was trained on lower-case phrases that end in a full stop.
        self.prompt = settings.prompt.lower().rstrip(". ") + "."
        self.threshold = settings.box_threshold

    def __call__(self, tile: Pixels) -> Boxes:
        inputs = self.processor(
            images=tile,
            text=self.prompt,
            size=dict(zip(("shortest_edge", "longest_edge"), self.size, strict=True)),
            input_data_format="channels_last",
            return_tensors="pt",
        ).to(DEVICE)
        with torch.inference_mode():
            output = self.network(**inputs)
        (found,) = self.processor.image_processor.post_process_object_detection(
            output, self.threshold, target_sizes=[tile.shape[:2]]
        )
        return Boxes(found["boxes"].double().cpu().numpy(), found["scores"].double().cpu().numpy())
