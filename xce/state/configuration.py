"""Putting a new `cluster.toml` in force."""

import hashlib

from xce.model.commands import SetConfig
from xce.model.config import Config, Settings
from xce.model.errors import Refusal, Status
from xce.model.identity import Identity
from xce.model.jobs import FINAL_STATES, JobState
from xce.model.messages import ConfigApplied
from xce.state.tables import State

_UNFINISHED = [job_state for job_state in JobState if job_state not in FINAL_STATES]


def has_sound_queues(settings: Settings) -> bool:
    queues = settings.queues
    are_distinct = len({queue.name for queue in queues}) == len(queues)
    return are_distinct and sum(queue.default for queue in queues) == 1


def set_config(state: State, command: SetConfig, author: Identity) -> ConfigApplied | Refusal:
    config, queues = state.config, command.settings.queues
    if config.version and command.text == config.text:
        return ConfigApplied(config.version, config.checksum, changed=False)
    kept = {queue.name for queue in queues}
    if not has_sound_queues(command.settings):
        return Refusal(Status.INVALID, "queues need distinct names, and exactly one default")
    for name in state.queues:
        if name not in kept and (jobs := sum(state.jobs.counts[name, s] for s in _UNFINISHED)):
            return Refusal(
                Status.CONFLICT,
                f"queue {name} can't be removed while it has unfinished jobs ({jobs}): "
                f"wait for them or kill them (`xce jobs --queue {name}` lists them)",
            )
    put_in_force(state, config.version + 1, command.text, command.settings)
    return ConfigApplied(state.config.version, state.config.checksum, changed=True)


def put_in_force(state: State, version: int, text: str, settings: Settings) -> None:
    earlier = state.config
    lease_until_ms = earlier.earlier_lease_until_ms
    if settings.lease_ms < earlier.settings.lease_ms and state.workers:
        lease_until_ms = max(lease_until_ms, state.now_ms + earlier.settings.lease_ms)
    checksum = hashlib.sha256(text.encode()).hexdigest()
    state.set_config(Config(version, checksum, text, settings, lease_until_ms))
