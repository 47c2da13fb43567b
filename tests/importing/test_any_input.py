"""Whatever the files hold, the result is valid and accounts for each setting."""

import random
import re
import shutil
from fnmatch import fnmatchcase

import pytest

from tests.importing.sites import SAMPLES, Site, queue, site_of
from xce.cli.importing.values import globs
from xce.model.errors import InvalidInput
from xce.model.text import printable

ODD = [*"()[]~!@/\\\"'=#,:%-*", "", "0", "9" * 30, "all", "default", "\x1b[2J", "é", "\n", "End"]


def damaged(text, chance):
    parts = re.findall(r"\w+|\W", text)
    for _ in range(chance.randint(1, 6)):
        parts[chance.randrange(len(parts))] = chance.choice(chance.choice([ODD, parts]))
    return "".join(parts)


def copy_of(system, tmp_path):
    folder = shutil.copytree(SAMPLES / system, tmp_path / system)
    return folder, {path: path.read_text() for path in sorted(folder.rglob("*")) if path.is_file()}


@pytest.mark.parametrize("system", ["lsf", "slurm"])
def test_damaged_files_give_a_valid_result(tmp_path, system):
    folder, texts = copy_of(system, tmp_path)
    texts.pop(folder / "conf/lsf.conf", None)  # A wrong unit is refused.
    for seed in range(12):
        chance = random.Random(seed)
        for path, text in texts.items():
            path.write_text(damaged(text, chance))
        lines = Site(folder).imported.text.split("\n")
        assert lines == list(map(printable, lines)), seed


@pytest.mark.parametrize("system", ["lsf", "slurm"])
def test_files_from_windows_give_the_same(tmp_path, system):
    folder, texts = copy_of(system, tmp_path)
    for index, (path, text) in enumerate(texts.items()):
        path.write_bytes(text.replace("\n", " \r\n").encode(("utf-8-sig", "utf-16")[index % 2]))
    assert Site(folder).imported == Site(SAMPLES / system).imported


@pytest.mark.parametrize("system", ["lsf", "slurm"])
def test_an_unknown_setting_is_noted_wherever_it_is(tmp_path, system):
    folder, texts = copy_of(system, tmp_path)
    expected = set()
    for path, original in texts.items():
        text = original
        if system == "slurm" and path.name != "gres.conf":
            text = re.sub(r"(?m)^\w+=\S+", lambda line: f"{line[0]} New{line.start()}=1", text)
        elif system == "lsf" and path.name != "lsb.applications":
            text = re.sub(r"(?m)^\w+ *=", lambda key: f"New{key.start()} = 1\n{key[0]}", text)
        path.write_text(text)
        expected |= {(path.name, key) for key in re.findall(r"New\d+", text)}
    site = Site(folder)
    found = {(note.file.rpartition("/")[2], note.setting.split()[-1]) for note in site.notes}
    # The limit that is left out whole has one note for all of its keys.
    limits = "".join(path.read_text() for path in folder.rglob("lsb.resources"))
    whole = re.findall(r"New\d+", limits.rpartition("Begin")[2])
    assert len(expected) > 15 and expected - found == {("lsb.resources", key) for key in whole}


def test_globs_match_exactly_their_names():
    everything = [f"r{rack}n{node}" for rack in range(12) for node in range(25)]
    for seed in range(6):
        chance = random.Random(seed)
        names = [name for name in everything if chance.random() < (0.3, 0.98, 1)[seed % 3]]
        patterns = globs(names)
        assert len(patterns) < len(names)
        assert [n for n in everything if any(fnmatchcase(n, each) for each in patterns)] == names


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.txt": ""}, "no slurm.conf, and none of LSF's files"),
        ({"slurm.conf": "", "lsb.queues": ""}, "both LSF and Slurm"),
        ({"slurm.conf": b"\x7fELF\0"}, "slurm.conf: line 1: this holds a NUL"),
        ({"slurm.conf": "x" * 200_001}, "more than 200,000 characters"),
        ({"slurm.conf": "Include a\n" * 1001, "a": ""}, "more than 1000 files"),
        ({"lsf.conf": "LSF_UNIT_FOR_LIMITS=lots"}, "lsf.conf:1: LSF_UNIT_FOR_LIMITS is 'lots'"),
        (
            {"lsb.queues": "".join(queue(n, "DESCRIPTION=" + "x" * 4000) for n in range(70))},
            "would not fit in a cluster.toml",
        ),
    ],
    ids=range(7),
)
def test_what_cannot_be_imported_says_why(tmp_path, files, message):
    with pytest.raises(InvalidInput, match=message):
        site_of(tmp_path, files)
