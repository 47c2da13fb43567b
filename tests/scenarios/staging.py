"""What scenarios on the simulated cluster share: a tap, a raw connection, and common set-ups."""

from typing import NamedTuple

from tests.simulator.cluster import CLUSTER_ID, SimulatedCluster
from tests.simulator.controller import DATA
from tests.simulator.world import Process
from xce.model.commands import decode_command, decode_stamped
from xce.model.messages import Credentials, Reply, Request, Submit
from xce.raft.messages import CHUNK_BYTES, Append, EntryKind, TakeOver

SMALL_LOG = '[persist]\nsnapshot_wal_size = "4K"\nsnapshots_kept = 1\n'
SILENCE_MS = 1200
QUICK_EXPIRY = """
[workers]
heartbeat_interval = "300ms"
inactive_heartbeat_count = 4
[persist]
transient_job_timeout = "2s"
"""


def started(controllers=3, seed=0, **options):
    return SimulatedCluster(controllers, seed).start(**options)


def fail_over(cluster):
    old = cluster.primary
    old.crash()
    cluster.elect(besides=old)
    old.start()


class Sent(NamedTuple):
    at: int
    source: str
    target: str
    body: object


class Tap:
    """Records every frame from now on, those that a filter drops too."""

    def __init__(self, cluster):
        self.frames = []
        network, heal = cluster.network, cluster.network.heal

        def record(source, target, body):
            self.frames.append(Sent(cluster.world.now, source, target, body))

        def heal_and_go_on():
            heal()
            network.filters.insert(0, record)

        network.filters.insert(0, record)
        network.heal = heal_and_go_on

    def sent(self, kind, source=None, target=None):
        return [
            each
            for each in self.frames
            if isinstance(each.body, kind)
            and (source is None or each.source == source.name)
            and (target is None or each.target == target.name)
        ]


class Line(Process):
    """One connection to one controller, which neither retries nor follows a redirect."""

    def __init__(self, cluster, controller, token="admin", name="line", cluster_id=CLUSTER_ID):
        super().__init__(cluster.world, name)
        self.cluster, self.is_up = cluster, True
        self.answers, self.orders = {}, []
        self._credentials, self._last_seq = Credentials(name, token, cluster_id), 0
        cluster.network.dial(self, 1, controller.setup.address)
        cluster.until(lambda: self.ends[1].peer)

    @property
    def is_open(self):
        return bool(self.ends)

    def request(self, body):
        self._last_seq += 1
        return Request(self._last_seq, body, self._credentials if self._last_seq == 1 else None)

    def send(self, body):
        self.ends[1].send(self.request(body))
        return self._last_seq

    def answer(self, seq):
        self.cluster.until(lambda: seq in self.answers)
        return self.answers[seq]

    def ask(self, body):
        return self.answer(self.send(body))

    def on_frame(self, number, frame):
        if isinstance(frame, Reply):
            assert frame.seq not in self.answers, "a request was answered twice"
            self.answers[frame.seq] = frame.body
        else:
            self.orders.append(frame.body)

    def on_connected(self, number, server):
        pass

    def on_closed(self, number, reason, refused):
        pass

    def flush(self):
        pass


def drop(cluster, kind, when=lambda body: True):
    """Lose such frames until the network heals."""
    cluster.network.filters.append(lambda _, __, body: isinstance(body, kind) and when(body))


def drop_entries(cluster):
    drop(cluster, Append, lambda append: append.entries)


def cut_from_peers(cluster, node):
    for other in cluster.controllers.values():
        if other is not node:
            cluster.network.cut(node.name, other.name)


def inject(node, sender, message):
    node.handle(node.raft.on_message, sender.raft.me, message, node.now)


def usurp(cluster, old):
    """Elect another primary at once, so that `old`, which is cut off, still thinks it leads."""
    new = next(each for each in cluster.controllers.values() if each is not old)
    inject(new, old, TakeOver(old.raft.term, old.raft.log.membership.history))
    assert cluster.elect(besides=old) is new
    assert old.is_primary
    return new


def hand_over(primary, successor):
    primary.handle(primary.raft.leadership.hand_over, successor.name, primary.now)


def in_the_middle_of_a_write(controllers, seed):
    """Return a cluster whose primary has got a write to some standbys, and maybe not to others."""
    cluster = started(controllers, seed)
    cluster.network.latency_ms = (1, 3)
    primary, random = cluster.primary, cluster.world.random
    for node in cluster.standbys:
        node.sync_ms = (1, 5)
    cluster.submit()
    lost = {(primary.name, node.name) for node in cluster.standbys if random.random() < 0.4}
    cluster.network.filters.append(lambda source, target, _: (source, target) in lost)
    cluster.client.begin(Submit(cluster.spec()))
    cluster.world.run_for(random.randint(0, 12))
    return cluster


def fill_log(cluster, jobs=12):
    """With `SMALL_LOG`, every few of these jobs make a snapshot and a segment."""
    return [cluster.submit(hold=True, environment=b"A=%s\0" % (b"a" * 1500)) for _ in range(jobs)]


def leave_behind(cluster, chunks=5):
    """Stop a standby, and compact the log past it with a snapshot of that many chunks."""
    behind = cluster.standbys[0]
    last_lsn = behind.raft.log.last_lsn
    behind.crash()
    cluster.submit(hold=True, environment=b"B=%s\0" % (b"b" * (chunks - 1) * CHUNK_BYTES))
    fill_log(cluster, 4)
    cluster.world.run_for(100)
    assert all(each.raft.log.base_lsn > last_lsn for each in cluster.standbys if each.is_up)
    assert cluster.primary.raft.log.base_lsn > last_lsn
    return behind


def noted(node, words):
    return [note for note in node.notes if words in note]


def files_of(node, suffix):
    contents = node.files.contents(DATA)
    return [path for path in contents if path.suffix == suffix and "damaged" not in str(path)]


def lose_power_now(node):
    """Unlike a plain `crash`, this lets no waiting write get any further."""
    node.is_disk_stalled = True
    node.crash(power=True)
    node.is_disk_stalled = False


def until_running(cluster, job_id):
    cluster.until(lambda: any(attempt.job_id == job_id for attempt in cluster.checker.running))
    return job_id


def commands(cluster, kind):
    """Return each committed command of that kind, with its entry's term."""
    entries = (entry for entry in cluster.checker.committed if entry.kind is EntryKind.COMMAND)
    decoded = (
        (each.term, decode_command(decode_stamped(each.payload).command)) for each in entries
    )
    return [(term, command) for term, command in decoded if isinstance(command, kind)]
