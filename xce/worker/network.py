"""Where others reach a worker's jobs. Finding that out sends nothing to the addresses."""

import ipaddress
import os
import socket
from contextlib import suppress
from pathlib import Path

from xce.model.addresses import split_address
from xce.model.errors import InvalidInput
from xce.worker.offer_text import parse_address

DEFAULT_PORTS = range(20_000, 25_000)
LOOPBACK = "127.0.0.1"
_USUAL_EPHEMERAL_PORTS = range(32_768, 61_000)


def ephemeral_ports() -> range:
    """Those that the kernel gives to outgoing connections."""
    with suppress(OSError, ValueError):
        first, last = Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()
        return range(int(first), int(last) + 1)
    return _USUAL_EPHEMERAL_PORTS


def overlap(one: range, other: range) -> bool:
    return max(one.start, other.start) < min(one.stop, other.stop)


def describe_ports(ports: range) -> str:
    return f"{ports[0]}-{ports[-1]}"


def default_address(controllers: tuple[str, ...]) -> str:
    """That which this host dials the controllers from, or else its name."""
    remote = [each for each in map(split_address, controllers) if not _is_loopback(each[0])]
    if not remote:
        return LOOPBACK
    for host, port in remote:
        for family, address in _resolve(host):
            with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
                probe.connect((address, port))
                source = ipaddress.ip_address(probe.getsockname()[0])
                # A host's own name often stands for a loopback address, on that host alone.
                if not (source.is_loopback or source.is_link_local):
                    return str(source)
    with suppress(InvalidInput):
        return parse_address(os.uname().nodename)
    return ""


def own_addresses(host: str) -> list[str]:
    """Those of the name's addresses that are this host's. Behind NAT, there may be none."""
    found = []
    for family, address in _resolve(host):
        with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.bind((address, 0))
            found.append(address)
    return found


def _resolve(host: str) -> list[tuple[socket.AddressFamily, str]]:
    """IPv4 first, which is all that many programs listen on."""
    try:
        entries = socket.getaddrinfo(host, None, type=socket.SOCK_DGRAM)
    except (OSError, UnicodeError):
        return []
    found = [(family, str(address[0])) for family, _, _, _, address in entries]
    return sorted(found, key=lambda each: each[0] != socket.AF_INET)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
