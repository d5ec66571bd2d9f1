import contextlib
import io
import tarfile
import zipfile

import pytest

from tests.sources.fuzzing import mutations
from traplake import limits
from traplake.errors import DataError
from traplake.sources import archives


def packed(kind, files, link=False):
    content = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(content, "w") as archive:
            for name, text in files.items():
                entry = zipfile.ZipInfo(name)
                entry.external_attr = (0o120777 if link else 0o100644) << 16
                archive.writestr(entry, text, zipfile.ZIP_DEFLATED)
    else:
        with tarfile.open(fileobj=content, mode="w:gz" if kind == "tar.gz" else "w") as archive:
            for name, text in files.items():
                entry = tarfile.TarInfo(name)
                entry.size, entry.type = (0, tarfile.SYMTYPE) if link else (len(text), tarfile.REGTYPE)
                archive.addfile(entry, io.BytesIO(text))
    return content.getvalue()


def unpack(folder, content):
    (folder / "archive").write_bytes(content)
    archives.unpack(folder / "archive", folder / "study" / "out", "archive")


def written(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
class TestUnpacking:
    def test_members_replace_the_folder(self, tmp_path, kind):
        unpack(tmp_path, packed(kind, {"old": b"0"}))
        unpack(tmp_path, packed(kind, {"./a/b.txt": b"1", "c\\d?.txt": b"2"}))
        assert written(tmp_path / "study") == ["out/a/b.txt", "out/c/d_.txt"]

    @pytest.mark.parametrize("name", ["../x", "a/../../x", "..\\x", "C:\\x", "{folder}/x"])
    def test_no_member_leaves_its_folder(self, tmp_path, kind, name):
        with pytest.raises(DataError, match="outside its folder"):
            unpack(tmp_path, packed(kind, {"good": b"1", name.format(folder=tmp_path): b"2"}))
        assert written(tmp_path) == ["archive"]

    def test_links_are_refused(self, tmp_path, kind):
        with pytest.raises(DataError, match="link"):
            unpack(tmp_path, packed(kind, {"link": b".."}, link=True))

    @pytest.mark.parametrize(("limit", "value"), [("ARCHIVE_BYTES", 1500), ("ARCHIVE_FILES", 1)])
    def test_limits(self, tmp_path, kind, monkeypatch, limit, value):
        monkeypatch.setattr(limits, limit, value)
        with pytest.raises(DataError, match="over the limit"):
            unpack(tmp_path, packed(kind, {"a": bytes(1000), "b": bytes(1000)}))
        assert written(tmp_path) == ["archive"]


def test_a_member_past_the_real_limit_is_refused_by_its_header(tmp_path):
    entry = tarfile.TarInfo("large")
    entry.size = limits.ARCHIVE_BYTES + 1
    with pytest.raises(DataError, match="over the limit"):
        unpack(tmp_path, entry.tobuf() + bytes(2048))


@pytest.mark.parametrize("kind", ["zip", "tar.gz", "tar"])
def test_damaged_archives_give_a_message_and_stay_inside(tmp_path, kind):
    for content in mutations(packed(kind, {"a/b.txt": b"text" * 40, "a/c": b"more"})[:3000], 120):
        with contextlib.suppress(DataError):
            unpack(tmp_path, content)
        assert all(name == "archive" or name.startswith("study/out/") for name in written(tmp_path))
