"""Trays that the user has, prepared without any service."""

import json

import numpy as np
import pytest
from PIL import Image

from tests.sources.test_patches import square
from traplake.assets import FLOW
from traplake.errors import DataError
from traplake.lake.run import open_run
from traplake.lake.tables.downloads import TRAY_MASKS_LEFT_OUT, TRAYS
from traplake.study_file import create_study


@pytest.fixture
def study(tmp_path):
    """A validation tray with one animal at 700, 500 and far debris; and a patch of another sample."""
    (raw := tmp_path / "raw").mkdir()
    photo = Image.new("RGB", (1500, 1000), "white")
    photo.paste("black", (700, 500, 720, 520))
    photo.save(raw / "GYTL2T.png")
    np.save(raw / "GYTL2T_tile_metadata.npy", np.array([[0, 500, 0, 700], [400, 1000, 600, 1500]]))
    masks = [(1, "b", square(100.25, 100.25, 19.5)), (0, "d", square(5, 5)), (2, "b", square(5, 5))]
    export = {
        "images": [
            {"toras_path": f"batch-1/{name}.jpg"} for name in ("GYTL2T_0000", "GYTL2T_0001", "GXTRA_0000")
        ],
        "annotations": [{"image_id": at, "name": name, "segmentation": [ring]} for at, name, ring in masks],
    }
    (raw / "export.json").write_text(json.dumps(export))
    return create_study(tmp_path / "study", {"downloads": {"preset": "massid45", "tray_files": ["../raw"]}})


def prepare(study):
    with open_run(study) as run:
        for table in [*FLOW.upstream(FLOW.maker["trays"]), TRAYS]:
            FLOW.perform(run, FLOW.maker[table.name])
        return run.read(TRAYS), run.read(TRAY_MASKS_LEFT_OUT)


def test_a_tray_is_cropped_to_its_animals_and_the_masks_move_with_it(study):
    trays, left_out = prepare(study)
    assert trays["split", "x_px", "y_px", "width_px", "height_px"].rows() == [("val", 500, 300, 419, 419)]
    assert left_out["tray", "reason"].rows() == [
        ("GXTRA", "sample not taken"),
        ("GYTL2T", "outside the crop"),
    ]
    (split,) = study.inputs.annotations
    (mask,) = json.loads((study.directory / split.file).read_text())["annotations"]
    assert mask["bbox"] == [200.25, 200.25, 19.5, 19.5]
    crop = study.directory / study.inputs.images[0] / "GYTL2T.png"
    dark = np.argwhere(np.array(Image.open(crop))[..., 0] == 0)
    assert (dark.min(), dark.max()) == (200, 219)
    crop.unlink()
    assert prepare(study)[0].equals(trays)
    assert crop.exists()


@pytest.mark.parametrize(
    ("name", "said"), [("GYTL2T.png", "no photo"), ("GYTL2T_tile_metadata.npy", "metadata")]
)
def test_an_annotated_tray_is_never_dropped_silently(study, tmp_path, name, said):
    (tmp_path / "raw" / name).unlink()
    with pytest.raises(DataError, match=f"{said}.*GYTL2T"):
        prepare(study)


def test_a_shrunken_photo_is_refused(study, tmp_path):
    Image.new("RGB", (600, 400)).save(tmp_path / "raw/GYTL2T.png")
    with pytest.raises(DataError, match="full size"):
        prepare(study)
