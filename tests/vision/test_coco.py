import copy
import gzip
import json
import random

import numpy as np
import pytest

from tests.vision.pictures import HEIGHT, WIDTH, coco, outlined, ring, write_json
from traplake import limits
from traplake.errors import DataError
from traplake.sources.coco import read_coco
from traplake.sources.coco_masks import masks_of, outline_areas
from traplake.vision import rle
from traplake.vision.detections import Detections
from traplake.vision.mask_rows import rows_of

SQUARE = ring(2, 1, 4, 3)
RUNS = [2 * HEIGHT + 1, *[3, HEIGHT - 3] * 3, 3, (WIDTH - 5) * HEIGHT - 4]


def read(path):
    file = read_coco(str(path))
    return [masks_of(file, image) for image in file.images]


@pytest.mark.parametrize(
    "entry",
    [
        {"segmentation": [SQUARE]},
        {"segmentation": SQUARE},
        {"segmentation": np.reshape(SQUARE, (-1, 2)).tolist()},
        {"segmentation": [np.reshape(SQUARE, (-1, 2)).tolist()]},
        {"segmentation": [list(map(str, SQUARE))], "image_id": "1", "category_id": 1.0},
        {"segmentation": [ring(2, 1, 3, 3), [9, 9, 10, 10], ring(3, 1, 3, 3)]},
        {"segmentation": {"size": [HEIGHT, WIDTH], "counts": RUNS}, "iscrowd": 1, "attributes": {}},
        {"segmentation": [], "bbox": [2, 1, 4, 3], "area": None},
        {"segmentation": None, "bbox": [6, 4, -4, -3]},
    ],
)
def test_every_spelling_of_a_shape_gives_the_same_mask(tmp_path, entry):
    [masks] = read(write_json(tmp_path / "a.json", coco({"a.jpg": [entry]})))
    assert (masks.bounds.tolist(), masks.areas.tolist()) == ([[2, 1, 6, 4]], [12])
    assert (outline_areas(masks)[0].tolist(), masks.data["crowd"].tolist()) == ([12], [False])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252", "gzip"])
def test_encodings(tmp_path, encoding):
    text = json.dumps(coco({"Skåne 1.jpg": outlined(2)}), ensure_ascii=False, indent=1).replace("\n", "\r\n")
    path = tmp_path / ("a.json.gz" if encoding == "gzip" else "a.json")
    path.write_bytes(gzip.compress(text.encode()) if encoding == "gzip" else text.encode(encoding))
    assert [(image.file_name, len(image.entries)) for image in read_coco(str(path)).images] == [
        ("Skåne 1.jpg", 2)
    ]


def test_a_bow_tie_among_ten_good_polygons_makes_eleven(tmp_path):
    bow_tie = {"segmentation": [[100, 100, 140, 140, 140, 100, 100, 140]]}
    [masks] = read(write_json(tmp_path / "a.json", coco({"a.jpg": [*outlined(10), bow_tie]})))
    areas, repaired = outline_areas(masks)
    assert (areas.tolist(), repaired.tolist()) == (
        pytest.approx([200] * 10 + [800], rel=0.05),
        [False] * 10 + [True],
    )


def test_categories_give_classes_and_taxa(tmp_path):
    names = ["Insects", "Diptera", "Debris", "e", "unidentifiable", "class_0"]
    entries = [{"bbox": [1, 1, 5, 5], "category_id": at} for at in range(1, 7)]
    [masks] = read(write_json(tmp_path / "a.json", coco({"a.jpg": entries}, names)))
    classes = ["arthropod", "arthropod", "debris", "edge", "unidentifiable", "arthropod"]
    assert masks.data["coarse_class"].tolist() == classes
    assert masks.data["taxon"].tolist() == [None, "Diptera", None, None, None, None]


def one(entry, **options):
    return json.dumps(coco({"a.jpg": [entry]}, **options))


BAD_FILES = {
    "cut short": lambda: one({})[:-9],
    "not valid JSON": lambda: "<html>",
    "not a COCO file": lambda: '{"shapes": []}',
    "two images have the id": lambda: (
        '{"images": [{"id": 1, "file_name": "a"}, {"id": 1, "file_name": "b"}]}'
    ),
    "no image has the id 5": lambda: one({"image_id": 5}),
    "odd number": lambda: one({"segmentation": [[1, 2, 3, 4, 5, 6, 7]]}),
    "something other than numbers": lambda: one({"bbox": [1, 2, float("nan"), 4]}),
    "mask's size": lambda: one({"segmentation": {"size": [9, 9], "counts": [81]}}),
    "do not fit": lambda: one({"segmentation": {"size": [HEIGHT, WIDTH], "counts": "0oooo1"}}),
    "run-length text": lambda: one({"segmentation": {"size": [HEIGHT, WIDTH], "counts": "é"}}),
    f"{limits.JSON_DEPTH} levels": lambda: (
        "[" * (limits.JSON_DEPTH + 1) + "1" + "]" * (limits.JSON_DEPTH + 1)
    ),
    f"{limits.PIXELS:,} pixels": lambda: one({}, size=(100_000, 100_000)),
    f"{limits.POLYGON_POINTS:,} points": lambda: one(
        {"segmentation": [[1, 1] * (limits.POLYGON_POINTS + 1)]}
    ),
    "pixels in length": lambda: one({"segmentation": [[0, 0, 9e6, 0, 0, 9e6]]}),
    "runs of pixels": lambda: one(
        {"segmentation": {"size": [2, 10**8], "counts": [0, 2 * 10**8]}}, size=(10**8, 2)
    ),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(cli, tmp_path, message):
    (path := tmp_path / "labels.json").write_text(BAD_FILES[message]())
    error = cli("score", path, path, code=1).err
    assert message in error and "labels.json" in error


def test_mutated_files_are_read_or_refused_and_never_crash(tmp_path):
    [text] = rle.encode(Detections.from_boxes((WIDTH, HEIGHT), [2, 1, 9, 4]))
    masks = [{"size": [HEIGHT, WIDTH], "counts": counts} for counts in (RUNS, text)]
    original = coco({"a.jpg": outlined(2, area=200), "b.jpg": [{"segmentation": mask} for mask in masks]})
    odd = [
        None,
        True,
        -1,
        0,
        0.5,
        1e300,
        10**30,
        "",
        "x",
        "0",
        "\ud800",
        [],
        [[]],
        {},
        [None],
        [1, 2],
        {"a": 1},
    ]
    rng, refused = random.Random(0), 0
    for _ in range(800):
        document = copy.deepcopy(original)
        for _ in range(rng.randint(1, 3)):
            parent, key = {"": document}, ""
            while (
                isinstance(child := parent[key], dict | list) and child and (key == "" or rng.random() < 0.85)
            ):
                parent, key = child, rng.choice(list(child) if isinstance(child, dict) else range(len(child)))
            if rng.random() < 0.25:
                del parent[key]
            else:
                parent[key] = copy.deepcopy(rng.choice(odd))
        try:
            for masks in read(write_json(tmp_path / "a.json", document)):
                assert len(rows_of(masks)) == len(outline_areas(masks)[0]) == len(masks)
        except DataError as error:
            assert "a.json" in str(error)
            refused += 1
    assert 100 < refused < 700
