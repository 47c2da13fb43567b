"""The cluster's name, and lists of its hosts."""

from functools import partial
from pathlib import Path

from xce.cli.compat.options import Options
from xce.cli.compat.slurm import values
from xce.client.blocking import Client
from xce.client.scripts import as_plain_text
from xce.model import hostlists, limits
from xce.model.errors import InvalidInput
from xce.model.text import quoted

HOST_FILE_BYTES = 4 * limits.MIB


def cluster_name(client: Client) -> str:
    while not (name := client.status().cluster):
        client.whoami()  # Unlike `status`, it sits an outage out.
    return name


def check_cluster(client: Client, options: Options) -> None:
    if given := options.last("--clusters"):
        names = values.items(given.value.lower())
        if "all" not in names and (own := cluster_name(client)).lower() not in names:
            raise InvalidInput(
                f"{given.label}: this cluster is {own}, not {quoted(given.value)}. "
                "Set $XCE_CONFIG to reach another."
            )


def hosts_in_file(path: str) -> list[str]:
    with Path(path).open("rb") as file:
        data = file.read(HOST_FILE_BYTES + 1)
    if len(data) > HOST_FILE_BYTES:
        raise InvalidInput(f"{quoted(path)} is over 4 MiB. Give a file of host names.")
    lines = as_plain_text(data).decode(errors="replace").splitlines()
    return hostlists.expand(",".join(line.partition("#")[0] for line in lines))


def hosts_in(text: str) -> list[str]:
    """With a slash, it is a file of them."""
    return hosts_in_file(text) if "/" in text else hostlists.expand(text)


def named_hosts(options: Options) -> list[str]:
    """No hosts stands for any, which a file that came out empty must not come to mean."""

    def read(text: str, *, is_file: bool) -> list[str]:
        is_file = is_file or "/" in text
        names = hosts_in_file(text) if is_file else hostlists.expand(text)
        if is_file and not names:
            raise InvalidInput(f"{quoted(text)} names no host. Fill it, or leave the option out.")
        return names

    names = options.read("--nodefile", partial(read, is_file=True))
    names = names or options.read("--nodelist", partial(read, is_file=False))
    return list(dict.fromkeys(names or ()))
