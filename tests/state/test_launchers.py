"""What a submit may ask to fetch and to run in, and how a site says so."""

import pytest

from tests.state.machine import Machine
from xce.model.config_text import parse_settings
from xce.model.errors import InvalidInput
from xce.model.launch import Container, Fetch, Volume
from xce.model.launch_checks import check_launch, destination_of
from xce.model.values import Label
from xce.state.launchers import checked_launcher, launcher_at_start

SITE = """
[launchers.podman]
default = true
parameters = ["--read-only", "tz=Europe/*"]
volumes = ["/data/"]
writable_volumes = "/scratch"

[launchers.jail]
command = "jail {command}"
"""
SETTINGS = parse_settings(SITE)


def mounting(source, writable=False, launcher=""):
    return Container("image", launcher, (Volume(source, b"/in", writable),))


def given(name, value="", launcher=""):
    return Container("image", launcher, parameters=(Label(name, value),))


@pytest.mark.parametrize(
    ("container", "name"),
    [
        (given("read-only"), "podman"),
        (given("tz", "Europe/Oslo"), "podman"),
        (mounting(b"/data"), "podman"),
        (mounting(b"/scratch/a"), "podman"),
        (mounting(b"//scratch/./a/", writable=True), "podman"),
        (mounting(b"/etc", writable=True, launcher="apptainer"), "apptainer"),
        (Container("", "jail"), "jail"),
    ],
)
def test_what_the_site_allows_gets_its_launcher(container, name):
    assert checked_launcher(SETTINGS, container).name == name


@pytest.mark.parametrize(
    ("container", "words"),
    [
        (Container("image", "docker"), "no launcher 'docker': use one of apptainer, podman, jail"),
        (Container("", "podman"), "needs an image"),
        (given("privileged"), "parameter 'privileged' (it allows read-only, tz=Europe/*)"),
        (given("tz", "Asia/Tokyo"), "parameter 'tz=Asia/Tokyo'"),
        (given("read-only", launcher="apptainer"), "(it allows none)"),
        (mounting(b"/data/a", writable=True), "as a writable volume (it allows /scratch)"),
        (mounting(b"/data/../etc"), "as a read-only volume"),
        (mounting(b"/database"), "as a read-only volume"),
        (mounting(b"/data", launcher="jail"), "(it allows none)"),
    ],
)
def test_what_it_does_not_allow_is_refused_at_submit(container, words):
    assert words in Machine(SITE).offer(container=container).message
    assert launcher_at_start(SETTINGS, container) is None


def test_without_a_table_apptainer_is_the_default():
    assert checked_launcher(parse_settings(""), Container("image")).runtime == "apptainer"


@pytest.mark.parametrize(
    ("fetch", "destination"),
    [
        (Fetch("HTTPS://host:8443/a/b%20c.txt?d=/e#f"), "b c.txt"),
        (Fetch("file:/a/b", to="in/"), "in/b"),
        (Fetch("file://localhost/a", to="./in//c"), "in/c"),
        (Fetch("http://[::1]/", extract=True), "."),
    ],
)
def test_where_a_file_goes(fetch, destination):
    check_launch((fetch,), None)
    assert destination_of(fetch) == destination


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        (Fetch("ftp://host/a"), "not a URL that can be fetched"),
        (Fetch("file://other-host/a"), "not a URL that can be fetched"),
        (Fetch("http://host:99999/a"), "not a URL that can be fetched"),
        (Fetch("http://host/a\rb"), "not a URL that can be fetched"),
        (Fetch("https://me:secret@host/a"), "everyone could read"),
        (Fetch("http://host"), "ends in no file's name"),
        (Fetch("http://host/a%2F.."), "ends in no file's name"),
        (Fetch("file:/a", "sha256:abc"), "not a checksum"),
        (Fetch("file:/a", to="b/../.."), "not within the job's directory"),
        (Fetch("file:/a", to="/b"), "not within the job's directory"),
        (Fetch("file:/a", extract=True, executable=True), "drop `executable`"),
        (Container("--privileged"), "not an image"),
        (mounting(b"relative"), "give an absolute one"),
        (Container("image", volumes=(Volume(b"/a", b"/b/.."),)), "would hide the image"),
        (Container("image", volumes=(Volume(b"/a", b"/b"),) * 2), "two volumes"),
        (given("a=b"), "not a parameter's name"),
        (given("a", "b" * 40_000), "the limit is 32768"),
    ],
)
def test_a_malformed_wish_is_refused(asked, words):
    with pytest.raises(InvalidInput) as caught:
        check_launch(*(((asked,), None) if isinstance(asked, Fetch) else ((), asked)))
    assert words in str(caught.value) and "secret@" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[launchers.a]", "runs nothing"),
        ("[launchers.a]\nruntime = 'docker'", "not one of apptainer, podman"),
        ("[launchers.a]\ncommand = 'run {image}'", "never runs the job"),
        ("[launchers.a]\ncommand = 'run {imag} {command}'", "{imag} means nothing"),
        ("[launchers.a]\ncommand = 'run -c={command}'", "an entry of its own"),
        ("[launchers.a]\ncommand = 'run {volumes} {command}'", "needs the key mount"),
        ("[launchers.a]\ncommand = 'run {command}'\nparameters = 'b'", "would be lost"),
        ("[launchers.a]\ncommand = 'run {command}'\noptions = 'b'", "only for a launcher with"),
        ("[launchers.podman]\nclean_up = 'b'", "only for a launcher with"),
        ("[launchers.podman]\noptions = '\"b'", "quote is left open"),
        ("[launchers.podman]\nvolumes = []", "any is allowed"),
        ("[launchers.podman]\nvolumes = ['data']", "absolute path"),
        ("launchers.podman.default = true\nlaunchers.apptainer.default = true", "both the default"),
    ],
)
def test_a_launcher_that_could_not_work_is_refused_with_its_line(text, words):
    with pytest.raises(InvalidInput, match=r"line \d") as caught:
        parse_settings(text)
    assert words in str(caught.value)
