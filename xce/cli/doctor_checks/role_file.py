"""Reading whichever of the role files the doctor is given."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from xce.cli.doctor_checks.findings import Finding, ok, warning
from xce.model.errors import InvalidInput
from xce.model.toml_text import parse_toml
from xce.net import settings
from xce.net.client_search import find_client_settings
from xce.net.settings import ConnectionSettings, ControllerSettings
from xce.net.text_files import blaming_file, read_text

_KINDS = ("client.toml", "worker.toml", "submit-host.toml", "api.toml", "controller.toml")


@dataclass(frozen=True)
class RoleFile:
    kind: str
    path: str | None  # None for a login through this host's worker.
    cluster: ConnectionSettings
    controller: ControllerSettings | None = None
    https_certificate: str = ""


def read_role_file(path: str | None) -> RoleFile:
    """With no path, or with a client's, it finds the cluster as any other command would."""
    match kind := "client.toml" if path is None else _kind_of(path):
        case "controller.toml" if path:
            own = settings.load_controller_settings(path)
            addresses = tuple(own.controllers.values())
            return RoleFile(
                kind, path, ConnectionSettings(addresses, own.ca, "", own.cluster_id), own
            )
        case "api.toml" if path:
            api = settings.load_api_settings(path)
            return RoleFile(kind, path, api.cluster, https_certificate=api.tls_certificate)
        case "worker.toml" if path:
            return RoleFile(kind, path, settings.load_worker_settings(path))
        case "submit-host.toml" if path:
            return RoleFile(kind, path, settings.load_host_settings(path))
    return RoleFile(kind, path, find_client_settings(path))


def check_role_file(file: RoleFile) -> Iterator[Finding]:
    if file.path is None:
        yield ok("login", "This host's worker or submit host vouches for you.")
    elif not file.cluster.is_login and os.stat(file.path).st_mode & 0o006:
        message = f"Every user who can reach {file.path} can read or change it, with its secrets."
        yield warning(file.kind, message, "Run `chmod o= FILE`, and consider replacing them.")
    else:
        yield ok(file.kind, f"Read {file.path}.")


def _kind_of(path: str) -> str:
    """For a file of no kind, reading it as a client's says what is wrong."""
    with blaming_file(path):
        table = parse_toml(read_text(path))
    for kind in _KINDS:
        with suppress(InvalidInput):
            settings.check_kind_of_file(table, kind)
            return kind
    return "client.toml"
