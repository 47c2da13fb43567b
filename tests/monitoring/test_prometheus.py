"""A real Prometheus scrapes a real cluster, set up as the page on monitoring says."""

import asyncio
import contextlib
import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.processes.cluster import Cluster, free_address, wait_for
from tests.processes.forking import run_bash
from xce import AsyncClient
from xce.api.metrics import scrape

DOCS = Path(__file__).parents[2] / "docs"
FILES = DOCS / "monitoring"
PAGE = (DOCS / "monitoring.md").read_text()
SETTINGS = """
[queues.normal]
default = true
[queues.night]
[resources.vcs.instances.east]
value = 10
[resources.licence_server_up]
shared = true
type = "boolean"
script = "echo yes"
[resources.dongle]
[resources.scratch]
script = "echo 7"
[limits.each_user]
per = ["user"]
cpus = 8
"""
EXPORTER = """
import prometheus_client, sys
prometheus_client.Gauge("web_answer", "").set(42)
prometheus_client.start_http_server(int(sys.argv[1]), "127.0.0.1")[1].join()
"""
WEB = {
    "name": "web",
    "command": [sys.executable, "-c", EXPORTER, "{port.metrics}"],
    "ports": ["other", "metrics"],
    "cpus": 0.5,
    "minimum": 0,
    "health": {"port": "metrics", "interval": "200ms"},
    "update": {"watch": "0s"},
}

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")),
    reason="needs prometheus and promtool",
)


def get(url, **headers):
    with build_opener(ProxyHandler({})).open(Request(url, headers=headers), timeout=60) as answer:
        return answer.read().decode()


def values(text):
    """By the series as it is written."""
    rows = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
    return {series: float(value) for series, _, value in rows}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """It has something for every metric."""
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("site"))) as cluster:
        cluster.start(workers=0, settings=SETTINGS)
        cluster.start_worker("w1", "--cpus=4", "--mem=4G", "--gpus=2", "--resource=dongle=3")
        cluster.url = cluster.start_api()
        client = cluster.client()
        client.wait(client.submit(["false"], queue="night"))
        client.submit(["true"], array=range(5), hold=True)
        claims = {"cpus": 1, "mem": "1G", "gpus": 1, "resources": {"vcs": 4, "dongle": 2}}
        running = client.submit(["sleep", "600"], **claims)
        client.apply_service(WEB)
        assert client.wait_update("web", timeout=60).state == "rolled_forward"
        provider = client.register("provider", "cloud", failover_timeout="1h")
        client.describe_supply(provider, [{"name": "small", "cpus": 2}], minimum=1, maximum=1)
        (wanted,) = wait_for(lambda: client.poll(provider, wait=60))
        client.report_host(provider, wanted.host)
        cluster.expiring = client.create_token("watcher", ttl="7d")
        wait_for(lambda: client.show(running).state == "running")
        awaited = ("xce_worker_resource_value", "xce_shared_resource_value", "xce_worker_cpu_busy")
        wait_for(lambda: all(name in scraped(cluster) for name in awaited), "the first readings")
        yield cluster


def scraped(site):
    return get(f"{site.url}/metrics", Authorization=f"Bearer {site.expiring.token}")


def whole_scrape(site):
    """On a busy machine, a controller may miss one survey."""

    def attempt():
        text = scraped(site)
        return "xce_scrape_complete 1" in text and text.count("cpu_seconds_total{") == 3 and text

    return wait_for(attempt, "a scrape that every controller has answered")


class Prometheus:
    def __init__(self, address):
        self.url = f"http://{address}/api/v1"

    def query(self, expression):
        text = get(f"{self.url}/query?{urlencode({'query': expression})}")
        return json.loads(text)["data"]["result"]

    def rules(self):
        (group,) = json.loads(get(f"{self.url}/rules"))["data"]["groups"]
        return {rule["name"]: rule for rule in group["rules"]}

    def has_scraped_twice(self):
        with contextlib.suppress(OSError):
            return self.query("count_over_time(xce_cpus[1m]) >= 2")


@pytest.fixture(scope="module")
def prometheus(site, tmp_path_factory):
    directory = tmp_path_factory.mktemp("prometheus")
    shutil.copy(FILES / "alerts.yml", directory)
    (directory / "xce.token").write_text(f"{site.expiring.token}\n")
    settings = (FILES / "prometheus.yml").read_text().replace("15s", "3s")
    target = site.url.removeprefix("http://")
    (directory / "prometheus.yml").write_text(re.sub(r"127\.0\.0\.1:\d+", target, settings))
    address = free_address()
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command += [f"--web.listen-address={address}", "--log.level=warn"]
    with subprocess.Popen(command, cwd=directory) as process:
        try:
            server = Prometheus(address)
            wait_for(server.has_scraped_twice, "two scrapes")
            yield server
        finally:
            process.kill()


def test_a_scrape_gives_what_the_cluster_holds(site):
    found, primary = values(whole_scrape(site)), site.primary()
    web = f'environment="prod",owner="{site.client().whoami().user}",service="web"'
    expected = {
        "xce_has_primary": 1,
        "xce_scrape_complete": 1,
        f'xce_controller_role{{controller="{primary}",role="primary"}}': 1,
        f'xce_controller_role{{controller="{primary}",role="standby"}}': 0,
        f'xce_controller_term{{controller="{primary}"}}': site.status_of(primary).term,
        f'xce_job_wait_seconds_count{{controller="{primary}"}}': 3,
        'xce_jobs{queue="night",state="failed"}': 1,
        'xce_jobs{queue="night",state="pending"}': 0,
        'xce_jobs{queue="normal",state="held"}': 5,
        'xce_jobs{queue="normal",state="running"}': 2,
        'xce_workers{state="ok"}': 1,
        f'xce_service_instances{{{web},state="running"}}': 1,
        f'xce_service_instances{{{web},state="throttled"}}': 0,
        f"xce_service_wanted_instances{{{web}}}": 1,
        f"xce_service_minimum_instances{{{web}}}": 0,
        f'xce_service_update_state{{{web},state="rolled_forward"}}': 1,
        'xce_updates{state="rolled_forward"}': 1,
        'xce_updates{state="failed"}': 0,
        "xce_cpus": 4,
        "xce_cpus_used": 1.5,
        'xce_cpus_held{kind="batch"}': 1,
        'xce_cpus_held{kind="services"}': 0.5,
        'xce_cpus_held{kind="leases"}': 0,
        'xce_sessions{kind="provider"}': 1,
        'xce_sessions{kind="holder"}': 0,
        'xce_provider_hosts{provider="cloud",state="starting"}': 1,
        'xce_provider_failures{provider="cloud"}': 0,
        "xce_memory_used_bytes": 2**30,
        'xce_worker_memory_bytes{worker="w1"}': 4 * 2**30,
        'xce_worker_gpus_used{worker="w1"}': 1,
        'xce_worker_resource_capacity{resource="dongle",worker="w1"}': 3,
        'xce_worker_resource_used{resource="dongle",worker="w1"}': 2,
        'xce_worker_resource_value{resource="scratch",worker="w1"}': 7,
        'xce_shared_resource_capacity{resource="vcs",resource_instance="east"}': 10,
        'xce_shared_resource_used{resource="vcs",resource_instance="east"}': 4,
        'xce_shared_resource_value{resource="licence_server_up",resource_instance=""}': 1,
    }
    assert {series: found.get(series) for series in expected} == expected
    (limit,) = (value for series, value in found.items() if series.startswith("xce_limit"))
    (expiry,) = (value for series, value in found.items() if series.startswith("xce_expiry"))
    assert (limit, expiry) == (1.5 / 8, site.expiring.expires_at.timestamp())


def test_the_page_lists_every_metric_as_it_is(site):
    rows = []
    for family in text_string_to_metric_families(whole_scrape(site)):
        name = family.name + "_total" * (family.type == "counter")
        labels = ", ".join(f"`{each}`" for each in family.samples[0].labels if each != "le")
        meaning = family.documentation.removesuffix(".")
        rows.append(f"| `{name}` | {family.type} | {labels} | {meaning} |".replace("|  |", "| |"))
    assert re.findall(r"(?m)^\| `xce_.*", PAGE) == rows


def test_the_page_lists_every_alert_and_each_has_both_cases():
    rules = (FILES / "alerts.yml").read_text().split("- alert: ")[1:]
    waits = [(rule.split()[0], "".join(re.findall(r" for: (\w+)", rule))) for rule in rules]
    assert re.findall(r"(?m)^\| `(Xce\w+)` .*\| ?(\w*) \|$", PAGE) == waits
    cases = re.findall(r"alertname: (\w+)", (FILES / "alerts.test.yml").read_text())
    assert cases == [name for name, _ in waits for _ in ("fires", "does not")]


@needs_prometheus
def test_the_examples_print_what_they_say(site, tmp_path):
    shutil.copytree(FILES, tmp_path, dirs_exist_ok=True)
    program = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL))
    done = run_bash(program, site.environment(), cwd=tmp_path)
    assert done.returncode == 0, (done.stdout, done.stderr)
    assert done.stdout.splitlines() == re.findall(r"(?m)^# (.*)", program) != []
    assert f"```yaml\n{(FILES / 'prometheus.yml').read_text()}```" in PAGE
    token = (tmp_path / "xce.token").read_text().strip()
    text = get(f"{site.url}/metrics", Authorization=f"Bearer {token}")
    assert "xce_has_primary 1" in text
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)


def test_a_scrape_needs_a_token(site):
    with pytest.raises(HTTPError) as refusal:
        get(f"{site.url}/metrics", Authorization=f"Bearer xce-client-{'0' * 64}")
    with refusal.value:
        assert refusal.value.code == 401


def check_names(prometheus, expression):
    """An expression with a misspelt metric or label is valid, and only ever empty."""
    labels = set()
    for selector in re.findall(r"\b(?:xce_\w+|up)\b(?:\{[^}]*\})?", expression):
        series = prometheus.query(selector)
        assert series, selector
        labels.update(*(each["metric"] for each in series))
    for names in re.findall(r"(?:by|on|ignoring) \(([^)]*)\)", expression):
        assert set(names.split(", ")) <= labels, expression
    assert labels, expression


@needs_prometheus
def test_every_rule_and_panel_finds_its_series(prometheus):
    assert prometheus.query("xce_cpus_used")[0]["value"][1] == "1.5"
    rules = prometheus.rules()
    for rule in rules.values():
        check_names(prometheus, rule["query"])
        prometheus.query(rule["query"])
    assert prometheus.query(rules["XceCredentialExpires"]["query"])
    assert not prometheus.query(rules["XceScrapeDown"]["query"])

    dashboard = json.loads((FILES / "grafana.json").read_text())
    panels = [panel for panel in dashboard["panels"] if panel["type"] != "row"]
    assert {panel["datasource"]["uid"] for panel in panels} == {"${datasource}"}
    source, job = dashboard["templating"]["list"]
    assert (source["name"], source["type"]) == ("datasource", "datasource")
    check_names(prometheus, job["query"])
    for target in (target for panel in panels for target in panel["targets"]):
        expression = target["expr"].replace("$job", "xce").replace("$__rate_interval", "1m")
        check_names(prometheus, expression)
        series = prometheus.query(expression)
        assert series, expression
        assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(series[0]["metric"])


@needs_prometheus
def test_prometheus_discovers_an_instance_and_scrapes_it(site, prometheus):
    (series,) = wait_for(lambda: prometheus.query("web_answer"), "a scrape of the instance")
    web = site.client().service("web")
    labels = {"job": "services", "owner": web.owner, "environment": "prod", "service": "web"}
    assert series["metric"] == labels | {"__name__": "web_answer", "instance": "0"}
    assert series["value"][1] == "42"
    targets = json.loads(get(f"{prometheus.url}/targets"))["data"]["activeTargets"]
    found = [each["scrapeUrl"] for each in targets if each["scrapePool"] == "services"]
    assert found == [f"http://127.0.0.1:{web.instances[0].ports['metrics']}/metrics"]


@contextlib.contextmanager
def stopped(site, names):
    for name in names:
        site.signal(name, signal.SIGSTOP)
    try:
        yield
    finally:
        for name in names:
            site.signal(name, signal.SIGCONT)
        site.wait_until_healthy()


@needs_prometheus
def test_losing_the_quorum_raises_the_alert(site, prometheus):
    def alerts(name):
        return prometheus.rules()[name]["alerts"]

    def named_by(name):
        return {alert["labels"]["controller"] for alert in alerts(name)}

    condition = prometheus.rules()["XceNoPrimary"]["query"]
    wait_for(lambda: not prometheus.query(condition), "a scrape with a primary")
    lost = [site.primary(), site.standbys()[0]]
    with stopped(site, lost):
        wait_for(lambda: alerts("XceNoPrimary") and alerts("XceControllerFenced"), "the alerts")
        wait_for(lambda: named_by("XceControllerDown") == set(lost), "those that are down")
        found = wait_for(lambda: "xce_jobs" in (text := scraped(site)) and values(text))
    assert (found["xce_has_primary"], found["xce_scrape_complete"]) == (0, 0)
    assert found['xce_jobs{queue="normal",state="held"}'] == 5
    assert "xce_cpus" not in found


def test_a_scrape_does_not_wait_for_a_primary_that_went_after_the_survey(site, monkeypatch):
    monkeypatch.setattr("xce.api.metrics._SITE_SECONDS", 3600)

    async def scrape_and_lose_all(stack):
        async with AsyncClient(site.config, timeout="1h") as client:
            sightings = await client._vitals()
            stack.enter_context(stopped(site, list(site.addresses)))
            client._vitals = lambda: asyncio.sleep(0, sightings)
            return await asyncio.wait_for(scrape(client), 60)

    site.wait_until_healthy()
    with contextlib.ExitStack() as stack:
        found = values(asyncio.run(scrape_and_lose_all(stack)).decode())
    assert (found["xce_has_primary"], found["xce_scrape_complete"]) == (1, 0)
