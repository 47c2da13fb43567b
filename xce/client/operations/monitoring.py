"""Operations that watch the cluster and its daemons."""

from xce.client.base import BaseClient
from xce.client.core.survey import Sighting
from xce.client.monitor_results import Caller, Sample
from xce.client.operations.steps import Operation, SurveyControllers, ask
from xce.client.result_base import to_cpus, to_time
from xce.client.timeouts import Duration
from xce.client.values import check_text, parse_choice
from xce.model import limits
from xce.model import monitor_messages as messages
from xce.model.admin_messages import Counted
from xce.model.errors import InvalidInput, Refusal, Refused, Status, XceError
from xce.model.text import quoted
from xce.model.units import parse_duration


def whoami(client: BaseClient) -> Operation[Caller]:
    """Whom the cluster takes the caller for. Any controller may answer."""
    view = yield from ask(messages.ShowCaller(), messages.CallerView)
    expires_at = to_time(view.expires_ms) if view.expires_ms else None
    return Caller(view.user, view.role.name.lower(), view.token, expires_at, view.queues)


def trend(client: BaseClient, span: Duration = "1h") -> Operation[list[Sample]]:
    """Use and queue depth over up to a day, in at most 121 samples. The last is now."""
    if not 0 < (span_ms := parse_duration(span)) <= limits.TREND_MS:
        raise InvalidInput("A trend spans from 1ms to 24h. For longer, use `xce usage`.")
    answer = yield from ask(messages.ReadTrend(span_ms), messages.Trend)
    return [
        Sample(
            at=to_time(each.at_ms),
            pending=each.pending,
            held=each.held,
            running=each.running,
            cpus=to_cpus(each.millicpus),
            cpus_used=to_cpus(each.used_millicpus),
            mem=each.memory_bytes,
            mem_used=each.used_memory_bytes,
            gpus=each.gpus,
            gpus_used=each.used_gpus,
            started=each.started,
            mean_wait_ms=each.waited_ms // each.started if each.started else None,
        )
        for each in answer.samples
    ]


def _ask_each(request: object) -> Operation[list[Sighting]]:
    sightings: list[Sighting] = yield SurveyControllers(request)
    for seen in sightings:
        if isinstance(seen.answer, Refusal) and seen.answer.status is Status.FORBIDDEN:
            raise Refused(seen.answer.status, seen.answer.message)
    return sightings


def vitals(client: BaseClient) -> Operation[list[Sighting]]:
    """As `status` finds them, each with its `Vitals` as its answer if they came in time."""
    return (yield from _ask_each(messages.ReadVitals()))


def set_log_level(
    client: BaseClient, level: str, *, controller: str | None = None, workers: str | None = None
) -> Operation[int]:
    """Set what daemons log until they restart, and return how many were told.

    By default that is every controller that answers, with or without a primary. `controller`
    names one. `workers` is a name, a glob, a host group or `all`, in place of the controllers.
    """
    chosen = parse_choice(level, messages.LogLevel, "a log level")
    if workers is not None:
        if controller is not None:
            raise InvalidInput("Name either a controller or workers, and not both.")
        hosts = check_text(workers, "The workers", limits.REASON_CHARACTERS)
        return (yield from ask(messages.SetWorkersLogLevel(chosen, hosts), Counted)).count
    name = check_text(controller, "The controller", limits.NAME_CHARACTERS)
    sightings = yield from _ask_each(messages.SetLogLevel(chosen, name))
    told = {seen.status.name for seen in sightings if seen.status and seen.answer == Counted(1)}
    if told:
        return len(told)
    known = {member.name for seen in sightings if seen.status for member in seen.status.members}
    if name and known and name not in known:
        problem = f"there is no controller {quoted(name)}: see `xce ctrlstatus`"
        raise Refused(Status.NOT_FOUND, problem)
    raise XceError(
        f"{name or 'No controller'} {'did not answer' if name else 'answered'}: "
        "see `xce ctrlstatus`."
    )
