"""Unpacking archives: what ordinary ones give, and that none leaves its directory."""

import gzip
import io
import os
import stat
import tarfile
import zipfile

import pytest

from xce.worker.fetching import archives
from xce.worker.fetching.order import CannotFetch
from xce.worker.fetching.placing import Placer

MOST_BYTES = 10_000


def file(name, data=b"x", mode=0o644):
    return {"name": name, "data": data, "size": len(data), "mode": mode, "mtime": 1000}


def link(name, target, kind=tarfile.SYMTYPE):
    return {"name": name, "type": kind, "linkname": target}


def tar(*entries, compression="gz"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as archive:
        for entry in entries:
            member = tarfile.TarInfo()
            for name in entry.keys() - {"data"}:
                setattr(member, name, entry[name])
            archive.addfile(member, io.BytesIO(entry.get("data", b"")))
    return packed.getvalue()


def zipped(*entries):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for entry in entries:
            member = zipfile.ZipInfo(entry["name"])
            mode = stat.S_IFLNK if "linkname" in entry else stat.S_IFREG | entry["mode"]
            member.external_attr = mode << 16
            archive.writestr(member, entry.get("linkname") or entry["data"], zipfile.ZIP_DEFLATED)
    return packed.getvalue()


@pytest.fixture
def job(tmp_path):
    (tmp_path / "job").mkdir()
    return tmp_path / "job"


def extract(job, packed, into=()):
    descriptor = os.open(job, os.O_PATH)
    try:
        archives.extract(io.BytesIO(packed), Placer(descriptor, MOST_BYTES), into, MOST_BYTES)
    finally:
        os.close(descriptor)


TREE = (file("./bin/tool", b"tool", 0o4755), file("é b"), link("lib/tool", "../bin/tool"))


@pytest.mark.parametrize("form", ["", "gz", "bz2", "xz", "zip"])
def test_an_ordinary_archive_keeps_its_tree_and_can_be_unpacked_again(job, form):
    packed = zipped(*TREE) if form == "zip" else tar(*TREE, compression=form)
    extract(job, packed, ("a", "b"))
    with open(job / "a/b/bin/tool", "rb") as in_use:
        extract(job, packed, ("a", "b"))
        assert os.fstat(in_use.fileno()).st_nlink == 0 and in_use.read() == b"tool"
    assert sorted(os.listdir(job / "a/b")) == ["bin", "lib", "é b"]
    assert (job / "a/b/lib/tool").read_bytes() == b"tool"
    assert (job / "a/b/bin/tool").stat().st_mode & 0o4100 == 0o100


def test_hard_links_times_and_empty_directories_are_kept(job):
    top, empty = ({"name": name, "type": tarfile.DIRTYPE} for name in (".", "empty"))
    extract(job, tar(top, file("a"), link("b", "./a", tarfile.LNKTYPE), empty), ("in",))
    assert (job / "in/a").samefile(job / "in/b") and (job / "in/a").stat().st_mtime == 1000
    assert (job / "in/empty").is_dir()


HARD = tarfile.LNKTYPE
REFUSED = [
    (tar, [file("../out")], "leads out"),
    (zipped, [file("a/../../out")], "leads out"),
    (tar, [file("/dev/null/out")], "leads out"),
    (zipped, [file("/dev/null/out")], "leads out"),
    (tar, [link("a", "/dev/null")], "may lead out"),
    (zipped, [link("a/b", "../..")], "may lead out"),
    (tar, [link("here", "."), link("up", "here/..")], "may lead out"),
    (tar, [link("here", "."), link("here/up", "..")], "beneath a link"),
    (tar, [link("a", "../out", HARD)], "leads out"),
    (tar, [link("a", "users-own", HARD)], "a hard link to something other"),
    (tar, [file("d/a"), link("d/a", ".."), link("b", "d/a", HARD)], "a hard link to something"),
    (tar, [{"name": "a", "type": tarfile.CHRTYPE}], "a device"),
    (tar, [{"name": "a", "type": tarfile.FIFOTYPE}], "a FIFO"),
    (tar, [file(".")], "both a directory and a file"),
    (tar, [file("a/" * archives.DEPTH + "b")], "levels deep"),
    (tar, [file(name, bytes(6000)) for name in "ab"], "unpacks to more than"),
    (zipped, [file(name, bytes(6000)) for name in "ab"], "unpacks to more than"),
]


@pytest.mark.parametrize(("pack", "entries", "words"), REFUSED)
def test_nothing_of_a_refused_archive_is_written(job, pack, entries, words):
    with pytest.raises(CannotFetch, match=words):
        extract(job, pack(file("first"), *entries))
    assert list(job.parent.rglob("*")) == [job]


def test_the_entries_are_counted_with_the_directories_that_they_imply(job, monkeypatch):
    monkeypatch.setattr(archives, "ENTRIES", 3)
    for entries in ([file("a")] * 4, [file("a/b/c/d/e")]):
        with pytest.raises(CannotFetch, match="more than 3 entries"):
            extract(job, tar(*entries))


def test_a_link_that_is_already_there_is_replaced_and_never_followed(job, tmp_path):
    (tmp_path / "outside").write_text("mine")
    (job / "file").symlink_to("../outside")
    (job / "directory").symlink_to("..")
    with pytest.raises(CannotFetch, match="'directory' is a link"):
        extract(job, tar(file("file"), file("directory/outside")))
    assert ((tmp_path / "outside").read_text(), (job / "file").read_text()) == ("mine", "x")


@pytest.mark.parametrize(
    "packed",
    [
        b"",
        b"<html>",
        tar(file("a", bytes(range(256)) * 20), compression="")[:3000],
        tar(*TREE)[:60],
    ],
    ids=["empty", "a page", "half a tar", "half a gzip"],
)
def test_a_damaged_archive_is_named_as_that(job, packed):
    with pytest.raises(CannotFetch, match="archive"):
        extract(job, packed)
    assert not os.listdir(job)


def flipped(packed, position):
    return packed[:position] + bytes([packed[position] ^ 1]) + packed[position + 1 :]


PLAIN = tar(file("a", b"contents"), file("b"), compression="")
STORED = gzip.compress(PLAIN, compresslevel=0)


@pytest.mark.parametrize(
    ("packed", "said"),
    [
        (flipped(STORED, STORED.index(b"contents")), "CRC check failed"),
        (flipped(PLAIN, 1024), "headers is damaged"),
        (PLAIN[:1100], "headers is damaged or cut short"),
        (bytes(4096) + b"not a tar", "has nothing in it"),
    ],
    ids=["content", "header", "cut", "zeros"],
)
def test_a_tar_with_damage_after_its_first_entry_is_refused_whole(job, packed, said):
    with pytest.raises(CannotFetch, match=said):
        extract(job, packed)
    assert not os.listdir(job)


def test_a_private_directory_stays_private_and_its_owner_can_fill_it(job):
    extract(job, tar({"name": "keys", "type": tarfile.DIRTYPE, "mode": 0o500}, file("keys/a")))
    assert stat.S_IMODE((job / "keys").stat().st_mode) == 0o700
