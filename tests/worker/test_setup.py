"""Wrong settings and wrong data directories get one clear message, and change nothing."""

import os
import stat

import pytest

from tests.worker.rig import FakePrimary, until
from xce.model.errors import Refusal, Status
from xce.net.certificates import create_authority


def contents(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def test_a_directory_serves_one_agent_of_one_worker_of_one_cluster(rig):
    rig.data_dir.mkdir(mode=0o755)
    rig.start_agent()
    assert stat.S_IMODE(rig.data_dir.stat().st_mode) == 0o700
    assert "in use by another" in rig.refused_start()
    attempt = rig.start("sleep", "600")
    rig.result(rig.start("true"))
    rig.stop_agent()
    assert "belongs to the worker w1, not w2" in rig.refused_start(name="w2")

    assert attempt in rig.start_agent().attempts
    rig.stop(attempt)
    rig.result(attempt)
    rig.stop_agent()
    before = contents(rig.data_dir)
    assert "belongs to another cluster" in rig.refused_start(cluster="d" * 32)
    assert contents(rig.data_dir) == before

    (segment,) = (rig.data_dir / "journal").iterdir()
    damaged = bytearray(segment.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    segment.write_bytes(damaged)
    before = contents(rig.data_dir)
    assert f"is damaged: {segment}, byte" in rig.refused_start()
    assert contents(rig.data_dir) == before


def test_a_directory_with_other_content_is_left_alone(rig):
    (rig.data_dir / "tmp").mkdir(parents=True)
    assert "holds 'tmp' and no journal" in rig.refused_start()
    assert os.listdir(rig.data_dir) == ["tmp"]


def test_a_file_is_no_data_directory(rig):
    rig.data_dir.write_text("text")
    assert "Not a directory" in rig.refused_start()


@pytest.mark.parametrize("wrong", ["token", "authority"])
def test_wrong_settings_leave_no_directory_behind(rig, tmp_path, wrong):
    rig.data_dir = tmp_path / "new/data"
    if wrong == "token":
        rig.primary.refusal = Refusal(Status.UNAUTHENTICATED, "The token is not known.")
    else:
        rig.primary.close()
        rig.primary = FakePrimary(create_authority("other"))
    words = "The token is not known" if wrong == "token" else "not a controller of this cluster"
    assert words in rig.refused_start()
    assert not (tmp_path / "new").exists()


def test_a_name_that_is_taken_is_logged_once_and_tried_again(rig):
    rig.primary.refusal = Refusal(Status.CONFLICT, "Another worker is named w1.")
    agent = rig.launch()
    until(lambda: len(rig.primary.requests) >= 2)
    rig.primary.refusal = None
    until(lambda: rig.primary.joins)
    assert agent.log().count("Another worker is named w1.") == 1
    credentials = rig.primary.requests[0].credentials
    assert (credentials.name, credentials.token) == ("w1", "token")
