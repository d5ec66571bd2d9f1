import json
import shutil

import pytest

import traplake
from tests.benchmark import studies
from tests.benchmark.studies import SPLITS, tray
from tests.browser import expect, open_page, serve_ui
from traplake.cli import main
from traplake.models import tracking
from traplake.study import Study
from traplake.vision.coco_writer import write_coco

EXACT = "tests.benchmark.studies:dark_things"


@pytest.fixture(scope="module")
def benchmarked(tmp_path_factory):
    """watershed, a plug-in, and results for the test photos that lack one animal each."""
    study = studies.write_study(tmp_path_factory.mktemp("benchmark"), benchmark={"sweep": [64, 256]})
    folder = studies.build(study).directory
    write_coco(folder / "made.json", [(f"{name}.png", tray(name)[1][1:]) for name in SPLITS["test"]])
    models = ["--model", "watershed", "--model", EXACT, "--model", str(folder / "made.json")]
    with pytest.raises(SystemExit) as ended:
        main(["benchmark", str(folder), *models])
    assert not ended.value.code
    return folder


@pytest.fixture
def folder(benchmarked, tmp_path):
    return studies.build(Study.load(shutil.copytree(benchmarked, tmp_path / "copy"))).directory


def rows(folder, query):
    return traplake.open(folder).sql(query).to_dicts()


def runs(folder, experiment="benchmark-standard"):
    client = tracking.client(Study.load(folder))
    return client, client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def test_the_leaderboard_holds_each_model_on_the_held_out_photos(benchmarked):
    board = {(row["model"], row["split"]): row for row in rows(benchmarked, "FROM leaderboard")}
    assert set(board) == {(m, s) for m in ("watershed", EXACT) for s in ("val", "test")} | {
        ("made.json", "test")
    }
    exact, made = board[EXACT, "test"], board["made.json", "test"]
    assert [exact[name] for name in ("ap", "ap_lower", "f1", "area_ratio", "threshold")] == pytest.approx(
        [1, 1, 1, 1, 0.9]
    )
    assert [exact[name] for name in ("false_px", "missed_px", "abundance_error")] == [0, 0, 0]
    truth = [tray(name)[1] for name in SPLITS["test"]]
    assert made["missed_px"] == sum(animals.areas[0] for animals in truth)
    assert made["count_error"] == pytest.approx(2 / sum(map(len, truth)))
    assert made["abundance_error"] > 0
    assert made["ap_lower"] < made["ap"] < made["ap_upper"]
    assert made["seconds_per_tray"] is None
    counts = rows(
        benchmarked,
        "SELECT true_count - predicted_count AS n FROM benchmark_images WHERE model = 'made.json'",
    )
    assert counts == [{"n": 1}] * 2


def test_mlflow_has_a_run_for_each_model_with_its_curves_and_overlays(benchmarked):
    client, found = runs(benchmarked)
    assert sorted(run.info.run_name for run in found) == ["made.json", EXACT, "watershed"]
    assert len({run.data.params["data_digest"] for run in found}) == 1
    run = next(run for run in found if run.info.run_name == EXACT)
    assert run.data.metrics["test_ap"] == pytest.approx(1)
    assert len(client.get_metric_history(run.info.run_id, "val_precision_by_recall_percent")) == 21
    assert len(client.list_artifacts(run.info.run_id, "test/overlays")) == 2


def test_protocols_are_ranked_apart_and_the_sweep_is_tabled(folder, cli):
    printed = cli("benchmark", folder, "--model", EXACT, "--protocol", "paper", "--sweep", "--format", "json")
    assert {row["protocol"] for row in json.loads(printed.out)} == {"paper"}
    (paper,) = rows(folder, "FROM detector_ranking WHERE protocol = 'paper' AND split = 'val'")
    assert paper["place"] == 1
    assert paper["ap"] < 0.9 < paper["ap50"]
    assert [row["tile_px"] for row in rows(folder, "FROM tile_sweep ORDER BY tile_px")] == [64, 256]


def test_a_failing_model_costs_the_others_nothing_and_then_resumes(folder, cli, monkeypatch):
    seen = []

    def flaky(pixels):
        seen.append(pixels.sum())
        if len(seen) == 3:
            raise RuntimeError("out of memory")
        return studies.dark_things(pixels)

    monkeypatch.setattr(studies, "flaky", flaky, raising=False)
    name = "tests.benchmark.studies:flaky"
    failed = cli(
        "benchmark",
        folder,
        "--model",
        name,
        "--model",
        "watershed",
        "--model",
        str(folder / "made.json"),
        code=1,
    )
    assert "out of memory" in failed.err
    assert "Traceback" not in failed.err
    assert "made.json" in failed.out
    assert [run.info.run_name for run in runs(folder)[1]].count("made.json") == 2
    cli("benchmark", folder, "--model", name)
    assert len(seen) == 5
    assert len(rows(folder, "FROM leaderboard WHERE model LIKE '%flaky'")) == 2
    assert [run.info.run_name for run in runs(folder)[1]].count("watershed") == 1


def test_scores_on_earlier_annotations_leave_the_leaderboard(folder):
    write_coco(folder / "val.json", [("B1.png", tray("B1")[1])], scores=False)
    studies.build(Study.load(folder))
    assert rows(folder, "FROM problems WHERE message LIKE '%annotations have changed%'")
    assert rows(folder, "FROM leaderboard") == []


def test_an_unknown_model_is_refused_before_any_work(benchmarked, cli):
    refused = cli("benchmark", benchmarked, "--model", "watershed", "--model", "yolo", code=2)
    assert "Benchmarking" not in refused.err
    assert "mask-rcnn" in refused.err


def test_two_models_are_compared_in_the_mlflow_ui(benchmarked):
    _, found = runs(benchmarked)
    (made,) = rows(benchmarked, "SELECT ap FROM leaderboard WHERE model = 'made.json'")
    with open_page() as page, serve_ui(benchmarked) as addresses:
        page.goto(f"{addresses['MLflow']}/#/experiments/{found[0].info.experiment_id}/runs")
        for name in ("made.json", EXACT):
            page.get_by_role("row").filter(has_text=name).first.get_by_role("checkbox").first.click()
        page.get_by_role("button", name="Compare", exact=True).click()
        expect(page.get_by_role("row", name=f"model made.json {EXACT}")).to_be_visible()
        expect(page.get_by_role("grid").get_by_text(f"{made['ap']:.3g}", exact=True).first).to_be_visible()
        expect(page.get_by_text("test_analyses.png").first).to_be_visible()
