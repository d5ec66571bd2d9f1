"""CutLER (Wang et al. 2023): a Cascade Mask R-CNN trained without labels, used here as released.

Its own heads differ from Detectron2's only in the training loss, so its weights run on Detectron2 itself.
"""

import sys

from traplake.models.supervised import DETECTRON2, imports_of
from traplake.models.tile_model import TilePredictor

NOTICE = "CutLER's weights are licensed CC BY-NC-SA 4.0: for non-commercial use only."

with imports_of("cutler", f"{DETECTRON2} {NOTICE}"):
    from traplake.models.supervised import predictor
    from traplake.models.supervised.rcnn import Rcnn


class Cutler(Rcnn):
    name = "cutler"
    download = "https://dl.fbaipublicfiles.com/cutler/checkpoints/cutler_cascade_final.pth"


def load_predictor(weights: str | None) -> TilePredictor:
    print(NOTICE, file=sys.stderr)
    return predictor.load_predictor(Cutler, weights)
