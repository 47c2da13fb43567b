"""Scripts as editors save them, and their `#XCE` lines."""

import os

import pytest

from xce.client.job_options import parse_options
from xce.client.scripts import read_script
from xce.model import limits
from xce.model.errors import InvalidInput

SCRIPT = "#!/bin/sh\n#XCE --name 'my job' --cpus 2\n\n# About it.\n#XCE --hold\necho é\n"
OPTIONS = {"name": "my job", "cpus": "2", "hold": True}


@pytest.mark.parametrize(
    "saved",
    [
        SCRIPT.encode(),
        SCRIPT.encode("utf-8-sig"),
        SCRIPT.encode("utf-16"),
        SCRIPT.replace("\n", "\r\n").encode("utf-8-sig"),
        SCRIPT.replace("\n", "\r\n", 2).encode(),
        SCRIPT.replace("\n", "\r\r\n").encode(),
        SCRIPT.replace("\n", "\r").encode(),
    ],
)
def test_encodings_and_line_ends_give_the_same_script(saved):
    assert read_script(saved) == (SCRIPT.encode(), OPTIONS, "")


@pytest.mark.parametrize(
    "line",
    [
        "#XCE --mem=2G",
        "#xce --MEM 2G",
        "  #XCE\t--mem   2G  ",
        "# XCE --mem 2G",
        "#XCE--mem 2G",
        "#XCE: --mem 2G",
        "#XCE --mem = 2G",
        "#XCE --mem= 2G",
        '#XCE --mem "2G"  # It\'s a lot.',
        "#XCE\u00a0--mem\u00a02G",
        "#XCE \u2013mem 2G",
        "#XCE --mem 1G\n#XCE --mem 2G",
    ],
)
def test_odd_spellings_of_a_line(line):
    assert read_script(f"{line}\ntrue\n".encode()).options == {"mem": "2G"}


@pytest.mark.parametrize("line", ["##XCE --mem 2G", "# XCE runs this", "# XCE - a job", "#XCEL"])
def test_comments_stay_comments(line):
    assert read_script(f"{line}\ntrue\n".encode()).options == {}


def test_values_keep_their_hashes_signs_and_equals():
    lines = b"#XCE --name a#b --key '#1' --priority -5 --env A=b=c --env=D= --clean-env\ntrue"
    assert read_script(lines).options == {
        "name": "a#b",
        "key": "#1",
        "priority": "-5",
        "env": {"A": "b=c", "D": ""},
        "clean_env": True,
    }


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--cpu 2", "Did you mean --cpus"),
        ("cpus 2", "Did you mean --cpus"),
        ("--script other", "not an option that a script can set"),
        ("--mem lots", "'lots' is not a size"),
        ("--time 1:30", "ambiguous"),
        ("--mem --hold", "--mem needs a value"),
        ("--hold=no", "takes no value"),
        ("--name 'open", "quote"),
        ("--name two words", "'words' is not an option"),
        ("--name " + "x" * 2000, "limit is 1024"),
        ("--name " + "x" * 20_000, "over 16K"),
    ],
)
def test_an_error_names_its_line(line, message):
    with pytest.raises(InvalidInput, match=f"^Line 3: .*{message}"):
        read_script(f"#!/bin/sh\r\n\r\n#XCE {line}\r\ntrue\r\n".encode())


def test_a_line_after_the_first_command_is_ignored_with_a_warning():
    script = read_script(b"set -e\n#XCE --cpus 2\n")
    assert script.options == {}
    assert script.warning.startswith("Line 2 of the script is ignored")


def test_another_schedulers_lines_get_a_warning_unless_the_script_has_ours_too():
    warning = read_script(b"#!/bin/sh\r\n#BSUB -n 4\r\n#BSUB -W 10\r\ntrue\r\n").warning
    assert warning.startswith("The script's #BSUB lines are ignored, from line 2 on.")
    assert read_script(b"#SBATCH -n 4\n#XCE --tasks 4\ntrue\n").warning == ""
    assert read_script(b"cat <<END\n#SBATCH -n 4\nEND\n").warning == ""


def test_blank_lines_above_the_interpreter_line_do_not_hide_it():
    assert read_script(b"\n  \n#!/bin/bash\ntrue\n").text == b"#!/bin/bash\n\n\ntrue\n"


def test_a_script_with_a_payload_keeps_every_byte():
    script = b"#!/bin/sh\nexit\n\x1f\x8b\0\r\n\xff"
    assert read_script(script).text == script


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b" \r\n", "empty"),
        (b"\x7fELF\0\0", "a program, not a script"),
        ("true\n".encode("utf-16-le"), "Save the script as UTF-8"),
        (b"#" * (limits.SCRIPT_BYTES + 1), "over 4M"),
    ],
    ids=["empty", "program", "utf-16", "large"],
)
def test_what_is_no_script_is_refused(source, message):
    with pytest.raises(InvalidInput, match=message):
        read_script(source)


def test_an_ascii_locale_reads_utf_8_directives_alike(monkeypatch):
    monkeypatch.setattr(os, "fsdecode", lambda data: data.decode("ascii", "surrogateescape"))
    script = read_script("#XCE --name café --label team=café\ntrue".encode())
    fields = parse_options(script.options)
    assert (fields["name"], fields["labels"][0].value) == ("café", "café")


@pytest.mark.parametrize("option", ["--output “out”", "--name=\u2018a b\u2019", "--env A=„b“"])
def test_curly_quotes_around_a_value_are_refused_and_those_inside_it_are_kept(option):
    with pytest.raises(InvalidInput, match="Line 1: A value starts with a curly quote"):
        read_script(f"#XCE {option}\ntrue".encode())
    name = f"try {option}"
    assert read_script(f"#XCE --name '{name}'\ntrue".encode()).options == {"name": name}
