"""Services, their updates, cron, quotas and maintenance."""

import re

from playwright.sync_api import expect

from tests.dashboard.test_access import MARKUP

WEB = {
    "name": "web",
    "instances": 2,
    "command": ["sleep", "600"],
    "ports": ["http"],
    "cpus": 0.5,
    "update": {"watch": "0s"},
}


def applied(client, definition):
    name = client.apply_service(definition).full_name
    assert client.wait_update(name, timeout=60).state == "rolled_forward"
    return client.service(name)


def agree(tab, button, **fields):
    """Press a button, fill in its dialog, and agree, all by keyboard."""
    tab.button(button).press("Enter")
    dialog = tab.page.get_by_role("dialog")
    for name, text in fields.items():
        dialog.locator(f"[name={name}]").fill(text)
    dialog.get_by_role("button").last.press("Enter")
    expect(tab.page.locator("dialog")).to_have_count(0)


def test_an_update_is_followed_and_steered(cluster, client, tab, page):
    name = applied(client, WEB).full_name
    tab.sign_in(cluster.token, "/submit")
    page.keyboard.type("gv")
    cells = tab.row("web prod").get_by_role("cell")
    expect(cells).to_contain_text(["web", "healthy", "2 / 2", "rolled forward"])
    expect(tab.card("By owner").locator("td")).to_contain_text(["1", "2 / 2", "1"])

    gated = {"command": ["sleep", "601"], "update": {"pulse": "1h", "watch": "1h"}}
    client.apply_service(WEB | gated)
    tab.tab_to(page.get_by_role("link", name="web"))
    page.keyboard.press("Enter")
    update = tab.card("Update 2")
    expect(update.locator("header .badge")).to_have_text("awaiting pulse")
    expect(page.locator(".heading button")).to_have_text(["Stop", "Remove"])
    agree(tab, "Pulse update 2", message=MARKUP)
    expect(update.get_by_label("Instance 0, version 1 to 2: working")).to_be_visible()
    expect(update.get_by_label("Instance 1, version 1 to 2: waiting")).to_be_visible()
    expect(update.locator("q")).to_have_text(MARKUP)
    for verb, state in (("Pause", "paused"), ("Resume", "rolling forward"), ("Abort", "aborted")):
        agree(tab, f"{verb} update 2")
        expect(update.locator("header .badge")).to_have_text(state)
    agree(tab, "Roll back update 2")
    expect(update.get_by_label("Instance 0, version 2 to 1: working")).to_be_visible()
    said = [each.text for each in client.service_update(name, 2).events if each.user]
    assert said == ["began", "pulsed", "paused", "resumed", "aborted", "rolling back"]

    history = tab.card("History")
    expect(history.locator(".badge")).to_have_text(["rolling back", "rolled forward"])
    page.get_by_label("History of").select_option("1")
    expect(history.locator("td:last-child")).to_have_text(["up on version 1", "going to version 1"])
    history.get_by_role("link").first.click()
    expect(tab.card("Update 1").locator(".progress")).to_have_text("2 / 2 instances done")
    expect(tab.card("Update 1").get_by_role("button")).to_have_count(0)


def test_instances_are_shown_and_controlled_and_text_stays_text(cluster, client, tab, page):
    links = {"home": "http://{host}:{port.http}/{instance}", "broken": "http://[no"}
    web = applied(client, WEB | {"contact": MARKUP, "metadata": {"a": MARKUP}, "links": links})
    name, first = web.full_name, web.instances[0]
    tab.sign_in(cluster.token, f"/services/{name}")
    row = tab.card("Instances").locator("tbody tr").first
    expect(row.locator("td")).to_contain_text(["running", "w1", first.address, "broken, home"])
    expect(row.get_by_role("link")).to_have_text(["w1", "home", first.job_id])
    expect(row.get_by_text("home")).to_have_attribute("href", f"http://{first.address}/0")
    expect(tab.fact("Contact")).to_have_text(MARKUP)
    expect(tab.fact("a")).to_have_text(MARKUP)
    # The cluster refuses such links, so only a faulty server would send one.
    tags = page.evaluate(
        """async (urls) => {
            const { outsideLink } = await import("./static/widgets.js");
            return urls.map((url) => outsideLink("text", url).tag);
        }""",
        ["javascript:alert(1)", " JavaScript:x", "data:text/html,x", "//host", "HTTPS://host"],
    )
    assert tags == ["span"] * 4 + ["a"]

    agree(tab, f"Scale {name}", count="3")
    agree(tab, "Stop instance 1")
    states = tab.card("Instances").locator(".badge")
    expect(states).to_have_text(["running", "stopped", "running"])
    expect(tab.card("Instances")).to_contain_text("xce service restart starts it")
    tab.expect_failures(404)  # The page may read it once more before it is left.
    agree(tab, f"Remove {name}", message="retired")
    expect(page.locator(".empty")).to_contain_text("There are no services")
    assert f"removed service {name}: retired" in [each.text for each in client.audit()]


def test_a_cron_entry_is_run_and_removed(cluster, client, tab, page):
    entry = {"name": "yearly", "schedule": "@yearly", "shell": "exit 3"}
    name = client.apply_cron(entry).full_name
    tab.sign_in(cluster.token, "/cron")
    expect(tab.row("yearly prod")).to_contain_text(re.compile(r"@yearly UTCin \d"))
    agree(tab, f"Run {name} now")
    expect(tab.row("yearly prod").locator(".badge")).to_have_text("failed")
    page.get_by_role("link", name="yearly").click()
    (run,) = client.cron_entry(name).runs
    cells = tab.card("Latest runs").locator("td")
    expect(cells).to_contain_text(["failed", run.job_id, run.user, "code 3"])
    tab.expect_failures(404)
    agree(tab, f"Remove {name}")
    expect(page.locator(".empty")).to_contain_text("There are no entries")


def test_quotas_and_maintenance_are_set_and_ended(cluster, client, tab, page):
    user = client.whoami().user
    tab.sign_in(cluster.token, "/quotas")
    agree(tab, "Set a quota", name=user, cpus="2", mem="1025M")
    agree(tab, f"Change the quota of {user}", gpus="0")
    expect(page.locator("tbody .meter")).to_have_count(3)
    assert client.quotas(user)[0].quota.to_json() == {"cpus": 2, "mem": 1025 * 2**20, "gpus": 0}
    client.submit(["sleep", "600"], cpus=0.5)
    client.submit(["sleep", "600"], cpus=1.5, tier="preferred")
    rows = page.locator("tbody tr")
    expect(rows.first.locator("td")).to_contain_text([user, "preferred", "shared", "1.5 / 2"])
    expect(rows.last.locator("td")).to_contain_text(["preemptible", "shared", "1", "0.5"])
    agree(tab, f"Remove the quota of {user}")
    expect(page.locator("tbody .meter")).to_have_count(0)

    tab.go("/hosts/w1")
    window = {"start": "2040-01-02T03:04", "duration": "2h", "reason": MARKUP}
    agree(tab, "Schedule the maintenance of w1", **window)
    expect(tab.fact("End")).to_contain_text("2040-01-02 05:04:00")
    tab.go("/hosts")
    expect(tab.card("Maintenance").locator("td")).to_contain_text(["w1", "scheduled", MARKUP])
    tab.card("Maintenance").get_by_role("link").click()
    tab.button("Call off the maintenance of w1").click()
    expect(tab.card("Maintenance")).to_contain_text("none is scheduled")
    assert client.maintenance() == []


def test_only_owners_and_operators_are_offered_actions(client, tab, page):
    for name, queue in (("other", None), ("operated", "night")):
        common = {"name": name, "command": ["true"], "queue": queue}
        client.apply_cron(common | {"schedule": "@yearly"})
    name = applied(client, WEB).full_name
    tab.sign_in(client.create_token("ci").token, "/cron")
    expect(tab.row("operated prod").get_by_role("button")).to_have_text(["Run now", "Remove"])
    expect(tab.row("other prod").get_by_role("button")).to_have_count(0)
    for path, last_part in {f"/services/{name}": ".steps", "/quotas": "td.group"}.items():
        tab.go(path)
        page.locator(last_part).first.wait_for()
        expect(page.locator("main button")).to_have_count(0)
