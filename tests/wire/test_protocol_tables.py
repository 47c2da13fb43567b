"""The tables of docs/protocol.md say what the schema and the code do."""

import re
from pathlib import Path

import pytest

from tests.wire.raw import body_of
from xce.model import limits
from xce.model.base_scheduler import SchedulerTable
from xce.model.cron import OnCollision
from xce.model.errors import Status
from xce.model.jobs import JobState
from xce.model.messages import Unsupported
from xce.model.offers import LoanKind, StepKind
from xce.model.providers import HostPhase
from xce.model.reasons import Cause
from xce.model.service_messages import InstanceState, ServiceAction
from xce.model.services import Phase, UpdateState
from xce.model.sessions import NoticeKind, SessionAction, SessionKind
from xce.model.site_messages import QueueAction
from xce.model.tiers import Tier
from xce.model.views import ControllerRole
from xce.model.workers import Gate, WorkerState
from xce.wire import bindings, bounds, frames
from xce.wire.base_requests import BASE_FORMS
from xce.wire.base_updates import USAGE_AMOUNTS
from xce.wire.job_rows import CMDLINE_BYTES
from xce.wire.loading import OPCODES

PAGE = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text()
UNITS = {"": 1, "KiB": limits.KIB, "MiB": limits.MIB, "s": 1000}


def table(heading):
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", PAGE, re.MULTILINE | re.DOTALL)[1]
    lines = [line for line in section.replace("`", "").splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


SERVED = [
    *table("From clients"),
    *table("From other schedulers"),
    *table("From admins"),
    *table("Between workers and the primary"),
    *table("Between controllers"),
]


@pytest.mark.parametrize(
    ("heading", "enum"),
    [
        ("Status", Status),
        ("Job states", JobState),
        ("Causes", Cause),
        ("Worker states", WorkerState),
        ("Host actions", Gate),
        ("Queue actions", QueueAction),
        ("Service actions", ServiceAction),
        ("Controller roles", ControllerRole),
    ],
)
def test_numbers_match_their_enum(heading, enum):
    listed = [(int(number), name) for number, name, *_ in table(heading)]
    assert listed == [(member.value, member.name) for member in enum]


@pytest.mark.parametrize(
    ("heading", "enums"),
    [
        ("Numbers of states", (InstanceState, UpdateState, Phase, Tier, OnCollision)),
        (
            "Numbers in sessions",
            (SessionKind, SessionAction, NoticeKind, StepKind, LoanKind, HostPhase),
        ),
    ],
)
def test_names_are_listed_in_the_order_of_their_numbers(heading, enums):
    listed = [list(enumerate(names.split(", "))) for _, names in table(heading)]
    assert listed == [[(member.value, member.name) for member in enum] for enum in enums]


def test_every_opcode_is_listed_once_with_its_use_or_reason():
    rows = SERVED + table("Reserved")
    assert sorted((name, int(number)) for number, name, *_ in rows) == sorted(OPCODES.items())
    assert all(row[-1] for row in rows)


def test_the_bodies_listed_are_those_that_are_served():
    places = [*((each.opcode, each.path) for each in bindings.REQUESTS), *BASE_FORMS]
    served = {(opcode, path.partition(".")[0]) for opcode, path in places} | {("reply", "reply")}
    assert {(row[1], body) for row in SERVED for body in row[2].split(", ")} == served


def test_the_answers_listed_are_those_that_exist():
    paths = {binding.path.replace("extension.done", "none") for binding in bindings.REPLIES}
    existing = {"table" if path.startswith("table.") else path for path in paths}
    assert {row[3] for row in SERVED} - {"one-way"} == existing


def test_reserved_opcodes_are_not_served():
    for _, name, _ in table("Reserved"):
        assert body_of(name) == Unsupported(f"the opcode {name}")


def test_tables_have_their_ordinals():
    served = (bindings.JOBS_TABLE, bindings.WORKERS_TABLE, *SchedulerTable)
    assert [int(row[0]) for row in table("Listing")] == sorted(served)


def test_usage_has_the_names_that_are_served():
    assert [row[0] for row in table("Load and usage")] == list(USAGE_AMOUNTS)


def test_limits_match_the_code():
    stated = {}
    for what, limit, _ in table("Limits"):
        number, _, unit = limit.replace(",", "").partition(" ")
        stated[what] = int(number) * UNITS[unit]
    assert stated == {
        "First frame": limits.FIRST_FRAME_BYTES,
        "Any later frame": limits.FRAME_BYTES,
        "A write, as stored": limits.ENTRY_BYTES,
        "Segments in a frame": frames.SEGMENTS,
        "Depth of nesting": bounds.NESTING_DEPTH,
        "Answers left unread": limits.UNSENT_BYTES_PER_CONNECTION,
        "Connections to a controller": limits.CONNECTIONS,
        "Values in a request's lists": bounds.VALUES_PER_REQUEST,
        "Values in the lists of a join": bounds.VALUES_PER_JOIN,
        "Open requests on a connection": limits.OPEN_REQUESTS_PER_CONNECTION,
        "Writes from the oldest open one on": limits.WRITE_WINDOW,
        "Job ids in a request": limits.IDS_PER_REQUEST,
        "Results in a report": limits.RESULTS_PER_REPORT,
        "Readings in a report": limits.READINGS,
        "Usages in a report": limits.USAGES_PER_REPORT,
        "Tasks in a request": limits.TASKS_PER_REQUEST,
        "Input in a request": limits.INPUT_CHUNK_BYTES,
        "Jobs in a submitMany": limits.JOBS_PER_SUBMIT,
        "Templates in a submitMany": limits.TEMPLATES_PER_SUBMIT,
        "Jobs on a page": limits.JOBS_PER_PAGE,
        "Rows on a page": limits.PAGE_BYTES,
        "Events on a page": limits.EVENTS_PER_PAGE,
        "Changes kept for subscribers": limits.EVENT_BYTES,
        "Workers on a page": limits.WORKERS_PER_PAGE,
        "Output in an answer": limits.OUTPUT_CHUNK_BYTES,
        "A held answer (waitMs)": limits.LONG_POLL_MS,
        "A client's idle time": limits.CLIENT_IDLE_MS,
        "Connections without a first frame": limits.STRANGERS,
        "Unread answers and half-sent frames of one user": limits.BUFFERED_BYTES_PER_USER,
        "The same, of everyone": limits.BUFFERED_BYTES,
        "Weight of one user's open requests": limits.OPEN_WEIGHT_PER_USER,
        "The same, for a new worker's": limits.WORKER_CONNECTIONS,
        "Remembered results": limits.REMEMBERED_RESULTS,
        "Remembered clients": limits.REMEMBERED_CLIENTS,
    }
    assert f"cut to {CMDLINE_BYTES} bytes" in PAGE
