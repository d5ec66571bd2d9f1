from dataclasses import replace

import numpy as np
import pytest

from tests.benchmark import studies
from tests.benchmark.views import animals
from traplake.assets.benchmark import MODELS
from traplake.errors import DataError, UsageError
from traplake.lake.run import open_run
from traplake.lake.tables.benchmark import LEADERBOARD, TILE_SWEEP
from traplake.models.benchmark import analyses, results
from traplake.models.benchmark.contestants import Contestant
from traplake.models.benchmark.measure import scored_splits
from traplake.models.benchmark.names import model_names
from traplake.models.detector import REGISTRY, Choice, record_choice
from traplake.study_file import create_study
from traplake.vision import scores
from traplake.vision.annotated import AnnotatedPhoto
from traplake.vision.detections import Detections
from traplake.vision.splits import with_splits

SIZE = (300, 300)


def photo(name, sample=None, split=None, count=1):
    return AnnotatedPhoto(name, sample, split, name, name, animals(SIZE, count), Detections.empty(SIZE))


def test_a_resample_has_the_ap_of_its_photos_repeated():
    rng, photos = np.random.default_rng(0), []
    for seed in range(4):
        truth = animals(SIZE, 12 * seed, seed)
        found = Detections.concatenate(SIZE, [truth[2:].moved(1, 0, SIZE), animals(SIZE, 9, seed + 9)])
        photos.append(scores.match(truth, found.with_scores(rng.random(len(found)))))
    draws = np.array([[1, 1, 1, 1], [2, 0, 2, 0], [0, 3, 0, 1]])
    expected = [
        scores.average_precisions([photos[at] for at in np.repeat(range(4), draw)])[0] for draw in draws
    ]
    assert analyses.resampled_aps(photos, draws) == pytest.approx(np.array(expected))
    assert analyses.intervals(photos[:2]) == {}


def test_held_out_samples_keep_their_photos_together():
    photos = [photo(f"{sample}_{tray}", f"S{sample}") for sample in range(10) for tray in (1, 2)]
    held_out = [each.sample_code for each in with_splits(photos) if each.split == "val"]
    assert (len(held_out), len(set(held_out))) == (4, 2)
    given = [photo("a", "S1", "test"), photo("b", "S1"), photo("c", "S2"), photo("d", "S3", count=0)]
    assert [each.split for each in with_splits(given)] == ["test", "test", "train", "train"]


def test_a_model_is_never_scored_on_photos_that_it_learnt_from(tmp_path):
    study, photos = create_study(tmp_path, {}), [photo("a"), photo("b")]
    assert list(scored_splits(photos, Contestant(study, "traynet", "standard"))) == ["val", "all"]
    (learnt,) = [each for each in with_splits(photos) if each.split == "train"]
    record_choice(study, Choice("traynet", "mine.onnx"))
    (tmp_path / "mine.json").write_text(f'{{"training": "9 steps", "photos": ["{learnt.digest}"]}}')
    trained = Contestant(study, "traynet", "standard")
    assert list(scored_splits(photos, trained)) == ["val"]
    with pytest.raises(DataError, match="was trained on"):
        scored_splits([replace(learnt, split="test")], trained)
    with pytest.raises(UsageError, match="second sample"):
        scored_splits([learnt], trained)


def test_gemini_runs_only_when_it_is_named(tmp_path):
    study = create_study(tmp_path, {})
    assert model_names(study) == ["watershed", "traynet"]
    assert set(REGISTRY) - set(model_names(study, ["all"])) == {"gemini"}
    assert "gemini" not in MODELS.get_partition_keys()
    assert model_names(study, ["all", "gemini"])[-1] == "gemini"


def test_the_published_figures_stand_only_beside_massid45(tmp_path):
    with open_run(studies.write_study(tmp_path)) as run:
        assert all(frame.is_empty() for frame in results.tables(run, on_massid45=False).values())
        tables = results.tables(run, on_massid45=True)
    assert tables[LEADERBOARD].select("source", "protocol").unique().rows() == [("quoted", "paper")]
    assert tables[LEADERBOARD].filter(model="mask-dino", split="test")["ap"].item() == 0.435
    at_512 = tables[TILE_SWEEP].filter(tile_px=512).join(tables[LEADERBOARD].filter(split="val"), on="model")
    assert at_512["ap"].to_list() == at_512["ap_right"].to_list()
