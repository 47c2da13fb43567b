"""What the clients return about a service's rolling updates."""

from datetime import datetime

from xce.client.result_base import Result, optional_time, to_time
from xce.model import services
from xce.model.services import NO_VERSION


class UpdateSettings(Result):
    group_size: int
    strict: bool
    watch_ms: int
    start_timeout_ms: int
    instance_failures: int
    total_failures: int
    rollback: bool
    only: tuple[int, ...]
    pulse_ms: int | None


class UpdateStep(Result):
    """One instance's part. In a rollback it goes from `after` to `before`."""

    instance: int
    before: int | None  # A version. None if the instance is added,
    after: int | None  # or removed.
    state: str  # `waiting`, `working`, `done` or `failed`.
    failures: int


class UpdateEvent(Result):
    at: datetime
    instance: int | None  # None for an event of the whole update.
    user: str | None  # None for the cluster itself.
    text: str
    message: str


class Update(Result):
    service: str  # Its full name.
    number: int
    state: str
    reason: str  # What it waits for, or why it did not roll forward.
    user: str
    version: int
    backward: bool  # It has turned back, even if it is paused now.
    started_at: datetime
    finished_at: datetime | None
    pulsed_at: datetime | None
    settings: UpdateSettings
    steps: tuple[UpdateStep, ...]
    events: tuple[UpdateEvent, ...]

    @property
    def finished(self) -> bool:
        return services.UpdateState[self.state.upper()] in services.FINAL_UPDATE_STATES


def _settings_result(settings: services.UpdateSettings) -> UpdateSettings:
    return UpdateSettings(
        group_size=settings.group_size,
        strict=settings.strict,
        watch_ms=settings.watch_ms,
        start_timeout_ms=settings.start_timeout_ms,
        instance_failures=settings.instance_failures,
        total_failures=settings.total_failures,
        rollback=settings.rollback,
        only=settings.only,
        pulse_ms=settings.pulse_ms or None,
    )


def _step_result(step: services.Step) -> UpdateStep:
    before, after = (None if each == NO_VERSION else each for each in (step.before, step.after))
    return UpdateStep(step.instance, before, after, step.phase.name.lower(), step.failures)


def _event_result(event: services.UpdateEvent) -> UpdateEvent:
    instance = None if event.instance < 0 else event.instance
    return UpdateEvent(
        to_time(event.at_ms), instance, event.user or None, event.text, event.message
    )


def update_result(service: str, update: services.Update) -> Update:
    return Update(
        service=service,
        number=update.number,
        state=update.state.name.lower(),
        reason=update.reason,
        user=update.user,
        version=update.version,
        backward=update.is_backward,
        started_at=to_time(update.started_ms),
        finished_at=optional_time(update.finished_ms),
        pulsed_at=optional_time(update.pulsed_ms),
        settings=_settings_result(update.settings),
        steps=tuple(map(_step_result, update.steps)),
        events=tuple(map(_event_result, update.events)),
    )
