"""Merges a job's submit, attempts and events into one account of what happened."""

from xce.model.attempts import NO_EXIT_CODE, Attempt
from xce.model.jobs import Event
from xce.model.views import JobView

_HOSTS_NAMED = 4


def timeline_of(view: JobView) -> list[Event]:
    origin = f" from {view.spec.origin}" if view.spec.origin else ""
    runs = []
    for attempt in view.attempts:
        runs.append(Event(attempt.started_ms, "", _start(attempt)))
        if attempt.finished_ms:
            runs.append(Event(attempt.finished_ms, "", _end(attempt)))
    # The sort is stable: within a millisecond, what someone did comes before what it caused.
    events = sorted((*view.events, *runs), key=lambda event: event.at_ms)
    if view.finished_ms:
        events.append(Event(view.finished_ms, "", f"finished as {view.state.name.lower()}"))
    return [Event(view.submitted_ms, view.user, f"submitted{origin}"), *events]


def _start(attempt: Attempt) -> str:
    names = ", ".join(host.worker for host in attempt.hosts[:_HOSTS_NAMED])
    others = len(attempt.hosts) - _HOSTS_NAMED
    return f"attempt {attempt.number} started on {names}" + (f" and {others} more" * (others > 0))


def _end(attempt: Attempt) -> str:
    how = attempt.reason
    if not how and attempt.exit_code != NO_EXIT_CODE:
        how = f"exit code {attempt.exit_code}"
    return f"attempt {attempt.number} ended" + (f": {how}" if how else "")
