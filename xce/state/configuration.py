"""Putting a new `cluster.toml` in force."""

import hashlib

from msgspec.structs import replace

from xce.model.commands import SetConfig
from xce.model.config import Config, Settings
from xce.model.errors import Refusal, Status
from xce.model.identity import Identity
from xce.model.messages import ConfigApplied
from xce.state.removals import removal_in_use
from xce.state.tables import State


def has_sound_queues(settings: Settings) -> bool:
    queues = settings.queues
    are_distinct = len({queue.name for queue in queues}) == len(queues)
    return are_distinct and sum(queue.default for queue in queues) == 1


def set_config(state: State, command: SetConfig, author: Identity) -> ConfigApplied | Refusal:
    config = state.config
    if config.version and command.text == config.text:
        return ConfigApplied(config.version, config.checksum, changed=False)
    if not has_sound_queues(command.settings):
        return Refusal(Status.INVALID, "queues need distinct names, and exactly one default")
    if problem := removal_in_use(state, command.settings):
        return Refusal(Status.CONFLICT, problem)
    put_in_force(state, config.version + 1, command.text, command.settings)
    return ConfigApplied(state.config.version, state.config.checksum, changed=True)


def put_in_force(state: State, version: int, text: str, settings: Settings) -> None:
    earlier = state.config
    lease_until_ms = earlier.earlier_lease_until_ms
    if settings.lease_ms < earlier.settings.lease_ms and state.workers:
        lease_until_ms = max(lease_until_ms, state.now_ms + earlier.settings.lease_ms)
    checksum = hashlib.sha256(text.encode()).hexdigest()
    old_queues = state.site.queues
    state.set_config(Config(version, checksum, text, settings, lease_until_ms))
    if gone := old_queues.keys() - state.site.queues.keys():
        starts = state.jobs.last_start_ms
        state.jobs.last_start_ms = {key: ms for key, ms in starts.items() if key[0] not in gone}
    for name, switch in list(state.switches.items()):
        old, new = old_queues.get(name), state.site.queues.get(name)
        if old is None or new is None:
            del state.switches[name]
        else:
            is_open = switch.open if old.open == new.open else None
            is_active = switch.active if old.active == new.active else None
            reason = switch.reason if False in (is_open, is_active) else ""
            state.switches[name] = replace(switch, open=is_open, active=is_active, reason=reason)
