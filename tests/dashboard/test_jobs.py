"""The list of jobs, one job, arrays and submitting."""

import os
import re

from playwright.sync_api import expect


def gate(path):
    """A line of shell that waits until the test makes the file."""
    return f"until [ -e {path} ]; do sleep 0.05; done"


def test_search_filters_and_pages_are_kept_in_the_address(cluster, client, tab, page):
    needle = client.submit(["true"], name="Find[me]", hold=True, queue="night", labels={"a": "b"})
    jobs = [{"command": ["true"], "name": f"page-{number}"} for number in range(60)]
    newest = client.submit_many(jobs, hold=True, set="paged")[::-1]
    tab.sign_in(cluster.token, "/jobs?set=paged")
    expect(tab.job_ids).to_have_text(newest[:50])
    page.get_by_role("link", name="Older").click()
    expect(tab.job_ids).to_have_text(newest[50:])
    page.get_by_role("link", name="Newer").click()
    expect(tab.job_ids).to_have_text(newest[:50])

    page.get_by_role("link", name="Reset").click()
    page.get_by_label("Search by name or id").fill(" find[ME ")
    page.get_by_label("Queue").select_option("night")
    page.get_by_label("Label").fill("a=b")
    expect(page).to_have_url(re.compile(r"(?=.*search=)(?=.*queue=night)(?=.*label=a%3Db)"))
    page.get_by_role("link", name="Submit a job").click()
    expect(page.get_by_label("Command")).to_be_visible()
    page.go_back()
    expect(tab.job_ids).to_have_text([needle])
    expect(page.get_by_label("Queue")).to_have_value("night")

    tab.expect_failures(400, 404)
    tab.go("/jobs?state=asleep")
    expect(page.locator(".notice")).to_contain_text("asleep")
    page.get_by_label("Search by name or id").fill("99999")
    page.keyboard.press("Enter")
    expect(page.locator(".notice")).to_contain_text("99999")


def test_an_update_keeps_focus_ticks_selected_text_and_scroll(cluster, client, tab, page):
    first, *_ = client.submit_many([["true"]] * 30, hold=True, name="steady")
    tab.sign_in(cluster.token, "/jobs?state=held")
    tick = page.get_by_label(f"Select job {first}", exact=True)
    tick.check()
    tab.row(first).get_by_text("steady").select_text()
    tick.focus()
    top = tick.bounding_box()["y"]
    assert page.evaluate("scrollY") > 0

    client.submit(["true"], hold=True)
    expect(tab.job_ids).to_have_count(31)
    expect(tick).to_be_focused()
    expect(tick).to_be_checked()
    assert page.evaluate("String(getSelection())") == "steady"
    assert abs(tick.bounding_box()["y"] - top) < 1


def test_a_job_from_waiting_through_a_retry_to_its_files(cluster, client, tab, page, tmp_path):
    blocker = client.submit(["sleep", "600"], cpus=4)
    line = f"echo out $XCE_ATTEMPT; echo err $XCE_ATTEMPT >&2; {gate(tmp_path / 'go')}; echo end"
    line += "; [ $XCE_ATTEMPT = 2 ]"
    job_id = client.submit(shell=line, retries=1, mem="100M", cwd=tmp_path, error="err.%j")
    tab.sign_in(cluster.token, f"/jobs/{job_id}")
    expect(tab.card("Why it waits")).to_contain_text("waiting for resources")
    expect(tab.card("Why it waits").get_by_role("link", name="w1")).to_be_visible()

    client.kill(blocker)
    output = page.get_by_role("log")
    expect(output).to_have_text("out 1")
    expect(tab.card("Why it waits")).to_have_count(0)
    expect(page.get_by_role("group", name="Usage")).to_contain_text("of 100 MiB")
    (tmp_path / "go").touch()
    expect(tab.state).to_have_text("succeeded")
    expect(output).to_have_text("out 2 end")
    texts = [re.compile(re.escape(event.text)) for event in client.show(job_id).timeline]
    expect(tab.card("Timeline").get_by_role("listitem")).to_have_text(texts)

    page.get_by_label("Attempt", exact=True).select_option("1")
    expect(output).to_have_text("out 1 end")
    tab.button("stderr").click()
    expect(output).to_contain_text("err 1")
    expect(tab.fact("Directory")).to_have_text(str(tmp_path))
    expect(tab.fact("Stderr")).to_contain_text("err.")
    with page.expect_download() as saved:
        tab.button("Download stdout of attempt 1").click()
    assert saved.value.suggested_filename == f"job-{job_id}-attempt-1.stdout.txt"
    assert saved.value.path().read_bytes() == b"out 1\nend\n"


def test_its_owner_browses_a_jobs_directory_and_downloads_from_it(
    cluster, client, tab, page, tmp_path
):
    (inner := tmp_path / os.fsdecode(b"<b>a&b \xff")).mkdir()
    for number in range(100):
        (inner / f"{number:03}").touch()
    job_id = client.submit(shell="echo made > result; mv result */", cwd=tmp_path)
    client.wait(job_id)
    tab.sign_in(cluster.token, f"/jobs/{job_id}")
    tab.button("Browse").click()
    page.get_by_role("button", name="Open <b>a&b").click()
    tab.button("Next page").click()
    expect(tab.row("result")).to_contain_text("5 B")
    with page.expect_download() as saved:
        tab.button("Download result").click()
    assert saved.value.path().read_bytes() == b"made\n"
    tab.button("Up").click()
    expect(tab.card("Directory")).to_contain_text("<b>a&b")


def test_long_output_shows_its_end_and_lets_the_reader_scroll(cluster, client, tab, page, tmp_path):
    steps = f"{gate(tmp_path / '1')}; echo one; {gate(tmp_path / '2')}; seq 9; echo two"
    job_id = client.submit(shell=f"seq -f %099g 40000; {steps}")
    tab.sign_in(cluster.token, f"/jobs/{job_id}")
    output = page.get_by_role("log")
    expect(output).to_contain_text("040000")
    (tmp_path / "1").touch()
    expect(output).to_contain_text("one")
    expect(tab.card("Output")).to_contain_text(re.compile(r"The first 3\.\d MiB are not shown"))
    _, *lines, _ = output.text_content().split()
    assert 1000 < len(lines) <= 256 * 1024 / 100
    assert list(map(int, lines)) == list(range(40_001 - len(lines), 40_001))
    assert output.evaluate("box => box.scrollHeight - box.scrollTop - box.clientHeight") < 2

    output.evaluate("box => { box.scrollTop = 5000 }")
    (tmp_path / "2").touch()
    expect(output).to_contain_text("two")
    assert output.evaluate("box => box.scrollTop") <= 5000


def test_an_array_of_a_million_is_a_grid(cluster, client, tab, page):
    array = client.submit(shell="[ $XCE_ARRAY_INDEX != 2 ]", array="1-1000000", hold=True)
    ran = [f"{array}.{index}" for index in (1, 2, 3)]
    client.release(*ran)
    client.wait_all(ran)
    tab.sign_in(cluster.token, f"/jobs/{array}")
    counts = ["All", "2 succeeded", "1 failed", "999,997 held"]
    expect(page.get_by_role("group", name="State").get_by_role("button")).to_have_text(counts)
    grid, readout = page.get_by_role("application", name="Elements"), page.locator(".readout")
    grid.hover(position={"x": 5, "y": 5})
    grid.focus()
    page.keyboard.press("ArrowRight")
    expect(readout).to_contain_text(f"{array}.2 · failed · w1")
    page.mouse.move(0, 0)  # As when the page shifts under a resting pointer.
    page.keyboard.press("ArrowRight")
    expect(readout).to_contain_text(f"{array}.3 · succeeded · w1")

    page.get_by_role("link", name="Next").click()
    expect(tab.card("Elements")).to_contain_text("Indexes 1,001 to 2,000")
    page.get_by_label("From index").fill("999,990")
    expect(tab.card("Elements")).to_contain_text("Indexes 999,990 to 1,000,000")
    tab.button("1 failed").click()
    expect(tab.card("Elements")).to_contain_text("Indexes 2 to 2")
    tab.button("Requeue failed").click()
    expect(tab.reports).to_contain_text("Requeued the failed elements")
    assert [job.attempt for job in client.wait_all(ran)] == [1, 2, 1]
    grid.click(position={"x": 5, "y": 5})
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Job {array}.2")


def test_submit_explains_a_mistake_and_a_lost_answer_makes_one_job(cluster, client, tab, page):
    tab.expect_failures(400, "ERR_FAILED")
    tab.sign_in(cluster.token, "/submit")
    page.get_by_text("More options").click()
    given = {"Command": "echo 'a b'\necho c", "Name": " once ", "CPUs": "0.5", "Memory": "lots"}
    given |= {"GPUs": "9", "Licences and resources": "vcs=1, ", "Labels": "a=b, c", "Retries": "2"}
    for label, text in given.items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_label("Queue", exact=True).select_option("night")
    tab.button("Submit").click()
    expect(page.locator("form .notice")).to_contain_text("lots")

    def lose_answer(route):
        route.fetch()
        route.abort()

    page.get_by_label("Memory").fill("1g")
    page.route("**/v1/jobs", lose_answer, times=1)
    tab.button("Submit").click()
    expect(page.locator("form .notice")).to_contain_text("Submitting it again unchanged is safe")
    tab.button("Submit").click()
    expect(tab.fact("Needs")).to_have_text("0.5 CPUs, 1 GiB, 9 GPUs, vcs=1")
    expect(tab.reports).to_contain_text("9 GPUs")
    (job,) = client.jobs(name="once")
    assert (job.command[-1], job.queue, job.retries) == (given["Command"], "night", 2)
    assert job.labels == {"a": "b", "c": ""}


def test_a_jobs_whole_life_by_keyboard_alone(cluster, client, tab, page):
    keys = page.keyboard
    tab.sign_in(cluster.token, "/queues")
    keys.press("?")
    expect(page.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()
    keys.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    keys.type("gs")
    tab.tab_to(page.get_by_label("Command"))
    keys.insert_text("sleep 600 #")
    keys.type("go/?")  # In a field these are not shortcuts.
    tab.tab_to(page.get_by_label("Name", exact=True))
    keys.insert_text("typed")
    tab.tab_to(page.get_by_text("More options"))
    tab.tab_to(page.get_by_label("Hold it"))
    keys.press("Space")
    keys.press("Control+Enter")
    expect(tab.state).to_have_text("held")
    (job,) = client.jobs(name="typed")
    assert job.command[-1] == "sleep 600 #go/?"

    keys.press("/")
    keys.insert_text("typed")
    expect(tab.job_ids).to_have_text([job.id])
    tab.tab_to(tab.job_ids)
    keys.press("Enter")
    for action, state in (("Release", "running"), ("Suspend", "suspended"), ("Resume", "running")):
        tab.tab_to(tab.button(action))
        keys.press("Enter")
        expect(tab.state).to_have_text(state)

    tab.tab_to(tab.button("Kill"))
    keys.press("Enter")
    expect(tab.button("Cancel")).to_be_focused()
    keys.press("Enter")
    expect(page.locator("dialog")).to_have_count(0)
    expect(tab.button("Kill")).to_be_focused()
    assert not [request for request in tab.requests if request.url.endswith("/kill")]
    keys.press("Enter")
    tab.tab_to(page.get_by_role("dialog").get_by_role("button", name="Kill"))
    keys.press("Enter")
    expect(tab.state).to_have_text("cancelled")


def test_a_selection_is_held_and_requeued(cluster, client, tab, page):
    done = client.wait(client.submit(["true"], set="chosen")).id
    waiting = client.submit(["true"], set="chosen", begin="+1h")
    tab.sign_in(cluster.token, "/jobs?set=chosen")
    page.get_by_label("Select all on this page").check()
    tab.button("Hold").click()
    expect(tab.row(waiting)).to_contain_text("held")
    tab.button("Requeue").click()
    dialog = page.get_by_role("dialog", name=f"Requeue job {done}?")
    dialog.get_by_role("button", name="Requeue").click()
    expect(tab.reports).to_contain_text(f"Requeued job {done}.")
    assert client.wait(done).attempt == 2
