"""Florence-2: boxes for a text prompt, written as tokens."""

import numpy as np
import torch
from transformers import AutoProcessor, Florence2ForConditionalGeneration

from traplake.models.box_model import Boxes
from traplake.models.pretrained import load_network, load_part
from traplake.models.torch_device import DEVICE
from traplake.settings.benchmark import FlorenceSettings
from traplake.vision.detections import Pixels

_SETTING = "[benchmark.florence_2] weights"
_TASK = "<OPEN_VOCABULARY_DETECTION>"


class Florence2:
    def __init__(self, settings: FlorenceSettings) -> None:
        self.network = load_network(Florence2ForConditionalGeneration, settings.weights, _SETTING)
        self.processor = load_part(AutoProcessor, settings.weights, _SETTING)
        self.settings = settings

    def __call__(self, tile: Pixels) -> Boxes:
        inputs = self.processor(
            images=tile,
            text=_TASK + self.settings.prompt,
            input_data_format="channels_last",
            return_tensors="pt",
        ).to(DEVICE)
        with torch.inference_mode():
            tokens = self.network.generate(
                **inputs,
                max_new_tokens=self.settings.max_tokens,
                num_beams=self.settings.beams,
                do_sample=False,
            )
        (text,) = self.processor.batch_decode(tokens, skip_special_tokens=False)
        # Unlike the other processors of transformers, this one takes the width first.
        answer = self.processor.post_process_generation(text, task=_TASK, image_size=tile.shape[1::-1])[_TASK]
        return Boxes(
            np.array(answer["bboxes"], float), malformed=text.count("<loc_") != 4 * len(answer["bboxes"])
        )
