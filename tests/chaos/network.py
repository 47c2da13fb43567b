"""A network namespace for each host, on a bridge in the run's own, where the clients are."""

import itertools
from collections import defaultdict
from contextlib import contextmanager

from tests.chaos.isolation import system

CLIENTS = "clients"
LONGEST_BARE_ACK = 80  # The IP header, and a TCP header with all of its options.


class Network:
    def __init__(self, directory, names):
        self._directory = directory
        self._tables = itertools.count(1)
        self.hosts = {name: f"192.0.2.{n}" for n, name in enumerate([CLIENTS, *names], 1)}
        directory.mkdir()
        self._configure(
            CLIENTS,
            "link add name switch address 02:00:00:00:00:01 type bridge",
            f"address add {self.hosts[CLIENTS]}/24 dev switch",
            "link set switch up",
        )
        for name in names:
            (handle := directory / name).touch()
            system("unshare", f"--net={handle}", "true")
            system("ip", "link", "add", "name", name, "type", "veth", "peer", "name", "uplink")
            system("ip", "link", "set", "uplink", "netns", handle)
            self._configure(CLIENTS, f"link set {name} master switch up")
            self._configure(
                name, f"address add {self.hosts[name]}/24 dev uplink", "link set uplink up"
            )

    def enter(self, name):
        """The words that run a command on that host, under the same process id."""
        return [] if name == CLIENTS else ["nsenter", f"--net={self._directory / name}"]

    @contextmanager
    def cut(self, pairs, *, passes_acknowledgements=False):
        """Drop what each pair's first host sends to its second.

        TCP stalls both ways once its acknowledgements are dropped. Only where they pass does
        data go on flowing in the other direction.
        """
        table, senders = f"cut{next(self._tables)}", defaultdict(list)
        for sender, receiver in pairs:
            senders[receiver].append(self.hosts[sender])
        size = f"ip length > {LONGEST_BARE_ACK}" if passes_acknowledgements else ""
        for receiver, hosts in senders.items():
            self._firewall(
                receiver,
                f"add table ip {table}",
                f"add chain ip {table} arriving {{ type filter hook input priority 0; }}",
                f"add rule ip {table} arriving ip saddr {{ {', '.join(hosts)} }} {size} drop",
            )
        yield
        for receiver in senders:
            self._firewall(receiver, f"delete table ip {table}")

    def _configure(self, name, *lines):
        system(*self.enter(name), "ip", "-batch", "-", text="\n".join([*lines, "link set lo up\n"]))

    def _firewall(self, name, *lines):
        system(*self.enter(name), "nft", "--file", "-", text="\n".join([*lines, ""]))
