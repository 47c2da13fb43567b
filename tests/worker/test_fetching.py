"""Files that a real worker fetches before a job starts."""

import hashlib
import os
import shutil
import ssl
import subprocess

import pytest

from tests.worker.file_server import serving
from tests.worker.rig import until
from tests.worker.test_archives import file, tar
from xce.model.attempts import AttemptId, Ending
from xce.model.launch import Fetch, FetchLimits
from xce.model.messages import Stream
from xce.worker import layout


@pytest.fixture
def web():
    with serving() as server:
        yield server


def sha256(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def fetching(worker, *fetch, text="true", environment=b"", **limits):
    order = {"fetch_limits": FetchLimits(**limits)}
    return worker.shell(text, fetch=fetch, order=order, environment=environment)


def test_files_are_in_place_before_pre_exec_but_are_not_fetched_for_tasks(worker, web, tmp_path):
    web.files = {"a%20tool?v=1": b"echo ran", "data.tgz": tar(file("d/x", b"packed"))}
    (tmp_path / "é.txt").write_text("local")
    fetch = (
        Fetch(f"{web.url}/to//a tool?v=1", sha256(b"echo ran").upper(), "bin/", executable=True),
        Fetch(f"{web.url}/data.tgz", to="in", extract=True),
        Fetch((tmp_path / "é.txt").as_uri(), to="copy"),
    )
    text = "'bin/a tool'; stat -c %a 'bin/a tool' copy"
    job = worker.shell(text, fetch=fetch, pre_exec=b"cat in/d/x copy", umask=0o027)
    assert worker.output(job) == b"packedlocalran\n750\n640\n"
    asked = list(web.asked)
    task = worker.shell("true", fetch=fetch, attempt=AttemptId(job.job_id, 1, 1))
    assert worker.result(task).exit_code == 0 and web.asked == asked


@pytest.mark.parametrize(
    ("path", "checksum", "cause"),
    [
        ("missing", "", "the server answered 404 Not Found"),
        ("small", sha256(b"other"), f"its checksum is {sha256(b'new')}, and the job expects"),
        ("cut/small", "", "the server closed the connection before the end"),
        ("unsized/large", "", "it is larger than 1K"),
        ("to/ftp://127.0.0.1:1/a", "", "the server redirects to 'ftp://127.0.0.1:1/a'"),
    ],
)
def test_a_failure_names_the_url_and_its_cause(worker, web, tmp_path, path, checksum, cause):
    web.files = {"small": b"new", "large": bytes(1025)}
    (tmp_path / "file").write_text("old")
    url = f"{web.url}/{path}"
    job = fetching(worker, Fetch(url, checksum, "file"), text="touch ran", max_bytes=1024)
    result = worker.result(job)
    assert (result.ending, result.exit_code) == (Ending.NOT_STARTED, 1)
    assert result.detail.startswith(f"can't fetch {url}: {cause}")
    assert worker.output(job, Stream.STDERR).decode() == f"xce: {result.detail}\n"
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_fifo_is_not_waited_for(worker, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    job = fetching(worker, Fetch((tmp_path / "fifo").as_uri(), to="copy"))
    assert "it is not a regular file" in worker.result(job).detail


def test_a_fetch_ends_at_a_stop_and_at_its_time_limit(worker, web, tmp_path):
    stopped = fetching(worker, Fetch(f"{web.url}/silent/a"), text="touch ran")
    until(lambda: web.asked)
    worker.stop(stopped, grace_ms=600_000)
    assert worker.result(stopped).ending is Ending.STOPPED
    result = worker.result(fetching(worker, Fetch(f"{web.url}/silent/b"), timeout_ms=20))
    assert result.ending is Ending.NOT_STARTED
    assert result.detail.startswith(f"can't fetch {web.url}/silent/b: it took longer than 20ms")
    assert not os.listdir(tmp_path) and not list(worker.data_dir.glob("tmp/*.fetch"))


def test_the_cache_spares_downloads_mends_itself_and_keeps_to_its_size(worker, web, tmp_path):
    web.files = {name: name.encode() * 600 for name in "ab"}

    def get(name):
        fetch = Fetch(f"{web.url}/{name}", sha256(web.files[name]), cache=True)
        job = fetching(worker, fetch, text=f"cat {name}; rm {name}", cache_bytes=1000)
        assert worker.output(job) == web.files[name]
        return list((worker.data_dir / layout.CACHE).glob("*/*"))

    get("a")
    (entry,) = get("a")
    assert web.asked == ["/a"]
    entry.write_text("damaged")
    assert get("a") == [entry] and entry.read_bytes() == web.files["a"]
    assert [each.read_bytes() for each in get("b")] == [web.files["b"]]


@pytest.mark.skipif(not shutil.which("openssl"), reason="a certificate needs `openssl`")
def test_https_trusts_only_known_authorities_and_those_that_the_job_names(worker, tmp_path):
    command = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout key -out certificate "
        "-addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    trusting = f"SSL_CERT_FILE={tmp_path}/certificate\0".encode()
    with serving(context) as web:
        web.files = {"a": b"private"}
        fetch = Fetch(f"{web.url}/a")
        assert "certificate is not trusted" in worker.result(fetching(worker, fetch)).detail
        job = fetching(worker, fetch, text="cat a", environment=trusting)
        assert worker.output(job) == b"private"
