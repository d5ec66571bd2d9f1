"""The paper's Mask R-CNN at full size on random weights, to be timed as a peer."""

import torch

from traplake.models.mask_rcnn import MaskRcnn
from traplake.models.supervised.batches import network_input
from traplake.models.supervised.predictor import Predictor
from traplake.models.supervised.recipe import read_recipe
from traplake.models.torch_device import DEVICE
from traplake.vision.detections import Pixels


def untrained_predictor(tile: Pixels) -> Predictor:
    """It scores the usual 1,000 proposals but finds no animal to outline, so trained weights are slower."""
    torch.manual_seed(0)
    network = MaskRcnn(read_recipe("mask-rcnn", "paper")).to(DEVICE, memory_format=torch.channels_last)
    # Unless the norms have seen a picture, the features overflow and most proposals are dropped.
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        network.rcnn.roi_heads.box_predictor.cls_score.weight.zero_()
        network.rcnn.backbone(network_input(tile, network.recipe.input)[None, :, :256].to(DEVICE))
    return Predictor(network.eval())
