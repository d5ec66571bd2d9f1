import numpy as np
import pytest

from traplake.errors import UsageError
from traplake.models.classifier.features import describe

pytest.importorskip("timm")


def test_a_pretrained_backbone_adds_features_that_follow_the_shape():
    def crop(half_width, grey):
        picture = np.full((60, 60, 3), 240, np.uint8)
        picture[30 - half_width : 30 + half_width, 8:52] = grey
        return picture

    crops = [crop(3, 60), crop(4, 70), crop(20, 60)]
    plain, features = describe(crops), describe(crops, "vit_small_patch14_dinov2.lvd142m")
    assert np.array_equal(features[:, : plain.shape[1]], plain)
    thin, alike, stout = features[:, plain.shape[1] :]
    assert np.linalg.norm(thin - alike) < np.linalg.norm(thin - stout)


def test_an_unknown_backbone_names_the_setting():
    with pytest.raises(UsageError, match=r"classifier\.backbone"):
        describe([np.zeros((8, 8, 3), np.uint8)], "no_such_network")
