"""A real controller meets a committed entry that it cannot apply."""

import msgspec

import wal
from xce.model.commands import THE_CLUSTER, Stamped
from xce.raft.effects import AppendEntries, LogBatch
from xce.raft.messages import Entry, EntryKind
from xce.storage.identity import LOG
from xce.storage.raft_log import entries_of, stage


def test_an_entry_that_cannot_be_applied_ends_the_daemon_with_a_clear_message(new_cluster):
    cluster = new_cluster(1).start(workers=0)
    cluster.kill("c1")
    log, recovered = wal.Log.open(cluster.data("c1") / LOG)
    last = entries_of(recovered)[-1]
    command = msgspec.Raw(msgspec.msgpack.encode([9999]))
    payload = msgspec.msgpack.encode(Stamped(0, THE_CLUSTER, None, command))
    entry = Entry(last.term, last.lsn + 1, EntryKind.COMMAND, payload)
    stage(log, LogBatch([AppendEntries([entry])], None))
    log.sync()
    log.close()

    cluster.start_controller("c1")
    assert cluster.processes.pop("c1").wait(60) == 1
    message = cluster.log("c1").splitlines()[-1]
    assert message.startswith("Error: ") and f"LSN {entry.lsn}" in message
    assert "upgrade" in message.lower()
