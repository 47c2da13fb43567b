"""Service and cron files, mappings with their keys, and the page that describes them."""

import builtins
import re
import tomllib
from datetime import timedelta
from pathlib import Path

import pytest
from msgspec.structs import asdict, replace

from xce import InvalidInput
from xce.cli.services import apply
from xce.client import inheritance
from xce.client.definitions import cron_file, service_file
from xce.client.definitions.cron_file import read_cron
from xce.client.definitions.service_file import read_service
from xce.client.file_spelling import job_keys, rule_keys
from xce.model.cron import CronDefinition, OnCollision
from xce.model.health import HealthCheck
from xce.model.jobs import Constraint, JobSpec
from xce.model.launch import Container, Volume
from xce.model.services import ServiceDefinition, ServiceRules, UpdateSettings
from xce.model.values import Label

PAGE = (Path(__file__).parents[2] / "docs/service-files.md").read_text()
SERVICE, CRON = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
WEB = 'name = "web"\ncommand = ["serve"]\n'
NIGHTLY = 'name = "nightly"\nschedule = "@daily"\ncommand = ["build"]\n'
EVERY_JOB_KEY = """
script = "#!/bin/sh\\necho \\"$1\\"\\n"
command = ["\\u00e9 \\u001b"]
env = {B = "2", "A.b" = "x=y"}
cwd = "/srv"
description = "a note"
labels = {team = "web"}
set = "mine"
queue = "night"
project = "chip"
priority = -2
tier = "preferred"
cpus = 0.25
mem = "1.5G"
gpus = 1
resources = {vcs = 2}
require = "mem>1"
tolerate = ["spot", "gpu=only"]
constraints = ["rack!=a,b"]
dedicated = true
time = "1h"
warn = "USR1@5m"
checkpoint_method = "solver"
pre_exec = "true"
post_exec = "false"
output = "out"
error = "err"
fetch = [{url = "file:///a.tgz", to = "a", extract = true}, "file:///b executable"]
image = "/x.sif"
launcher = "podman"
volumes = ["/a:/b:rw", "/c"]
launcher_options = {network = "host"}
"""
EVERY_SERVICE_KEY = """
partition_delay = "90s"
ports = ["http", "admin"]
max_per = {rack = 2}
minimum = 1
contact = "me"
metadata = {"git.commit" = "abc"}
links = {home = "http://{host}/"}
restart = {stable = "2m", first_delay = "2s", longest_delay = "1h"}
health = {port = "admin", path = "/up", interval = "1s", timeout = "1s", failures = 5, grace = "0s"}
"""
EVERY_CRON_KEY = """
on_partition = "wait"
overwrite = "both"
dialect = "lsf"
tasks = "2-4"
array = "1-9:2%3"
retries = 2
retry_mem = 1.5
namespace = "lab"
annotations = {owner = "me", level = 3}
expose = [80, 443]
executor_spec = "{}"
"""


def saved(directory, text):
    path = directory / "web.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def rows_under(heading):
    """Each key in the first column of the tables there, with its row's last cell."""
    section = re.split(r"\n#+ ", PAGE.partition(f"# {heading}\n")[2])[0]
    rows = re.findall(r"(?m)^\| (`.*?) \|(?:.*\|)? ?(.*?) ?\|$", section)
    return {key: last for first, last in rows for key in re.findall(r"`(\w+)`", first)}


def test_the_pages_examples_give_what_they_say(tmp_path):
    job = JobSpec(
        (b"python3", b"-m", b"http.server", b"{port.http}"),
        environment=b"PYTHONUNBUFFERED=1\0",
        directory=bytes(tmp_path / "site"),
        memory_bytes=256 * 2**20,
        constraints=(Constraint("host", limit=1), Constraint("rack", ("r9",), negated=True)),
        ports=("http",),
        health=HealthCheck(port="http", path="/"),
    )
    links = (Label("home", "http://{host}:{port.http}/"),)
    rules = ServiceRules(2, contact="web-team@example.org", links=links)
    assert read_service(saved(tmp_path, SERVICE)) == ServiceDefinition("web", job, "prod", 3, rules)
    job = JobSpec((b"/bin/sh", b"-c", b"make regression"), directory=b"/srv/chip", millicpus=8000)
    job = replace(job, time_limit_ms=4 * 3_600_000)
    assert read_cron(None, CRON) == CronDefinition(
        "nightly", "30 2 * * mon-fri", job, "prod", "Europe/Berlin", OnCollision.KILL
    )


def test_the_page_has_every_key_and_no_other():
    job = rows_under("The job")
    only_cron = {key for key, value in job.items() if value == "Only in a cron entry"}
    assert {*rows_under("A service"), *job} - only_cron == set(service_file.KEYS)
    assert {*rows_under("A cron entry"), *job} == set(cron_file.KEYS)
    for name, keys in service_file.TABLES.items():
        assert list(rows_under(name)) == list(keys)
    assert set(service_file.TABLES["update"]) < {flag.name for flag in apply.params}


def test_the_pages_defaults_are_the_real_ones():
    def defaults(heading):
        found = {key: re.fullmatch("`([^`]*)`", cell) for key, cell in rows_under(heading).items()}
        lines = [f"{key} = {match[1]}\n" for key, match in found.items() if match]
        assert lines
        return "".join(lines)

    plain = WEB + 'ports = "http"\n'
    spelled = plain + defaults("A service")
    spelled += "".join(f"[{name}]\n{defaults(name)}" for name in service_file.TABLES)
    assert read_service(None, spelled) == read_service(None, plain + "[health]")
    assert read_cron(None, NIGHTLY + defaults("A cron entry")) == read_cron(None, NIGHTLY)


def test_keys_that_could_have_no_effect_are_refused():
    with pytest.raises(InvalidInput, match="a service can't have 'expose'"):
        read_service(None, WEB + "expose = [80]")
    with pytest.raises(InvalidInput, match="a cron entry can't have 'reservation'"):
        read_cron(None, NIGHTLY + 'reservation = "r1"')


def test_what_is_shown_reads_back_as_the_same_definition():
    def text_of(keys):
        return "".join(f"{key} = {value}\n" for key, value in keys.items())

    top = 'name = "web"\ninstances = 2\n'
    service = read_service(None, top + EVERY_JOB_KEY + EVERY_SERVICE_KEY)
    shown = job_keys(service.job) | rule_keys(service.rules)
    assert read_service(None, top + text_of(shown)) == service
    top = 'name = "nightly"\nschedule = "@daily"\n'
    entry = read_cron(None, top + EVERY_JOB_KEY + EVERY_CRON_KEY)
    assert read_cron(None, top + text_of(job_keys(entry.job))) == entry
    # So a diff can't be silent about a field that a file can set.
    blank = asdict(JobSpec())
    unset = {
        key for key in blank if asdict(service.job)[key] == asdict(entry.job)[key] == blank[key]
    }
    one_time = {"after", "begin_ms", "hold", "key", "reservation"}
    assert unset == {"name", "umask", "input", "origin", *one_time}
    defaults = asdict(ServiceRules())
    assert all(value != defaults[key] for key, value in asdict(service.rules).items())


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: re.sub(r"(?m)^(?!home)(\[?[a-z_]+)", lambda key: key[1].upper(), text),
        lambda text: text.replace("group_size", "group-size").replace(" = ", "\t=\u00a0 "),
        lambda text: text.replace('["http"]', '" HTTP "').replace("= 3", '= "3"'),
        lambda text: text.replace('port = "http"\npath = "/"', 'type = "HTTP"'),
    ],
)
def test_ordinary_respellings_change_nothing(tmp_path, respell):
    plain = read_service(saved(tmp_path, SERVICE))
    assert read_service(saved(tmp_path, respell(SERVICE))) == plain


def test_nothing_is_taken_from_whoever_applies_it(tmp_path, monkeypatch):
    (tmp_path / "run.sh").write_bytes(b"#!/bin/sh\r\nserve\r\n")
    keys = 'script_file = "run.sh"\ncwd = "."\nimage = "x.sif"\nvolumes = "./data:/data"\n'
    path = saved(tmp_path, WEB + keys + "[env]\nB = true\nA = 1\n")
    job = read_service(path).job
    assert job == JobSpec(
        (b"serve",),
        b"#!/bin/sh\nserve\n",
        b"A=1\0B=true\0",
        bytes(tmp_path),
        container=Container(f"{tmp_path}/x.sif", "", (Volume(bytes(tmp_path / "data"), b"/data"),)),
    )
    monkeypatch.chdir(tmp_path)
    assert read_service("web.toml").job == job


def test_a_mapping_gives_what_its_file_gives():
    text = 'name = "web"\ninstances = 2\n' + EVERY_JOB_KEY + EVERY_SERVICE_KEY
    mapping = tomllib.loads(text) | {"shell": None, "time": timedelta(hours=1), "cwd": Path("/srv")}
    assert read_service(mapping) == read_service(None, text)


def test_overrides_win_key_by_key():
    text = WEB + "[update]\ngroup_size = 2\nstrict = true\nonly = [0]"
    overrides = {"strict": False, "group_size": None, "only": "0, 2 - 4", "pulse": "1m"}
    wanted = UpdateSettings(2, only=(0, 2, 3, 4), pulse_ms=60_000)
    assert read_service(None, text, overrides).update == wanted


def test_only_a_path_reads_files_and_a_server_takes_no_path(tmp_path, monkeypatch):
    path = saved(tmp_path, WEB)
    monkeypatch.setattr(builtins, "open", lambda *_: pytest.fail("a file was opened"))
    for key, value in (("script_file", str(path)), ("cwd", "here"), ("image", "./x.sif")):
        with pytest.raises(InvalidInput, match=f"^{key}: .*in no file"):
            read_service(tomllib.loads(WEB) | {key: value})
        with pytest.raises(InvalidInput, match=f"^line 4: {key}: .*in no file"):
            read_cron(None, NIGHTLY + f'{key} = "{value}"')
    monkeypatch.setattr(inheritance, "_is_withheld", True)
    with pytest.raises(InvalidInput, match="must be a mapping"):
        read_service(str(path))


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("instanses = 2", "line 3: unknown key 'instanses'. The nearest known key is 'instances'"),
        ("[update]\n\nwatsh = '1s'", r"line 5: unknown key 'watsh' in \[update\].*'watch'"),
        ("[update]\ninstances = 2", "line 4: instances belongs at the top"),
        ("watch = '1s'", r"line 3: watch belongs in \[update\]"),
        ("[update]\nwatch = 10", "line 4: watch: '10' has no unit"),
        ("[update]\nonly = []", "line 4: only: .*names no instances"),
        ("time = 10", "line 3: time: '10' has no unit"),
        ("instances = 2\nminimum = 2", "line 4: minimum: .*more instances than the minimum"),
        ("retries = 2", "line 3: a service can't have 'retries'"),
        ("shell = 'x'", "line 3: give command or shell, not both"),
        ("script = 'run.sh'", "line 3: script: .*use `script_file`"),
        ("script_file = 'none.sh'", "line 3: script_file: No such file"),
        ('script = "#XCE --cpus 2\\ntrue"', "line 3: script: its #XCE lines don't count"),
        ("cwd = '~/x'", "line 3: cwd: .*who applies it"),
        ("env = 'prod'", "line 3: env: .*use `environment`"),
        ("[environment]\nA = '1'", "line 3: environment: .*go in `env`"),
        ("ports = [8080]", "line 3: ports: .*The cluster chooses the numbers"),
        ("max_per = {host = 0}", "line 3: host: .*from 1 to"),
        ("[health]\ntype = 'tcp'", "line 3: health: .*one of `ports`"),
        ("ports = 'a'\n[health]\nport = 'b'", "line 4: health: .*'b' is not among the ports"),
        ("ports = 'a'\n[health]\ntype = 'tcp'\npath = '/'", "line 4: health: .*takes no path"),
        ("[links]\nhome = 'http://x:{port.a}'", "names no port"),
        ("schedule = '@daily'", "line 3: .*xce cron apply"),
        ("#" * 300_000, "it is over 256K"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_file_is_named_with_its_line(tmp_path, rest, message):
    with pytest.raises(InvalidInput, match=rf"web\.toml: .*{message}"):
        read_service(saved(tmp_path, WEB + rest))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NIGHTLY.replace("@daily", "61 * * * *"), "line 2: schedule: .* is not a schedule"),
        (NIGHTLY + "time_zone = 'Berlin'", "line 4: time_zone: .*IANA"),
        (NIGHTLY + "on_collision = 'kil'", "line 4: on_collision: .*nearest is 'kill'"),
        (NIGHTLY + "begin = '18:00'", "line 4: a cron entry can't have 'begin'"),
        (NIGHTLY.replace('["build"]', '"make all"'), "line 3: command: .*use `shell`"),
        (WEB, "has no schedule"),
    ],
)
def test_a_wrong_entry_is_refused(text, message):
    with pytest.raises(InvalidInput, match=message):
        read_cron(None, text)


@pytest.mark.parametrize("value", [[], {}, [[]], [{}], {"a": []}, 1.5, True, "\ud800", "\0", b"x"])
def test_no_value_of_any_key_ends_in_a_traceback(value):
    changes = [{key: value} for key in {*service_file.KEYS, *cron_file.KEYS}]
    changes += [{name: {key: value}} for name, keys in service_file.TABLES.items() for key in keys]
    refused = 0
    for read, text in ((read_service, WEB), (read_cron, NIGHTLY)):
        plain = tomllib.loads(text)
        for change in changes:
            try:
                read(plain | change)
            except InvalidInput as error:
                refused += bool(str(error).encode())
    assert refused > len(changes)
