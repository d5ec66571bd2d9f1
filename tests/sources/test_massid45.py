"""From two commands to abundance, against loopback services that hold a simulated MassID45."""

import json
import os
import re
import tomllib
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import numpy as np
import polars as pl
import pytest
import tomlkit
from PIL import Image
from pycocotools.coco import COCO

import traplake
from tests.sources import checklists, sahi_oracle
from tests.sources.services import serving
from traplake.cli import main
from traplake.dagster_project.resources import dagster_home
from traplake.simulate.massid45 import EXTRA_SAMPLE, write_massid45
from traplake.sources.massid45 import dataset
from traplake.sources.massid45.figures import paper_figures
from traplake.study import Study


def command(*arguments):
    with pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    assert not ended.value.code


def real_runs():
    """The real run table and orientations, where they are at hand."""
    if not (data := os.environ.get("TRAPLAKE_DATA")):
        return ()
    runs, orientation = (
        pl.read_csv(f"{data}/massid45/{n}.tsv", separator="\t") for n in ("ena_runs", "orientation")
    )
    return runs, set(orientation.filter(pl.col("orient") != "fwd")["sample_id"])


@pytest.fixture(scope="module")
def massid45(tmp_path_factory):
    folder = tmp_path_factory.mktemp("massid45")
    truth = write_massid45(folder / "services", *real_runs(), animals=14)
    with serving(folder / "services", folder / "cache") as services:
        command("init", folder / "study", "--from", "massid45")
        path = folder / "study/study.toml"
        settings = tomlkit.parse(path.read_text("utf-8"))
        settings["taxonomy"]["dyntaxa"] = checklists.write_dyntaxa(folder / "dyntaxa.zip")
        # Every tray is counted from its annotations, so the networks would only cost time.
        settings["vision"]["detector"], settings["classifier"]["enabled"] = "watershed", False
        path.write_text(tomlkit.dumps(settings), "utf-8")
        command("run", folder / "study")
        sql = traplake.open(folder / "study").sql
        yield SimpleNamespace(folder=folder / "study", sql=sql, truth=truth, services=services)


def test_all_of_it_is_there(massid45):
    counts = massid45.sql("SELECT figure, found FROM paper_figures WHERE matches").rows()
    assert {("samples", 45), ("images", 49), ("sequencing runs", 135)} <= set(counts)
    splits = massid45.sql("SELECT split, count(*) FROM images GROUP BY ALL").rows()
    assert dict(splits) == {"train": 40, "val": 3, "test": 6}
    assert massid45.sql("SELECT count(*) FROM specimens").item() == massid45.truth["count"].sum()
    assert massid45.sql("SELECT field_id FROM specimens_left_out").item() == EXTRA_SAMPLE
    assert massid45.sql("SELECT count(site) FROM samples WHERE fully_sorted").item() == 45
    assert massid45.services.asked("model_checkpoints") == []


def test_abundance_is_calibrated_on_the_specimens(massid45):
    assert massid45.sql("SELECT status, count(*) FROM sample_status GROUP BY ALL").rows() == [("ok", 45)]
    assert massid45.sql("SELECT sample_count FROM calibration").item() == 45
    estimates = massid45.sql(
        "SELECT sample_code, taxon AS family, estimate FROM abundance WHERE rank = 'family'"
    )
    truth = massid45.truth.group_by("sample_code", "family").agg(pl.col("count").sum())
    both = truth.join(estimates, on=["sample_code", "family"], how="full").fill_null(0)
    assert (both["count"] - both["estimate"]).abs().sum() / (2 * both["count"].sum()) < 0.3


def test_the_documented_query_shows_every_modality_by_family(massid45):
    page = (Path(__file__).parents[2] / "docs/massid45.md").read_text("utf-8")
    found = massid45.sql(re.search(r"```sql\n(.*?)```", page, re.DOTALL)[1])
    truth = massid45.truth.filter(sample_code="G1P4N6").group_by("family").agg(pl.col("count").sum())
    assert dict(found["family", "specimens"].drop_nulls().rows()) == dict(truth.rows())
    assert all(found[column].sum() > 0 for column in ("masks", "reads", "specimen_photos", "estimate"))
    photo = massid45.sql("SELECT uri FROM specimen_images WHERE licence IS NOT NULL LIMIT 1").item()
    assert Image.open(massid45.folder / photo).format == "JPEG"


def test_masks_lie_on_their_animals_and_agree_with_the_specimens(massid45):
    rows = massid45.sql(
        "SELECT uri, polygons FROM annotations JOIN images USING (image_id) WHERE area_px > 500"
    )
    for uri, (ring,) in rows.head(12).rows():
        points, grey = np.reshape(ring, (-1, 2)), np.array(Image.open(massid45.folder / uri).convert("L"))
        x, y = np.median(points, axis=0).astype(int)
        assert grey[y - 3 : y + 4, x - 3 : x + 4].min() < 0.8 * np.median(grey)
    tiny = massid45.sql(
        "SELECT coalesce(sum(count), 0) FROM tray_masks_left_out WHERE reason LIKE 'under%'"
    ).item()
    masks, specimens, *without = massid45.sql("FROM validation_by_sample").drop("sample_code").sum().row(0)
    assert masks + tiny == specimens == massid45.truth["count"].sum()
    assert without[1] == massid45.truth.filter(pl.col("class") != "Collembola")["count"].sum()
    classes = massid45.sql("SELECT coarse_class, count(*) FROM annotations GROUP BY ALL").rows()
    assert dict(classes) == {"arthropod": masks, "debris": 49, "unidentifiable": 49}


def test_the_validation_views_and_the_taxonomy(massid45):
    labels = {
        row[0]: row[1:]
        for row in massid45.sql("SELECT rank, confident_share, labelled_share FROM validation_labels").rows()
    }
    assert labels["order"] == (1, 1)
    assert labels["family"] == pytest.approx((1 / 3, 2 / 3), abs=0.05)
    assert massid45.sql("SELECT sum(share) FROM validation_mask_sizes").item() == pytest.approx(1)
    found = massid45.sql("FROM validation_taxa_found WHERE rank = 'family'")
    assert (found["in_both"] + found["only_in_specimens"]).sum() == massid45.truth[
        "sample_code", "family"
    ].n_unique()
    assert found["in_both"].sum() > 4 * found["only_in_specimens"].sum()
    rolled = massid45.sql("SELECT sum(specimen_count) FROM sample_taxa WHERE name = 'Sciaroidea'").item()
    assert rolled == massid45.truth.filter(family="Sciaridae")["count"].sum()
    for table in ("specimens", "reads", "annotations"):
        assert massid45.sql(f"FROM lineage_of_{table} WHERE taxon_id IS NULL").is_empty()


def test_asset_checks_tell_what_matches_the_paper(massid45):
    with dg.DagsterInstance.from_config(str(dagster_home(Study.load(massid45.folder)))) as instance:
        (run,) = instance.get_runs()
        events = instance.all_logs(run.run_id, of_type=dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    checks = [event.dagster_event.event_specific_data for event in events]
    assert all(check.passed for check in checks if check.check_name == "keys_and_links")
    published = {check.check_name: check for check in checks if check.check_name.endswith("_as_published")}
    assert "not 17,937" in published["masks_as_published"].description
    passed = {name for name, check in published.items() if check.passed}
    assert passed == {"samples_as_published", "images_as_published", "runs_as_published"}


def test_a_second_run_asks_for_nothing(massid45, cli):
    massid45.services.requests.clear()
    assert "Up to date" in cli("run", massid45.folder).err
    assert massid45.services.requests == []


def test_tiles_are_exported_as_the_paper_made_them(massid45, cli, tmp_path):
    cli("export", massid45.folder, "--format", "coco-tiles", "--out", tmp_path / "tiles")
    cli("export", massid45.folder, "--format", "coco-tiles", "--out", tmp_path / "tiles", code=2)
    counts = "SELECT split, sum(tile_count), sum(tile_mask_count) FROM trays GROUP BY ALL"
    for split, tiles, masks in massid45.sql(counts).rows():
        coco = COCO(str(tmp_path / f"tiles/annotations/instances_{split}2017.json"))
        names = {path.name for path in (tmp_path / f"tiles/{split}2017").iterdir()}
        assert ({image["file_name"] for image in coco.imgs.values()}, len(coco.anns)) == (names, masks)
        assert len(names) == tiles
    name = min(names := sorted((tmp_path / "tiles/val2017").iterdir())).stem
    crop = Image.open(massid45.folder / "downloads/massid45/trays/images" / f"{name.split('_')[0]}.png")
    assert np.array_equal(Image.open(names[0]), crop.crop([*map(int, name.split("_")[2:])]))
    if sahi_oracle.is_installed():
        trays = massid45.folder / "downloads/massid45/trays"
        theirs = sahi_oracle.slice_coco(trays / "val.json", trays / "images")
        assert {image["file_name"] for image in theirs["images"]} == {path.name for path in names}


def test_yolo_has_a_label_file_for_every_tile(massid45, cli, tmp_path):
    cli("export", massid45.folder, "--format", "yolo", "--out", out := tmp_path / "yolo")
    assert "val: images/val" in (out / "data.yaml").read_text()
    labels = sorted(out.glob("labels/*/*.txt"))
    assert [path.stem for path in labels] == [path.stem for path in sorted(out.glob("images/*/*.png"))]
    rows = [np.array(line.split(), float) for path in labels for line in path.read_text().splitlines()]
    assert all(
        row[0] == 0 and len(row) % 2 and len(row) > 6 and 0 <= row.min() <= row.max() <= 1 for row in rows
    )
    assert len(rows) == pytest.approx(
        massid45.sql("SELECT sum(tile_mask_count)::INT FROM trays").item(), rel=0.15
    )


def test_what_the_user_has_is_not_downloaded(cli, tmp_path):
    for name in ("reads/a.fastq.gz", "edited/G1P4N6.jpg"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    (tmp_path / "raw.json").write_text(json.dumps({"images": [{"toras_path": "batch-1/a/a_0000.jpg"}]}))
    have = (
        "--reads",
        tmp_path / "reads",
        "--images",
        tmp_path / "edited",
        "--annotations",
        tmp_path / "raw.json",
    )
    cli("init", tmp_path / "study", "--from", "massid45", *have)
    downloads = tomllib.loads((tmp_path / "study/study.toml").read_text("utf-8"))["downloads"]
    assert (downloads["ena"], downloads["urls"], downloads["bold"]) == ([], [], [dataset.BOLD_DATASET])
    assert downloads["zenodo_files"] == [dataset.PATCH_ARCHIVE, "*.csv"]
    assert downloads["tray_files"] == ["../edited", "../raw.json"]
    assert "massid45" in cli("init", tmp_path / "other", "--from", "massid", code=2).err


def test_figures_of_modalities_that_were_not_taken_are_not_compared():
    masks = pl.DataFrame(schema={"sample_code": pl.String, "area_px": pl.Float64})
    nothing = pl.DataFrame()
    assert paper_figures(nothing, masks, nothing, nothing, 45)["figure", "matches"].rows() == [
        ("samples", True)
    ]


def test_the_codes_are_those_of_the_real_run_table(data):
    assert sorted(set(real_runs()[0]["sample_id"])) == list(dataset.SAMPLES)
