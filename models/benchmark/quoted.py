"""MassID45's published results (Orsholm, Quinto et al., Scientific Data 13:630), to stand beside ours."""

from typing import Any

_NOTEBOOK = "From visualize_results.ipynb in the authors' Mask DINO repository."
_INFERRED = f"{_NOTEBOOK} That its AP is of validation masks is inferred."
_VALIDATION = ("model", "ap", "ap50", "f1", "precision", "recall", "threshold", "note")
_TILES = (1024, 512, 341, 256, 170, 128)
_AP_BY_TILE = {
    "mask-rcnn": (0.449, 0.453, 0.447, 0.432, 0.411, 0.347),
    "mask2former": (0.358, 0.446, 0.441, 0.422, 0.385, 0.344),
    "mask-dino": (0.429, 0.465, 0.463, 0.438, 0.431, 0.400),
}
_QUOTED = {"protocol": "paper", "source": "quoted", "kind": "mask"}


def _validation(*values: Any, **others: float) -> dict[str, Any]:
    return {
        **_QUOTED,
        "split": "val",
        "image_count": 3,
        **dict(zip(_VALIDATION, values, strict=True)),
        **others,
    }


def _test(model: str, ap: float, note: str) -> dict[str, Any]:
    return {**_QUOTED, "split": "test", "image_count": 6, "model": model, "ap": ap, "note": note}


LEADERBOARD_ROWS = [
    _validation(
        *("mask-rcnn", 0.453, 0.833, 0.806, 0.823, 0.790, 0.751, _NOTEBOOK),
        ap75=0.453,
        ap_tiny=0.313,
        ap_small=0.444,
        ap_large=0.717,
    ),
    _validation("mask2former", 0.446, 0.798, 0.773, 0.798, 0.750, 0.917, _INFERRED),
    _validation("mask-dino", 0.465, 0.818, 0.784, 0.751, 0.820, 0.389, _INFERRED),
    _validation("grounding-dino", None, 0.409, 0.548, 0.757, 0.430, 0.377, _NOTEBOOK),
    _test("mask-dino", 0.435, "From the paper's text."),
    _test("best zero-shot", 0.271, "From the paper's text; probably grounding-dino."),
]

SWEEP_ROWS = [
    {**_QUOTED, "model": model, "tile_px": tile, "ap": ap}
    for model, scores in _AP_BY_TILE.items()
    for tile, ap in zip(_TILES, scores, strict=True)
]
