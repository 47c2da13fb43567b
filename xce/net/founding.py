"""Making a new cluster's credentials, and writing one file for each role."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from xce.model.config_text import DEFAULT_TEXT
from xce.model.errors import InvalidInput
from xce.model.identity import Role
from xce.model.text import printable
from xce.net.certificates import create_authority
from xce.net.tokens import hash_token, new_token

FILES = ("controller.toml", "worker.toml", "client.toml", "cluster.toml")

_CONTROLLER = """\
# For every controller of the XCE cluster "{name}". Whoever reads this file can take the
# cluster over, so keep it private. Start each controller with:
#   xce controller --config controller.toml --name NAME --data-dir DIRECTORY

cluster_name = "{name}"
cluster_id = "{cluster_id}"
controllers = {controllers}

ca = '''
{ca}'''

ca_key = '''
{ca_key}'''

# The tokens in client.toml and worker.toml, each named by its SHA-256.
[tokens.{admin_hash}]
user = {admin}
role = "admin"

[tokens.{worker_hash}]
user = "worker"
role = "worker"
"""

_CONNECTION = """\
{heading}

controllers = {controllers}
cluster_id = "{cluster_id}"
token = "{token}"

ca = '''
{ca}'''
"""

_WORKER_HEADING = """\
# For every worker of the XCE cluster "{name}". Whoever reads this file can join the cluster
# and be sent its jobs, so keep it private. Start each worker with:
#   xce worker --config worker.toml"""

_CLIENT_HEADING = """\
# For an admin of the XCE cluster "{name}". Whoever reads this file can run programs on
# every worker, so keep it private. Copy it to ~/.config/xce/client.toml, or name it with
# --config or $XCE_CONFIG."""


def found_cluster(directory: Path, name: str, controllers: Mapping[str, str], admin: str) -> None:
    """Write all of `FILES` or none. The name and the controllers have been checked."""
    existing = [file for file in FILES if os.path.lexists(directory / file)]
    if existing:
        raise InvalidInput(
            f"{printable(str(directory))} already holds {', '.join(existing)}. Nothing was "
            "changed, since new keys would lock everyone out of that cluster. "
            "Choose another directory."
        )
    texts = _texts(name, controllers, admin)
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    created = []
    try:
        for file_name, text in texts.items():
            mode = 0o666 if file_name == "cluster.toml" else 0o600
            descriptor = os.open(directory / file_name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
            created.append(directory / file_name)
            with open(descriptor, "w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(descriptor)
    except BaseException:
        for path in created:
            path.unlink()
        raise


def _texts(name: str, controllers: Mapping[str, str], admin: str) -> dict[str, str]:
    cluster_id = os.urandom(16).hex()
    authority = create_authority(cluster_id)
    admin_token, worker_token = new_token(Role.ADMIN), new_token(Role.WORKER)

    def connection(heading: str, token: str) -> str:
        return _CONNECTION.format(
            heading=heading.format(name=name),
            controllers=_array(controllers.values()),
            cluster_id=cluster_id,
            token=token,
            ca=authority.certificate,
        )

    return {
        "controller.toml": _CONTROLLER.format(
            name=name,
            cluster_id=cluster_id,
            controllers=_array(map("=".join, controllers.items())),
            ca=authority.certificate,
            ca_key=authority.key,
            admin=json.dumps(printable(admin), ensure_ascii=False),
            admin_hash=hash_token(admin_token),
            worker_hash=hash_token(worker_token),
        ),
        "worker.toml": connection(_WORKER_HEADING, worker_token),
        "client.toml": connection(_CLIENT_HEADING, admin_token),
        "cluster.toml": DEFAULT_TEXT,
    }


def _array(items: Iterable[str]) -> str:
    return json.dumps(list(items))  # JSON's arrays of ASCII strings are TOML too.
