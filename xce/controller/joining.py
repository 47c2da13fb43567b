"""Where a controller should listen, given that controller.toml may be out of date."""

import asyncio
from contextlib import suppress
from pathlib import Path

import wal
from xce.model.errors import InvalidInput
from xce.model.messages import ControllerStatus, Credentials, Frame, PeerHello, Request
from xce.model.text import check_name
from xce.model.version import STATE_VERSION
from xce.net.connection import Connection, dial
from xce.net.settings import ControllerSettings
from xce.net.tls import controller_contexts
from xce.raft.membership import UNKNOWN_INCARNATION
from xce.storage.identity import read_identity

ASK_SECONDS = 2.0


def own_address(settings: ControllerSettings, name: str, data_dir: Path, listen: str | None) -> str:
    """A founder that has run before needs to ask nobody. Any other may have been added anew."""
    check_name(name, "controller")
    listed, stored = settings.controllers.get(name, ""), None
    with suppress(wal.WalError, OSError):  # Opening the directory will say what is wrong with it.
        stored = read_identity(data_dir, wal.OS_FILES).address
    if listed and stored == "":
        return listed
    if address := asyncio.run(_ask_all(settings, name)) or stored or listed or listen:
        return address
    raise InvalidInput(
        f"{name} is not in controller.toml, which lists {', '.join(settings.controllers)}, and "
        "none of those says that it is a member. Check --name, or first run "
        f"`xce cluster add {name}=HOST:PORT`. If they are all gone, give its address with --listen."
    )


async def _ask_all(settings: ControllerSettings, name: str) -> str:
    others = (address for other, address in settings.controllers.items() if other != name)
    answers = await asyncio.gather(*(_ask(settings, name, address) for address in others))
    # One that follows no primary may itself have been removed, and know only the past.
    statuses = [status for status in answers if status and status.primary]
    statuses.sort(key=lambda status: -status.committed_lsn)
    members = (member for status in statuses for member in status.members)
    return next((member.address for member in members if member.name == name), "")


async def _ask(settings: ControllerSettings, name: str, address: str) -> ControllerStatus | None:
    answers: asyncio.Queue[object] = asyncio.Queue()

    def on_frame(connection: Connection, frame: Frame) -> None:
        answers.put_nowait(frame.body)

    def on_close(connection: Connection, reason: str) -> None:
        answers.put_nowait(None)

    context = controller_contexts(settings, name, address)[1]
    hello = PeerHello(name, UNKNOWN_INCARNATION, "", STATE_VERSION)
    try:
        connection = await dial(address, context, on_frame, on_close, timeout=ASK_SECONDS)
        try:
            connection.send(Request(0, hello, Credentials(name, "", settings.cluster_id)))
            answer = await asyncio.wait_for(answers.get(), ASK_SECONDS)
        finally:
            connection.abort()
    except OSError:
        return None
    return answer if isinstance(answer, ControllerStatus) else None
