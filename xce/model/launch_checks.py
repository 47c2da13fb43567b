"""What a job's fetched files and its container must look like."""

import posixpath
import re

from xce.model import limits
from xce.model.bounds import check_size
from xce.model.errors import InvalidInput
from xce.model.launch import CHECKSUM_DIGITS, Container, Fetch, Volume
from xce.model.text import check_name, printable, quoted

FETCHES = VOLUMES = PARAMETERS = 64
# Of all URLs, paths and values together, which every view and every element of a job repeats.
LAUNCH_BYTES = 32 * limits.KIB
PARAMETER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")

# Not by `urlsplit`, whose refusals differ between releases of Python, as a replay must not.
_WEB_URL = re.compile(
    r"https?://(?:[\w.~-]+|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?(?:[/?#].*)?", re.I | re.A
)
_FILE_URL = re.compile(r"file:(?://(?:localhost)?)?/(?!/).*", re.I | re.A)


def check_launch(fetch: tuple[Fetch, ...], container: Container | None) -> None:
    if not fetch and container is None:
        return
    check_size("the job", len(fetch), FETCHES, "files to fetch", "pack them in an archive")
    texts: list[str | bytes] = []
    for each in fetch:
        _check_fetch(each)
        texts += (each.url, each.to)
    if container:
        _check_container(container)
        texts += (path for each in container.volumes for path in (each.source, each.target))
        texts += (each.value for each in container.parameters)
    size = sum(len(each if isinstance(each, bytes) else each.encode()) for each in texts)
    check_size("the job", size, LAUNCH_BYTES, "bytes of URLs, volumes and parameters", "drop some")


def destination_of(fetch: Fetch) -> str:
    """From the job's directory: the file's path, or the directory to extract into."""
    if fetch.extract or fetch.to.rpartition("/")[2] not in ("", "."):
        return posixpath.normpath(fetch.to)
    return posixpath.normpath(posixpath.join(fetch.to, _last_part(fetch.url)))


def _last_part(url: str) -> str:
    from urllib.parse import unquote  # Not at the top, where every `xce submit` would pay for it.

    path = re.sub(r"^[A-Za-z]+:(//[^/?#]*)?|[?#].*", "", url)
    return unquote(path, errors="surrogateescape").rpartition("/")[2]


def _check_fetch(fetch: Fetch) -> None:
    _check_url(fetch.url)
    algorithm, _, digits = fetch.checksum.lower().partition(":")
    is_sound = len(digits) == CHECKSUM_DIGITS.get(algorithm) and re.fullmatch("[0-9a-f]+", digits)
    if fetch.checksum and not is_sound:
        raise InvalidInput(
            f"{quoted(fetch.checksum)} is not a checksum: write ALGORITHM:HEX with all of its "
            f"digits, and one of {', '.join(CHECKSUM_DIGITS)}"
        )
    check_size("the path to fetch to", len(fetch.to.encode()), limits.PATH_BYTES, "bytes")
    if fetch.to.startswith("/") or ".." in fetch.to.split("/") or "\0" in fetch.to:
        raise InvalidInput(
            f"{quoted(fetch.to)} is not within the job's directory: fetch to a relative path "
            "without `..`"
        )
    if fetch.extract and fetch.executable:
        raise InvalidInput("an archive's files keep their own modes: drop `executable`")
    if not fetch.extract and fetch.to.rpartition("/")[2] in ("", "."):
        name = _last_part(fetch.url)
        if name in ("", ".", "..") or "\0" in name:
            raise InvalidInput(f"{quoted(fetch.url)} ends in no file's name: give one with to=NAME")


def _check_url(url: str) -> None:
    check_size("a URL to fetch", len(url), limits.PATH_BYTES, "characters")
    if re.match(r"[A-Za-z]+://[^/?#]*@", url):
        raise InvalidInput(
            "a URL to fetch holds a user's name or a password, which everyone could read: "
            "fetch that file in --pre-exec, with a secret from a file or the environment"
        )
    web = _WEB_URL.fullmatch(url)
    is_sound = int(web["port"] or 0) < 2**16 if web else _FILE_URL.fullmatch(url)
    if not is_sound or printable(url) != url:
        raise InvalidInput(
            f"{quoted(url)} is not a URL that can be fetched: write https://HOST/PATH, "
            "http://HOST/PATH or file:///PATH"
        )


def _check_container(container: Container) -> None:
    image = container.image
    check_size("the image's name", len(image), limits.PATH_BYTES, "characters")
    if image.startswith("-") or printable(image) != image:
        raise InvalidInput(f"{quoted(image)} is not an image: give its name or its path")
    if container.launcher:
        check_name(container.launcher, "launcher")
    check_size("the container", len(container.volumes), VOLUMES, "volumes", "drop some")
    targets: set[bytes] = set()
    for volume in container.volumes:
        _check_volume(volume)
        if (target := posixpath.normpath(volume.target)) in targets:
            raise InvalidInput(f"two volumes are at {quoted(target)}: keep one of them")
        targets.add(target)
    check_size("the container", len(container.parameters), PARAMETERS, "parameters", "drop some")
    for parameter in container.parameters:
        if not PARAMETER_NAME.fullmatch(parameter.name):
            raise InvalidInput(
                f"{quoted(parameter.name)} is not a parameter's name: write it without the "
                "leading dashes, as in shm-size=1g"
            )
        if "\0" in parameter.value:
            raise InvalidInput(f"the parameter {parameter.name} holds a NUL byte: remove it")


def _check_volume(volume: Volume) -> None:
    for path in (volume.source, volume.target):
        check_size("a volume's path", len(path), limits.PATH_BYTES, "bytes")
        if not path.startswith(b"/") or b"\0" in path:
            raise InvalidInput(f"{quoted(path)} is not a volume's path: give an absolute one")
    if not posixpath.normpath(volume.target).strip(b"/"):
        raise InvalidInput("a volume at / would hide the image: give it another path")
