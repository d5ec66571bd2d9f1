import pytest

from tests.dna import lab


@pytest.fixture
def denoise(cli, tmp_path):
    """`traplake denoise` on the folder `reads`; returns the table, and each library's fate."""

    def run(*options):
        cli("denoise", tmp_path / "reads", "--out", tmp_path / "out", *options)
        return lab.denoised(tmp_path / "out"), lab.libraries(tmp_path / "out")

    return run


@pytest.fixture
def reads(tmp_path):
    return tmp_path / "reads"
