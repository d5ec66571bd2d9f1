"""SAM 2.1: one mask for each box in a tile."""

import cv2
import numpy as np
import torch
from transformers import Sam2Config, Sam2Model

from traplake.models.pretrained import load_network, load_part
from traplake.models.torch_device import DEVICE, has_fast_bfloat16
from traplake.vision.detections import Detections, Numbers, Pixels

NATIVE_SIDE = 1024
_MEAN, _STD = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)
_SETTING = "[benchmark.sam] weights"
# The decoder copies the tile's features for each box; on a CPU a few at a time stay in cache.
_BOXES_AT_ONCE = 64 if DEVICE == "cuda" else 2


class Sam:
    """Sees each tile at `side` pixels. Scores are SAM's own estimates of its masks' IoU."""

    def __init__(self, weights: str, side: int = NATIVE_SIDE, bfloat16: bool = False) -> None:
        # The published checkpoints are those of the video model, which holds the image model.
        content, _ = load_part(_ConfigFile, weights, _SETTING)
        config = Sam2Config.from_dict({**content, "model_type": Sam2Config.model_type})
        config.prompt_encoder_config.image_size = side
        config.vision_config.backbone_feature_sizes = [[side // stride] * 2 for stride in (4, 8, 16)]
        self.network = load_network(Sam2Model, weights, _SETTING, config=config)
        self.side, self.bfloat16 = side, bfloat16 and has_fast_bfloat16(DEVICE)

    def __call__(self, tile: Pixels, boxes: Numbers) -> Detections:
        """Masks for rows of (x0, y0, x1, y1), in order. A tile without boxes is not looked at."""
        height, width = tile.shape[:2]
        if not len(boxes):
            return Detections.empty((width, height))
        resized = (cv2.resize(tile, (self.side, self.side)) - _MEAN) / _STD
        prompts = torch.tensor(boxes * self.side / np.tile([width, height], 2), dtype=torch.float32)
        parts = []
        with torch.inference_mode(), torch.autocast(DEVICE, torch.bfloat16, enabled=self.bfloat16):
            features = self.network.get_image_embeddings(
                torch.from_numpy(resized).permute(2, 0, 1)[None].to(DEVICE)
            )
            for some in prompts.to(DEVICE).split(_BOXES_AT_ONCE):
                output = self.network(
                    image_embeddings=features, input_boxes=some[None], multimask_output=False
                )
                logits = output.pred_masks[0, :, 0].float().cpu().numpy()
                masks = [cv2.resize(one, (width, height)) > 0 for one in logits]
                parts.append(
                    Detections.from_masks(masks, output.iou_scores.float().clamp(0, 1).cpu().numpy())
                )
        return Detections.concatenate((width, height), parts)


class _ConfigFile:
    from_pretrained = Sam2Config.get_config_dict
