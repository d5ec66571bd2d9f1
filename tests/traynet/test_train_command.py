import importlib.util

import pytest


def test_a_model_that_cannot_be_trained_is_refused(cli, tmp_path):
    assert "Use one of traynet, mask-rcnn" in cli("train", tmp_path, "--model", "gemini", code=2).err


@pytest.mark.skipif(bool(importlib.util.find_spec("torch")), reason="PyTorch is installed")
def test_the_base_install_names_the_extra(cli, tmp_path):
    assert "traplake[train]" in cli("train", tmp_path, code=2).err
