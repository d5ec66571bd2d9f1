from playwright.sync_api import expect

import traplake
from tests.browser import open_page, serve_ui
from traplake.models import tracking
from traplake.study import Study


def test_assets_materialized_in_dagster_show_in_sql_and_in_mlflow(study):
    settings = study / "study.toml"
    settings.write_text(settings.read_text().replace('# detector = ""', 'detector = "watershed"'))
    experiment = tracking.client(Study.load(study)).get_experiment_by_name("detection").experiment_id

    with open_page() as page, serve_ui(study) as urls:
        page.goto(f"{urls['Dagster']}/assets/detections")
        expect(page.get_by_text("Area of the mask;")).to_be_visible()
        page.goto(f"{urls['Dagster']}/locations/traplake.dagster_project.definitions/jobs/run")
        with page.expect_response(lambda reply: "mutation Launch" in (reply.request.post_data or "")):
            page.get_by_role("button", name="Materialize all").click()
        page.goto(f"{urls['Dagster']}/runs")
        expect(page.get_by_text("Success", exact=True)).to_have_count(2)

        page.goto(f"{urls['MLflow']}/#/experiments/{experiment}/runs")
        page.get_by_role("link", name="watershed").click()
        expect(page.get_by_text("ap50").first).to_be_visible()

    assert traplake.open(study).sql("SELECT DISTINCT model FROM detections").item() == "watershed"
