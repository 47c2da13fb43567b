"""Replays the fuzzer's seeds, and what it has found."""

import math
from random import Random

import pytest
from msgspec.msgpack import encode
from msgspec.structs import replace

from tests.fuzz import backups, files, frames, requests, texts
from tests.fuzz.rig import BACKUP, SITE, Rig
from tests.fuzz.stories import SCHEDULE, STORIES, submit
from tests.fuzz.targets import TARGETS
from tests.state.machine import Machine
from wal import segment
from xce.model.admin_messages import Restore
from xce.model.backups import RestoreStep
from xce.model.errors import Refusal, Status
from xce.model.jobs import JobState
from xce.model.messages import ExplainJob
from xce.model.reasons import Cause
from xce.model.tickets import Ticket
from xce.state.image import Image, UnusableState, decode_block, restore


@pytest.mark.parametrize("name", [name for name in TARGETS if name != "requests"])
def test_every_seed_is_accepted(name):
    target = TARGETS[name]
    assert all(target.run(seed) for seed in target.seeds())


def test_seeds_give_back_what_was_put_in():
    assert [files.run_log(seed) for seed in files.log_seeds()] == [[b"one", b"two"]] * 3
    assert texts.run_ticket(texts.ticket_seeds()[0]) == Ticket(
        texts.SIGNER.digest, 1_800_000_000_000, "user"
    )
    kinds = {type(frame.body) for seed in frames.seeds() for frame in frames.run(seed)}
    assert kinds >= {*requests.REQUESTS, *requests.REPLIES} - {Refusal}


@pytest.mark.parametrize("name", STORIES)
def test_no_step_of_a_story_is_refused_and_a_job_runs(name):
    rig, has_run = Rig(), False
    for step in requests.unpack(requests.pack(STORIES[name])):
        assert not isinstance(answer := rig.take(*step), Refusal), answer
        has_run |= bool(rig.node.state.ledger.claims)
    rig.check()
    assert has_run


@pytest.mark.parametrize("name", [name for name in TARGETS if TARGETS[name].mutate])
def test_mutations_differ(name):
    target, random = TARGETS[name], Random(1)
    seed = target.seeds()[0]
    assert len({target.show(target.mutate(seed, random)) for _ in range(20)}) > 10


@pytest.mark.parametrize(
    "body",
    [b"", b"\xc1", b"\x90\x90", b"\xa1\xff", b"\x81\x01\x01", b"\x01"]
    + [encode([each]) for each in ([], [9], [1, 1, [5]], [1, 1, 5], [2, "x"], [3, -1], [4, 5])],
    ids=bytes.hex,
)
@pytest.mark.parametrize("is_first", [True, False])
def test_a_batch_of_nonsense_with_a_right_checksum_is_damage(body, is_first):
    header = segment._MARKER.ljust(segment.BATCH_HEADER_SIZE, b"\0")
    start = b"\x01" + segment.MAGIC + (b"" if is_first else header + encode([[0, 0, b""]]))
    assert files.run_log(start + header + body) is None
    assert is_first or files.run_log(start + header + encode([[1, 1, [b"a"]]])) == [b"a"]


def changed(value, path, new):
    if not path:
        return new
    first, _, rest = path.partition(".")
    if first.isdigit():
        at = int(first)
        return (*value[:at], changed(value[at], rest, new), *value[at + 1 :])
    return replace(value, **{first: changed(getattr(value, first), rest, new)})


def spoiled(image, path, new):
    """`path` begins with a block's position, and goes on through fields and positions."""
    return list(map(encode, changed(tuple(map(decode_block, image.blocks())), path, new)))


@pytest.fixture(scope="module")
def state():
    """Job 1 has ended, and job 2 is an array that waits."""
    machine = Machine(SITE)
    machine.join()
    machine.run(machine.submit(script=b"true"))
    machine.submit(array="1-3", after="numrun(1, > 0)", hold=True)
    machine.submit(after="done(2)")
    return machine.state


COUNTERS, SETTINGS = "0", "0.config.settings"
ENDED, ARRAY, WAITING = "2.rows.0", "2.rows.1", "2.rows.2"


@pytest.mark.parametrize(
    ("path", "value"),
    [
        # No snapshot could be written any more.
        (f"{COUNTERS}.config.version", 2**64 - 1),
        (f"{COUNTERS}.lineage.restores", 2**64 - 1),
        # No page with the job on it could be sent.
        (f"{ENDED}.attempts.0.exit_code", 2**40),
        (f"{ENDED}.attempts.0.usage.pids", (2**40,)),
        (f"{ENDED}.attempts.0.hosts.0.tasks", -1),
        (f"{ARRAY}.array.counts.0", -1),
        # The history could store nothing more, or not be summed up.
        (f"{ENDED}.finished_ms", 2**63),
        (f"{ENDED}.attempts.0.finished_ms", 2**62),
        # The job contradicts itself.
        (f"{ENDED}.finished_ms", 0),
        (f"{ARRAY}.array.rest_finished_ms", 0),
        (f"{ENDED}.attempts.0.started_ms", 10**6),
        (f"{ENDED}.attempts.0.suspended_ms", 10**6),
        (f"{WAITING}.condition.operator", "~"),
        # No file could have said so.
        (f"{SETTINGS}.workers.heartbeat_interval_ms", 0),
        (f"{SETTINGS}.fair_share.half_life_ms", 0),
        (f"{SETTINGS}.resources.0.instances.0.value.number", math.nan),
        (f"{SETTINGS}.user_groups.0.members", ("design",)),
    ],
)
def test_a_backup_with_an_impossible_value_is_not_staged(state, path, value):
    machine, image = Machine(), Image.for_backup(state)
    refusal = machine.stage(BACKUP, spoiled(image, path, value))
    assert refusal.status is Status.INVALID
    assert refusal.message.startswith(f"block {path[0]} of the backup is not one")
    assert machine.state.staged is None
    assert machine.stage(BACKUP, image.blocks()).jobs == 3


@pytest.mark.parametrize("zone", ["Mars/Olympus", "", "\0", "Europe", "x" * 5000], ids=len)
def test_a_restored_window_in_an_unknown_zone_stays_closed(state, zone):
    path = f"{SETTINGS}.queues.1.run_window.time_zone"
    rig = Rig(settings="")
    rig.stage(spoiled(Image.for_backup(state), path, zone))
    rig.send("admin", Restore(RestoreStep.COMMIT, new_cluster=True))
    job_id = rig.take(*submit(queue="night")).job_id
    rig.take(*SCHEDULE)
    assert rig.node.state.jobs.rows[job_id].state is JobState.PENDING
    assert rig.send("user", ExplainJob(job_id)).cause is Cause.WINDOW


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (f"{COUNTERS}.version", []),
        (f"{ENDED}.user", 5),
        (f"{ENDED}.script", 99),
        (f"{ENDED}.id", -1),
        ("3.rows.0.facts.gpus", 2**40),
    ],
)
def test_a_snapshot_that_makes_no_sense_is_refused_in_words(state, path, value):
    blocks = spoiled(Image.of(state), path, value)
    with pytest.raises(UnusableState, match=f"block {path[0]} of a snapshot passes its checksum"):
        restore(blocks)
    assert backups.run_image(encode(blocks)) is None
