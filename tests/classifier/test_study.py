"""The classifier in a run: tray photos and labels in, counts by group out."""

import json

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageDraw

import traplake
from traplake.models.classifier import crops
from traplake.study_file import create_study

LOOKS = {"Diptera": ((26, 9), (70, 55, 40)), "Coleoptera": ((18, 16), (150, 40, 20))}
CATCHES = {"A": (22, 6), "B": (5, 20), "C": (14, 12), "D": (8, 24), "E": (25, 3), "F": (4, 16)}
LABELLED = "ABCD"


def draw(picture, order, left, top, scale):
    (width, height), colour = LOOKS[order]
    box = [left, top, round(width * scale), round(height * scale)]
    ImageDraw.Draw(picture).ellipse([left, top, left + box[2], top + box[3]], colour)
    return box


def animals(code):
    return [order for order, count in zip(LOOKS, CATCHES[code], strict=True) for _ in range(count)]


def write_tray(folder, code):
    """The photo, and its boxes as COCO annotations."""
    rng, tray = np.random.default_rng(ord(code)), Image.new("RGB", (440, 240), (235, 235, 232))
    boxes = [
        {
            "image_id": ord(code),
            "category_id": list(LOOKS).index(order),
            "bbox": draw(tray, order, 20 + at % 8 * 50, 20 + at // 8 * 50, rng.uniform(0.85, 1.15)),
        }
        for at, order in enumerate(animals(code))
    ]
    tray.save(folder / "photos" / f"{code}.png")
    return boxes


def write_study(folder, codes, labelled=LABELLED):
    (folder / "photos").mkdir(parents=True)
    boxes = [box for code in codes for box in write_tray(folder, code) if code in labelled]
    coco = {
        "images": [
            {"id": ord(code), "file_name": f"{code}.png", "width": 440, "height": 240} for code in labelled
        ],
        "annotations": [{"id": at, **box} for at, box in enumerate(boxes)],
        "categories": [{"id": at, "name": order} for at, order in enumerate(LOOKS)],
    }
    (folder / "labels.json").write_text(json.dumps(coco))
    reads = ["otu,class,order," + ",".join(CATCHES)]
    reads += [f"{order[:3]},Insecta,{order}," + ",".join(["5000"] * len(CATCHES)) for order in LOOKS]
    (folder / "reads.csv").write_text("\n".join(reads))
    inputs = {"images": "photos", "read_table": "reads.csv"}
    if labelled:
        inputs["annotations"] = [{"file": "labels.json"}]
    return {"inputs": inputs, "vision": {"detector": "watershed"}}


def counts(folder, code, table="classified_counts", column="count"):
    rows = traplake.open(folder).sql(f"FROM {table} WHERE sample_code = ? AND rank = 'order'", [code])
    return tuple(rows.filter(taxon=order)[column].item() for order in LOOKS)


def test_labelled_masks_teach_counts_that_steer_the_estimates(cli, tmp_path, monkeypatch):
    grown, fresh = tmp_path / "grown", tmp_path / "fresh"
    create_study(grown, write_study(grown, "ABCDE"))
    cli("run", grown)
    assert counts(grown, "E") == pytest.approx(CATCHES["E"], abs=1)
    assert counts(grown, "E", "abundance", "estimate") == pytest.approx(CATCHES["E"], abs=3)
    scores = traplake.open(grown).sql("FROM classifier_scores")
    assert (scores["crop_count"] == sum(sum(CATCHES[code]) for code in LABELLED)).all()
    assert scores["accuracy"].min() == 1

    write_tray(grown, "F")
    opened, read_photo = [], crops.read_photo
    monkeypatch.setattr(crops, "read_photo", lambda location: opened.append(location) or read_photo(location))
    cli("run", grown)
    assert [location[-5:] for location in opened] == ["F.png"]
    create_study(fresh, write_study(fresh, "ABCDEF"))
    cli("run", fresh)
    for table in ("classified_counts", "detection_groups", "classifier_scores"):
        assert traplake.open(grown).sql(f"FROM {table}").equals(traplake.open(fresh).sql(f"FROM {table}"))


def test_specimen_photos_teach_and_sorted_samples_check(cli, tmp_path):
    settings = write_study(tmp_path, "ABCDE", labelled="")
    (tmp_path / "specimens").mkdir()
    rng, rows = np.random.default_rng(0), []
    for code in LABELLED:
        for at, order in enumerate(animals(code)):
            picture = Image.new("RGB", (200, 150), (235, 235, 232))
            draw(picture, order, 30, 30, rng.uniform(1, 4))
            picture.save(tmp_path / "specimens" / f"{code}{at}.png")
            rows.append(
                [
                    f"P{code}{at}",
                    f"{code}{at}",
                    code,
                    "Arthropoda",
                    "Insecta",
                    order,
                    f"specimens/{code}{at}.png",
                ]
            )
    header = ["processid", "sampleid", "fieldid", "phylum", "class", "order", "image_urls"]
    pl.DataFrame(rows, header, orient="row").write_csv(tmp_path / "bold.tsv", separator="\t")
    settings["inputs"]["specimens"] = "bold.tsv"
    create_study(tmp_path, settings | {"samples": {"fully_sorted": list(LABELLED)}})
    cli("run", tmp_path)
    assert counts(tmp_path, "E") == pytest.approx(CATCHES["E"], abs=2)
    assert traplake.open(tmp_path).sql("SELECT bool_and(trusted) FROM classified_counts").item()


def test_one_labelled_sample_gives_a_note_and_no_groups(cli, tmp_path):
    create_study(tmp_path, write_study(tmp_path, "AE", labelled="A"))
    assert "not sorted into groups" in cli("run", tmp_path).err
    assert traplake.open(tmp_path).sql("FROM classified_counts").is_empty()
