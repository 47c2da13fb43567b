"""The blocks of a backup or a snapshot, whose checksums hold. An input is a list of blocks."""

from functools import cache

import msgspec

from tests.fuzz import mutation
from tests.fuzz.rig import Pause, Rig
from tests.fuzz.stories import STORIES, report
from xce.model.admin_messages import Restore, RestoreState
from xce.model.backups import RestoreStep
from xce.model.cron import ControlCron, CronAction
from xce.model.jobs import JobAction, JobFilter
from xce.model.messages import ControlJobs, ListJobs
from xce.model.service_messages import ControlService, ServiceAction
from xce.state.image import Block, Image, NewerState, UnusableState, decode_block, restore


def unpack(data):
    try:
        return msgspec.msgpack.decode(data, type=list[bytes])
    except msgspec.DecodeError:
        return []


def run_backup(data):
    """Whatever is let in must also be fit to be listed, run and ended. Return whether it was."""
    rig = Rig(settings="")
    if not isinstance(rig.stage(unpack(data)), RestoreState):
        return False
    rig.send("admin", ListJobs(staged=True))
    rig.send("admin", Restore(RestoreStep.COMMIT, new_cluster=True))
    for name in list(rig.node.state.services.rows)[:2]:
        rig.send("admin", ControlService(ServiceAction.RESTART, name))
    for name in list(rig.node.state.cron.rows)[:2]:
        rig.send("admin", ControlCron(CronAction.RUN, name))
    for action in (JobAction.RELEASE, JobAction.REQUEUE, JobAction.CHECKPOINT, JobAction.CANCEL):
        rig.send("admin", ControlJobs(action, (), filter=JobFilter()))
        rig.take("admin", Pause(60))
        rig.send("admin", ListJobs())
        for job in list(rig.node.state.jobs.rows.values())[:2]:
            if job.attempts:
                rig.take(*report(job.id, 1, number=job.attempts[-1].number))
    rig.check()
    return True


def run_image(data):
    """What loads must be fit to be saved again."""
    try:
        state = restore(unpack(data))
    except (NewerState, UnusableState):
        return None
    return Image.of(state).digest()


@cache
def _states():
    states = []
    lengths = {"dependencies": 11, "tasks": 8, "checkpoints": 9, "history": 7}
    for name, steps in (lengths | {"services": 9, "cron": 5}).items():
        rig = Rig()
        for step in STORIES[name][:steps]:
            rig.take(*step)
        states.append(rig.node.state)
    return states


def backup_seeds():
    return [msgspec.msgpack.encode(list(Image.for_backup(each).blocks())) for each in _states()]


def image_seeds():
    return [msgspec.msgpack.encode(list(Image.of(each).blocks())) for each in _states()]


def show(data):
    return "\n".join(repr(_decoded(block) or block) for block in unpack(data))


def _decoded(block):
    try:
        return decode_block(block)
    except (msgspec.DecodeError, UnicodeError):
        return None


def mutate(data, random):
    blocks = unpack(data) or [b""]
    for _ in range(random.choice([1, 1, 2, 3])):
        (at,) = random.choices(range(len(blocks)), [min(len(each), 500) + 1 for each in blocks])
        chance = random.random()
        if chance < 0.9 and (block := _decoded(blocks[at])):
            blocks[at] = msgspec.msgpack.encode(mutation.change(block, Block, random))
        elif chance < 0.96:
            blocks[at] = mutation.splice(blocks[at], random)
        else:
            blocks.insert(random.randint(0, len(blocks)), random.choice(blocks))
            del blocks[at]
    return msgspec.msgpack.encode(blocks)
