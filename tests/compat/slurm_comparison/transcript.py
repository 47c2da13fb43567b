"""Reads, runs and writes `transcript.txt`.

In it, `## ` starts a section, which is one shell in a directory of its own. `$ ` starts a command
line, and `> ` goes on with it. The rest is what Slurm printed, with `|` before each line, and `? `
before an exit code other than 0. `~ ` says why XCE differs, and then `! ` comes before what XCE
printed. The tests leave out sections whose titles end in `(long)`.
"""

import re
import socket
from dataclasses import dataclass, field
from pathlib import Path

from tests.processes.forking import run_bash
from xce.cli.compat.catalogue import COMMANDS

PATH = Path(__file__).with_name("transcript.txt")
# Both systems' ids have three digits from here, so that columns keep their widths.
FIRST_ID = 701
SETTINGS = """
[queues.normal]
default = true

[queues.short]
max_time = "30m"
hosts = ["w2"]
"""
_HELPERS = r"""
set +euo pipefail
exec < /dev/null
submit() { sbatch --parsable "$@"; }
reach() {
    until [ "$(squeue -h -t all -j $1 -o %t | sort -u)" = $2 ]; do sleep 0.1; done
}
appears() { for _ in $(seq 600); do [ -e $1 ] && return; sleep 0.05; done; false; }
"""
# Slurm's accounts lag behind its queue.
FOR_SLURM = r"""
finish() { for id; do until [ -z "$(squeue -h -j $id)" ]; do sleep 0.2; done; done; }
account() {
    for id; do
        until sacct -n -j $id -o state,jobname > .states && grep -q . .states &&
            ! grep -qE 'PEND|RUN|REQ|allocation' .states; do sleep 0.2; done
    done
}
"""
FOR_XCE = 'finish() { xce wait "$@" > /dev/null 2>&1; true; }; account() { :; }\n' + "".join(
    f'{name}() {{ xce compat run {name} "$@"; }}\n'
    for name, module in COMMANDS.items()
    if module.startswith("slurm.")
)
_END = "\x1e"


@dataclass
class Line:
    command: str
    why: str = ""
    expected: list[str] = field(default_factory=list)
    instead: list[str] = field(default_factory=list)


def read():
    """The lines of each section, by its title."""
    sections = {}
    for text in PATH.read_text().splitlines():
        if text.startswith("## "):
            lines = sections[text[3:]] = []
        elif text.startswith("$ "):
            lines.append(Line(text[2:]))
        elif text.startswith(">"):
            lines[-1].command += f"\n{text[2:]}"
        elif text.startswith("~ "):
            lines[-1].why = text[2:]
        elif text.startswith("! "):
            lines[-1].instead.append(text[2:])
        elif text:
            lines[-1].expected.append(text)
    return sections


def write(sections):
    texts = []
    for title, lines in sections.items():
        texts.append(f"\n## {title}")
        for line in lines:
            texts.append("$ " + line.command.replace("\n", "\n> "))
            texts += [f"~ {line.why}"] * bool(line.why) + line.expected
            texts += (f"! {text}" for text in line.instead)
    PATH.write_text("\n".join(texts).lstrip() + "\n")


def skip_early_ids(client):
    skipped = client.submit_many([["true"]] * (FIRST_ID - 1), hold=True, name="skipped")
    assert skipped[-1] == str(FIRST_ID - 1)
    client.kill(name="skipped")


def normalised(text, directory):
    """Only ids, times, the directory and the host's name are replaced."""
    ids = {}
    text = text.replace(str(directory), "/DIR")
    text = re.sub(rf"\b{re.escape(socket.gethostname())}\b", "HOST", text)
    text = re.sub(r"202\d-\d\d-\d\dT\d\d:\d\d:\d\d", "YYYY-MM-DDTHH:MM:SS", text)
    text = re.sub(r"(?m)^\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}$", "DATE", text)
    text = re.sub(r"(?<= 0:)\d\d(?= )|(?<=RunTime=00:00:)\d\d", "SS", text)
    raw_or_plain = r"(?:(?<!\d)|(?<=\b00))(?:[789]\d\d|\d{13})(?!\d)"
    return re.sub(raw_or_plain, lambda id: ids.setdefault(id[0], f"J{len(ids) + 1:02}"), text)


def run(lines, helpers, directory, environment):
    """What each line prints on stdout and its exit code, as the transcript has them, and stderr."""
    directory.mkdir()
    script = "".join(f'{line.command}\nprintf "{_END}$?{_END}"\n' for line in lines)
    done = run_bash(_HELPERS + helpers + script, environment, cwd=directory, timeout=300)
    *parts, _ = done.stdout.split(_END)
    assert len(parts) == 2 * len(lines), done.stderr
    results = [
        [f"|{each}" for each in normalised(text, directory).splitlines()]
        + [f"? {code}"] * (code != "0")
        for text, code in zip(parts[::2], parts[1::2], strict=True)
    ]
    return results, done.stderr
