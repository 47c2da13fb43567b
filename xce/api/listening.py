"""The server's socket, and its TLS."""

import ipaddress
import socket
import ssl
from typing import NoReturn

from xce.model.addresses import join_address, split_address
from xce.model.errors import InvalidInput, XceError
from xce.model.text import printable
from xce.net.settings import ApiSettings
from xce.net.tls import path_in_memory


def bind(address: str) -> socket.socket:
    """It does not listen yet, so that nobody is kept waiting while the server starts."""
    host, port = split_address(address)
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, where = min(found, key=lambda each: each[0])  # IPv4 first.
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # Finds the reader of a quiet stream whose host has gone.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        listener.bind(where)
    except (OSError, UnicodeError) as error:
        raise XceError(
            f"Can't listen on {printable(address)}: {getattr(error, 'strerror', error)}. "
            "Give --listen an address of this host, with a free port."
        ) from None
    return listener


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0].partition("%")[0]).is_loopback


def url_of(listener: socket.socket, context: ssl.SSLContext | None) -> str:
    return f"{'https' if context else 'http'}://{join_address(*listener.getsockname()[:2])}"


def own_context(settings: ApiSettings) -> ssl.SSLContext:
    if not settings.tls_key:
        raise InvalidInput(
            "it has no `tls_certificate`, and only loopback is served without HTTPS. Give "
            "--tls-certificate, or write a new file with `xce token create --role api --output`."
        )
    with (
        path_in_memory(settings.tls_certificate) as certificate,
        path_in_memory(settings.tls_key) as key,
    ):
        return _context(certificate, key, "`tls_certificate` and `tls_key`")


def site_context(certificate: str, key: str | None) -> ssl.SSLContext:
    return _context(certificate, key, printable(" and ".join(filter(None, (certificate, key)))))


def _context(certificate: str, key: str | None, what: str) -> ssl.SSLContext:
    def refuse_password() -> NoReturn:  # Or OpenSSL would wait for one on the terminal.
        raise InvalidInput(f"{what}: the key has a password. Remove it with `openssl pkey`.")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.set_alpn_protocols(["http/1.1"])
    try:
        context.load_cert_chain(certificate, key, refuse_password)
    except ssl.SSLError:
        raise InvalidInput(
            f"{what}: that is not a certificate with its own key, in PEM. Check both."
        ) from None
    except OSError as error:
        raise InvalidInput(f"{what} can't be read: {error.strerror}. Check the path.") from None
    return context
