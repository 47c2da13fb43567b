"""Failovers, a lost quorum, a lost API server, and the load that a tab makes."""

import re
import signal

import pytest
from playwright.sync_api import expect

from tests.dashboard.tab import Tab
from tests.processes.cluster import wait_for

STALE = re.compile(r"Stale since \d\d:\d\d:\d\d")


@pytest.fixture
def restarting(cluster, tab):
    """Start again whatever the test ended, since the cluster is shared."""
    yield
    for name in cluster.processes:
        cluster.signal(name, signal.SIGCONT)
    for name in cluster.addresses.keys() - cluster.processes.keys():
        cluster.start_controller(name)
    if "api" not in cluster.processes:
        cluster.start_api()
    cluster.wait_until_healthy()


def test_a_failover_and_a_lost_quorum_can_be_watched(cluster, client, tab, page, restarting):
    tab.expect_failures(503)
    client.submit(["true"], hold=True)
    old = cluster.primary()
    tab.sign_in(cluster.token)
    health, banner = page.locator(".health"), page.locator(".banner")
    expect(health).to_have_text("Healthy")
    expect(tab.row(old)).to_contain_text("primary")

    cluster.kill(old)
    changes = page.get_by_role("list", name="Changes")
    expect(changes).to_contain_text(f"{old} stopped answering")
    expect(tab.row(old)).to_contain_text("unreachable")

    def shown_primary():
        """Asked anew each time, since a busy machine may hold a second election."""
        now = cluster.status_of(cluster.primary())
        cells = [now.name, "primary", str(now.term), f"{now.applied_lsn:,}", "0"]
        is_listed = f"{now.name} became primary in term {now.term}" in changes.text_content()
        return is_listed and tab.row(now.name).locator("td").all_text_contents() == cells and now

    new = wait_for(shown_primary).name
    expect(health).to_have_text("Degraded")
    client.submit(["true"], hold=True)
    pending = page.get_by_role("link", name="Pending")
    expect(pending).to_contain_text("and 2 held")
    expect(banner).to_be_empty()

    cluster.kill(new)
    expect(health).to_have_text("No primary")
    expect(banner).to_contain_text(STALE)
    expect(banner).to_contain_text("The cluster has no primary")
    expect(pending).to_contain_text("and 2 held")
    page.reload()
    expect(tab.row(new)).to_contain_text("unreachable")
    expect(banner).to_contain_text("No data")

    cluster.start_controller(old)
    cluster.start_controller(new)
    expect(health).to_have_text("Healthy")
    expect(pending).to_contain_text("and 2 held")
    expect(banner).to_be_empty()


def test_output_has_no_gap_or_repeat_across_outages(
    cluster, client, tab, page, restarting, tmp_path
):
    # Which error a killed server leaves depends on how far each request had come.
    tab.expect_failures(503, "network")
    source = tmp_path / "source"
    source.write_bytes(b"one \xc3")
    job_id = client.submit(["tail", "-s", "0.05", "-f", source])
    tab.sign_in(cluster.token, f"/jobs/{job_id}")
    output, banner = page.get_by_role("log"), page.locator(".banner")
    expect(output).to_have_text("one")

    cluster.signal(frozen := cluster.primary(), signal.SIGSTOP)
    with source.open("ab") as more:
        more.write(b"\xa9 two \x1b[3")
    expect(output).to_have_text("one é two")
    cluster.signal(frozen, signal.SIGCONT)

    cluster.kill("api")
    expect(banner).to_contain_text(STALE)
    expect(banner).to_contain_text("The API server does not answer")
    expect(tab.card("Output")).to_contain_text(STALE)
    tab.button("Suspend").click()
    expect(tab.reports).to_contain_text(f"Suspend failed for job {job_id}")
    with source.open("ab") as more:
        more.write(b"1mthree")
    cluster.start_api()
    expect(output).to_have_text("one é two three")
    expect(banner).to_be_empty()


@pytest.fixture
def timed_tab(browser, cluster):
    """Its clock is the test's to move, and so it has a context of its own."""
    with browser.new_context() as context:
        context.clock.install()
        opened = Tab(context, cluster.url)
        opened.page.goto(cluster.url)
        yield opened
    assert opened.faults == []


def test_a_tab_asks_only_for_what_it_shows_one_request_at_a_time(cluster, timed_tab):
    tab, page = timed_tab, timed_tab.page
    tab.sign_in(cluster.token, "/hosts")
    expect(tab.row("w1")).to_be_visible()
    page.evaluate("""() => {
        const send = fetch;
        window.fetch = (path, options) => {
            window.asked?.push(path.split("?")[0]);
            return send(path, options);
        };
    }""")

    def asked_after(is_hidden):
        page.evaluate(
            """(value) => {
                window.asked = [];
                Object.defineProperty(document, "hidden", { value, configurable: true });
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            is_hidden,
        )
        page.clock.run_for(20_000)
        return sorted(page.evaluate("asked"))

    cluster.signal("api", signal.SIGSTOP)
    try:
        assert asked_after(is_hidden=True) == []
        assert asked_after(is_hidden=False) == ["v1/status", "v1/whoami", "v1/workers"]
        expect(page.locator(".banner")).to_contain_text(STALE)
    finally:
        cluster.signal("api", signal.SIGCONT)
    expect(page.locator(".banner")).to_be_empty()
