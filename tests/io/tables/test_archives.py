import zipfile

import pytest

from tests.io.devices.exports import zipped
from wristsleep.core import limits
from wristsleep.core.errors import WristsleepError
from wristsleep.io.tables.archives import opened


def contents(*paths):
    with opened(paths) as sources:
        return {source.name: source.read() for source in sources}


def test_members_of_nested_zips_are_read_without_unpacking_and_litter_is_skipped(tmp_path):
    inner = zipped(tmp_path / "inner.zip", {"b.csv": "2"})
    members = {"../a.csv": "1", "in/inner.zip": inner.read_bytes(), "__MACOSX/._a.csv": "x"}
    inner.unlink()
    outer = zipped(tmp_path / "outer.zip", members | {".DS_Store": "x"})
    assert contents(tmp_path) == {"a.csv": b"1", "b.csv": b"2"}
    assert list(tmp_path.iterdir()) == [outer]


def test_expansion_is_limited_over_all_nested_archives_together(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_ALLOWANCE_BYTES", 10**6)
    inner = zipped(tmp_path / "inner.zip", {"zeros.csv": bytes(900_000)})
    assert len(contents(inner)["zeros.csv"]) == 900_000
    outer = zipped(tmp_path / "outer.zip", {f"{n}.zip": inner.read_bytes() for n in range(9)})
    with pytest.raises(WristsleepError, match=r"outer\.zip: expands past the limit"):
        contents(outer)


def test_number_of_members_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ARCHIVE_MEMBERS", 2)
    with pytest.raises(WristsleepError, match="limit of 2 files"):
        contents(zipped(tmp_path / "many.zip", dict.fromkeys("abc", "")))


def test_cut_off_zip_is_refused(tmp_path):
    path = zipped(tmp_path / "cut.zip", {"a.csv": "1"})
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(WristsleepError, match="damaged or cut short"):
        contents(path)


def test_zip_with_a_password_or_an_unbounded_method_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "bzip.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.csv", "1")
    with pytest.raises(WristsleepError, match="compression is unusual"):
        contents(tmp_path / "bzip.zip")
    content = bytearray(zipped(tmp_path / "locked.zip", {"a.csv": "1"}).read_bytes())
    content[content.index(b"PK\x01\x02") + 8] |= 1
    (tmp_path / "locked.zip").write_bytes(content)
    with pytest.raises(WristsleepError, match="password"):
        contents(tmp_path / "locked.zip")
