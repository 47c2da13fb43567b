"""Reading the role files that `xce init` writes."""

import os
import re
import ssl
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from xce.model.addresses import join_address, split_address
from xce.model.errors import InvalidInput
from xce.model.identity import Role
from xce.model.text import check_name, printable, quoted
from xce.model.tokens import Token, check_user
from xce.model.toml_text import Table, parse_toml
from xce.net.local_paths import current_local_directory
from xce.net.login import log_in, run_directory
from xce.net.text_files import FilePath, blaming_file, read_text
from xce.net.tokens import API_PREFIX, CLIENT_PREFIX, HOST_PREFIX, WORKER_PREFIX

CONTROLLERS = 9
SYSTEM_CLIENT_FILE = "/etc/xce/client.toml"

_CONNECTION_KEYS = ("controllers", "ca", "token", "cluster_id", "host_token")
_API_KEYS = ("controllers", "ca", "token", "cluster_id", "tls_certificate", "tls_key")
_KINDS_OF_TOKEN = {
    WORKER_PREFIX: "worker.toml",
    CLIENT_PREFIX: "client.toml",
    API_PREFIX: "api.toml",
}
_CONTROLLER_KEYS = ("cluster_name", "cluster_id", "controllers", "ca", "ca_key", "tokens")
_COPY_AGAIN = "Copy the file again from where `xce init` wrote it."
_HOST_NAME = re.compile(r"[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*\.?")

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class ConnectionSettings:
    """What a client or a worker needs to reach a cluster."""

    controllers: tuple[str, ...]  # Each is `host:port`.
    ca: str = field(repr=False)
    token: str = field(repr=False)
    cluster_id: str = ""  # Empty skips the check.
    host_token: str = field(default="", repr=False)
    is_login: bool = False  # `token` is a ticket from this host's worker, and soon expires.


@dataclass(frozen=True)
class ApiSettings:
    cluster: ConnectionSettings
    tls_certificate: str = field(default="", repr=False)  # For HTTPS. Empty if the file has none.
    tls_key: str = field(default="", repr=False)


@dataclass(frozen=True)
class ControllerSettings:
    cluster_name: str
    cluster_id: str
    controllers: dict[str, str]  # The founders' addresses by name, in founding order.
    ca: str = field(repr=False)
    ca_key: str = field(repr=False)
    tokens: dict[str, Token] = field(repr=False)  # By digest.


def load_connection_settings(path: FilePath) -> ConnectionSettings:
    """Read a client.toml or a worker.toml."""
    return _load_connection(path, "client.toml or worker.toml", "token")


def load_worker_settings(path: FilePath) -> ConnectionSettings:
    return _load_connection(path, "worker.toml", "token")


def load_host_settings(path: FilePath) -> ConnectionSettings:
    return _load_connection(path, "submit-host.toml or worker.toml", "host_token")


def load_api_settings(path: FilePath) -> ApiSettings:
    with blaming_file(path):
        file = _open(path, "api.toml", _API_KEYS)
        cluster = _connection(file, "token")
        if not {"tls_certificate", "tls_key"} & file.present.keys():
            return ApiSettings(cluster)
        certificate = file.read("tls_certificate", _certificate)
        return ApiSettings(cluster, certificate, file.read("tls_key", _pem))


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
    settings = _load_connection(path, "client.toml")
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


def load_controller_settings(path: FilePath) -> ControllerSettings:
    # Imported here, since clients have no use for `cryptography` and it is slow to load.
    from xce.net.certificates import CertifiedKey, load_authority

    with blaming_file(path):
        file = _open(path, "controller.toml", _CONTROLLER_KEYS)
        ca = file.read("ca", _certificate)

        def key_of_ca(value: object) -> str:
            authority = CertifiedKey(ca, _pem(value))
            load_authority(authority)
            return authority.key

        return ControllerSettings(
            cluster_name=file.read("cluster_name", _cluster_name),
            cluster_id=file.read("cluster_id", _cluster_id),
            controllers=file.read("controllers", lambda value: parse_founders(_strings(value))),
            ca=ca,
            ca_key=file.read("ca_key", key_of_ca),
            tokens=_tokens(file.table("tokens")),
        )


def parse_founders(entries: Iterable[str]) -> dict[str, str]:
    """Read `NAME=HOST:PORT` entries into addresses by name."""
    founders: dict[str, str] = {}
    for entry in entries:
        name, equals, address = (part.strip() for part in entry.partition("="))
        if not equals:
            raise InvalidInput(
                f"{quoted(entry)} lacks a name or an address. Write it like c1=node1:7301."
            )
        check_name(name, "controller")
        address = _address(address)
        for other, other_address in founders.items():
            if other.lower() == name.lower():
                raise InvalidInput(f"Two controllers are named {name}. Rename one of them.")
            if other_address.lower() == address.lower():
                raise InvalidInput(
                    f"{other} and {name} are both at {address}. Give each its own host or port."
                )
        founders[name] = address
        if len(founders) > CONTROLLERS:
            raise InvalidInput(f"A cluster has at most {CONTROLLERS} controllers. Use 3 or 5.")
    return founders


class _Fields:
    """The keys of one table, each of which must be there when it is read."""

    def __init__(self, table: Table, known: tuple[str, ...]) -> None:
        self._table = table
        self.present = table.known_keys(known)

    def read(self, key: str, convert: Callable[[object], _Value]) -> _Value:
        written = self._written(key)
        with self._table.blaming(written):
            return convert(self._table.values[written])

    def table(self, key: str) -> Table:
        return self._table.table(self._written(key))

    def _written(self, key: str) -> str:
        if key not in self.present:
            raise InvalidInput(f"the key '{key}' is missing. {_COPY_AGAIN}")
        return self.present[key]


def _open(path: FilePath, wanted: str, known: tuple[str, ...]) -> _Fields:
    table = parse_toml(read_text(path))
    check_kind_of_file(table, wanted)
    return _Fields(table, known)


def check_kind_of_file(table: Table, wanted: str) -> None:
    """Refuse what is plainly another of the files that `xce init` writes."""
    kind = _kind_of_file(table)
    if kind is not None and not set(kind.split(" or ")) & set(wanted.split(" or ")):
        raise InvalidInput(
            f"this is {_one(kind)}, but {_one(wanted)} is needed here. "
            f"Use the {wanted} that `xce init` wrote with it."
        )


def _one(kind: str) -> str:
    return f"{'an' if kind.startswith('a') else 'a'} {kind}"


def _kind_of_file(table: Table) -> str | None:
    values = {key.lower(): value for key, value in table.values.items()}
    if "ca_key" in values:
        return "controller.toml"
    if "token" in values and "cluster_name" not in values:
        token = str(values["token"]).strip()
        for prefix, kind in _KINDS_OF_TOKEN.items():
            if token.startswith(prefix):
                return kind
        return "api.toml" if "tls_key" in values else "client.toml or worker.toml"
    if "host_token" in values:
        return "submit-host.toml"
    if values and values.keys() <= {"workers", "persist", "each_user", "sessions", "queues"}:
        return "cluster.toml"
    return None


def _load_connection(path: FilePath, wanted: str, secret: str = "") -> ConnectionSettings:
    with blaming_file(path):
        return _connection(_open(path, wanted, _CONNECTION_KEYS), secret)


def _connection(file: _Fields, secret: str) -> ConnectionSettings:
    """`secret` is the one of the two tokens that must be there."""

    def optional(key: str, convert: Callable[[object], str]) -> str:
        return file.read(key, convert) if key == secret or key in file.present else ""

    return ConnectionSettings(
        controllers=file.read("controllers", _addresses),
        ca=file.read("ca", _certificate),
        token=optional("token", _token),
        cluster_id=optional("cluster_id", _cluster_id),
        host_token=optional("host_token", _host_token),
    )


def _tokens(table: Table) -> dict[str, Token]:
    tokens = {}
    for written in table.values:
        # Not repeated in the message, since it may be a token that was pasted in unhashed.
        if not re.fullmatch(r"[0-9a-f]{64}", digest := written.lower()):
            raise table.error(written, "name each token by its SHA-256: 64 hexadecimal digits.")
        entry = _Fields(table.table(written), ("user", "role"))
        tokens[digest] = Token(digest, entry.read("user", _user), entry.read("role", _role))
    return tokens


def _string(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InvalidInput("this must be text in quotes, and not empty.")
    return value.strip()


def _strings(value: object) -> list[str]:
    items = value.split(",") if isinstance(value, str) else value
    if not isinstance(items, list) or not items or not all(isinstance(item, str) for item in items):
        raise InvalidInput("this must be a list of one or more controllers, each in quotes.")
    return items


def _address(text: str) -> str:
    host, port = split_address(text)
    if ":" in host or re.fullmatch(r"[0-9.]+", host):
        import ipaddress

        try:
            unspecified = ipaddress.ip_address(host).is_unspecified
        except ValueError:
            raise InvalidInput(f"{quoted(host)} is not an IP address. Check it.") from None
        if unspecified:
            raise InvalidInput(
                f"Other hosts can't dial {host}. Give the controller's own name or address; "
                "`xce controller --listen` binds every interface."
            )
    elif not _HOST_NAME.fullmatch(host):
        raise InvalidInput(
            f"{quoted(host)} is not a host name. Use ASCII letters, digits, '-' and '.'."
        )
    return join_address(host, port)


def _addresses(value: object) -> tuple[str, ...]:
    addresses = tuple(dict.fromkeys(map(_address, _strings(value))))
    if len(addresses) > 4 * CONTROLLERS:  # A controller may be listed under several addresses.
        raise InvalidInput(f"there are more than {4 * CONTROLLERS} addresses. Remove some.")
    return addresses


def _pem(value: object) -> str:
    """Undo the indentation and blank lines that pasting adds."""
    return "".join(f"{line.strip()}\n" for line in _string(value).splitlines() if line.strip())


def _certificate(value: object) -> str:
    text = _pem(value)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ssl.SSLError, TypeError, ValueError):
        raise InvalidInput(f"this is not a whole certificate in PEM. {_COPY_AGAIN}") from None
    return text


def _token(value: object) -> str:
    token = _string(value)
    if not re.fullmatch(r"[!-~]{1,1024}", token):
        raise InvalidInput(f"a token is one word of at most 1024 ASCII characters. {_COPY_AGAIN}")
    return token


def _host_token(value: object) -> str:
    if not (token := _token(value)).startswith(HOST_PREFIX):
        raise InvalidInput(
            "this is not a host's token. Make one with `xce token create --role host`."
        )
    return token


def _cluster_id(value: object) -> str:
    cluster_id = _string(value).lower()
    if not re.fullmatch(r"[0-9a-f]{1,64}", cluster_id):
        raise InvalidInput(f"this must be up to 64 hexadecimal digits. {_COPY_AGAIN}")
    return cluster_id


def _cluster_name(value: object) -> str:
    check_name(name := _string(value), "cluster")
    return name


def _user(value: object) -> str:
    check_user(user := _string(value))
    return user


def _role(value: object) -> Role:
    name = _string(value).upper()
    if name not in Role.__members__:
        raise InvalidInput(f"use one of {', '.join(Role.__members__).lower()}.")
    return Role[name]
