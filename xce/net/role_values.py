"""Checks and tidies each kind of value that a role file holds."""

import re
import ssl
from collections.abc import Iterable

from xce.model.addresses import join_address, split_address
from xce.model.errors import InvalidInput
from xce.model.identity import Role
from xce.model.text import check_name, quoted
from xce.model.tokens import check_user
from xce.net.tokens import HOST_PREFIX

CONTROLLERS = 9
COPY_AGAIN = "Copy the file again from where `xce init` wrote it."
_HOST_NAME = re.compile(r"[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*\.?")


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


def _string(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InvalidInput("this must be text in quotes, and not empty.")
    return value.strip()


def parse_strings(value: object) -> list[str]:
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


def parse_addresses(value: object) -> tuple[str, ...]:
    addresses = tuple(dict.fromkeys(map(_address, parse_strings(value))))
    if len(addresses) > 4 * CONTROLLERS:  # A controller may be listed under several addresses.
        raise InvalidInput(f"there are more than {4 * CONTROLLERS} addresses. Remove some.")
    return addresses


def parse_pem(value: object) -> str:
    """Undo the indentation and blank lines that pasting adds."""
    return "".join(f"{line.strip()}\n" for line in _string(value).splitlines() if line.strip())


def parse_certificate(value: object) -> str:
    text = parse_pem(value)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ssl.SSLError, TypeError, ValueError):
        raise InvalidInput(f"this is not a whole certificate in PEM. {COPY_AGAIN}") from None
    return text


def parse_token(value: object) -> str:
    token = _string(value)
    if not re.fullmatch(r"[!-~]{1,1024}", token):
        raise InvalidInput(f"a token is one word of at most 1024 ASCII characters. {COPY_AGAIN}")
    return token


def parse_host_token(value: object) -> str:
    if not (token := parse_token(value)).startswith(HOST_PREFIX):
        raise InvalidInput(
            "this is not a host's token. Make one with `xce token create --role host`."
        )
    return token


def parse_cluster_id(value: object) -> str:
    cluster_id = _string(value).lower()
    if not re.fullmatch(r"[0-9a-f]{1,64}", cluster_id):
        raise InvalidInput(f"this must be up to 64 hexadecimal digits. {COPY_AGAIN}")
    return cluster_id


def parse_cluster_name(value: object) -> str:
    check_name(name := _string(value), "cluster")
    return name


def parse_user(value: object) -> str:
    check_user(user := _string(value))
    return user


def parse_role(value: object) -> Role:
    name = _string(value).upper()
    if name not in Role.__members__:
        raise InvalidInput(f"use one of {', '.join(Role.__members__).lower()}.")
    return Role[name]
