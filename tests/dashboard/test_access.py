"""Signing in, what each user is offered, and users' text."""

import pytest
from playwright.sync_api import Error, expect

MARKUP = '<img src="http://127.0.0.1:9/x" onerror="alert(1)"><script>alert(2)</script>'


def test_the_link_signs_in_and_leaves_no_token_in_the_address_or_history(cluster, tab, page):
    page.goto(f"{tab.url}/?anew#token={cluster.token}")
    expect(page.locator(".caller")).to_contain_text("admin")
    history = page.context.new_cdp_session(page).send("Page.getNavigationHistory")["entries"]
    assert history[-1]["url"] == f"{tab.url}/#/"
    assert cluster.token not in " ".join(entry["url"] for entry in history)
    assert cluster.token not in page.evaluate("JSON.stringify(localStorage) + document.cookie")
    assert not [each for each in tab.requests if cluster.token in each.url.partition("#")[0]]

    tab.button("Sign out").click()
    expect(page.get_by_label("Token")).to_be_focused()
    assert page.evaluate("sessionStorage.length") == 0


def test_a_wrong_or_revoked_token_leads_to_the_form(client, tab, page):
    tab.expect_failures(401)
    made = client.create_token("ml")
    page.goto(f"{tab.url}/#/hosts")

    def offer(text):
        page.get_by_label("Token").fill(text)
        page.keyboard.press("Enter")

    offer("två ord")
    expect(page.get_by_role("alert")).to_contain_text("That is not a token")
    with page.expect_response(lambda response: response.status == 401):
        offer(made.token[:-8] + "0" * 8)
    expect(page.locator("form .notice")).to_contain_text("token")
    offer(f' "{made.token}" ')
    expect(tab.row("w1")).to_be_visible()

    client.revoke_token(made.id)
    expect(page.get_by_role("heading", name="Sign in to XCE")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_a_user_is_offered_only_what_they_may_do(client, tab, page):
    finished = client.wait(client.submit(["echo", "private"])).id
    other = client.submit(["true"], hold=True)
    operated = client.submit(["true"], hold=True, queue="night")
    tab.sign_in(client.create_token("ci").token, "/submit")
    page.get_by_label("Command").fill("true")
    page.get_by_label("Hold it").check()
    tab.button("Submit").click()
    expect(page.locator(".heading button")).to_have_text(["Release", "Kill"])
    (own,) = [job.id for job in client.jobs(user="ci")]

    tab.go("/jobs?state=held")
    expect(tab.job_ids).to_have_text([own, operated, other])
    page.get_by_label("Select all on this page").check()
    tab.button("Kill").click()
    page.get_by_role("dialog", name="Kill 2 jobs?").get_by_role("button", name="Kill").click()
    expect(tab.job_ids).to_have_text([other])
    expect(page.get_by_role("checkbox")).to_have_count(0)

    tab.go(f"/jobs/{finished}")
    expect(tab.card("Output")).to_contain_text("and the queue's operators may read it")
    expect(page.locator("main button")).to_have_count(0)
    tab.go("/hosts")
    expect(tab.row("w1")).to_be_visible()
    expect(page.locator("tbody button")).to_have_count(0)
    tab.go("/queues")
    expect(tab.row("night").get_by_role("button")).to_have_text(["Close", "Inactivate"])
    expect(page.locator("tbody button")).to_have_count(2)


def test_hostile_names_and_output_stay_text(cluster, client, tab, page):
    name = MARKUP + "W" * 900
    written = f"{MARKUP}\r\n\x1b[1;31mred\x1b[0m \x1b]0;title\x07 \u202egpj.exe\n".encode()
    path = cluster.directory / "hostile"
    path.write_bytes(written + b"\x00\xff" + b"W" * 5000 + b"\x1b[")
    line = f"cat {path} # \u202e\x1b[2J"
    job_id = client.wait(client.submit(shell=line, name=name, labels={"note": MARKUP})).id
    tab.sign_in(cluster.token, f"/jobs/{job_id}")

    output = page.get_by_role("log")
    expect(output).to_contain_text("WWW")
    shown = f"{MARKUP}\nred ␛]0;title␇ <U+202E>gpj.exe\n␀\ufffd" + "W" * 5000 + "␛["
    assert output.text_content() == shown
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Job {job_id} {name}")
    expect(tab.fact("Command")).to_have_text(f"cat {path} # <U+202E>␛[2J")
    expect(tab.fact("Labels")).to_have_text(f"note={MARKUP}")
    assert not tab.overflows()
    tab.button("Requeue").click()
    expect(page.get_by_role("dialog")).to_contain_text(MARKUP[:40])
    expect(page.locator("main img, dialog img, body script")).to_have_count(0)

    tab.go("/jobs?search=<script>")
    expect(tab.row(job_id)).to_contain_text(MARKUP)
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.locator("main img, body script")).to_have_count(0)
    assert not tab.overflows()


def test_the_policy_is_in_force_and_these_tests_would_notice_a_breach(tab, page):
    with pytest.raises(Error, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>markup</b>'")
    with page.expect_console_message(lambda message: "violation: style-src" in message.text):
        page.evaluate("document.body.setAttribute('style', 'color: red')")
    assert "policy violation: style-src-attr" in " ".join(tab.reset())
