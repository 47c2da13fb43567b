"""Reading the role files that `xce init` writes."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from xce.model.errors import InvalidInput
from xce.model.tokens import Token
from xce.model.toml_text import Table, parse_toml
from xce.net.role_values import (
    COPY_AGAIN,
    parse_addresses,
    parse_certificate,
    parse_cluster_id,
    parse_cluster_name,
    parse_founders,
    parse_host_token,
    parse_pem,
    parse_role,
    parse_strings,
    parse_token,
    parse_user,
)
from xce.net.text_files import FilePath, blaming_file, read_text
from xce.net.tokens import API_PREFIX, CLIENT_PREFIX, WORKER_PREFIX

_CONNECTION_KEYS = ("controllers", "ca", "token", "cluster_id", "host_token")
_API_KEYS = ("controllers", "ca", "token", "cluster_id", "tls_certificate", "tls_key")
_KINDS_OF_TOKEN = {
    WORKER_PREFIX: "worker.toml",
    CLIENT_PREFIX: "client.toml",
    API_PREFIX: "api.toml",
}
_CONTROLLER_KEYS = ("cluster_name", "cluster_id", "controllers", "ca", "ca_key", "tokens")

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


def load_client_settings(path: FilePath) -> ConnectionSettings:
    """Its token is empty if the file has none, as for users who log in."""
    return _load_connection(path, "client.toml")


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
        certificate = file.read("tls_certificate", parse_certificate)
        return ApiSettings(cluster, certificate, file.read("tls_key", parse_pem))


def load_controller_settings(path: FilePath) -> ControllerSettings:
    # Imported here, since clients have no use for `cryptography` and it is slow to load.
    from xce.net.certificates import CertifiedKey, load_authority

    with blaming_file(path):
        file = _open(path, "controller.toml", _CONTROLLER_KEYS)
        ca = file.read("ca", parse_certificate)

        def key_of_ca(value: object) -> str:
            authority = CertifiedKey(ca, parse_pem(value))
            load_authority(authority)
            return authority.key

        return ControllerSettings(
            cluster_name=file.read("cluster_name", parse_cluster_name),
            cluster_id=file.read("cluster_id", parse_cluster_id),
            controllers=file.read(
                "controllers", lambda value: parse_founders(parse_strings(value))
            ),
            ca=ca,
            ca_key=file.read("ca_key", key_of_ca),
            tokens=_tokens(file.table("tokens")),
        )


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
            raise InvalidInput(f"the key '{key}' is missing. {COPY_AGAIN}")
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
        controllers=file.read("controllers", parse_addresses),
        ca=file.read("ca", parse_certificate),
        token=optional("token", parse_token),
        cluster_id=optional("cluster_id", parse_cluster_id),
        host_token=optional("host_token", parse_host_token),
    )


def _tokens(table: Table) -> dict[str, Token]:
    tokens = {}
    for written in table.values:
        # Not repeated in the message, since it may be a token that was pasted in unhashed.
        if not re.fullmatch(r"[0-9a-f]{64}", digest := written.lower()):
            raise table.error(written, "name each token by its SHA-256: 64 hexadecimal digits.")
        entry = _Fields(table.table(written), ("user", "role"))
        tokens[digest] = Token(
            digest, entry.read("user", parse_user), entry.read("role", parse_role)
        )
    return tokens
