import re
import stat

import pytest

from xce.model.errors import InvalidInput
from xce.model.identity import Role
from xce.net import client_search
from xce.net.client_search import find_client_settings
from xce.net.founding import FILES, found_cluster
from xce.net.local_paths import remember_local_directory
from xce.net.role_values import parse_founders
from xce.net.settings import (
    load_api_settings,
    load_client_settings,
    load_controller_settings,
    load_host_settings,
    load_worker_settings,
)
from xce.net.tokens import digest_of

FOUNDERS = {"z": "node1:7301", "a": "[::1]:7302", "m": "127.0.0.1:7303"}
LOADERS = {
    "client.toml": find_client_settings,
    "worker.toml": load_worker_settings,
    "controller.toml": load_controller_settings,
    "api.toml": load_api_settings,
}


@pytest.fixture
def files(tmp_path):
    found_cluster(tmp_path / "lab", "lab", FOUNDERS, 'DOMAIN\\"user"')
    return tmp_path / "lab"


def refusal(load, path):
    with pytest.raises(InvalidInput) as caught:
        load(path)
    return str(caught.value)


def test_the_files_fit_together(files):
    controller = load_controller_settings(files / "controller.toml")
    client = load_client_settings(files / "client.toml")
    worker = load_worker_settings(files / "worker.toml")
    assert list(controller.controllers.items()) == list(FOUNDERS.items())
    assert client.controllers == worker.controllers == tuple(FOUNDERS.values())
    assert client.cluster_id == worker.cluster_id == controller.cluster_id != ""
    assert client.ca == worker.ca == controller.ca
    host = load_host_settings(files / "submit-host.toml")
    assert (host.token, host.host_token) == ("", worker.host_token)
    held = [
        controller.tokens[digest_of(each)] for each in (client.token, worker.token, host.host_token)
    ]
    assert [token.role for token in held] == [Role.ADMIN, Role.WORKER, Role.HOST]
    assert held[0].user == 'DOMAIN\\"user"' and len(controller.tokens) == 4
    api = load_api_settings(files / "api.toml").cluster
    assert (controller.tokens[digest_of(api.token)].role, api.ca) == (Role.API, controller.ca)


def test_secrets_stay_private(files):
    controller = load_controller_settings(files / "controller.toml")
    client = load_client_settings(files / "client.toml")
    assert {stat.S_IMODE((files / name).stat().st_mode) for name in LOADERS} == {0o600}
    assert client.token not in repr(client) + (files / "controller.toml").read_text()
    assert controller.ca_key.splitlines()[1] not in repr(controller)


def test_founding_overwrites_nothing(tmp_path):
    (tmp_path / "worker.toml").write_text("mine")
    with pytest.raises(InvalidInput, match=r"already holds worker\.toml"):
        found_cluster(tmp_path, "lab", FOUNDERS, "root")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"worker.toml": "mine"}


@pytest.mark.parametrize("name", LOADERS)
def test_files_survive_editors(files, name):
    expected = LOADERS[name](files / name)
    text = re.sub(r"(?m)^\w+ =", lambda key: key[0].upper(), (files / name).read_text())
    (files / name).write_bytes(text.replace("\n", " \r\n\r\n    ").encode("utf-16"))
    assert LOADERS[name](files / name) == expected


@pytest.mark.parametrize(
    ("wanted", "given"),
    [(wanted, given) for wanted in LOADERS for given in FILES if given != wanted],
)
def test_another_roles_file_is_named(files, wanted, given):
    expected = f"this is a {given}, but a {wanted} is needed".replace("a api", "an api")
    assert expected in refusal(LOADERS[wanted], files / given)


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "message"),
    [
        ("client.toml", r"token = .*", "", "the key 'token' is missing"),
        ("client.toml", r"token =", "tokn =", "line 7: unknown key 'tokn'"),
        ("client.toml", r'token = "(.*)"', r"token = \1", "line 7, column 9: not valid TOML"),
        ("client.toml", r'token = "(.*)"', r'token = "\1 x"', "line 7: token: a token is one word"),
        ("client.toml", r'token = "(.*)"', r"\1 = 1", "line 7: unknown key"),
        ("client.toml", r"MII", "MI", "line 9: ca: this is not a whole certificate"),
        ("client.toml", r"MII", "MIé", "line 9: ca: this is not a whole certificate"),
        ("client.toml", r"node1:7301", "node1", "line 5: controllers: 'node1' is not an address"),
        ("client.toml", r"controllers = .*", "controllers = []", "one or more"),
        ("controller.toml", r"(BEGIN PRIVATE KEY-----\n).", r"\1", "ca_key: this is not a whole"),
        ("controller.toml", r"(?s)ca_key = '''.*'''", "", "the key 'ca_key' is missing"),
        ("controller.toml", r'"admin"', '"king"', "role: use one of user, operator, admin"),
        ("controller.toml", r"tokens\.", "tokens.x", "64 hexadecimal digits"),
    ],
)
def test_damage_gets_one_line_without_secrets(files, name, pattern, replacement, message):
    token = load_client_settings(files / "client.toml").token
    key = load_controller_settings(files / "controller.toml").ca_key
    (files / name).write_text(re.sub(pattern, replacement, (files / name).read_text(), count=1))
    said = refusal(LOADERS[name], files / name)
    assert said.startswith(f"{files / name}: ") and message in said and "\n" not in said
    assert token[20:40] not in said and key.splitlines()[2][:20] not in said


def test_a_key_from_another_cluster_is_refused(files, tmp_path):
    found_cluster(tmp_path / "other", "other", FOUNDERS, "root")
    path = files / "controller.toml"
    other = load_controller_settings(tmp_path / "other/controller.toml").ca_key
    path.write_text(path.read_text().replace(load_controller_settings(path).ca_key, other))
    assert "not the key of the certificate" in refusal(load_controller_settings, path)


def test_the_cluster_id_is_optional(files):
    path = files / "client.toml"
    path.write_text(re.sub("cluster_id.*", "", path.read_text()))
    assert load_client_settings(path).cluster_id == ""


def test_unreadable_paths(tmp_path):
    assert "no such file" in refusal(find_client_settings, tmp_path / "missing.toml")
    assert "this is a directory" in refusal(find_client_settings, tmp_path)
    assert "larger than 256K" in refusal(find_client_settings, "/dev/zero")


def test_search_order(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    monkeypatch.delenv("XCE_CONFIG", raising=False)
    monkeypatch.setattr(client_search, "SYSTEM_CLIENT_FILE", str(tmp_path / "etc/client.toml"))
    nothing = refusal(find_client_settings, None)
    for place in (".config/xce", "etc", ".local/state/xce/local"):
        assert str(tmp_path / place / "client.toml") in nothing

    def add(place, port):
        found_cluster(tmp_path / place, "lab", {"c1": f"127.0.0.1:{port}"}, "root")
        return (f"127.0.0.1:{port}",)

    assert add(".local/state/xce/local", 1) == find_client_settings(None).controllers
    remember_local_directory(tmp_path / "elsewhere")
    assert find_client_settings(None).controllers == ("127.0.0.1:1",)
    assert add("elsewhere", 2) == find_client_settings(None).controllers
    assert add("etc", 3) == find_client_settings(None).controllers
    assert add(".config/xce", 4) == find_client_settings(None).controllers
    monkeypatch.setenv("XCE_CONFIG", str(tmp_path / "named/client.toml"))
    assert "$XCE_CONFIG names" in refusal(find_client_settings, None)
    assert add("named", 5) == find_client_settings(None).controllers
    assert add("given", 6) == find_client_settings(tmp_path / "given/client.toml").controllers


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (["node1:7301"], "lacks a name"),
        (["c 1=node1:7301"], "can't be a controller name"),
        (["c1=node1"], "not an address"),
        (["c1=0.0.0.0:7301"], "--listen"),
        (["c1=127.0.0.256:7301"], "not an IP address"),
        (['c1=a"b:7301'], "not a host name"),
        (["c1=a:1", "C1=b:1"], "Two controllers are named"),
        (["c1=a:1", "c2=A:01"], "c1 and c2 are both at"),
        ([f"c{n}=a:{n}" for n in range(1, 11)], "at most 9"),
    ],
)
def test_bad_founders(entries, message):
    assert message in refusal(parse_founders, entries)
