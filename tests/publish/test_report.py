"""The report in headless Chromium."""

import contextlib
import shutil

import duckdb
import pytest
from playwright.sync_api import expect

import traplake
from tests.browser import open_page
from tests.publish.studies import MARKUP, run_study
from traplake.cli import main
from traplake.lake.snapshot import queries
from traplake.simulate.community import simulate_community
from traplake.simulate.study import write_study
from traplake.study_file import create_study


@pytest.fixture(scope="module")
def page():
    with open_page() as page:
        yield page


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    community = simulate_community(species=24, samples=5, sites=2, animals=40)
    settings = write_study(folder, community, sorted_samples=4, pairs=600)
    settings["vision"]["detector"] = "watershed"
    create_study(folder, settings)
    with contextlib.suppress(SystemExit):
        main(["run", str(folder)])
    return folder


@pytest.fixture
def show(cli, page, tmp_path):
    """Opens a study's report. It must ask for no other file and raise no error."""
    faults, report = [], tmp_path / "report.html"
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "dialog": lambda dialog: faults.append(dialog.message),
        "console": lambda message: message.type != "error" or faults.append(message.text),
        "request": lambda request: request.url == report.as_uri() or faults.append(request.url),
    }

    def open_report(study):
        cli("report", study, "--out", report)
        page.goto(report.as_uri())
        assert faults == []
        return page

    for event, listener in listeners.items():
        page.on(event, listener)
    yield open_report
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert faults == []


def copy_with(study, folder, statements):
    """A study's snapshot with rows added."""
    (folder / "lake").mkdir(parents=True)
    shutil.copy(study / "study.toml", folder)
    with duckdb.connect(shutil.copy(study / "lake" / "lake.duckdb", folder / "lake" / "lake.duckdb")) as lake:
        lake.execute(statements)
    return folder


def heights(page, chart):
    """Each column's value as drawn, in pixels; None where it is drawn as missing."""
    return page.eval_on_selector_all(
        f"#{chart} .column",
        """columns => Object.fromEntries(columns.map(column => [
            column.querySelector("title").textContent.split("\\n")[0],
            column.querySelector(".missing") ? null
                : [...column.querySelectorAll("rect")].reduce((sum, r) => sum + r.height.baseVal.value, 0)
        ]))""",
    )


def scaled(drawn, name, value):
    return {
        key: height and pytest.approx(height * value / drawn[name], rel=1e-3) for key, height in drawn.items()
    }


def test_catches_are_per_trap_day_and_missing_is_not_zero(show, study):
    page = show(study)
    missing = dict.fromkeys(["NOPHOTO", "NOREADS", "LOST"])
    assert scaled(heights(page, "by-sample"), "007", 20) == {"007": 20, "NA": 4, "=1+1": 5, **missing}
    assert scaled(heights(page, "by-site"), MARKUP, 5) == {"Åsa": 196 / 21, MARKUP: 5}
    months = {"Jun": 165 / 12, "Jul": 4, "Aug": None, "Sep": None, "Oct": None}
    assert scaled(heights(page, "by-month"), "Jul", 4) == months
    page.select_option("#measure", "Share of individuals")
    assert scaled(heights(page, "by-sample"), "007", 1) == {
        "007": 1,
        "NA": 1,
        "=1+1": 1,
        **missing,
        "NOPHOTO": 1,
    }


def test_a_taxon_and_a_sample_can_be_picked_out(show, study):
    page = show(study)
    query = "SELECT sample_code, estimate FROM abundance WHERE taxon = 'Sciaridae' AND estimate > 0"
    estimates = dict(traplake.open(study).sql(query).rows())
    page.select_option("#measure", "Individuals per sample")
    page.click("#legend button:has-text('Sciaridae')")
    drawn = scaled(heights(page, "by-sample"), "NA", estimates["NA"])
    assert {code: drawn[code] for code in estimates} == estimates
    page.fill("#search", "na")
    expect(page.locator("#sample-name")).to_have_text("Sample NA")
    expect(page.locator("#sample .row").first).to_contain_text(f"Sciaridae: {estimates['NA']:.0f} (")


def test_warnings_and_methods_say_what_was_done(show, study):
    page = show(study)
    assert page.inner_text("h1") == "Flies & <wasps>"
    warnings, methods = page.inner_text("#warnings"), page.inner_text("#methods-text")
    assert all(words in warnings for words in ("LOST", "NOPHOTO", "not an empty trap", "other samples"))
    assert all(words in methods for words in ("6 bulk samples from 2 sites", "imported", "missing, not zero"))
    assert not any(words in methods for words in ("chimeras", "detector", "None"))
    assert page.locator("#map .site").count() == 2


def test_a_study_from_raw_files_shows_every_check(show, simulated):
    page, lake = show(simulated), traplake.open(simulated)
    held_out = "SELECT count(*) FROM held_out_estimates WHERE left_out = 'sample' AND rank = 'family'"
    assert page.locator("#held_out_estimates .dot").count() == lake.sql(held_out).item() > 0
    assert page.locator("#masks_by_sample .dot").count() == 4
    kept = lake.sql("SELECT sum(read_count)::INT FROM cluster_reads").item()
    assert f"Kept: {kept:,} " in page.locator("#read_fates .row").first.text_content()
    assert (
        page.eval_on_selector_all("figure img", "images => images.map(i => i.naturalWidth > 0)") == [True] * 6
    )
    assert "watershed" in page.inner_text("#detector_scores")
    assert "6,020 read pairs in 11 libraries" in page.inner_text("#methods-text")
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("document.documentElement.scrollWidth <= 390")
    page.set_viewport_size({"width": 1400, "height": 900})


def test_every_example_has_an_answer_for_a_study_from_raw_files(simulated):
    empty = [
        query.name[3:] for query in queries("examples") if traplake.open(simulated).sql(query.sql).is_empty()
    ]
    assert empty == ["samples_without_estimates", "change_between_years"]


def test_leaderboard_marks_quoted_rows_and_lost_photos_are_named(show, simulated, tmp_path):
    rows = """
    INSERT INTO leaderboard (model, protocol, split, kind, source, ap) VALUES
        ('mask-dino', 'paper', 'test', 'mask', 'quoted', 0.435),
        ('mine', 'paper', 'test', 'mask', 'measured', 0.2)
    """
    page = show(copy_with(simulated, tmp_path / "copy", rows))
    shown = [row.split("\t")[-3:] for row in page.locator("#leaderboard tr").all_inner_texts()[1:]]
    assert shown == [["mine", "measured", "20.0"], ["mask-dino", "quoted", "43.5"]]
    assert "moved or changed" in page.inner_text("figcaption")


def test_thousands_of_samples_are_paged(show, study, tmp_path):
    copies = """
    INSERT INTO samples SELECT s.* REPLACE ('C' || range AS sample_code, 'Site ' || range % 300 AS site)
    FROM samples s, range(4494) WHERE sample_code = '007';
    INSERT INTO sample_status SELECT s.* REPLACE ('C' || range AS sample_code)
    FROM sample_status s, range(4494) WHERE sample_code = '007';
    INSERT INTO abundance SELECT a.* REPLACE ('C' || range AS sample_code)
    FROM abundance a, range(4494) WHERE sample_code = '007';
    """
    page = show(copy_with(study, tmp_path / "copy", copies))
    assert page.evaluate("document.querySelectorAll('*').length") < 5000
    page.click("#later")
    expect(page.locator("#shown")).to_contain_text("of 4,500")
    page.fill("#search", "C4493")
    assert list(heights(page, "by-sample")) == ["C4493"]


def test_a_study_without_reads_shows_its_counts_undivided(show, tmp_path):
    files = {"samples": "sample_code\nA\nB\nC\n", "counts": "sample,count\nA,10\nB,0\n"}
    page = show(run_study(tmp_path / "study", files))
    assert "3 samples with no estimate" in page.inner_text("#warnings")
    assert scaled(heights(page, "by-sample"), "A", 10) == {"A": 10, "B": 0, "C": None}
