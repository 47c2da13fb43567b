"""Making a new cluster's credentials, and writing one file for each role."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from xce.model.config_text import DEFAULT_TEXT
from xce.model.errors import InvalidInput
from xce.model.identity import Role
from xce.model.text import printable
from xce.net.certificates import create_authority
from xce.net.role_files import connection_text, create_file, toml_array
from xce.net.settings import ConnectionSettings
from xce.net.tokens import digest_of, new_token

FILES = (
    "controller.toml",
    "worker.toml",
    "submit-host.toml",
    "api.toml",
    "client.toml",
    "cluster.toml",
)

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

# The tokens in the other files, each named by its SHA-256, or the host's by its public key.
[tokens.{admin_digest}]
user = {admin}
role = "admin"

[tokens.{worker_digest}]
user = "worker"
role = "worker"

[tokens.{host_digest}]
user = "host"
role = "host"

[tokens.{api_digest}]
user = "api"
role = "api"
"""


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
            create_file(
                directory / file_name, text, 0o666 if file_name == "cluster.toml" else 0o600
            )
            created.append(directory / file_name)
    except BaseException:
        for path in created:
            path.unlink()
        raise


def _texts(name: str, controllers: Mapping[str, str], admin: str) -> dict[str, str]:
    cluster_id = os.urandom(16).hex()
    authority = create_authority(cluster_id)
    admin_token, worker_token, host_token = map(new_token, (Role.ADMIN, Role.WORKER, Role.HOST))
    api_token = new_token(Role.API)
    cluster = ConnectionSettings(tuple(controllers.values()), authority.certificate, "", cluster_id)
    return {
        "controller.toml": _CONTROLLER.format(
            name=name,
            cluster_id=cluster_id,
            controllers=toml_array(map("=".join, controllers.items())),
            ca=authority.certificate,
            ca_key=authority.key,
            admin=json.dumps(printable(admin), ensure_ascii=False),
            admin_digest=digest_of(admin_token),
            worker_digest=digest_of(worker_token),
            host_digest=digest_of(host_token),
            api_digest=digest_of(api_token),
        ),
        "worker.toml": connection_text(Role.WORKER, cluster, worker_token, host_token),
        "submit-host.toml": connection_text(Role.HOST, cluster, host_token),
        "api.toml": connection_text(Role.API, cluster, api_token),
        "client.toml": connection_text(Role.ADMIN, cluster, admin_token),
        "cluster.toml": DEFAULT_TEXT,
    }
