"""Replacing the cluster's authority in its role files, in steps that never lock anyone out.

`ca` lists every certificate that is trusted. `ca_key` lists keys, of which the first signs.
"""

import re
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from xce.model.errors import InvalidInput
from xce.model.text import printable
from xce.net.certificates import CertifiedKey, create_authority, signer_of, split_pem
from xce.net.settings import load_controller_settings
from xce.net.text_files import blaming_file, read_text, replace_file

_VALUE = r"""(?ims)^([ \t]*{}[ \t]*=[ \t]*)('''.*?'''|\"\"\".*?\"\"\"|"[^"\n]*")"""


class _Authorities(NamedTuple):
    cluster_id: str
    certificates: list[str]  # The oldest first.
    keys: list[str]

    def certificate_of(self, key: str) -> str:
        return signer_of(CertifiedKey("".join(self.certificates), key)).certificate


def add_authority(directory: Path, lifetime: timedelta) -> list[str]:
    """Each step returns the names of the files that it changed."""
    found = _read(directory)
    if len(found.keys) > 1:
        raise InvalidInput("A new certificate is already there: go on with `use`, then `retire`.")
    new = create_authority(found.cluster_id, lifetime)
    certificates = [found.certificate_of(found.keys[0]), new.certificate]
    return _write(directory, found, certificates, [*found.keys, new.key])


def use_authority(directory: Path) -> list[str]:
    found = _read(directory)
    if len(found.keys) < 2:
        raise InvalidInput("There is no new certificate: run `xce certificate add` first.")
    keys = sorted(found.keys, key=lambda key: found.certificate_of(key) != found.certificates[-1])
    return _write(directory, found, found.certificates, keys)


def retire_authority(directory: Path) -> list[str]:
    found = _read(directory)
    if len(found.keys) < 2:
        raise InvalidInput("There is only one certificate, so none to retire.")
    if found.certificate_of(found.keys[0]) != found.certificates[-1]:
        raise InvalidInput("The old certificate is still in use: run `xce certificate use` first.")
    return _write(directory, found, found.certificates[-1:], found.keys[:1])


def _read(directory: Path) -> _Authorities:
    settings = load_controller_settings(directory / "controller.toml")
    return _Authorities(settings.cluster_id, split_pem(settings.ca), split_pem(settings.ca_key))


def _write(
    directory: Path, old: _Authorities, certificates: list[str], keys: list[str]
) -> list[str]:
    """controller.toml goes last, so a step that is cut short can be taken again."""
    changed: dict[Path, str] = {}
    marks = [certificate.splitlines()[-2] for certificate in old.certificates]
    for path in sorted(directory.glob("*.toml"), key=lambda each: each.name == "controller.toml"):
        with blaming_file(path):
            text = read_text(path)
        if any(mark in text for mark in marks):
            new = _with_value(text, "ca", certificates, path)
            if path.name == "controller.toml":
                new = _with_value(new, "ca[-_]key", keys, path)
            changed |= {path: new} if new != text else {}
    for path, text in changed.items():
        replace_file(path, text.encode())
    return [path.name for path in changed]


def _with_value(text: str, key: str, blocks: list[str], path: Path) -> str:
    value = "'''\n" + "".join(blocks) + "'''"
    text, count = re.subn(_VALUE.format(key), lambda match: match[1] + value, text, count=1)
    if not count:
        raise InvalidInput(
            f"{printable(str(path))} has the cluster's certificate, but not as `xce init` writes "
            "it. Nothing was changed. Move that file away, and edit it yourself."
        )
    return text
