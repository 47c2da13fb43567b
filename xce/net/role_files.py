"""Writing the files by which a client, a worker or a submit host reaches the cluster."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from xce.model.identity import Role
from xce.net.settings import ConnectionSettings

_PERSON = """\
# For one {role} of an XCE cluster. Whoever reads this file can act as them, so keep it
# private. Copy it to ~/.config/xce/client.toml, or name it with --config or $XCE_CONFIG.
# It works from any host that can reach the controllers."""

_HEADINGS = {
    Role.WORKER: """\
# For the workers of an XCE cluster. Whoever reads this file can join the cluster and be sent its
# jobs, and with a `host_token` act as any user but an admin, so keep it private. Start each with:
#   xce worker --config worker.toml""",
    Role.HOST: """\
# For a host of an XCE cluster where users log in, and no jobs run. Whoever reads this file can act
# as any user but an admin, so keep it private. Start it, as root, with:
#   xce submit-host --config submit-host.toml""",
}


def connection_text(
    role: Role, cluster: ConnectionSettings, token: str, host_token: str = ""
) -> str:
    values = {
        "cluster_id": cluster.cluster_id,
        "token": "" if role is Role.HOST else token,
        "host_token": token if role is Role.HOST else host_token,
    }
    return "\n".join(
        [
            _HEADINGS.get(role) or _PERSON.format(role=role.name.lower()),
            "",
            f"controllers = {toml_array(cluster.controllers)}",
            *(f'{key} = "{value}"' for key, value in values.items() if value),
            "",
            f"ca = '''\n{cluster.ca}'''\n",
        ]
    )


def toml_array(items: Iterable[str]) -> str:
    return json.dumps(list(items))  # JSON's arrays of ASCII strings are TOML too.


def create_file(path: Path, text: str, mode: int = 0o600) -> None:
    """It never overwrites, and leaves nothing if it fails."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(descriptor)
    except BaseException:
        path.unlink()
        raise
