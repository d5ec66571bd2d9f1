"""One HTML file that shows a study's results and needs no network."""

from collections.abc import Callable
from pathlib import Path

from traplake.lake.files import write_bytes
from traplake.lake.query import PublishedLake
from traplake.publish.formats import require_free
from traplake.publish.methods import counted, describe_inputs, describe_methods, held_out_score, title_of
from traplake.publish.report import catches, cautions, overlays, panels
from traplake.publish.templating import TEMPLATES
from traplake.study import Study


def write_report(study: Study, target: Path, say: Callable[[str], None]) -> None:
    require_free(study, target)
    with PublishedLake(study.directory).connect() as lake:
        sections = panels.sections(lake)
        charts = {p["id"]: p["chart"] for shown in sections.values() for p in shown if p["chart"]}
        page = TEMPLATES.get_template("report.html").render(
            title=title_of(study),
            counted=counted,
            totals=catches.totals(lake),
            score=held_out_score(lake),
            cautions=cautions.cautions(lake),
            problems=cautions.problems(lake),
            sections=sections,
            photos=overlays.overlays(lake, study, say),
            methods=describe_methods(lake),
            inputs=describe_inputs(lake),
            charts={"catches": catches.catches(lake), "checks": charts},
        )
    write_bytes(target, page.encode())
