"""`xce wal`: look into a controller's data directory, changing nothing."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path

import click
import msgspec

from wal import Locked, NewerFormat, WalError, lock_directory
from xce.cli.options import json_option
from xce.cli.render import print_fields, print_json, print_notice
from xce.model.commands import decode_command, decode_stamped
from xce.model.errors import XceError
from xce.raft.membership import Membership
from xce.raft.messages import Entry, EntryKind
from xce.state.image import NewerState
from xce.storage.inspection import Inspection, check_is_controllers, inspect

# These may hold passwords, and a dump ends up in tickets and chats.
_WITHHELD = frozenset({"environment", "script", "block"})

data_dir_argument = click.argument(
    "data_dir", type=click.Path(exists=True, file_okay=False, path_type=Path)
)


@click.group()
def wal() -> None:
    """Check or print a stopped controller's log."""


@contextmanager
def explaining_newer_data() -> Iterator[None]:
    try:
        yield
    except (NewerFormat, NewerState, msgspec.DecodeError) as error:
        raise XceError(f"A newer release wrote this data: {error}. Upgrade XCE here.") from None
    except Locked as error:
        raise XceError(f"{error}. Stop that controller first.") from None
    except WalError as error:
        raise XceError(f"{error}. Check that disk.") from None


def _inspect(data_dir: Path) -> Inspection:
    check_is_controllers(data_dir)
    try:
        with lock_directory(data_dir):
            pass  # Holding on would keep the controller from starting.
    except Locked:
        print_notice("Warning: a controller is running here, so its writes may look like damage.")
    with explaining_newer_data():
        return inspect(data_dir)


def _fail_on_damage(found: Inspection) -> None:
    if found.damage:
        raise XceError(
            "\n".join(f"Damaged: {each}" for each in found.damage)
            + "\nNothing was changed. Start the controller: it repairs itself once its peers have "
            "a primary. With no peers, see `xce backup create --from`."
        )


@wal.command()
@data_dir_argument
@json_option
def verify(data_dir: Path, as_json: bool) -> None:
    """Check every checksum of the log and the snapshots. Exits 1 on damage."""
    found = _inspect(data_dir)
    identity, torn = found.identity, found.torn_tail
    summary = {
        "ok": not found.damage,
        "cluster": identity and identity.cluster_name,
        "controller": identity and identity.name,
        "last_term": found.log.last_term,
        "first_lsn": found.entries[0].lsn if found.entries else None,
        "last_lsn": found.log.last_lsn,
        "committed_lsn": found.hard_state.commit_lsn,
        "snapshots": found.snapshots,
        "torn_tail": torn and {"file": str(torn.path), "offset": torn.offset, "size": torn.size},
        "damage": [
            {"file": str(each.path), "offset": each.offset, "problem": each.problem}
            for each in found.damage
        ],
    }
    if as_json:
        print_json(summary)
    else:
        print_fields(
            (
                ("Cluster", summary["cluster"]),
                ("Controller", summary["controller"]),
                ("First LSN", summary["first_lsn"]),
                ("Last LSN", summary["last_lsn"]),
                ("Last entry's term", summary["last_term"]),
                ("Known committed", summary["committed_lsn"]),
                ("Snapshots", ", ".join(map(str, found.snapshots))),
                ("Torn tail", torn and f"{torn.path}, byte {torn.offset}: the next start drops it"),
                ("Result", "damaged" if found.damage else "sound"),
            )
        )
    _fail_on_damage(found)


@wal.command()
@data_dir_argument
@click.option(
    "--from", "first", type=click.IntRange(0), default=0, metavar="LSN", help="Start here."
)
@json_option
def dump(data_dir: Path, first: int, as_json: bool) -> None:
    """Print the log's entries, up to any damage. Scripts and environments are left out."""
    found = _inspect(data_dir)
    with explaining_newer_data():
        rows = (_describe(entry) for entry in found.entries if entry.lsn >= first)
        if as_json:
            print_json(list(rows))
        for row in () if as_json else rows:
            lsn, term, kind = row.pop("lsn"), row.pop("term"), row.pop("kind")
            click.echo(f"{lsn:>8} {term:>4} {kind} {json.dumps(row) if row else ''}".rstrip())
    _fail_on_damage(found)


def _describe(entry: Entry) -> dict[str, object]:
    row: dict[str, object] = {"lsn": entry.lsn, "term": entry.term, "kind": "NoOp"}
    if entry.kind is EntryKind.MEMBERSHIP:
        row |= {"kind": "Membership", "members": _plain(Membership.decode(entry.payload).members)}
    elif entry.kind is EntryKind.COMMAND:
        stamped = decode_stamped(entry.payload)
        command = decode_command(stamped.command)
        row |= {
            "kind": type(command).__name__,
            "time_ms": stamped.at_ms,
            "user": stamped.author.user,
            "request": _plain(stamped.request),
            "command": _plain(command),
        }
    return row


def _plain(value: object, name: str = "") -> object:
    match value:
        case bytes() if name in _WITHHELD:
            return f"({len(value)} bytes)"
        case bytes():
            return value.decode(errors="backslashreplace")
        case Enum():
            return value.name.lower()
        case msgspec.Struct():
            return {each: _plain(getattr(value, each), each) for each in value.__struct_fields__}
        case tuple():
            return [_plain(item) for item in value]
    return value
