"""Sequences of whatever a client or a worker can send. An input is a list of steps."""

import msgspec

from tests.fuzz import mutation, texts
from tests.fuzz.rig import TOKEN_OF, Pause, RawFrame, Restart, Rig, StageOwnBackup, can_travel
from tests.fuzz.stories import STORIES
from xce.controller.core.rights import RULES
from xce.model.errors import Refusal
from xce.model.identity import Role
from xce.model.messages import ApplyConfig, Reply, Request
from xce.wire import bindings

MOST_STEPS = 40
REQUESTS = list(dict.fromkeys(binding.record for binding in bindings.REQUESTS))
REPLIES = [Refusal, *(binding.record for binding in bindings.REPLIES)]
OWN_STEPS = [Pause, Restart, StageOwnBackup, RawFrame]
KINDS = {kind.__name__: kind for kind in (*REQUESTS, *REPLIES, *OWN_STEPS)}
SERVED = [kind for kind in REQUESTS if kind in RULES]
ROLES = {sender: Role[token.upper()] for sender, token in TOKEN_OF.items()}


def pack(steps):
    return msgspec.msgpack.encode([(sender, type(step).__name__, step) for sender, step in steps])


def unpack(data):
    try:
        rows = msgspec.msgpack.decode(data, type=list[tuple[str, str, msgspec.Raw]])
        return [
            (sender, msgspec.msgpack.decode(step, type=KINDS[kind]))
            for sender, kind, step in rows[:MOST_STEPS]
            if sender in TOKEN_OF and kind in KINDS
        ]
    except (msgspec.DecodeError, UnicodeError):
        return []


def run(data):
    rig = Rig()
    for sender, step in unpack(data):
        rig.take(sender, step)
    rig.check()


def seeds():
    return [pack(story) for story in STORIES.values()]


def show(data):
    return "\n".join(f"{sender}: {_briefly(step)}" for sender, step in unpack(data))


def _briefly(value):
    if isinstance(value, tuple):
        return f"({''.join(f'{_briefly(each)}, ' for each in value)})"
    if not isinstance(value, msgspec.Struct):
        return repr(value)
    parts = ((each, getattr(value, each.name)) for each in msgspec.structs.fields(value))
    shown = (f"{each.name}={_briefly(part)}" for each, part in parts if part != each.default)
    return f"{type(value).__name__}({', '.join(shown)})"


def mutate(data, random):
    """A run is dear, so each gets several changes."""
    steps = unpack(data) or list(random.choice(list(STORIES.values())))
    for _ in range(random.choice([1, 2, 4, 8])):
        at, chance = random.randrange(len(steps)), random.random()
        sender, step = steps[at]
        if chance < 0.45:
            steps[at] = sender, _changed(step, random)
        elif chance < 0.6:
            steps.insert(random.randint(at, len(steps)), (sender, _changed(step, random)))
        elif chance < 0.72:
            sender, step = random.choice(random.choice(list(STORIES.values())))
            steps.insert(at + 1, (sender, _changed(step, random)))
        elif chance < 0.9:
            steps.insert(at + 1, _new_step(random))
        elif chance < 0.93:
            steps[at] = random.choice(list(TOKEN_OF)), step
        elif len(steps) > 1:
            del steps[at]
    while len(steps) > MOST_STEPS:
        del steps[random.randrange(len(steps))]
    return pack(steps)


def _fits(step):
    kind = type(step)
    return kind in OWN_STEPS or can_travel((Reply if kind in REPLIES else Request)(1, step))


def _changed(step, random):
    if isinstance(step, ApplyConfig) and random.random() < 0.8:
        return ApplyConfig(
            texts.mutate_toml(texts.config_seeds, step.text.encode(), random).decode()
        )
    tries = (mutation.change(step, type(step), random) for _ in range(10))
    return next(filter(_fits, tries), step)


def _new_step(random):
    kind = random.choice(random.choice([SERVED] * 7 + [REQUESTS, REPLIES, OWN_STEPS]))
    allowed = [
        name for name, role in ROLES.items() if kind not in RULES or role in RULES[kind].roles
    ]
    tries = (mutation.make(kind, random) for _ in range(10))
    return random.choice(allowed), next(filter(_fits, tries), Pause(100))
