"""TLS 1.3 contexts that trust the cluster's own authority and nothing else."""

import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from xce.model.addresses import split_address
from xce.net.settings import ControllerSettings


def client_context(ca_pem: str) -> ssl.SSLContext:
    """For dialling a controller.

    The authority certifies controllers only, so the host name adds nothing. Leaving it unchecked
    lets a controller be reached through a tunnel or under another name.
    """
    context = _context(ssl.PROTOCOL_TLS_CLIENT, ca_pem)
    context.check_hostname = False
    return context


def controller_contexts(
    settings: ControllerSettings, name: str, address: str
) -> tuple[ssl.SSLContext, ssl.SSLContext]:
    """Return the contexts for listening and for dialling peers, with a new certificate."""
    # Imported here, since clients have no use for `cryptography` and it is slow to load.
    from xce.net.certificates import CertifiedKey, issue_controller_certificate

    authority = CertifiedKey(settings.ca, settings.ca_key)
    own = issue_controller_certificate(authority, name, split_address(address)[0])

    listening = _context(ssl.PROTOCOL_TLS_SERVER, settings.ca)
    listening.verify_mode = ssl.CERT_OPTIONAL  # Clients and workers show a token instead.
    listening.num_tickets = 0
    dialling = client_context(settings.ca)
    for context in (listening, dialling):
        with path_in_memory(own.certificate) as certificate, path_in_memory(own.key) as key:
            context.load_cert_chain(certificate, key)
    return listening, dialling


def certified_name(peer_certificate: Mapping[str, Any] | None) -> str | None:
    """Return the controller's name from a verified `getpeercert()`, if the peer showed one."""
    for attributes in (peer_certificate or {}).get("subject", ()):
        for attribute, value in attributes:
            if attribute == "commonName":
                return str(value)
    return None


def _context(protocol: int, ca_pem: str) -> ssl.SSLContext:
    context = ssl.SSLContext(protocol)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.options |= ssl.OP_NO_TICKET
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.load_verify_locations(cadata=ca_pem)
    return context


@contextmanager
def path_in_memory(text: str) -> Iterator[str]:
    """`ssl` loads keys only from paths, and a key should never touch the disk."""
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("xce-tls")
        os.write(descriptor, text.encode())
    else:  # Portable builds of Python lack it. The text is far smaller than a pipe's buffer.
        descriptor, writing = os.pipe()
        os.write(writing, text.encode())
        os.close(writing)
    try:
        yield f"/proc/self/fd/{descriptor}"
    finally:
        os.close(descriptor)
