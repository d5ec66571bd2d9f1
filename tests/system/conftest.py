import shutil

import pytest

from tests.system.studies import small_study, tables
from traplake.cli import main


@pytest.fixture(scope="session")
def raw(tmp_path_factory):
    return small_study(tmp_path_factory.mktemp("raw") / "study")


@pytest.fixture(scope="session")
def built(raw, tmp_path_factory):
    """The small study after one unbroken local run. Tests that change it take `study`."""
    folder = shutil.copytree(raw, tmp_path_factory.mktemp("built") / "study")
    with pytest.raises(SystemExit) as ended:
        main(["run", str(folder)])
    assert not ended.value.code
    return folder


@pytest.fixture(scope="session")
def expected(built):
    return tables(built)


@pytest.fixture
def fresh(raw, tmp_path):
    return shutil.copytree(raw, tmp_path / "fresh")


@pytest.fixture
def study(built, tmp_path):
    return shutil.copytree(built, tmp_path / "it's a [copy]")
