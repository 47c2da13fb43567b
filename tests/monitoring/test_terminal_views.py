"""`xce top`, the progress bar and completion, on a real terminal with a real cluster."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import termios
from pathlib import Path

import psutil
import pytest

from tests.processes.cluster import Cluster, wait_for
from tests.processes.terminal import Terminal

ENTER_SCREEN, LEAVE_SCREEN, HOME = "\x1b[?1049h", "\x1b[?25h\x1b[?1049l", "\x1b[H"
ODD_NAME = "[red]a[/] :cat: 日本"


def plain(text):
    return re.sub(r"\x1b\[[?\d;]*[a-zA-Z]", "", text)


@pytest.fixture(autouse=True)
def surroundings(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("TERM", "xterm")


@pytest.fixture
def terminal(cluster, tmp_path, surroundings):
    with contextlib.closing(Terminal(cluster, tmp_path)) as opened:
        yield opened


@pytest.fixture
def client(cluster):
    found = cluster.client()
    yield found
    found.kill(all=True)


def test_top_prints_one_frame_or_its_data_into_a_pipe(cluster, client):
    named = client.submit(["true"], name=ODD_NAME, hold=True)
    latest = client.submit(["echo", "\x1b[2J"], hold=True)
    text = cluster.xce("top").stdout
    assert f"lab  healthy, primary {cluster.primary()}" in text
    assert re.search(rf"(?m)^{named} +held +{re.escape(ODD_NAME)} ", text)
    assert r"echo '\x1b[2J'" in text
    assert "\x1b" not in text
    data = cluster.json("top")
    assert list(data) == ["status", "trend", "workers", "queues", "jobs"]
    assert [job["id"] for job in data["jobs"][:2]] == [latest, named]
    assert (data["trend"][-1]["held"], data["workers"][0]["name"]) == (2, "w1")


@pytest.mark.parametrize("option", ["--interval=0", "--span=0", "--span=2d"])
def test_top_refuses_what_it_cannot_show(cluster, option):
    assert option.partition("=")[0] in cluster.xce("top", option, code=2).stderr


def test_top_goes_on_through_an_outage_and_a_resize(cluster, client, terminal):
    terminal.type("xce top --interval 300ms --timeout 300ms; echo code $?.\n")
    terminal.expect("HOSTS")
    lost = [cluster.primary(), cluster.standbys()[0]]
    try:
        for name in lost:
            cluster.signal(name, signal.SIGSTOP)
        terminal.expect("no primary")
        terminal.expect("STALE")
        assert "w1" in terminal.expect(HOME)
        without = cluster.xce("top", "--json", "--timeout=500ms", code=3)
    finally:
        for name in lost:
            cluster.signal(name, signal.SIGCONT)
    data = json.loads(without.stdout)
    assert (data["status"]["health"], data["jobs"]) == (2, None)
    client.submit(["true"], name="afterwards", hold=True)
    terminal.expect("afterwards")

    def next_frame():
        return plain(terminal.expect(HOME)).split("\n")

    wait_for(lambda: "healthy" in (text := "".join(next_frame())) and "STALE" not in text)
    termios.tcsetwinsize(terminal.window, (6, 30))
    wait_for(lambda: [len(line.strip("\r")) for line in next_frame()] == [30] * 6)
    terminal.type("q")
    assert LEAVE_SCREEN in terminal.expect("code 0.")
    assert terminal.is_as_it_was()


def test_top_gives_the_terminal_back_however_it_ends(cluster, client, terminal, tmp_path):
    def start(options=""):
        terminal.type(f"xce top --interval 300ms {options}\n")
        terminal.expect("HOSTS")
        assert not terminal.is_as_it_was()

    def check(code):
        terminal.expect(LEAVE_SCREEN)
        said = terminal.expect("local> ")
        assert terminal.is_as_it_was()
        terminal.type("echo code $?.\n")
        terminal.expect(f"code {code}.")
        return said

    start()
    terminal.type("\x1a")
    check(128 + signal.SIGTSTP)
    terminal.type("fg\n")
    terminal.expect(ENTER_SCREEN)
    terminal.type("\x03")
    check(130)

    start()
    (top,) = psutil.Process(terminal.shell.pid).children()
    top.terminate()
    check(143)

    guest = client.create_token("guest")
    (tmp_path / "guest.toml").write_text(
        cluster.config.read_text().replace(cluster.token, guest.token)
    )
    start("--config guest.toml")
    client.revoke_token(guest.id)
    assert "revoked" in check(1)

    terminal.type("xce top 2> errors\n")
    terminal.expect("HOSTS")
    (top,) = psutil.Process(terminal.shell.pid).children()
    terminal.hang_up()
    wait_for(lambda: has_ended(top), "top to end with its terminal")
    assert (tmp_path / "errors").read_text() == ""


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize("command", ["wait {array} {single}", "set wait {name}"])
def test_a_wait_draws_its_progress_and_ends_as_it_would_without(
    cluster, client, terminal, tmp_path, command
):
    name = command.split()[0]
    line = '[ "$XCE_ARRAY_INDEX" != 2 ]'
    array = client.submit(shell=line, array=range(1, 5), hold=True, set=name)
    single = client.submit(["true"], hold=True, set=name)
    command = command.format(array=array, single=single, name=name)
    terminal.type(f"xce {command} --json > found.json; echo code $?.\n")
    terminal.expect("0/5 finished")
    client.release(f"{array}.1", f"{array}.2", single)
    terminal.expect("3/5 finished")
    terminal.expect("(1 did not succeed)")
    client.release(array)
    assert terminal.expect("code 1.").endswith("\x1b[2K")  # Which erases the bar.
    piped = cluster.xce(*command.split(), "--json", code=1)
    assert ((tmp_path / "found.json").read_text(), "") == (piped.stdout, piped.stderr)


def test_the_bar_finds_an_array_behind_many_jobs_and_goes_with_control_c(client, terminal):
    ids = client.submit_many([["true"]] * 150, hold=True)
    ids.append(client.submit(["true"], array="1-1000", hold=True))
    terminal.type(f"xce wait {' '.join(ids)}\n")
    terminal.expect("0/1150 finished")
    terminal.type("\x03")
    assert terminal.expect("Interrupted.").rstrip().endswith("\x1b[2K")


def test_a_wait_on_a_terminal_gives_up_and_refuses_as_without(cluster, client, terminal):
    array, single = (client.submit(["true"], array=each, hold=True) for each in ("1-3", None))

    def shown(arguments):
        terminal.type(f"xce wait {arguments}; echo code $?.\n")
        text = terminal.expect("code 1.")
        terminal.expect("local> ")
        return text

    text = shown(f"{array} --max-wait 1s")
    assert re.search(rf"(?s)0/3 finished.*Error: Job {array} has not finished after 1s", text)
    assert "\x1b" not in shown(f"{single} --max-wait 600ms")
    assert cluster.xce("wait", array, 999, code=1).stderr.strip() in shown(f"{array} 999")
    assert cluster.xce("wait", array, "--max-wait=600ms", code=1).stderr.startswith("Error: Job")


@pytest.mark.parametrize("command", ["submit --help", "--help", "wait {job}"])
def test_short_commands_do_not_import_rich(cluster, client, command):
    arguments = command.format(job=client.submit(["true"])).split()
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "xce", *arguments],
        env=cluster.environment(),
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"rich", "prometheus_client"}


def needs(shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")


def start_shell(terminal, command, preparation):
    terminal.type(f"PS1='inner> ' {command}\n")
    terminal.expect("\n")
    terminal.expect("inner> ")
    terminal.type(f"{preparation}\n")
    terminal.expect("inner> ")


def after_tab(terminal, line):
    """The line is made an argument of `echo`, to read it back."""
    terminal.type(f"{line}\t\x01echo got$((1+1)) \x05 end\n")
    terminal.expect("got2 ")
    text = terminal.expect(" end")
    terminal.expect("inner> ")
    return text


def test_bash_completes(cluster, terminal, tmp_path):
    needs("bash")
    shutil.copy(cluster.config, tmp_path / "mine.toml")
    away = Cluster(tmp_path / "away").config
    preparation = f'eval "$(xce completion bash)"; HOME=$PWD; XCE_CONFIG={away}'
    start_shell(terminal, "HISTFILE= INPUTRC=/dev/null bash --norc", preparation)
    for line, rest in {
        "xce ctrl": "status",
        "xce jobs --newest": "-first",
        "xce jobs --state pe": "nding",
        "xce jobs --config mi": "ne.toml",
        "xce submit -- cat mi": "ne.toml",
        "xce --config mine.toml host drain w": "1",
        "xce submit --config=mine.toml --queue=no": "rmal",
        "xce queue close --config '~/mine.toml' no": "rmal",
    }.items():
        assert after_tab(terminal, line) == (line + rest).replace("'", "")


def test_zsh_completes(terminal):
    needs("zsh")
    preparation = 'bindkey -e; autoload compinit; compinit -u -D; eval "$(xce completion zsh)"'
    start_shell(terminal, "zsh -f", preparation)
    for line, rest in {"xce jobs --queue=no": "rmal", "xce run -- cat /dev/nul": "l"}.items():
        assert after_tab(terminal, line) == line + rest


def test_fish_completes(cluster, tmp_path):
    needs("fish")
    lines = ("xce host open ", "xce jobs --queue=no", "xce run -- cat /dev/nul")
    program = "xce completion fish | source" + "".join(f"; complete -C '{each}'" for each in lines)
    environment = cluster.environment() | {"HOME": str(tmp_path)}
    printed = subprocess.check_output(["fish", "-N", "-c", program], env=environment, text=True)
    assert printed.split() == ["w1", "--queue=normal", "/dev/null"]


@pytest.mark.parametrize("config", ["away/config/client.toml", "missing.toml"])
def test_completion_is_silent_without_a_cluster(cluster, tmp_path, config):
    Cluster(tmp_path / "away")
    words = f"xce jobs --config {tmp_path / config} --queue"
    request = {"_XCE_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": "5"}
    # It would outlast the test, if completion looked for a primary as long as commands do.
    done = cluster.xce(env=cluster.environment() | request | {"XCE_TIMEOUT": "1h"})
    assert (done.stdout.strip(), done.stderr) == ("", "")
