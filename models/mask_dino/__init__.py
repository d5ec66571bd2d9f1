"""Mask DINO (Li et al. 2023), in plain PyTorch on the blocks of transformers' Mask2Former."""

from functools import partial

from traplake.models.supervised import ZOO, imports_of

with imports_of("mask-dino", ZOO):
    from traplake.models.mask_dino.network import MaskDino
    from traplake.models.supervised import predictor, training

load_predictor = partial(predictor.load_predictor, MaskDino)
train = partial(training.train, MaskDino)
