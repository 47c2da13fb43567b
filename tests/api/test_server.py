"""The server itself: what it keeps to itself, bad requests, its limits, and HTTPS."""

import http.client
import json
import os
import pwd
import resource
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tomllib
from contextlib import ExitStack, suppress

import psutil
import pytest

from tests.api.caller import Caller, read_events
from tests.processes.cluster import free_address, wait_for
from xce.api import limits
from xce.net.certificates import create_https_certificate
from xce.net.settings import load_api_settings, load_controller_settings
from xce.net.tls import client_context


@pytest.fixture(scope="module")
def odd(site, tmp_path_factory):
    """A server with little patience, and with much that a job could inherit."""
    variables = {"SECRET": "hunter2", "TZ": "Asia/Tokyo", "LC_ALL": "C", "PYTHONCOERCECLOCALE": "0"}
    variables |= {"PYTHONUTF8": "0", "LITESTAR_DEBUG": "1"}
    options = {"env": os.environ | variables, "cwd": tmp_path_factory.mktemp("odd"), "umask": 0o077}
    return Caller(site.start_api("odd", "--client-timeout", "500ms", **options), site.token)


def exchange(caller, request):
    with caller.connect() as connection:
        connection.sendall(request)
        response = http.client.HTTPResponse(connection)
        response.begin()
        assert response.headers["Content-Type"] == "application/problem+json"
        return response.status, json.loads(response.read())["code"]


def head(caller, line, *headers):
    lines = [f"{line} HTTP/1.1", "Host: x", f"Authorization: Bearer {caller.token}", *headers]
    return "\r\n".join([*lines, "", ""]).encode()


def open_connections(site, name):
    found = psutil.Process(site.processes[name].pid).net_connections()
    port = int(site.apis[name].partition(":")[2])
    return [each for each in found if each.raddr and each.laddr.port == port]


def test_a_job_takes_nothing_over_from_the_server(odd):
    home = os.path.realpath(pwd.getpwuid(os.getuid()).pw_dir)
    line = 'echo "${SECRET-no} ${TZ-no} $(umask) $(pwd -P) é"'
    expected = f"no no 0022 {home} é\n".encode()
    assert odd.run(shell=line) == odd.run(shell=line, env={"A": "1"}, clean_env=False) == expected
    (job_id,) = odd.post("/v1/bulk/submit", {"jobs": [{"shell": line}]})["ids"]
    job = odd.finished(job_id)
    assert (job["cwd"], job["origin"], job["command"][-1]) == ("", "", line)
    assert odd.get(f"/v1/jobs/{job_id}/output") == expected


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        ({"script": "#XCE --env SECRET\necho $SECRET"}, "NAME=VALUE"),
        ({"script": "#XCE --cwd .\npwd"}, "absolute"),
        ({"command": ["pwd"], "cwd": "below"}, "absolute"),
    ],
)
def test_a_job_cannot_ask_for_what_is_the_servers(odd, job, cause):
    assert cause in odd.problem(400, "POST", "/v1/jobs", job)["detail"]
    assert cause in odd.problem(400, "POST", "/v1/bulk/submit", {"jobs": [job]})["detail"]


def test_times_are_in_utc_whatever_the_servers_zone(odd):
    job = odd.post("/v1/jobs", {"script": "#XCE --begin 2031-01-02T03:00\ntrue"})
    assert job["begin"] == "2031-01-02T03:00:00.000Z"
    odd.call("PATCH", f"/v1/jobs/{job['id']}", {"begin": "2031-01-02 04:00"})
    assert odd.get(f"/v1/jobs/{job['id']}")["begin"] == "2031-01-02T04:00:00.000Z"
    assert odd.get("/v1/usage")["time_zone"] == "UTC"


@pytest.mark.parametrize(
    ("status", "method", "path", "body", "cause"),
    [
        (404, "GET", "/v2/jobs", None, "/openapi.json"),
        (404, "GET", "/schema", None, "no such path"),
        (404, "GET", "/static/../app.py", None, "no such path"),
        (404, "GET", "/static/%2e%2e/%2e%2e/%2e%2e/pyproject.toml", None, "no such path"),
        (404, "GET", "/v1/jobs/99999", None, "99999"),
        (405, "DELETE", "/v1/jobs", None, "Allow"),
        (400, "GET", "/v1/jobs/%ff%00", None, "not a job id"),
        (400, "GET", "/v1/jobs?sate=held", None, "It takes all, cursor"),
        (400, "GET", "/v1/jobs?state=done", None, "succeeded"),
        (400, "GET", "/v1/jobs?limit=0", None, "limit"),
        (400, "GET", "/v1/jobs?all=maybe", None, "all"),
        (400, "GET", "/v1/jobs?cursor=x", None, "not a cursor"),
        (400, "GET", "/v1/history?cursor=ff", None, "cursor"),
        (400, "GET", "/v1/queues?cursor=-1", None, "not a cursor"),
        (400, "GET", "/v1/events?after=x", None, "not a cursor"),
        (400, "POST", "/v1/jobs", b"", "body"),
        (400, "POST", "/v1/jobs", b"{", "not JSON"),
        (400, "POST", "/v1/jobs", b'{"shell": "\xff"}', "not JSON"),
        (400, "POST", "/v1/jobs", b"[" * 100_000, "nested"),
        (400, "POST", "/v1/jobs", b"null", "object"),
        (400, "POST", "/v1/jobs", b'{"shell": "a", "mem": 1e999}', "finite"),
        (400, "POST", "/v1/jobs", b'{"shell": "a", "time": NaN}', "finite"),
        (400, "POST", "/v1/jobs", b'{"shell": "a", "mem": 1%b}' % (b"0" * 400), "mem"),
        (400, "POST", "/v1/jobs", {}, "nothing to run"),
        (400, "POST", "/v1/jobs", {"command": "ls -l"}, "command"),
        (400, "POST", "/v1/jobs", {"shell": "a", "cpu": 2}, "cpu"),
        (400, "POST", "/v1/jobs", {"shell": "a", "\ud800": 2}, "ud800"),
        (400, "POST", "/v1/jobs", {"shell": "\ud800"}, "ud800"),
        (400, "POST", "/v1/jobs", {"shell": "a", "name": "\udcff"}, "UTF-8"),
        (400, "POST", "/v1/jobs", {"shell": "a", "input": "\udcff"}, "UTF-8"),
        (400, "POST", "/v1/jobs", {"shell": "a", "time": "1:30"}, "1:30"),
        (400, "PATCH", "/v1/jobs/1", {"cwd": "/"}, "cwd"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_why(admin, status, method, path, body, cause):
    assert cause in admin.problem(status, method, path, body)["detail"]


def test_what_is_not_http_or_is_too_large_is_refused(admin):
    assert exchange(admin, b"hello\r\n\r\n") == (400, "invalid")
    assert exchange(admin, b"GET / HTTP/1.1\r\nA: " + b"a" * limits.HEAD_BYTES) == (400, "invalid")
    chunked = head(admin, "POST /v1/jobs", "Transfer-Encoding: chunked")
    assert exchange(admin, chunked + b"zz\r\n") == (400, "invalid")
    size = limits.BODY_BYTES + 1
    announced = head(admin, "POST /v1/jobs", f"Content-Length: {size}")
    assert exchange(admin, announced) == (413, "too_large")
    assert exchange(admin, chunked + b"%x\r\n" % size + bytes(size)) == (413, "too_large")


def test_the_dashboard_is_served_under_a_strict_policy(admin):
    stranger = admin.with_token(None)
    page = stranger.send("GET", "/?from=mail")
    assert (page.status, page.headers.get_content_type()) == (200, "text/html")
    for reply in (page, stranger.send("GET", "/nothing")):
        policy = dict(
            each.split(maxsplit=1) for each in reply.headers["Content-Security-Policy"].split(";")
        )
        assert policy.pop("require-trusted-types-for") == "'script'"
        assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
        assert set(policy.values()) == {"'none'", "'self'"}
    script = stranger.send("GET", "/static/main.js")
    assert script.headers.get_content_type() == "text/javascript"
    again = stranger.send("GET", "/static/main.js", None, {"If-None-Match": script.headers["ETag"]})
    assert (again.status, again.body) == (304, b"")
    assert [stranger.send("HEAD", path).status for path in ("/", "/health")] == [200, 200]


def test_slow_senders_are_dropped(odd):
    with odd.connect() as silent, odd.connect() as trickling:
        trickling.sendall(b"GET / HT")
        late = head(odd, "POST /v1/jobs", "Content-Length: 10") + b"{"
        assert exchange(odd, late) == (408, "too_slow")
        for connection in (silent, trickling):
            with suppress(ConnectionResetError):
                assert connection.recv(1) == b""


@pytest.mark.parametrize("kind", ["output", "events"])
def test_a_reader_that_stalls_is_dropped(site, odd, kind):
    if kind == "output":
        job_id = odd.submit(shell="head -c 20000000 /dev/zero")
        odd.finished(job_id)
    else:
        site.client().submit_many([["echo", "\x01" * 1000]] * 1500, hold=True, set="bulky")
    path = f"/v1/jobs/{job_id}/output" if kind == "output" else "/v1/events?set=bulky"
    with odd.connect() as reader:
        reader.sendall(head(odd, f"GET {path}"))
        assert reader.recv(12) == b"HTTP/1.1 200"
        wait_for(lambda: not open_connections(site, "odd"), "the reader to be dropped")


def test_a_token_has_only_so_many_streams_and_gets_them_back(admin):
    user = admin.as_user("streamer")
    job_id = user.submit(command=["true"], hold=True)
    with ExitStack() as streams:
        for _ in range(limits.STREAMS_PER_TOKEN):
            assert (
                streams.enter_context(user.open("GET", "/v1/events?snapshot=false")).status == 200
            )
        refused = user.send("GET", f"/v1/jobs/{job_id}?wait=1ms")
        assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
        assert user.get(f"/v1/jobs/{job_id}") == admin.get(f"/v1/jobs/{job_id}?wait=1ms")
    wait_for(lambda: user.send("GET", f"/v1/jobs/{job_id}?wait=1ms").status == 200)


def test_a_stream_that_ends_is_not_counted_while_its_connection_lasts(admin):
    job_id = admin.submit(command=["echo", "hi"])
    admin.finished(job_id)
    with admin.connect() as connection:
        for _ in range(limits.STREAMS_PER_TOKEN + 1):
            connection.sendall(head(admin, f"GET /v1/jobs/{job_id}/output"))
            response = http.client.HTTPResponse(connection)
            response.begin()
            assert (response.status, response.read()) == (200, b"hi\n")


def test_a_wait_ends_when_its_caller_goes(admin):
    user = admin.as_user("waiter")
    path = f"/v1/jobs/{user.submit(command=['true'], hold=True)}?wait="
    with ExitStack() as waits:
        while user.send("GET", f"{path}0").status == 200:
            waits.enter_context(user.connect()).sendall(head(user, f"GET {path}60s"))
    wait_for(lambda: user.send("GET", f"{path}0").status == 200, seconds=30)


def test_connections_beyond_the_limit_are_turned_away(site, admin):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < 2 * limits.CONNECTIONS:
        pytest.skip(f"needs {2 * limits.CONNECTIONS} descriptors")
    with ExitStack() as held:
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        held.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        for _ in range(limits.CONNECTIONS):
            held.enter_context(admin.connect())
        assert exchange(admin, b"") == (429, "overloaded")
    wait_for(lambda: not open_connections(site, "api"))
    assert admin.get("/health")["ok"]


def test_unknown_tokens_are_soon_not_put_to_the_controllers(odd):
    odd.get("/v1/whoami")
    tried = (odd.with_token(f"guess-{number}").send("GET", "/v1/status") for number in range(999))
    assert next(reply for reply in tried if reply.status != 401).status == 429
    assert odd.get("/v1/status")["primary"] == "c1"


def test_a_revoked_token_ends_its_stream(admin):
    made = admin.post("/v1/tokens", {"user": "leaver"})
    with admin.with_token(made["token"]).open("GET", "/v1/events?snapshot=false") as stream:
        admin.call("DELETE", f"/v1/tokens/{made['id']}")
        last = list(read_events(stream))[-1]
    assert (last.kind, last.data["status"]) == ("problem", 401)


def test_any_other_address_gets_https_with_a_certificate_that_is_no_controllers(site):
    file = site.directory / "second-api.toml"
    site.xce("token", "create", "--user", "web", "--role", "api", "--output", file)
    settings, founding = (
        tomllib.loads(each.read_text()) for each in (file, site.config.with_name("api.toml"))
    )
    keys = {"controllers", "cluster_id", "token", "ca", "tls_certificate", "tls_key"}
    assert settings.keys() == founding.keys() == keys
    assert settings["tls_key"] != founding["tls_key"]
    assert {each.stat().st_mode & 0o777 for each in (file, site.config.with_name("api.toml"))} == {
        0o600
    }

    host = free_address().partition(":")[0]
    with socket.create_server(("", 0)) as spare:  # Other tests' ports are free only on their hosts.
        port = spare.getsockname()[1]
    site.apis["wide"] = f"{host}:{port}"
    site.spawn("wide", "api", "--config", file, "--listen", f"0.0.0.0:{port}")
    site.wait_for_api("wide")
    context = ssl.create_default_context(cadata=settings["tls_certificate"])
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    for name in (host, "localhost"):
        secure = Caller(f"https://{name}:{port}", site.token, context)
        assert secure.get("/v1/whoami")["role"] == "admin"
    wait_for(lambda: secure.send("GET", "/health/primary").status == 200)
    with pytest.raises((http.client.HTTPException, ConnectionError)):
        Caller(f"http://{host}:{port}").get("/health")
    with secure.connect() as raw, pytest.raises(ssl.SSLCertVerificationError):
        client_context(settings["ca"]).wrap_socket(raw)

    with secure.open("GET", "/v1/events?snapshot=false") as stream:
        assert next(read_events(stream)).kind == "ready"
        assert site.kill("wide", signal.SIGTERM) == 0
    assert "ERROR" not in site.log("wide")


def test_a_sites_own_certificate_is_served(site, tmp_path):
    own = create_https_certificate([free_address().partition(":")[0]])
    (tmp_path / "chain.pem").write_text(own.certificate)
    (tmp_path / "key.pem").write_text(own.key)
    (tmp_path / "other.pem").write_text(create_https_certificate([]).key)
    files = ("--tls-certificate", tmp_path / "chain.pem", "--tls-key")
    url = site.start_api("own", *files, tmp_path / "key.pem")
    assert Caller(url, None, ssl.create_default_context(cadata=own.certificate)).get("/health")[
        "ok"
    ]

    def complaint(file, address, *extra):
        config = site.config.with_name(file)
        return site.xce("api", "--config", config, "--listen", address, *extra, code=1).stderr

    assert "its own key" in complaint("api.toml", free_address(), *files, tmp_path / "other.pem")
    assert "Can't listen on" in complaint("api.toml", site.apis["own"])
    assert "an api.toml is needed" in complaint("client.toml", free_address())
    site.kill("own")


def test_a_new_authority_reaches_api_toml_and_leaves_its_own_certificate(site, tmp_path):
    copy = shutil.copytree(site.config.parent, tmp_path / "config")
    before = load_api_settings(copy / "api.toml")
    for step in ("add", "use", "retire"):
        site.xce("certificate", step, copy)
    after = load_api_settings(copy / "api.toml")
    assert after.cluster.ca == load_controller_settings(copy / "controller.toml").ca
    assert after.cluster.ca != before.cluster.ca
    assert (after.tls_certificate, after.tls_key) == (before.tls_certificate, before.tls_key)


def test_other_commands_do_not_load_the_server():
    program = (
        "import sys, xce.cli.main as main\n"
        "for entry in main.COMMANDS.values(): main._load(entry)\n"
        "print({'litestar', 'uvicorn', 'xce.api.server'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
