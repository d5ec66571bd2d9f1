import cv2
import numpy as np
import pytest

from traplake.simulate.community import simulate_community
from traplake.simulate.trays import compose_tray, compose_varied_tray, cut_out, simulate_tray
from traplake.vision.detections import Detections
from traplake.vision.overlaps import mask_overlaps

COMMUNITY = simulate_community(3, samples=1, animals=60)
CATCH = COMMUNITY.catches[0]


@pytest.fixture(scope="module")
def tray():
    return simulate_tray(CATCH, COMMUNITY.taxa, px_per_mm=8)


def test_each_animal_of_the_catch_has_its_mask_on_dark_pixels(tray):
    assert len(tray.animals) == len(CATCH.animal_taxa)
    assert np.corrcoef(np.log(tray.animals.areas), np.log(CATCH.animal_lengths_mm))[0, 1] > 0.85
    covered = tray.animals.labels() > 0
    assert tray.pixels[covered].mean() < np.median(tray.pixels[~covered]) - 60


def test_a_seed_gives_one_tray(tray):
    assert np.array_equal(simulate_tray(CATCH, COMMUNITY.taxa, px_per_mm=8).pixels, tray.pixels)
    assert not np.array_equal(simulate_tray(CATCH, COMMUNITY.taxa, 1, px_per_mm=8).pixels, tray.pixels)


def test_the_label_holds_the_sample_code(tray):
    assert cv2.QRCodeDetector().detectAndDecode(tray.pixels[:300, :300])[0] == CATCH.sample_code


@pytest.mark.parametrize("touching", [0, 0.5])
def test_animals_touch_only_when_asked(touching):
    animals = simulate_tray(CATCH, COMMUNITY.taxa, px_per_mm=6, touching=touching).animals
    one, other, _ = mask_overlaps(animals, animals)
    assert (one != other).any() == bool(touching)


def test_cut_outs_are_composed_at_massid45s_sizes():
    outline = cv2.ellipse(np.zeros((80, 80), np.uint8), (40, 40), (30, 12), 20, 0, 360, 1, -1)
    photo = np.where(outline[..., None], (90, 60, 30), (190, 200, 220)).astype(np.uint8)
    cutouts = list(cut_out(photo, Detections.from_labels(outline)))
    tray = compose_tray(cutouts, 0, (1200, 900), 150)
    assert len(tray.animals) == 150
    assert 250 < np.median(tray.animals.areas) < 450
    assert tray.pixels[tray.animals.labels() > 0].mean() < 100
    assert compose_varied_tray(cutouts, 0, (320, 240)).animals.size == (320, 240)
