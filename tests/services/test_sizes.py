"""The largest service fits a frame and a block of a backup, and so does the start of its job."""

from msgspec.structs import replace

from tests.services.rig import Rig, definition
from tests.state.machine import USER
from tests.wire.test_sizes import HOST, LARGEST_SPEC, NAME, REASON
from xce.controller.core.service_queries import list_services, list_updates
from xce.model import limits
from xce.model.commands import PutService
from xce.model.messages import Reply, Request
from xce.model.page_sizes import service_bytes
from xce.model.placeholders import filled
from xce.model.service_messages import ListServices, ListUpdates
from xce.model.services import Step, UpdateEvent, Version
from xce.model.values import Label
from xce.model.worker_messages import StartAttempt
from xce.state.image import Image
from xce.wire.codec import decode, encode

PORTS = tuple(f"{'p' * 30}{number}" for number in range(limits.PORTS))
LINKS = (Label(NAME, "http://{host}/".ljust(limits.LABEL_CHARACTERS, "x")),) * limits.LINKS


def test_the_largest_service_can_be_shown_and_backed_up():
    rig = Rig(hosts=0)
    rig.join(HOST, first_port=5000, port_count=limits.PORTS)
    rig.running(b"x" * 55_000, instances=1, job={"ports": PORTS}, rules={"links": LINKS})
    view, service = rig.show(), rig.service
    instances = (replace(view.instances[0], reason="r" * limits.REASON_CHARACTERS),)
    assert encode(Reply(1, replace(view, instances=instances * limits.INSTANCES)))
    page = list_services(rig.state, ListServices(with_instances=True))
    assert len(encode(Reply(1, page))) <= service_bytes(page.services[0])

    text = "t" * limits.MESSAGE_BYTES
    steps = (Step(999, 2**30, 2**30),) * limits.INSTANCES
    events = (UpdateEvent(2**40, text, 999, HOST, text),) * limits.UPDATE_EVENTS_KEPT
    update = replace(service.updates[0], steps=steps, reason=REASON)
    instance = replace(service.instances[0], last_ending=text, problem=text)
    rig.state.services.put(
        replace(
            service,
            versions=(Version(1, service.versions[0].job),) * (2 * limits.VERSIONS + 2),
            instances=(instance,) * limits.INSTANCES,
            updates=(*[update] * (limits.UPDATES_KEPT - 1), replace(update, events=events)),
        )
    )
    assert max(map(len, Image.for_backup(rig.state).blocks())) < limits.BACKUP_BLOCK_BYTES
    rig.state.services.put(replace(service, updates=(replace(update, events=events),)))
    answer = Reply(1, list_updates(rig.state, ListUpdates("web", 1), "user"))
    assert decode(encode(answer)) == answer


def test_placeholders_cannot_make_a_start_outgrow_a_frame():
    rig, most = Rig(), b"{host}" * limits.PLACEHOLDERS
    assert "placeholders" in rig.offer(arguments=(most, b"{host}"), ports=("http",)).message
    assert "placeholders" in rig.do(PutService(definition(most + b"{instance}")), USER).message
    spec = replace(LARGEST_SPEC, output=filled(most, {"host": HOST}), array=(), after="")
    assert encode(Request(1, StartAttempt(1, "journal", 1, 1, "user", spec)))
