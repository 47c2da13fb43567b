"""The overview, hosts, queues, and how every page looks."""

import re

from playwright.sync_api import expect

from tests.processes.cluster import wait_for


def start_simulations(client):
    """Two run, and the limit holds the third back."""
    job = {"command": ["sleep", "600"], "resources": {"vcs": 1}, "project": "design", "mem": "512M"}
    job_ids = client.submit_many([job] * 3)
    wait_for(lambda: len(client.jobs(state="running")) == 2, "two jobs to run")
    return job_ids


def test_the_overview_and_queues_show_what_is_claimed(cluster, client, tab, page):
    start_simulations(client)
    tab.sign_in(cluster.token)
    tile = tab.card("Hosts").get_by_role("link")
    expect(tile).to_have_text("w12 / 450%")
    tab.button("Memory").click()
    expect(tile).to_have_text("w11 / 4 GiB25%")
    use = page.get_by_role("slider", name="Use")
    expect(use).to_have_attribute("aria-valuetext", re.compile("CPUs 50%, Memory 25%$"))
    depth = page.get_by_role("slider", name="Queue depth")
    expect(depth).to_have_attribute("aria-valuetext", re.compile("Pending 1, Running 2, Held 0$"))
    expect(use.locator("text")).to_contain_text(["0%", "50%", "100%"])
    wait = page.get_by_role("slider", name="Waiting time")
    expect(wait).to_have_attribute("aria-valuetext", re.compile(r"Mean \w+.* for \d+ jobs?$"))
    expect(depth).not_to_have_attribute("aria-valuenow", "0")
    depth.press("Home")
    expect(depth).to_have_attribute("aria-valuenow", "0")
    with page.expect_request("**/v1/trend?span=24h"):
        tab.button("24h").click()

    page.get_by_role("navigation").get_by_role("link", name="Queues").click()
    cells = tab.row("normal default").get_by_role("cell")
    expect(cells).to_contain_text(["normal", "open", "2", "0", "1", "0"])
    expect(tab.card("Licences and resources").locator("td")).to_have_text(
        ["vcs", "shared", "2 / 3", "1"]
    )
    expect(tab.card("Limits").locator("td")).to_have_text(
        ["simulators", "project design", "vcs", "2 / 2"]
    )
    expect(tab.row("design").get_by_role("cell").nth(4)).to_have_text("100%")


def test_an_operator_closes_and_drains_hosts_and_queues(cluster, client, tab, page):
    job_id = client.submit(["sleep", "600"])
    tab.sign_in(client.create_token("ops", role="operator").token, "/hosts")
    tab.button("Close w1").click()
    page.get_by_label("Reason").fill("a new <disk>")
    page.keyboard.press("Enter")
    expect(tab.row("w1")).to_contain_text("closed by ops: a new <disk>")

    page.get_by_role("link", name="w1").click()
    expect(tab.job_ids).to_have_text([job_id])
    expect(tab.fact("Free memory (mem)")).to_contain_text("iB")
    tab.button("Drain w1").click()
    page.get_by_label("Stop its jobs").check()
    tab.button("Drain").click()
    expect(tab.state).to_have_text("drained")
    assert client.show(job_id).state == "pending"
    tab.button("Open w1").click()
    expect(tab.state).to_have_text("ok")
    tab.go("/hosts/w0")
    expect(page.locator(".notice")).to_contain_text("There is no such host")

    def night():
        return next((each.open, each.active) for each in client.queues() if each.name == "night")

    tab.go("/queues")
    for verb in ("Close", "Inactivate"):
        tab.button(f"{verb} night").click()
        tab.button(verb).click()
    expect(tab.row("night").locator(".badge")).to_have_text(["closed", "inactive"])
    assert night() == (False, False)
    tab.button("Open night").click()
    tab.button("Activate night").click()
    expect(tab.row("night").locator(".badge")).to_have_text(["open"])
    assert night() == (True, True)


def test_five_thousand_hosts_fit_in_the_heat_map_and_the_list(cluster, client, tab, page):
    """So many workers are too costly here, so the list is made of copies of the real one."""
    real = client.workers()[0].to_json()
    hosts = [real | {"name": f"n{number}", "cpus_used": number % 5} for number in range(5000)]
    hosts[-1]["state"] = "unavailable"

    def answer(route):
        is_first = "cursor" not in route.request.url
        half = hosts[:2500] if is_first else hosts[2500:]
        route.fulfill(json={"items": half, "next": "n2499" if is_first else None})

    page.route("**/v1/workers?*", answer)
    tab.sign_in(cluster.token)
    grid = page.get_by_role("application", name="Heat map of hosts")
    grid.press("End")
    expect(page.locator(".readout")).to_contain_text("n4999 · unavailable")
    squares = "paths => paths.map((path) => path.getAttribute('d').split('M').length - 1)"
    assert grid.locator(".squares").evaluate_all(squares) == [1000] * 4 + [999, 1]
    assert grid.bounding_box()["height"] < 800

    tab.go("/hosts?sort=CPUs&descending=true&search=N49")
    expect(page.locator(".pager")).to_contain_text("of 111")
    expect(page.locator("tbody tr").first).to_contain_text("4 / 4")
    page.get_by_label("State").select_option("unavailable")
    expect(page.locator("tbody a")).to_have_text(["n4999"])


def test_the_theme_is_the_systems_until_one_is_chosen(cluster, tab, page):
    def is_dark():
        colour = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        return int(re.search(r"\d+", colour)[0]) < 128

    tab.sign_in(cluster.token, "/submit")
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    tab.button("Theme: system").click()
    page.reload()
    expect(tab.button("Theme: light")).to_be_visible()
    assert not is_dark()
    page.keyboard.type("tt")
    assert is_dark()
    page.emulate_media(color_scheme="light")


def test_every_page_fits_a_narrow_window(cluster, client, tab, page):
    running, _, waiting = start_simulations(client)
    client.apply_service({"name": "n" * 64, "command": ["sleep", "600"], "ports": ["a", "b"]})
    name = client.apply_cron({"name": "n" * 64, "schedule": "@yearly", "shell": "true"}).full_name
    page.set_viewport_size({"width": 360, "height": 700})
    tab.sign_in(cluster.token)
    for path, last_part in {
        "/": ".plot",
        "/jobs": "tbody",
        f"/jobs/{running}": ".output",
        f"/jobs/{waiting}": ".reason",
        "/services": "tbody",
        f"/services/{name}": ".steps",
        "/cron": "tbody",
        f"/cron/{name}": ".facts",
        "/quotas": "tbody",
        "/hosts": "tbody",
        "/hosts/w1": "tbody",
        "/queues": "[aria-label=Shares]",
        "/submit": "textarea",
        "/nowhere/%zz/at/all": ".empty",
    }.items():
        before = page.locator("main").element_handle()
        tab.go(path)
        if path != "/":
            before.wait_for_element_state("hidden")
        page.locator(last_part).first.wait_for()
        assert not tab.overflows(), path
