import json

import numpy as np
import pytest
import shapely

from tests.sources import sahi_oracle
from traplake.vision.tile_masks import cut_masks, paper_masks
from traplake.vision.tiles import tile_grid

needs_sahi = pytest.mark.skipif(not sahi_oracle.is_installed(), reason="SAHI 0.11.18 is not installed")

U_SHAPE = [[400, 100, 600, 100, 600, 200, 400, 200, 400, 170, 560, 170, 560, 130, 400, 130]]


def blobs(seed, count, width, height):
    """Spiky outlines, some on whole pixels, some crossing themselves, some past the photo's edge."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        angles = np.linspace(0, 2 * np.pi, 14, endpoint=False) + rng.normal(0, 0.1, 14)
        radii = rng.lognormal(2.7, 0.7) * rng.uniform(0.4, 1, 14)
        points = rng.uniform(5, (width - 5, height - 5)) + (radii * [np.cos(angles), np.sin(angles)]).T
        yield [(points.round() if number % 3 == 0 and radii.min() > 4 else points).ravel().tolist()]


def assert_as_sahi(theirs, grid, cut, first_tile=1):
    names = [image["file_name"].removesuffix(".png").split("_")[-4:] for image in theirs["images"]]
    assert np.array(names, int).tolist() == grid.tolist()
    masks = theirs["annotations"]
    assert [mask["image_id"] - first_tile for mask in masks] == cut.tiles.tolist()
    assert [mask["segmentation"] for mask in masks] == cut.rings
    assert [mask["area"] for mask in masks] == cut.areas.tolist()
    np.testing.assert_allclose([mask["bbox"] for mask in masks], cut.boxes)


@needs_sahi
@pytest.mark.parametrize(("seed", "width", "height"), [(0, 1300, 900), (1, 717, 512), (2, 300, 1000)])
def test_tiles_and_masks_are_sahis(tmp_path, seed, width, height):
    outlines = [*blobs(seed, 90, width, height), U_SHAPE]
    theirs = sahi_oracle.slice_coco(sahi_oracle.write_tray(tmp_path, outlines, width, height), tmp_path)
    grid = tile_grid(width, height)
    assert_as_sahi(theirs, grid, cut_masks(outlines, grid, as_sahi=True))


@needs_sahi
def test_real_masks_are_cut_as_sahi_cuts_them(data, tmp_path):
    document = json.loads((data / "sticky-masks/val.json").read_text())
    image = document["images"][0]
    outlines = [mask["segmentation"] for mask in document["annotations"] if mask["image_id"] == image["id"]]
    size = image["width"], image["height"]
    theirs = sahi_oracle.slice_coco(sahi_oracle.write_tray(tmp_path, outlines, *size), tmp_path)
    assert_as_sahi(theirs, tile_grid(*size), cut_masks(outlines, tile_grid(*size), as_sahi=True))


def test_a_u_that_an_edge_cuts_in_two_keeps_its_area():
    cut = cut_masks([U_SHAPE], np.array([[0, 0, 512, 512]]))
    assert (len(cut.rings[0]), cut.areas.tolist()) == (2, [2 * 112 * 30])


def test_a_mask_that_also_touches_the_edge_from_outside_is_kept():
    hook = [[400, 100, 600, 100, 600, 200, 512, 200, 512, 170, 560, 170, 560, 130, 400, 130]]
    grid = np.array([[0, 0, 512, 512]])
    assert cut_masks([hook], grid).areas.tolist() == [112 * 30]
    assert not cut_masks([hook], grid, as_sahi=True).rings


def test_the_papers_masks_are_single_valid_and_not_tiny():
    outlines = [*blobs(3, 200, 1200, 800), U_SHAPE, [[5, 5, 8, 5, 8, 8, 5, 8]], [[1, 1, 2, 2]], []]
    masks = paper_masks(outlines, tile_grid(1200, 800))
    shapes = [shapely.Polygon(np.reshape(ring, (-1, 2))) for (ring,) in masks.rings]
    assert shapely.is_valid(shapes).all()
    np.testing.assert_allclose(shapely.area(shapes), masks.areas)
    assert masks.areas.min() >= 15
    assert masks.masks.max() == 200


def test_a_photo_without_masks_has_none():
    assert paper_masks([], tile_grid(600, 600)).rings == []
