"""A job's files are read on its worker, by its owner alone and with the owner's rights."""

import os

import pytest

from xce import InvalidInput, Refused, Status
from xce.model import limits
from xce.model.file_messages import BrowseFiles


def test_a_directory_is_listed_and_its_files_are_read_whatever_their_names(cluster, tmp_path):
    content, odd = os.urandom(2 * limits.OUTPUT_CHUNK_BYTES + 1), os.fsdecode(b"a\xff\x1b[2J")
    (tmp_path / odd).write_bytes(content)
    (tmp_path / "many").mkdir()
    for number in range(limits.ROWS_PER_PAGE + 1):
        (tmp_path / "many" / f"{number:04}").touch()
    client = cluster.client()
    job_id = client.submit(shell="echo made > result; mkfifo pipe", cwd=tmp_path, hold=True)
    with pytest.raises(Refused, match="has not run"):
        client.files(job_id)
    client.release(job_id)
    client.wait(job_id)
    assert [(each.name, each.kind, each.size) for each in client.files(job_id)] == [
        (odd, "file", len(content)),
        ("many", "directory", 0),
        ("pipe", "other", 0),
        ("result", "file", 5),
    ]
    assert [each.name for each in client.files(job_id, "many")] == sorted(
        os.listdir(tmp_path / "many")
    )
    assert b"".join(client.read_file(job_id, odd)) == content
    assert list(client.read_file(job_id, "many/0000")) == []
    assert cluster.xce("files", job_id, "result", "--read").stdout == "made\n"
    table = cluster.xce("files", job_id).stdout
    assert "many/" in table and "\x1b" not in table
    for path, words in (("pipe", "not a regular"), ("many", "is a directory"), ("x", "No such")):
        assert words in cluster.xce("files", job_id, path, "--read", code=1).stderr
    assert "--read" in cluster.xce("files", job_id, "result", code=1).stderr
    pieces = client.read_file(job_id, odd)
    next(pieces)
    client.requeue(job_id)
    client.wait(job_id)
    with pytest.raises(Refused, match="started again"):
        next(pieces)
    for path in ("../x", "/etc", "a/../../x", "a\0"):
        with pytest.raises(InvalidInput, match="within the job's directory"):
            client.files(job_id, path)
        with pytest.raises(Refused, match="within the job's directory"):
            client._call(BrowseFiles(int(job_id), path.encode()))


def test_nobody_reads_more_than_the_owner_could(department):
    secret = department.home("bob") / "secret"
    secret.write_text("bob's")
    job, _ = department.run("alice", f"ln -sf {secret} stolen; echo mine > own")
    alice = department.client_of("alice")
    assert list(alice.read_file(job.id, "own")) == [b"mine\n"]
    with pytest.raises(Refused, match="Permission denied"):
        list(alice.read_file(job.id, "stolen"))
    forged = BrowseFiles(int(job.id), b"stolen", read=True, user="root", may_be_root=True)
    with pytest.raises(Refused, match="Permission denied"):
        alice._call(forged)
    for other in (department.client_of("bob"), department.admin):
        with pytest.raises(Refused) as refusal:
            other.files(job.id)
        assert refusal.value.status is Status.FORBIDDEN


@pytest.mark.parametrize("user", ["root", "toor", "stranger"])
def test_a_job_that_may_not_run_as_its_user_shows_no_files(department, user):
    client = department.client_of(user)
    job = client.wait(department.submit(user, "true"), timeout=120)
    with pytest.raises(Refused, match="could not run as"):
        client.files(job.id)
