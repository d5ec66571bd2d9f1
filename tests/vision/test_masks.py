import numpy as np
import pytest
from pycocotools import mask as oracle

from traplake.vision import rle
from traplake.vision.detections import Detections
from traplake.vision.outlines import lengths_and_widths, outline
from traplake.vision.overlaps import mask_overlaps


def random_masks(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(1, 40, 2)
    return rng.random((8, height, width)) < np.array([0, 0.02, 0.2, 0.5, 0.5, 0.8, 0.98, 1])[:, None, None]


def full(masks):
    return np.array([masks[at].labels() > 0 for at in range(len(masks))])


@pytest.mark.parametrize("seed", range(20))
def test_masks_agree_with_whole_frames_and_pycocotools(seed):
    frames = random_masks(seed)
    masks = Detections.from_masks(frames)
    encoded = oracle.encode(np.asfortranarray(frames.transpose(1, 2, 0), np.uint8))
    texts = [each["counts"].decode() for each in encoded]
    assert rle.encode(masks) == texts
    assert (full(rle.decode(masks.size, texts)) == frames).all()
    assert (masks.areas == oracle.area(encoded)).all()
    assert (masks.bounds[:, 2:] - masks.bounds[:, :2] == oracle.toBbox(encoded)[:, 2:]).all()
    assert (full(masks[[6, 2]]) == frames[[6, 2]]).all()

    shared = np.zeros((8, 8))
    one, other, pixels = mask_overlaps(masks, masks)
    shared[one, other] = pixels
    assert (shared == (frames[:, None] & frames).sum(axis=(2, 3))).all()


@pytest.mark.parametrize("seed", range(10))
def test_an_outline_draws_the_same_pixels_holes_and_parts_included(seed):
    frames = random_masks(seed)
    masks, (height, width) = Detections.from_masks(frames), frames.shape[1:]
    for at in np.flatnonzero(masks.areas):
        drawn = oracle.frPyObjects([outline(masks, at)], height, width)
        assert drawn[0]["counts"].decode() == rle.encode(masks)[at]


def test_labels_survive_a_round_trip_and_a_move_cuts_to_the_frame():
    labels = np.random.default_rng(0).integers(0, 5, (30, 20))
    masks = Detections.from_labels(labels)
    assert (masks.labels() == labels).all()
    assert (masks.moved(-3, -7, (10, 12)).labels() == labels[7:19, 3:13]).all()
    assert (Detections.concatenate(masks.size, [masks[:1], masks[:0], masks[1:]]).labels() == labels).all()


def test_length_and_width_do_not_depend_on_the_angle():
    y, x = np.mgrid[-60:60, -60:60] + 0.5
    angles = np.radians([0, 20, 45, 90])[:, None, None]
    along, across = x * np.cos(angles) + y * np.sin(angles), y * np.cos(angles) - x * np.sin(angles)
    sides = lengths_and_widths(Detections.from_masks((abs(along) < 50) & (abs(across) < 10)))
    assert sides == pytest.approx(np.tile([100, 20], (4, 1)), abs=1)


def test_a_full_tray_of_masks_takes_a_small_part_of_one_frame():
    corners = np.random.default_rng(0).integers(0, 5400, (3000, 2))
    masks = Detections.from_crops((8192, 5464), corners, [np.ones((30, 30), bool)] * 3000)
    assert masks.runs.nbytes < 8192 * 5464 / 20
    assert (rle.decode(masks.size, rle.encode(masks)).runs == masks.runs).all()
