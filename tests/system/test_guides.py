"""Each guide, block by block, with the small study in the demo's place."""

import contextlib
import glob
import re
import runpy
import shutil

import pytest

import traplake
from tests.test_docs import ROOT, blocks, commands


@pytest.mark.parametrize("guide", sorted((ROOT / "docs" / "guides").glob("*.md")), ids=lambda page: page.stem)
def test_a_guide_works_as_written(cli, built, tmp_path, guide):
    shutil.copytree(built, tmp_path / "traplake-demo")
    script = tmp_path / "".join(re.findall(r"Save this as `(.*?)`", guide.read_text("utf-8")) or "script.py")
    with contextlib.chdir(tmp_path):
        for language, text in blocks(guide):
            if language == "sql":
                assert len(traplake.open("traplake-demo").sql(text))
            elif language == "python":
                script.write_text(text)
                runpy.run_path(str(script))
            for command in commands(text) if language == "sh" else []:
                words = command[: command.index(">")] if ">" in command else command
                cli(*(match for word in words for match in sorted(glob.glob(word)) or [word]))  # noqa: PTH207
                assert "--out" not in words or (tmp_path / words[words.index("--out") + 1]).exists()
