"""Who holds what: reservations, and other schedulers' sessions."""

import contextlib

import pytest
from playwright.sync_api import expect

from tests.dashboard.conftest import SETTINGS
from tests.dashboard.test_access import MARKUP
from tests.processes.cluster import wait_for


def forget_nodes(client):
    """Those of an executor that has gone stay listed, and the other tests know only `w1`."""
    if len(client.workers()) > 1:
        client.apply_config(f'{SETTINGS}\n[persist]\nworker_retain = "100ms"')
        wait_for(lambda: len(client.workers()) == 1, "the nodes to be forgotten")
        client.apply_config(SETTINGS)


@pytest.fixture
def register(client):
    """The sessions end with the test."""
    with contextlib.ExitStack() as stack:
        stack.callback(forget_nodes, client)

        def opened(kind, name, **terms):
            session = client.register(kind, name, failover_timeout="1h", **terms)
            stack.callback(client.unregister, session)
            return session

        yield opened


def told(client, session, kind):
    return next(notice for notice in client.notices(session) if notice.kind == kind)


def shown(session):
    return session.partition(".")[0]


def cells(tab, card):
    return tab.card(card).locator("td")


def fits_a_phone(tab):
    tab.page.set_viewport_size({"width": 360, "height": 700})
    overflows = tab.overflows()
    tab.page.set_viewport_size({"width": 1000, "height": 600})
    return not overflows


def test_a_reservation_leads_to_its_jobs_and_is_released(cluster, client, register, tab, page):
    holder = register("holder", "engine")
    parts = [{"name": "scan", "cpus": 2}, {"name": "merge", "cpus": 0.5}]
    reservation = client.reserve(parts, session=holder, key=MARKUP)
    inside = client.submit(["sleep", "600"], reservation=reservation)
    wait_for(lambda: client.show(inside).state == "running", "the job inside to run")

    tab.sign_in(client.create_token("guest").token, "/claims")
    expect(tab.card("CPUs by holder")).to_contain_text("Reservations 2.5")
    expect(cells(tab, "Sessions")).to_contain_text([shown(holder), "engine", "holder", "2.5 CPUs"])
    page.get_by_role("link", name=reservation, exact=True).click()
    expect(tab.fact("Key")).to_have_text(MARKUP)
    expect(tab.row("scan").locator("td")).to_contain_text(["scan", "allocated", "2 CPUs", "w1"])
    expect(page.locator("main button")).to_have_count(0)
    assert fits_a_phone(tab)
    tab.button("Sign out").click()

    tab.sign_in(cluster.token, "/hosts/w1")
    expect(tab.row(inside)).to_contain_text(f"w1, inside {reservation}")
    page.get_by_role("link", name=f"reservation {reservation}: merge").click()
    expect(page.get_by_role("note")).to_contain_text(f"A placeholder of reservation {reservation}")
    tab.go(f"/jobs/{inside}")
    page.get_by_role("note").filter(has_text="A job inside").get_by_role("link").click()
    tab.row("merge").get_by_role("button").click()
    page.get_by_role("dialog").get_by_role("button", name="Release").click()
    expect(tab.row("merge").locator(".badge")).to_have_text("revoked")
    assert client.reservation(reservation).holds.cpus == 2
    page.locator(".heading button").click()
    page.get_by_role("dialog").get_by_role("button", name="Release").click()
    expect(tab.state).to_have_text("revoked")

    tab.go("/claims")
    expect(tab.card("Reservations")).to_contain_text("Nothing is reserved.")
    tab.button("All").click()
    expect(tab.row(reservation)).to_contain_text("revoked")


def test_offers_tasks_and_providers_show_their_holders(cluster, client, register, tab, page):
    provider = register("provider", "cloud")
    client.describe_supply(provider, [{"name": "small", "cpus": 2}], minimum=1, maximum=1)
    host = told(client, provider, "host_wanted").host
    client.report_host(provider, host, problem=MARKUP)
    framework = register("framework", "spark")
    launch = {"launch": "stage", "command": ["sleep", "600"], "cpus": 1}
    (task,) = client.accept_offers(framework, told(client, framework, "offer").offer, launch)
    role = client.whoami().user

    tab.sign_in(cluster.token, "/claims")
    expect(tab.card("CPUs by holder")).to_contain_text("Frameworks 1")
    expect(cells(tab, "Roles")).to_contain_text([role, "4 CPUs, 4 GiB", "100%"])
    offer = ["offer", "3 CPUs, 4 GiB", f"{shown(framework)} of role {role}"]
    expect(cells(tab, "Offers and other loans")).to_contain_text(offer)
    expect(cells(tab, "Providers")).to_contain_text(["cloud", "1 / 1", "small", MARKUP])
    expect(cells(tab, "Provided hosts")).to_contain_text([host, "unwanted", "cloud"])
    assert fits_a_phone(tab)

    tab.row("spark").get_by_role("link").click()
    expect(tab.job_ids).to_have_text([task.job_id])
    tab.go("/hosts/w1")
    expect(cells(tab, "Offers and other loans")).to_contain_text(offer)
    tab.go(f"/jobs/{task.job_id}")
    page.get_by_role("note").get_by_role("link", name=shown(framework)).click()
    expect(tab.card("Sessions").locator("strong")).to_have_text(["spark"])
    expect(tab.card("Providers")).to_contain_text("None matches.")


def test_a_lease_leads_to_its_node_and_its_job(cluster, client, register, tab, page):
    executor = register("executor", "far")
    client.report_site(executor, "default", [{"name": "n1", "allocatable": {"cpus": 16}}])
    job_id = client.submit(cpus=8, executor_spec=MARKUP)
    (lease,) = wait_for(lambda: client.lease_jobs(executor, wait=60), "a lease")

    tab.sign_in(cluster.token, "/claims")
    expect(tab.card("CPUs of executors")).to_contain_text("8 / 16 leased")
    node = ["n1@far", "ok", shown(executor), "1", "8 / 16"]
    expect(cells(tab, "Leases by node")).to_contain_text(node)
    page.get_by_role("link", name="n1@far").click()
    expect(tab.fact("Executor")).to_have_text(shown(executor))
    expect(tab.job_ids).to_have_text([job_id])
    tab.job_ids.click()
    expect(page.get_by_role("note")).to_contain_text("Attempt 1 was leased to n1@far")
    expect(tab.fact("Executor's spec")).to_have_text(MARKUP)
    client.finish_lease(executor, lease, 3, detail=MARKUP)
    expect(page.locator(".notice.bad")).to_contain_text(MARKUP)
