"""Reads the options that say what a job runs in: its fetched files and its container."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from xce.client.values import Pairs, Word, check_text, parse_flag, parse_pairs, several, to_bytes
from xce.model.errors import InvalidInput
from xce.model.launch import Fetch, Volume
from xce.model.text import quoted
from xce.model.values import Label

# Text such as "https://example.org/data.tgz to=data extract", or a mapping with the same words.
Fetched = str | Mapping[str, str | bool]
# Makes a path absolute, from wherever the option was written.
Resolve = Callable[[bytes], bytes]

_FETCH_TEXTS = ("url", "checksum", "to")
_FETCH_FLAGS = ("extract", "executable", "cache")


def parse_fetch(fetch: Fetched | Iterable[Fetched]) -> tuple[Fetch, ...]:
    entries = [fetch] if isinstance(fetch, Mapping) else several(fetch)
    return tuple(
        _fetch_of(entry if isinstance(entry, Mapping) else _fetch_words(entry))
        for entry in entries
        if entry != ""
    )


def _fetch_words(entry: object) -> dict[str, object]:
    """Blanks set the words apart, since a URL may hold a comma and never holds a blank."""
    import shlex

    url, *rest = check_text(entry, "A file to fetch").split(maxsplit=1) or [""]
    try:
        words = [word.partition("=") for word in shlex.split("".join(rest))]
    except ValueError:
        raise InvalidInput(f"A quote is left open after {quoted(url)}. Close it.") from None
    return {name: value if equals else True for name, equals, value in words} | {"url": url}


def _fetch_of(entry: Mapping[str, object]) -> Fetch:
    fields: dict[str, Any] = {}
    for written, value in entry.items():
        key = str(written).strip().lower()
        if value is None:
            continue
        if key in _FETCH_FLAGS:
            fields[key] = parse_flag(value, key)
        elif key in _FETCH_TEXTS and value is True:
            raise InvalidInput(f"`{key}` needs a value. Write {key}=VALUE.")
        elif key in _FETCH_TEXTS:
            fields[key] = check_text(value, f"`{key}`").strip()
        else:
            raise InvalidInput(
                f"{quoted(key)} is no setting of a file to fetch. After the URL, which has %20 for "
                "a space, give any of checksum=ALGORITHM:HEX, to=PATH, extract, executable, cache."
            )
    if not fields.get("url"):
        raise InvalidInput("A file to fetch has no URL. Give one with file:, http: or https:.")
    return Fetch(**fields | {"checksum": fields.get("checksum", "").lower()})


def parse_image(image: Word, resolve: Resolve) -> str:
    """A relative path is told from a registry's name by its start, or by ending in `.sif`."""
    name = to_bytes(image, "The image").strip()
    if name.startswith((b"./", b"../", b"~/")) or (name.endswith(b".sif") and b":" not in name):
        name = resolve(name.removeprefix(b"./"))
    return check_text(os.fsdecode(name), "The image")


def parse_volumes(volumes: Word | Iterable[Word], resolve: Resolve) -> tuple[Volume, ...]:
    texts = [to_bytes(volume, "A volume") for volume in several(volumes)]
    return tuple(_volume_of(text, resolve) for text in texts if text)


def _volume_of(text: bytes, resolve: Resolve) -> Volume:
    paths = text.strip().split(b":")
    mode = paths.pop().lower() if paths[1:] and paths[-1].lower() in (b"ro", b"rw") else b"ro"
    if len(paths) > 2 or not all(paths) or not all(path[:1] == b"/" for path in paths[1:]):
        raise InvalidInput(
            f"{quoted(text)} is not a volume. Write the host's path, an absolute one for the "
            "container, and ro or rw, as in /data:/input:ro."
        )
    source = resolve(paths[0].removeprefix(b"./") or b".")
    return Volume(source, paths[1] if paths[1:] else source, mode == b"rw")


def parse_launcher_options(options: Pairs) -> tuple[Label, ...]:
    return tuple(Label(*pair) for pair in parse_pairs(options, "launcher option"))
