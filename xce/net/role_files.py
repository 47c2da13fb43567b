"""Writing the files by which a client or a daemon reaches the cluster."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from xce.model.addresses import split_address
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
    Role.API: """\
# For the HTTP API and the dashboard of an XCE cluster. Its token can only ask who is the primary.
# Whoever reads this file can pose as the API to those who trust `tls_certificate`, so keep it
# private. Start any number, each with:
#   xce api --config api.toml --listen HOST:PORT""",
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
            *(_https_lines(cluster) if role is Role.API else ()),
        ]
    )


def _https_lines(cluster: ConnectionSettings) -> list[str]:
    # Imported here, since clients have no use for `cryptography` and it is slow to load.
    from xce.net.certificates import create_https_certificate

    hosts = (split_address(address)[0] for address in cluster.controllers)
    own = create_https_certificate(hosts)
    return [
        "# For HTTPS on loopback and on the controllers' hosts. It signs itself, so give each",
        "# client a copy to trust, or start the API with your site's --tls-certificate.",
        f"tls_certificate = '''\n{own.certificate}'''\n",
        f"tls_key = '''\n{own.key}'''\n",
    ]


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
