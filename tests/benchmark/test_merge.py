import cv2
import numpy as np
import pytest

from tests.benchmark.views import animals, in_photo, tile_predictions
from traplake.models.sliced import Sliced, SlicedAsPaper
from traplake.vision import rle, scores
from traplake.vision.detections import Detections
from traplake.vision.merge import merge_views

SIZE = (1100, 900)


def pieces(tile):
    """A model that finds each connected piece of each grey level."""
    masks = []
    for level in np.unique(tile[tile > 0]):
        count, labels = cv2.connectedComponents((tile[..., 0] == level).view(np.uint8))
        masks += [labels == label for label in range(1, count)]
    return Detections.from_masks(
        np.reshape(masks, (-1, *tile.shape[:2])), [0.5 + mask.mean() / 2 for mask in masks]
    )


def blank():
    return np.zeros((SIZE[1], SIZE[0], 3), np.uint8)


def test_a_midge_inside_a_crane_flys_box_is_a_second_animal_except_in_the_papers_protocol():
    photo = blank()
    cv2.polylines(photo, [np.array([[300, 300], [300, 480], [480, 480]])], False, (1, 1, 1), 9)
    cv2.circle(photo, (420, 350), 6, (2, 2, 2), -1)
    assert sorted(Sliced(pieces)(photo).areas) == [(photo[..., 0] == level).sum() for level in (2, 1)]
    assert len(SlicedAsPaper(pieces)(photo)) == 1


@pytest.mark.parametrize("overlap", [0.6, 0.2, 0.05])
def test_an_animal_larger_than_a_tile_is_one_and_whole(overlap):
    photo = cv2.ellipse(blank(), (520, 450), (350, 200), 35, 0, 360, (1, 1, 1), -1)
    found = Sliced(pieces, overlap=overlap)(photo)
    assert np.array_equal(found.labels(), photo[..., 0])


@pytest.mark.parametrize("left", [150, 380])
@pytest.mark.parametrize("overlap", [0.6, 0.2])
def test_a_u_that_a_tile_cuts_in_two_keeps_its_area(left, overlap):
    photo = blank()
    photo[100:130, left:700] = photo[200:208, left:700] = photo[100:208, 690:700] = 1
    assert np.array_equal(Sliced(pieces, overlap=overlap)(photo).labels(), photo[..., 0])


@pytest.mark.parametrize("seed", range(8))
def test_perfect_views_give_back_every_animal_also_those_that_overlap(seed):
    truth = animals(SIZE, 150, seed)
    same = scores.match(truth, truth[::-1], ious=[0.5])
    merged = merge_views(*in_photo(tile_predictions(truth), SIZE))
    assert same.right[0].all()
    assert set(rle.encode(merged)) <= set(rle.encode(truth))
    assert len(merged) >= len(truth) - 1  # Two that are drawn on top of each other pass for one.


def test_views_that_disagree_by_a_pixel_are_still_one_animal():
    truth = animals(SIZE, 200, seed=1)
    truth = truth[truth.areas > 100]
    merged = merge_views(*in_photo(tile_predictions(truth, seed=1), SIZE))
    assert abs(len(merged) - len(truth)) <= 0.02 * len(truth)


def test_junk_with_a_low_score_is_kept_but_changes_no_good_mask():
    truth = animals(SIZE, 60, seed=2).with_scores([0.9] * 60)
    views, tiles = in_photo(tile_predictions(truth), SIZE)
    frames = np.unique(tiles, axis=0)
    junk = Detections.from_boxes(SIZE, frames, [0.001] * len(frames))
    merged = merge_views(Detections.concatenate(SIZE, [views, junk]), np.r_[tiles, frames])
    assert sorted(rle.encode(merged[merged.scores > 0.5])) == sorted(rle.encode(truth))
    assert merged.scores.min() == 0.001


@pytest.mark.parametrize("protocol", [Sliced, SlicedAsPaper])
def test_an_empty_photo_and_one_smaller_than_a_tile(protocol):
    assert len(protocol(pieces)(blank())) == 0
    assert len(protocol(pieces)(np.ones((20, 30, 3), np.uint8))) == 1


def test_the_papers_protocol_has_a_floor_and_shrinks_masks():
    photo = blank()
    photo[10:20, 10:20] = 1
    assert SlicedAsPaper(pieces)(photo).areas.tolist() == [81]
    assert len(SlicedAsPaper(lambda tile: (found := pieces(tile)).with_scores(found.scores / 4))(photo)) == 0
