"""One study holds every case, since a run is slow."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from mlflow import MlflowClient

import traplake
from tests.vision.pictures import HEIGHT, WIDTH, coco, outlined, ring, save, tray, write_json
from traplake.cli import main
from traplake.lake import files
from traplake.models import detector, tracking
from traplake.study import Study
from traplake.study_file import create_study

PHOTOS = {
    "ONE.png": 3,
    "TWO_1.png": 4,
    "TWO_2.jpg": 5,
    "AGAIN.png": 9,
    "AGAIN_2.png": 8,
    "IMG_0107.png": 2,
    "IMG_0108.png": 3,
    "OVER_1.png": 1,
    "OVER_2.png": 2,
    "GIVEN.png": 6,
    "DRAWN.png": 5,
    "HALF_1.png": 3,
    "HALF_2.png": 7,
    "SKIPPED.png": 4,
    "BROKEN_1.png": 2,
    "LOST_1.png": 2,
    "2023/TWIN.png": 1,
    "2024/TWIN.png": 2,
    "EMPTY.png": 0,
    "stray.png": 1,
}
SAMPLES = (
    "ONE TWO AGAIN PART OVER GIVEN DRAWN HALF SKIPPED BROKEN LOST TWIN EMPTY TURNED SWAPPED UNSEEN NONE NEW"
)
SHEET = """photo,sample,retake,fraction,px_per_mm
AGAIN.png,,yes,,
IMG_0107,PART,,1/8,
IMG_0108,PART,,1/8,
OVER_1,,,0.7,
OVER_2,,,0.7,
LOST_2.png,,,,
DRAWN,,,0.5,4
"""


def write_inputs(folder):
    for name, count in PHOTOS.items():
        save(
            folder / "photos" / name,
            tray(count, qr="https://example.org/s/ONE" if name == "ONE.png" else None),
        )
    save(folder / "photos/SWAPPED.png", tray(2, qr="TWO"))
    whole = save(folder / "photos/BROKEN_2.jpg", tray(20)).read_bytes()
    (folder / "photos/BROKEN_2.jpg").write_bytes(whole[: len(whole) // 2])
    save(folder / "photos/TURNED.jpg", np.rot90(tray(1)), orientation=6)
    (folder / "samples.csv").write_text("\n".join(["sample", *SAMPLES.split()]))
    (folder / "photos.csv").write_text(SHEET)
    (folder / "counts.csv").write_text("sample,taxon,count\nGIVEN,Diptera,40\nGIVEN,,2\n")

    drawn = outlined(3, category_id=2) + outlined(4)[3:] + outlined(5, category_id=3)[4:]
    twin_box = [{"bbox": drawn[0]["bbox"]}]
    labelled = {
        "DRAWN.png": drawn + twin_box,
        "HALF_1.png": outlined(2),
        "SKIPPED.png": [],
        "UNSEEN.jpg": outlined(6),
    }
    write_json(folder / "train.json", coco(labelled, ["insect", "Diptera", "debris"]))
    stored = [{"segmentation": [ring(12, WIDTH - 32, 10, 20)]}]
    write_json(folder / "val/turned.json", coco({"TURNED.jpg": stored}, size=(HEIGHT, WIDTH)))
    inputs = {
        "samples": "samples.csv",
        "images": "photos",
        "photo_sheet": "photos.csv",
        "counts": "counts.csv",
    }
    inputs["annotations"] = [{"file": "train.json", "split": "train"}, {"file": "val", "split": "val"}]
    create_study(folder, {"inputs": inputs, "vision": {"detector": "watershed", "px_per_mm": 10}})


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    write_inputs(folder := tmp_path_factory.mktemp("vision") / "a study #1 100% ready")
    with pytest.raises(SystemExit) as ended:
        main(["run", str(folder)])
    assert ended.value.code == 1
    return folder


def rows(study, query):
    return traplake.open(study).sql(query).rows()


def test_each_sample_has_one_count_from_its_best_source(study):
    totals = rows(study, "select sample_code, count, source, fraction from image_counts where taxon is null")
    assert {code: rest for code, *rest in totals} == {
        "ONE": [3, "detector", 1],
        "TWO": [9, "detector", 1],
        "AGAIN": [8, "detector", 1],
        "PART": [20, "detector", 0.25],
        "GIVEN": [42, "counts", 1],
        "DRAWN": [8, "annotations", 0.5],
        "HALF": [9, "mixed", 1],
        "SKIPPED": [4, "detector", 1],
        "EMPTY": [0, "detector", 1],
        "TURNED": [1, "annotations", 1],
        "SWAPPED": [2, "detector", 1],
        "UNSEEN": [6, "annotations", 1],
    }
    groups = rows(
        study, "select sample_code, taxon, count from image_counts where taxon is not null order by 1"
    )
    assert groups == [("DRAWN", "Diptera", 6), ("GIVEN", "Diptera", 40)]


def test_a_sample_with_a_doubtful_tray_has_a_reason_and_no_count(study):
    reasons = dict(rows(study, "select sample_code, detail from count_status where status != 'ok'"))
    expected = {
        "BROKEN": "BROKEN_2.jpg is cut short",
        "LOST": "LOST_2.png",
        "OVER": "more than",
        "TWIN": "2023/TWIN",
    }
    assert reasons.keys() == expected.keys()
    assert all(expected[code] in reason and str(study) not in reason for code, reason in reasons.items())


def test_check_shows_what_will_be_summed_and_every_problem(cli, study):
    report = cli("check", study, code=1).out
    for text in (
        "TWO is counted from TWO_1 + TWO_2.",
        "AGAIN is counted from AGAIN_2; not summed: AGAIN.",
        "PART is counted from IMG_0107 + IMG_0108, which is 0.25 of the sample",
        "not counted: photos/stray.png",
        "nothing is marked on SKIPPED.png",
        "1 box(es) repeat an outline",
    ):
        assert text in report
    assert (report.count("error:"), report.count("BROKEN_2.jpg")) == (4, 1)


def test_sizes_are_in_millimetres_by_the_photos_own_scale(study):
    query = "select distinct image_id, area_px, area_mm2, length_mm, width_mm from {} where "
    query += "image_id in ('ONE', 'DRAWN')"
    drawn = ("DRAWN", 200, 12.5, 5, 2.5)
    assert sorted(rows(study, query.format("detections"))) == [drawn, ("ONE", 200, 2, 2, 1)]
    assert rows(study, query.format("annotations")) == [drawn]


def test_qr_codes_are_checked_against_the_sample(study):
    checked = rows(
        study, "select image_id, qr_status from photo_overview where qr_status is not null order by 1"
    )
    assert checked == [("ONE", "agrees"), ("SWAPPED", "other_sample")]
    assert rows(study, "select sample_code from problems where message like '%QR code says%'") == [
        ("SWAPPED",)
    ]


def test_annotations_of_the_stored_pixels_are_turned_with_the_photo(study):
    box = rows(
        study, "select left_px, top_px, right_px, bottom_px from annotations where image_id = 'TURNED'"
    )
    assert box == [(12, 12, 32, 22)]
    assert rows(study, "select split, ap50 from image_scores where image_id = 'TURNED'") == [("val", 1)]


def test_a_copied_study_has_the_same_runs_and_redoes_only_new_work(cli, study, tmp_path, monkeypatch):
    copy = shutil.copytree(study, tmp_path / "copy")
    for name in ("BROKEN_2.jpg", "LOST_2.png", "NEW.png"):
        save(copy / "photos" / name, tray(1))
    (copy / "photos/ONE.png").unlink()
    opened, open_binary = [], files.open_binary
    monkeypatch.setattr(
        files, "open_binary", lambda location: opened.append(Path(location)) or open_binary(location)
    )
    cli("run", copy, code=1)
    assert {path.name for path in opened if "photos" in path.parts} == {
        "BROKEN_2.jpg",
        "LOST_2.png",
        "NEW.png",
    }
    counts = dict(rows(copy, "select sample_code, count from image_counts where taxon is null"))
    assert [counts.get(code) for code in ("BROKEN", "LOST", "NEW", "ONE")] == [3, 3, 1, None]

    client = MlflowClient(f"sqlite:///{copy}/mlflow/mlflow.db")
    [run] = client.search_runs([client.get_experiment_by_name("detection").experiment_id])
    scores = dict(rows(study, "select split, ap from detector_scores"))
    assert (run.data.metrics["ap"], run.data.metrics["val_ap"]) == (scores["all"], scores["val"])
    assert run.info.artifact_uri.startswith(copy.as_uri())
    assert (
        "TURNED" in Path(client.download_artifacts(run.info.run_id, "image_scores.csv", tmp_path)).read_text()
    )


def test_a_run_keeps_no_credentials_and_a_failure_is_on_record(study, tmp_path):
    own = Study.load(shutil.copytree(study, tmp_path / "what? 50%25"))
    params = {"api_key": "hunter2", "lake": "s3://me:hunter2@bucket/lake?signature=hunter2", "max_tokens": 9}
    with pytest.raises(ZeroDivisionError), tracking.start_run(own, "trial", "a", params) as tracker:
        tracker.artifact("model/weights.bin", b"123")
        assert [tracker.register("net", "model") for _ in "ab"] == ["1", "2"]
        raise ZeroDivisionError
    run = tracking.client(own).get_run(tracker.run_id)
    assert (run.info.status, run.data.params) == ("FAILED", {"lake": "s3://bucket/lake", "max_tokens": "9"})
    assert [path.read_bytes() for path in tmp_path.rglob("weights.bin")] == [b"123"]
    assert [path.name for path in tmp_path.iterdir()] == [own.directory.name]


def test_detect_uses_the_detector_that_the_study_recorded(cli, study, tmp_path):
    create_study(tmp_path / "s", {})
    detector.record_choice(Study.load(tmp_path / "s"), detector.Choice("watershed", threshold=0.99))
    command = "detect", study / "photos/ONE.png", "--out", tmp_path / "out.json", "--study", tmp_path / "s"
    assert "Wrote 0 animals" in cli(*command).err
    assert "Wrote 3 animals" in cli(*command, "--min-score", "0.5").err


@pytest.mark.parametrize("tool", ["cvat", "label-studio"])
def test_masks_go_out_for_correction_and_come_back_unchanged(cli, study, tmp_path, tool):
    cli("export", study, "--format", tool, "--out", out := tmp_path / "review.json")
    exported = json.loads(out.read_text())
    assert {category["name"] for category in exported["categories"]} == {"arthropod", "Diptera", "debris"}
    assert {(len(each["segmentation"]), "bbox" in each) for each in exported["annotations"]} == {
        (1, tool == "cvat")
    }
    truth = write_json(tmp_path / "truth.json", coco({"ONE.png": outlined(3), "DRAWN.png": outlined(4)}))
    scores = json.loads(cli("score", truth, out, "--format", "json", "--per-image").out)
    assert [each["ap"] for each in scores["images"].values()] == [1, 1]


def test_each_photo_gets_an_overlay(cli, study, tmp_path):
    cli("export", study, "--format", "overlays", "--out", tmp_path / "overlays")
    names = {path.name for path in (tmp_path / "overlays").iterdir()}
    assert len(names) == len(PHOTOS) + 1 and {"ONE.overlay.jpg", "2023_TWIN.png.overlay.jpg"} <= names


def test_real_phone_photos_are_not_one_sample(cli, data, tmp_path):
    folder = data / "sticky-boxes"
    cli("init", tmp_path / "s", "--images", folder / "images", "--annotations", folder / "instances.json")
    assert "counted from" not in cli("check", tmp_path / "s").out


def test_check_tells_of_photos_that_would_be_miscounted(cli, tmp_path):
    photos = tmp_path / "photos"
    for name, count in {
        "A_1.png": 2,
        "A_2.png": 2,
        "B_1.png": 1,
        "B_3.png": 2,
        "C.png": 1,
        "D.png": 1,
    }.items():
        save(photos / name, tray(count))
    for raw in ("C.NEF", "C_2.NEF"):
        (photos / raw).write_bytes(save(tmp_path / "preview.tif", tray(1)).read_bytes())
    (tmp_path / "sheet.csv").write_text("photo,fracton\nD,0.5\n")
    shrunk = write_json(tmp_path / "shrunk.json", coco({"D.png": outlined(1)}, size=(160, 120)))
    cli(
        "init",
        tmp_path / "s",
        "--images",
        photos,
        "--annotations",
        shrunk,
        "--photo-sheet",
        tmp_path / "sheet.csv",
    )
    report = cli("check", tmp_path / "s", code=1).out
    for text in (
        "are the same picture",
        "B lacks tray 2",
        "C_2.NEF is not a readable",
        "fracton",
        "at 160×120",
    ):
        assert text in report
    assert "C.NEF" not in report
