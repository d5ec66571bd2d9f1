import pytest

from tests.publish.studies import FILES, run_study


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    about = {"title": "Flies & <wasps>", "creator": "A & B", "licence": "CC-BY", "email": "a@example.org"}
    return run_study(tmp_path_factory.mktemp("tables") / "study", FILES, publish=about)
