"""Where a client finds its cluster: in a client.toml, or by logging in on this host."""

import os
from dataclasses import replace

from xce.model.errors import InvalidInput
from xce.model.text import printable
from xce.net.local_paths import current_local_directory
from xce.net.login import log_in, run_directory
from xce.net.settings import ConnectionSettings, load_client_settings
from xce.net.text_files import FilePath, blaming_file

SYSTEM_CLIENT_FILE = "/etc/xce/client.toml"


def find_client_settings(explicit: FilePath | None) -> ConnectionSettings:
    path = find_client_file(explicit)
    # The host's own file may well be its admin's, and no use to anyone else.
    is_unreadable = explicit is None and path == SYSTEM_CLIENT_FILE and not os.access(path, os.R_OK)
    if (path is None or is_unreadable) and (found := log_in()):
        return ConnectionSettings(
            found.controllers, found.ca, found.ticket, found.cluster_id, is_login=True
        )
    if path is None and os.geteuid() and os.path.isdir(run_directory()):
        raise InvalidInput(
            f"No cluster is configured, and no worker listens in {printable(run_directory())} to "
            "vouch for you. Tell an admin that it is down, name a client.toml with --config, or "
            "start a local cluster with `xce up --detach`."
        )
    if path is None:
        raise InvalidInput(
            "No cluster is configured: $XCE_CONFIG is not set, no worker listens in "
            f"{printable(run_directory())}, and there is no client.toml at\n"
            + "".join(f"  {printable(place)}\n" for place in _client_places())
            + "Start a local cluster with `xce up --detach`, or name a client.toml with --config."
        )
    settings = load_client_settings(path)
    if settings.token:
        return settings
    with blaming_file(path):
        if not (found := log_in(settings.cluster_id)):
            raise InvalidInput(
                "the key 'token' is missing, and no worker of this cluster runs on this host to "
                "vouch for you. Ask an admin for a token."
            )
    return replace(settings, token=found.ticket, is_login=True)


def find_client_file(explicit: FilePath | None) -> str | None:
    """A file that is named but missing is an error: the next one may be another cluster's."""
    if explicit is not None:
        return os.path.expanduser(explicit)
    if named := os.path.expanduser(os.environ.get("XCE_CONFIG", "")):
        if not os.path.exists(named):
            raise InvalidInput(
                f"$XCE_CONFIG names {printable(named)}, which does not exist or is out of your "
                "reach. Point it at a client.toml, or unset it."
            )
        return named
    return next(filter(os.path.lexists, _client_places()), None)


def _client_places() -> tuple[str, ...]:
    return (
        os.path.expanduser("~/.config/xce/client.toml"),
        SYSTEM_CLIENT_FILE,
        os.path.join(current_local_directory(), "client.toml"),
    )
