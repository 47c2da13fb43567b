"""Persistent volumes, on a real agent and keeper."""

import asyncio
import itertools
import os
import stat
import tempfile
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.worker.rig import until
from xce.client import inheritance
from xce.model.attempts import Ending
from xce.model.launch import Container, Launcher
from xce.model.worker_messages import ReportVolumes, VolumeUse
from xce.worker.accounts import Account, acting_as, own_account
from xce.worker.keeper.failure import CannotStart
from xce.worker.keeper.volumes import Volumes
from xce.worker.volume_deletion import VolumeDeletion

IDS = itertools.count(1)
NOBODY = Account("nobody", b"/", 65534, 65534)
AS_ROOT = pytest.mark.skipif(os.getuid() != 0, reason="acting for other users needs root")


def using(*volumes, **order):
    return {"volumes": volumes, **order}


def delete(data_dir, volume):
    return asyncio.run(VolumeDeletion(data_dir).delete("journal", volume))


def test_a_job_and_its_hooks_get_their_own_volumes_and_no_parents(worker):
    data, logs = VolumeUse(next(IDS), "data"), VolumeUse(next(IDS), "old_logs2")
    job = worker.shell(
        "env | grep ^XCE_VOLUME | sort; cat $XCE_VOLUME_DATA/note",
        order=using(data, logs),
        pre_exec=b"echo early > $XCE_VOLUME_DATA/note",
        environment=b"XCE_VOLUME_DATA=/stale\0XCE_VOLUME_OTHER=/stale\0XCE_VOLUMES=mine\0",
    )
    home = worker.data_dir / "volumes"
    assert worker.output(job).decode().splitlines() == [
        "XCE_VOLUMES=mine",
        f"XCE_VOLUME_DATA={home}/{data.id}",
        f"XCE_VOLUME_OLD_LOGS2={home}/{logs.id}",
        "early",
    ]
    assert (home / str(logs.id)).stat().st_mode == stat.S_IFDIR | 0o700


def test_a_submit_passes_no_volume_on(monkeypatch):
    monkeypatch.setenv("XCE_VOLUME_DATA", "/parents")
    monkeypatch.setenv("XCE_VOLUMES", "mine")
    entries = inheritance.environment({}, clean=False).split(b"\0")
    assert [each for each in entries if each.startswith(b"XCE_VOLUME")] == [b"XCE_VOLUMES=mine"]


def test_a_container_may_write_it_at_the_same_path(worker):
    launcher = Launcher(
        "own",
        command=("printf", "%s|", "{volumes}", "{command}"),
        mount=("ro", "{source}", "{target}"),
        mount_writable=("rw", "{source}", "{target}"),
    )
    volume = VolumeUse(next(IDS), "data")
    order = using(volume, launcher=launcher)
    job = worker.start("true", container=Container("image", "own"), order=order)
    path = worker.data_dir / "volumes" / str(volume.id)
    assert f"rw|{path}|{path}|" in worker.output(job).decode()


def test_one_that_cannot_be_made_fails_the_start(worker, tmp_path):
    volume = VolumeUse(next(IDS), "data")
    (home := worker.data_dir / "volumes").mkdir(exist_ok=True)
    (home / f"{volume.id}.partial").touch()
    result = worker.result(worker.start("touch", "ran", order=using(volume)))
    assert result.ending is Ending.HOST_FAULT
    assert result.detail.startswith("the worker could not make the volume data: ")
    assert not (tmp_path / "ran").exists()


def test_deleting_takes_all_that_is_in_it_and_nothing_else(tmp_path, monkeypatch):
    """Root can delete anything, so this is done as a worker that is not root."""
    account = own_account() if os.getuid() else NOBODY
    os.chown(tmp_path, account.uid, account.gid)
    monkeypatch.chdir(tmp_path)
    volume = (data_dir := tmp_path.relative_to(tmp_path)) / "volumes/7"
    with acting_as(account):
        for path in (volume / "closed/read-only", data_dir / "volumes/70", data_dir / "outside"):
            path.mkdir(parents=True)
            (path / "file").touch()
        (volume / "link").symlink_to("../../outside")
        (volume / "closed/link").symlink_to(tmp_path / "outside")
        os.mkfifo(volume / "pipe")
        deep = os.open(volume, os.O_RDONLY)
        for _ in range(30):  # Longer than any path may be.
            os.mkdir("d" * 200, dir_fd=deep)
            above, deep = deep, os.open("d" * 200, os.O_RDONLY, dir_fd=deep)
            os.close(above)
        os.close(deep)
        (volume / "closed/read-only").chmod(0o500)
        (volume / "closed").chmod(0)
        volume.chmod(0o500)
        assert delete(data_dir, 7) == ""
    assert os.listdir("volumes") == ["70"]
    assert os.listdir("volumes/70") == os.listdir("outside") == ["file"]


def test_a_deletion_that_was_cut_short_is_finished_by_the_next_agent(tmp_path):
    (tmp_path / "volumes/7/inner").mkdir(parents=True)
    (stopped := VolumeDeletion(tmp_path)).close()
    assert asyncio.run(stopped.delete("journal", 7)) == "the worker is stopping"
    assert os.listdir(tmp_path / "volumes") == ["7.remains"]
    assert delete(tmp_path, 7) == ""
    assert not os.listdir(tmp_path / "volumes")


@AS_ROOT
def test_another_users_directory_is_left_to_an_admin(tmp_path):
    (foreign := tmp_path / "volumes/7/foreign").mkdir(parents=True)
    (foreign / "file").touch()
    os.chown(foreign.parent, 61001, 61001)
    os.chown(foreign, 61002, 61002)
    assert "left another user's directory" in delete(tmp_path, 7)
    assert "volumes/7.remains" in delete(tmp_path, 7)
    (file,) = tmp_path.glob("volumes/7.remains/*/file")
    file.unlink()
    file.parent.rmdir()
    assert delete(tmp_path, 7) == ""
    assert not os.listdir(tmp_path / "volumes")


@AS_ROOT
def test_a_user_who_cannot_reach_the_data_directory_has_it_outside_and_alone(worker):
    volume, contact = VolumeUse(next(IDS), "data"), worker.primary.contact
    text = "cd $XCE_VOLUME_DATA && echo kept > note && stat -c '%U %a' . && pwd"
    job = worker.shell(text, user="nobody", directory=b"/", order=using(volume))
    owner, mode, name = worker.output(job).decode().split()
    path = Path(name)
    try:
        assert (owner, mode, path.parents[1]) == ("nobody", "700", Path("/var/lib/xce-volumes"))
        for user, expected in (("daemon", b""), ("nobody", b"kept\n")):
            job = worker.shell(f"ls {path.parent}; cat {path}/note", user=user, directory=b"/")
            assert worker.output(job) == expected
    finally:
        worker.primary.contact = replace(contact, doomed_volumes=(volume.id,))
        until(lambda: ReportVolumes((volume.id,)) in worker.primary.heard(ReportVolumes))
        worker.primary.contact = contact
    assert not os.listdir(path.parent)
    path.parent.rmdir()


@AS_ROOT
def test_one_that_has_gone_out_of_reach_is_not_replaced_by_an_empty_one():
    with tempfile.TemporaryDirectory() as name:  # Pytest's own are closed to other users.
        (data_dir := Path(name)).chmod(0o711)
        volumes, volume = Volumes(data_dir, "journal"), VolumeUse(7, "data")
        path = Path(os.fsdecode(volumes.provide(volume, NOBODY, reaches_data_dir=True)))
        with acting_as(NOBODY):
            (path / "note").touch()
        assert os.listdir(data_dir / "volumes/7") == ["note"]
        data_dir.chmod(0o700)
        with pytest.raises(CannotStart, match="nobody can't reach the volume data"):
            volumes.provide(volume, NOBODY, reaches_data_dir=False)
