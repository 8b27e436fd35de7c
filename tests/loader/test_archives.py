"""A folder or an archive of dumps is a series."""

import io
import shutil
import tarfile
import zipfile

import pytest

import heapgraph
from heapgraph.loader import archives
from support.series import series


@pytest.fixture
def handed_over(tmp_path):
    folder = tmp_path / "dumps"
    folder.mkdir()
    series(folder, [100, 200, 300], ["heap-8", "heap-9", "heap-10"])
    (folder / "._heap-8.json").write_bytes(b"\0\5\26\7")
    (folder / "notes.txt").write_text("taken on web1")
    (folder / "settings.json").write_text('{"workers": 2}')
    return folder


@pytest.mark.parametrize("kind", ["folder", "zip", "gztar", "xztar"])
def test_it_gives_the_verdict_of_its_dumps(cli, home, handed_over, kind):
    bundle = handed_over
    if kind != "folder":
        bundle = shutil.make_archive(handed_over.parent / "incident", kind, handed_over.parent, "dumps")
    answer = cli.json("leaks", bundle)
    assert (answer["verdict"], answer["suspects"][0]["counts"]) == ("leak", [100, 200, 300])
    assert "settings.json is no heap dump" in cli("diff", bundle).stderr
    assert not list((home / "work").rglob("*.json"))


def unpacked(archive):
    with archives.unpacked(archive, heapgraph.Progress()) as folder:
        files = archives.listed(archive, folder, heapgraph.Progress())
        return {shown.relative_to(archive).as_posix(): file.resolve() for shown, file in files.dumps.items()}


def test_no_name_or_link_leads_out_of_our_folder(home, handed_over, tmp_path):
    content = (handed_over / "heap-8.json").read_bytes()
    with tarfile.open(tmp_path / "odd.tar", "w") as tar:
        link = tarfile.TarInfo("out")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link)
        for name in ("../../up.json", "/top/absolute.json", "out/through.json"):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    files = unpacked(tmp_path / "odd.tar")
    assert list(files) == ["out/through.json", "top/absolute.json", "up.json"]
    assert all(file.is_relative_to((home / "work").resolve()) for file in files.values())


def test_a_large_a_cut_and_an_empty_archive_are_refused(handed_over, tmp_path, monkeypatch):
    whole = tmp_path / "whole.tar.gz"
    shutil.make_archive(tmp_path / "whole", "gztar", handed_over)
    (tmp_path / "cut.tar.gz").write_bytes(whole.read_bytes()[:-20])
    with pytest.raises(heapgraph.DumpError, match="Cannot unpack"):
        unpacked(tmp_path / "cut.tar.gz")
    zipfile.ZipFile(tmp_path / "empty.zip", "w").close()
    with pytest.raises(heapgraph.DumpError, match="no heap dump in"), heapgraph.connect() as graph:
        graph.leaks(tmp_path / "empty.zip")
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 20_000)
    with pytest.raises(heapgraph.DumpError, match="the limit for an archive"):
        unpacked(whole)


def test_a_command_for_one_dump_names_those_that_take_an_archive(cli, handed_over):
    archive = shutil.make_archive(handed_over.parent / "incident", "zip", handed_over)
    assert "is an archive" in cli("top", archive, status=1).stderr
