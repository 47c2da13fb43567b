"""The small languages. Each may raise only `InvalidInput`, and what it accepts must be usable."""

import re
from pathlib import Path

from tests.fuzz import mutation
from tests.fuzz.rig import SITE
from tests.state.invariants import check_everything
from tests.state.machine import ADMIN, Machine
from xce.model.condition_text import format_condition, parse_condition
from xce.model.config_text import parse_settings, values_by_key
from xce.model.errors import InvalidInput, Refusal
from xce.model.index_ranges import Indexes, format_array, parse_array
from xce.model.messages import ConfigApplied
from xce.model.requirement_text import parse_requirement
from xce.model.selection import holds
from xce.model.tickets import Signer, read_ticket
from xce.policy.explaining import Explainer
from xce.policy.outlook import Outlook
from xce.state.image import Image, restore

SIGNER = Signer("host token")
QUEUES_TRIED = 4
VALUES = [
    *("0", "1", "-1", "0.0", "1e-300", "1e308", "nan", "inf", "true", "[]", "{}", '""', '["all"]'),
    *(str(2**bits - 1) for bits in (31, 32, 63, 64, 200)),
    *('"0s"', '"1ms"', '"3660d"', '"0%"', '"1e308%"', '"1024P"', '"1e308/1e308"', "1979-05-27"),
]
_VALUE = re.compile(r'(?<== )("[^"\n]*"|[\w.]+)')


def _parsed(parse, data):
    try:
        # As in a command's arguments, bytes that are not UTF-8 become lone surrogates.
        return parse(data.decode(errors="surrogateescape"))
    except InvalidInput:
        return None


def _schedule(machine, **fields):
    for name in ("w1", "node1", "gpu1"):
        machine.join(name, gpus=1)
    queues = list(machine.state.site.queues)[:QUEUES_TRIED]
    for queue in queues * 2:
        machine.offer(ADMIN, queue=queue, **fields)
    machine.place()
    machine.time_ms += 3_600_000
    machine.place()
    state = machine.state
    jobs = list(state.jobs.rows.values())
    explainer = Explainer(state, Outlook.stale(state, machine.time_ms), jobs)
    for job in jobs:
        explainer.estimate(job, explainer.explain(job))
    check_everything(state)
    assert Image.of(restore(Image.of(state).blocks())).digest() == Image.of(state).digest()


def run_requirement(data):
    if (requirement := _parsed(parse_requirement, data)) is not None:
        for clause in requirement.select:
            for value in (None, 0.0, 1e308, "text"):
                holds(clause.expression, lambda _, value=value: value)
        if (requirement.rusage or requirement.span or requirement.order) and data.isascii():
            _schedule(Machine(), require=data.decode(), maximum_tasks=2)
    return requirement


def run_dependency(data):
    if (condition := _parsed(parse_condition, data)) is not None:
        assert parse_condition(format_condition(condition)) == condition
    return condition


def run_array(data):
    if (parsed := _parsed(parse_array, data)) is not None:
        assert parse_array(format_array(*parsed)) == parsed
        indexes = Indexes(parsed[0])
        for position in (0, len(indexes) // 2, len(indexes) - 1):
            assert indexes.position_of(indexes[position]) == position
    return parsed


def run_config(data):
    if (settings := _parsed(parse_settings, data)) is not None:
        values_by_key(settings)
        machine = Machine()
        assert isinstance(machine.configure(data.decode()), ConfigApplied | Refusal)
        _schedule(machine, millicpus=2000, memory_bytes=1)
    return settings


def config_seeds():
    full = Path(__file__).parents[1] / "model" / "full_cluster.toml"
    return [SITE.encode(), full.read_bytes(), b"\xef\xbb\xbf[queues.normal]\r\npriority = 1\r\n"]


def mutate_toml(seeds, data, random):
    """Nearly every change of a byte would end in the TOML library."""
    text = data.decode(errors="replace")
    lines, values, chance = text.split("\n"), list(_VALUE.finditer(text)), random.random()
    if values and chance < 0.6:
        found = random.choice(values)
        value = random.choice(
            [random.choice(VALUES), random.choice(values)[0], mutation.splice(found[0], random)]
        )
        return (text[: found.start()] + value + text[found.end() :]).encode()
    if chance < 0.8:
        at = random.randrange(len(lines))
        other = random.choice(random.choice(seeds()).decode().split("\n"))
        lines[at : at + random.choice([0, 1, 4])] = random.choice([[], [other]])
        return "\n".join(lines).encode()
    return mutation.splice(text, random).encode()


def run_ticket(data):
    """Also with a true signature, since anyone can sign with a key of their own."""
    read_ticket(data.decode(errors="surrogateescape"))
    text = data.decode(errors="replace").rpartition(".")[0]
    return read_ticket(f"{text}.{SIGNER._key.sign(text.encode()).hex()}")


def ticket_seeds():
    return [SIGNER.sign(user, 1_800_000_000_000).encode() for user in ("user", "layout")]
