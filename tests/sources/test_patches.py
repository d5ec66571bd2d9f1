import contextlib
import json
from collections import Counter

import numpy as np
import pytest

from tests.sources.fuzzing import json_mutations, mutations
from tests.sources.test_taxonomy import STUDY
from traplake.errors import DataError
from traplake.sources.coco import read_coco
from traplake.sources.coco_masks import masks_of
from traplake.sources.massid45 import patches
from traplake.sources.massid45.labels import Label, confident_and_tentative
from traplake.taxonomy.tree import Taxonomy


def square(x, y, side=10):
    return [x, y, x + side, y, x + side, y + side, x, y + side]


def document(*masks, categories=("Diptera", "Phoridae")):
    plain = {"image_id": 7, "name": "b", "segmentation": [square(0, 0)]}
    return {
        "images": [{"id": 7, "toras_path": "/batch-1/T_2/T_2_0001.jpg"}],
        "annotations": [plain | mask for mask in masks],
        "categories": [{"id": number, "name": name} for number, name in enumerate(categories, 1)],
    }


@pytest.fixture
def export(tmp_path):
    def read(content, name="a.json"):
        (tmp_path / name).write_text(json.dumps(content))
        return patches.read_export(str(tmp_path / name))

    return read


@pytest.mark.parametrize(
    "content",
    [
        document({"category_id": [1, 2]}),
        document({"category_ids": [1, 2], "category_id": 1}),
        document({"category_id": 1}, {"category_id": 2}),
        document({"category_id": [1, 2], "segmentation": [np.reshape(square(0, 0), (-1, 2)).tolist()]}),
        document({"category_id": [1, 2], "segmentation": np.reshape(square(0, 0), (-1, 2)).tolist()}),
        document({"category_id": [1, 2], "segmentation": square(0, 0), "image_id": 0}),
        document({"category_id": [1, 2]}, categories=("order: Diptera", "Phoridae (family)")),
        document({"category_id": [1, 2, 3]}, categories=("o__diptera", "Insecta > Diptera > Phoridae", "b")),
    ],
)
def test_plausible_encodings_give_the_same_mask(export, content):
    ((patch, (mask,)),) = export(content).patches.items()
    assert (patch, mask.rings) == (("T_2", 1), [square(0, 0)])
    assert {label.name for label in mask.labels} == {"Diptera", "Phoridae"}


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        (document({"category_id": 9}), '"category_id": 9'),
        (document({"category_id": {"order": 1}}), '"order": 1'),
        (document({"segmentation": {"counts": "abc"}}), "counts"),
        (document({"segmentation": [[1, 2, 3]]}), "pairs of x and y"),
        (document({"name": "Entity 1"}), "Entity 1"),
        (document({}, categories=("1.2", "1.3")), "1.2"),
    ],
)
def test_other_encodings_are_refused_with_what_was_found(export, content, shown):
    with pytest.raises(DataError, match="no known form") as refusal:
        export(content)
    assert shown in str(refusal.value)


def test_polygons_are_repaired_as_the_authors_did_and_all_are_accounted_for(export, tmp_path):
    ring_with_hole = [0, 0, 30, 0, 30, 30, 0, 30, 0, 0, 10, 10, 10, 20, 20, 20, 20, 10, 10, 10]
    shapes = [
        [[0, 0, 30, 30, 30, 0, 0, 15]],
        [square(0, 0), square(50, 0, 20), [1, 1, 2, 2]],
        [square(0, 0), square(5, 0)],
        [ring_with_hole],
        [square(0, 0, 3.8)],
        [[1, 1, 2, 2]],
        [square(0, 0), square(5, 0)],
    ]
    left_out = Counter()
    merged = patches.merged([export(document(*({"segmentation": rings} for rings in shapes)))], left_out)
    np.save(tmp_path / "p.npy", np.array([[0, 9, 0, 9], [100, 200, 1000, 1100]], np.int32))
    masks = patches.on_trays(merged, {"T_2": str(tmp_path / "p.npy")})["T_2"]
    assert [(mask.shape.area, mask.part_count) for mask in masks] == [(300, 2), (400, 2), (150, 1), (900, 1)]
    assert masks[1].shape.bounds == (1050, 100, 1070, 120)
    assert sorted(reason for _, _, reason in left_out.elements()) == [
        "exact repeat",
        "no polygon",
        "under 15 pixels",
    ]


def test_the_second_step_decides_and_the_first_adds_the_rest(export):
    def step(letters, **more):
        return document(
            *({"name": n, "segmentation": [square(20 * at, 0)], **more} for at, n in enumerate(letters))
        )

    first, second = export(step("bbdeb"), "a.json"), export(step("bud", category_id=1), "b.json")
    (masks,) = patches.merged([first, second], left_out := Counter()).values()
    assert [mask.coarse_class for mask in masks] == ["arthropod", "unidentifiable", "debris", "edge"]
    assert left_out.total() == 4


@pytest.mark.parametrize(
    ("labels", "confident", "tentative"),
    [
        ("Phoridae", ("Phoridae", "family"), ""),
        ("Megaselia Diptera Phoridae", ("Diptera", "order"), "Phoridae Megaselia"),
        ("Phoridae Sciaridae Megaselia", ("Diptera", "order"), "Phoridae Sciaridae Megaselia"),
        ("Diptera Lepidoptera", ("Insecta", "class"), "Diptera Lepidoptera"),
        ("Brachycera Phoroidea", ("Brachycera", "suborder"), "Phoroidea"),
        ("Phoridae Cyclorrhapha", ("Diptera", "order"), "Phoridae Cyclorrhapha"),
        ("Aidae Bidae", None, "Aidae Bidae"),
        ("", None, ""),
    ],
)
def test_the_papers_label_rule(labels, confident, tentative):
    found = confident_and_tentative([*map(Label, labels.split())], Taxonomy(STUDY, labels.split()))
    assert found == (confident and Label(*confident), tentative.split())


def test_positions_in_another_order_are_refused(tmp_path):
    np.save(tmp_path / "p.npy", np.array([[1000, 100, 1100, 200]]))
    with pytest.raises(DataError, match=r"y_min, y_max, x_min, x_max.*1000"):
        patches.read_positions(str(tmp_path / "p.npy"))


def test_any_toras_export_reads_as_coco(tmp_path):
    line = {"segmentation": None, "polyline": [[0, 0, 9, 9]], "bbox": [0, 0, 9, 9]}
    content = document({"name": "Entity 1"}, {"name": "d"}, {"category_id": 2}, line)
    (tmp_path / "a.json").write_text(json.dumps(content))
    coco = read_coco(str(tmp_path / "a.json"))
    (image,) = coco.images
    masks = masks_of(coco, image, (50, 50)).data
    assert image.file_name == "T_2_0001.jpg"
    assert list(masks["coarse_class"][:3]) == ["arthropod", "debris", "arthropod"]
    assert list(masks["taxon"]) == [None, None, "Phoridae", None]
    assert list(masks["shape"]) == ["polygon"] * 3 + ["none"]


def test_damaged_files_give_masks_or_a_message(export, tmp_path):
    for content in json_mutations(document({"category_id": [1, 2]}, {"name": "d"}), 400):
        with contextlib.suppress(DataError):
            if found := export(content):
                assert all(m.shape.is_valid for p in patches.merged([found], Counter()).values() for m in p)
        with contextlib.suppress(DataError):
            read_coco(str(tmp_path / "a.json"))
    np.save(tmp_path / "p.npy", np.array([[0, 9, 0, 9]]))
    for content in mutations((tmp_path / "p.npy").read_bytes(), 150):
        (tmp_path / "p.npy").write_bytes(content)
        with contextlib.suppress(DataError):
            assert patches.read_positions(str(tmp_path / "p.npy")).shape[1] == 2
