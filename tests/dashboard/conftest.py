import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.dashboard.tab import Tab
from tests.processes.cluster import Cluster, wait_for
from xce import Refused

SETTINGS = """
[resources.vcs]
shared = 3

[queues.normal]
default = true

[queues.night]
description = "Regressions"
operators = ["ci"]

[limits.simulators]
per = ["project"]
resources = { vcs = 2 }

[fair_share]
by = "project"
weights = { design = 3, verify = 1 }
"""
QUIET = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*",
    # This replaces Playwright's list. The first three would use the network, and the address
    # bar's popups are pages that cost as much as ours.
    "--disable-features=MediaRouter,OptimizationHints,Translate,PaintHolding,"
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess",
)
# Without a graphics card, emulating one takes much of the time.
PLAIN = ("--disable-gpu", "--disable-software-rasterizer", "--disable-smooth-scrolling")
PATIENCE_MS = 60_000


@pytest.fixture(scope="package")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET + PLAIN)


@pytest.fixture(scope="package")
def cluster(browser, tmp_path_factory):
    """Three controllers, an API server, and the worker `w1` with 4 CPUs and 4 GiB."""
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.closing(Cluster(tmp_path_factory.mktemp("dashboard"))) as running,
    ):
        patch.setenv("XDG_STATE_HOME", str(running.directory / "state"))
        running.start(settings=SETTINGS)
        running.url = running.start_api()
        yield running


@pytest.fixture
def client(cluster):
    """The admin's. A test's jobs, services and cron entries end with it."""
    with cluster.client() as admin:
        yield admin
        for service in admin.services():
            with contextlib.suppress(Refused):  # One that the test has removed may go meanwhile.
                admin.remove_service(service.full_name)
        for entry in admin.cron_entries():
            admin.remove_cron(entry.full_name)
        admin.kill(user="all", signal="KILL")
        wait_for(lambda: not admin.jobs() and not admin.services(), "the test's jobs to end")


@pytest.fixture(scope="package")
def shared_tab(browser, cluster):
    """Starting a tab and loading it costs more than most tests do."""
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        opened = Tab(context, cluster.url)
        opened.page.goto(cluster.url)
        yield opened


@pytest.fixture
def tab(shared_tab, client):
    """Signed out."""
    shared_tab.page.set_viewport_size({"width": 1000, "height": 600})
    yield shared_tab
    assert shared_tab.reset() == []


@pytest.fixture
def page(tab):
    return tab.page
