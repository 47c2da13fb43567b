"""XCE's state machine on a three-node PySyncObj cluster, with none of XCE's Raft or storage."""

import _socket
import socket
import time

from pysyncobj import FAIL_REASON, SyncObj, SyncObjConf, SyncObjConsumer, replicated

from tests.processes.cluster import free_address
from xce.state.apply import apply, skip
from xce.state.image import Image, restore
from xce.state.tables import State

# Importing PySyncObj replaces this, for the whole process, with one that works only on Windows.
socket.inet_ntop = _socket.inet_ntop


class Machine(SyncObjConsumer):
    def __init__(self):
        super().__init__()
        self.state = State()
        self.digests = {}  # By LSN, for each entry that this very node applied.
        self.restored_at = []

    @replicated
    def perform(self, payload):
        """An LSN counts our entries alone, since PySyncObj's log has some of its own."""
        lsn = self.state.lsn + 1
        if payload is None:
            skip(self.state, lsn)
        else:
            apply(self.state, lsn, payload)
        self.digests[lsn] = Image.of(self.state).digest()

    def _serialize(self):
        return list(Image.of(self.state).blocks())

    def _deserialize(self, blocks):
        self.state = restore(blocks)
        self.restored_at.append(self.state.lsn)
        self.digests[self.state.lsn] = Image.of(self.state).digest()


class Engine:
    """Its nodes talk over real sockets, and take turns on the caller's thread."""

    def __init__(self):
        self.addresses = [free_address() for _ in range(3)]
        self.nodes, self.machines = {}, {}
        self._lsn = 0
        for address in self.addresses:
            self.start(address)
        self._until(lambda: all(node.isReady() for node in self.nodes.values()))

    def start(self, address):
        """With nothing in hand: all that it comes to know is from its peers."""
        # Only the first node ever stands, so that a busy host causes no change of leader.
        patience = 0.1 if address == self.addresses[0] else 300
        settings = SyncObjConf(
            autoTick=False,
            appendEntriesPeriod=0.01,
            raftMinTimeout=patience,
            raftMaxTimeout=2 * patience,
            connectionTimeout=600,
            leaderFallbackTimeout=600,
            connectionRetryTime=0,
            logCompactionMinEntries=10**9,
        )
        self.machines[address] = machine = Machine()
        peers = [each for each in self.addresses if each != address]
        self.nodes[address] = SyncObj(address, peers, settings, consumers=[machine])

    def stop(self, address):
        self.nodes.pop(address).destroy()
        return self.machines.pop(address)

    def feed(self, payloads):
        """Return once every running node has applied them."""
        machine, outcomes = self.machines[self.addresses[0]], []
        for payload in payloads:
            machine.perform(payload, callback=lambda _, outcome: outcomes.append(outcome))
        self._until(lambda: len(outcomes) == len(payloads))
        assert set(outcomes) <= {FAIL_REASON.SUCCESS}
        self._lsn += len(payloads)
        self.catch_up()

    def catch_up(self):
        self._until(lambda: all(each.state.lsn == self._lsn for each in self.machines.values()))

    def compact(self):
        for node in self.nodes.values():
            node.forceLogCompaction()
        self._until(lambda: all(node._getRaftLogSize() <= 3 for node in self.nodes.values()))

    def close(self):
        for node in self.nodes.values():
            node.destroy()

    def _until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "PySyncObj made no progress"
            for node in self.nodes.values():
                node.doTick(0.001)
