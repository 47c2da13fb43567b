"""Requests about services, cron, quotas and maintenance, on their way to the log or the state."""

from msgspec.structs import replace

from xce.controller.core import owner_queries, service_queries
from xce.controller.core.backlog import Backlog
from xce.controller.core.callers import Call
from xce.controller.core.consensus import Consensus
from xce.controller.core.fleet import Fleet
from xce.controller.core.long_polls import LongPolls
from xce.model import commands, limits
from xce.model.bounds import check_size
from xce.model.cron import ApplyCron, ControlCron, ListCron
from xce.model.cron_schedule import check_schedule
from xce.model.errors import InvalidInput, Refused, or_refusal, refusal_for
from xce.model.requirement_text import parse_requirement
from xce.model.service_checks import (
    check_cron,
    check_instance_numbers,
    check_message,
    check_service,
)
from xce.model.service_messages import (
    ApplyService,
    ControlService,
    DiffService,
    ListServices,
    ListUpdates,
    ShowService,
)
from xce.model.site_messages import ChangeQuota, EndMaintenance, ListOwners, ScheduleMaintenance
from xce.model.tiers import Quota
from xce.policy.tending import unheard_of
from xce.state.named_table import full_name
from xce.state.service_applying import diff_service
from xce.state.tables import State

_Write = (
    ApplyService
    | ControlService
    | ApplyCron
    | ControlCron
    | ChangeQuota
    | ScheduleMaintenance
    | EndMaintenance
)
_Read = DiffService | ShowService | ListServices | ListUpdates | ListCron | ListOwners
ServiceRequest = _Write | _Read


class ServiceDesk:
    def __init__(
        self, state: State, consensus: Consensus, fleet: Fleet, backlog: Backlog, polls: LongPolls
    ) -> None:
        self._state, self._consensus, self._fleet = state, consensus, fleet
        self._backlog, self._polls = backlog, polls

    def handle(self, call: Call, request: ServiceRequest) -> None:
        try:
            for field in ("name", "owner", "environment", "after", "hosts", "reason"):
                size = len(getattr(request, field, ""))
                check_size(f"the request's {field}", size, limits.REASON_CHARACTERS, "characters")
            if isinstance(request, _Write):
                command = self._with_unheard(_command_for(request), call.caller.identity.user)
                self._consensus.write_for(call, command, request.request)
            else:
                self._consensus.read(call, lambda: self._on_read(call, request))
        except InvalidInput as error:
            call.answer(refusal_for(error))

    def on_applied(self) -> None:
        for service_id in self._state.changed_services:
            self._polls.wake(_poll_key(service_id))

    def _with_unheard(self, command: commands.Command, user: str) -> commands.Command:
        services = self._state.services
        if isinstance(command, commands.PutService):
            name = full_name(user, command.definition.environment, command.definition.name)
        elif isinstance(command, commands.ActOnService):
            name = command.name
        else:
            return command
        try:
            service = services.rows[services.resolve_for_change(name, user)]
        except Refused:  # It is new, or `apply` will say what is wrong.
            return command
        return replace(command, unheard=unheard_of(self._state, service.id, self._fleet.is_heard))

    def _on_read(self, call: Call, request: _Read) -> None:
        def answer() -> None:
            self._backlog.add(call, lambda: or_refusal(lambda: self._answer(call, request)))

        if isinstance(request, ShowService) and request.wait_ms and not self._polls.refusal:
            services, user = self._state.services, call.caller.identity.user
            name = or_refusal(lambda: services.resolve(request.name, user))
            if isinstance(name, str) and services.rows[name].revision == request.revision:
                key, now = _poll_key(services.rows[name].id), self._fleet.now
                self._polls.hold(call, (key,), request.wait_ms, now, lambda job: True, answer)
                return
        answer()

    def _answer(self, call: Call, request: _Read) -> object:
        state, outlook, asker = self._state, self._fleet.outlook, call.caller.identity
        match request:
            case DiffService():
                return diff_service(state, request.definition, asker)
            case ShowService():
                return service_queries.show_service(state, request.name, asker.user, outlook)
            case ListServices():
                return service_queries.list_services(state, request)
            case ListUpdates():
                return service_queries.list_updates(state, request, asker.user)
            case ListCron():
                return owner_queries.list_cron(state, request, asker.user)
            case ListOwners():
                return owner_queries.list_owners(state, request)


def _poll_key(service_id: int) -> int:
    return -service_id  # No job has such an id.


def _command_for(request: _Write) -> commands.Command:
    """Text is parsed here, and what is too large is kept out of the log."""
    match request:
        case ApplyService(definition, message):
            check_service(definition)
            check_message(message)
            parse_requirement(definition.job.require)
            return commands.PutService(definition, message)
        case ControlService(action, name, instances, count, message):
            check_instance_numbers(instances)
            check_message(message)
            return commands.ActOnService(action, name, instances, count, message)
        case ApplyCron(entry):
            check_cron(entry)
            check_schedule(entry.schedule, entry.time_zone)
            parse_requirement(entry.job.require)
            return commands.PutCron(entry)
        case ControlCron():
            return commands.ActOnCron(request.action, request.name)
        case ChangeQuota(owner, millicpus, memory_bytes, gpus, remove):
            return commands.SetQuota(Quota(owner, millicpus, memory_bytes, gpus), remove)
        case ScheduleMaintenance(hosts, start_ms, end_ms, duration_ms, reason, requeue):
            return commands.PlanMaintenance(hosts, start_ms, end_ms, duration_ms, reason, requeue)
        case EndMaintenance():
            return commands.CallOffMaintenance(request.hosts)
